//! One client: it sends random pipelines through one proxy, and checks every reply.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;
use levee::sandbox::{Client, Reply, Value};

use crate::catalog::{Catalog, KINDS, ROWS, STRICT};
use crate::ledger::{Ledger, TAGS};
use crate::referee::{Promise, Referee};

/// Longer than any fault together with the timeouts that it sets off.
pub const HANG: Duration = Duration::from_secs(20);
const PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PIPELINE: usize = 16;
/// Half of the reads go to this many rows. Only these are deleted from the cache, since that
/// would hide a stale key.
pub const HOT_ROWS: usize = 8;
const SERIALS_PER_CLIENT: u64 = 1_000_000_000;

enum Step {
    Echo(u64),
    Push(usize, u64),
    ReadLedger(usize),
    /// One row is read with GET, several with MGET.
    Read(Vec<Row>),
    /// DEL, after which the same pipeline must read no older version than was committed before.
    Forget(Row),
}

#[derive(Clone, Copy, PartialEq)]
struct Row {
    kind: &'static str,
    id: usize,
    /// Its version when the pipeline was made.
    committed: u64,
}

impl Row {
    fn key(&self) -> String {
        format!("{}:{}", self.kind, self.id)
    }
}

pub struct Visitor<'a> {
    proxy: SocketAddr,
    random: Rng,
    serial: u64,
    ledgers: [Ledger; TAGS.len()],
    referee: &'a Referee,
    catalog: &'a Catalog,
}

impl<'a> Visitor<'a> {
    pub fn new(
        id: usize,
        proxy: SocketAddr,
        random: Rng,
        referee: &'a Referee,
        catalog: &'a Catalog,
    ) -> Self {
        let serial = (id as u64 + 1) * SERIALS_PER_CLIENT;
        Self {
            proxy,
            random,
            serial,
            ledgers: TAGS.map(|tag| Ledger::new(tag, serial)),
            referee,
            catalog,
        }
    }

    pub fn run(mut self) {
        let mut kept = None;
        while !self.referee.is_over() {
            let sent = Instant::now();
            let client = kept.take().map_or_else(|| connect(self.proxy), Ok);
            match client.and_then(|mut client| self.visit(&mut client, sent).map(|()| client)) {
                Ok(client) => kept = Some(client),
                Err(error) if is_timeout(&error) => self.referee.breach(Promise::NoHang, error),
                Err(error) => self.referee.failure(sent, error),
            }
            sleep(PAUSE);
        }
    }

    fn visit(&mut self, client: &mut Client, sent: Instant) -> Result<()> {
        let steps = self.plan();
        let commands = Vec::from_iter(steps.iter().map(|step| self.command(step)));
        let (era, mut replies) = (self.referee.era(), Vec::new());
        let outcome = client.send_all(&commands).and_then(|count| {
            (0..count).try_for_each(|_| client.read().map(|reply| replies.push(reply)))
        });
        let era = era.filter(|_| era == self.referee.era());
        self.referee.count(Promise::NoHang, 1);

        let mut forgotten = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            let (request, reply) = (commands[index].join(" "), replies.get(index));
            let verdict = self.judge(step, reply, era, &mut forgotten);
            match reply {
                Some(error) if error.is_error() => self.referee.error_reply(sent, request, error),
                Some(reply) => self
                    .referee
                    .check(Promise::RightReply, verdict.is_ok(), || {
                        format!("{request} gave {reply:?}: {}", verdict.unwrap_err())
                    }),
                None => {}
            }
        }
        outcome.map_err(|error| {
            let request = commands[replies.len()].join(" ");
            error.context(format!("{request} got no reply from {}", self.proxy))
        })
    }

    fn plan(&mut self) -> Vec<Step> {
        for (ledger, tag) in self.ledgers.iter_mut().zip(TAGS) {
            if ledger.is_full() {
                *ledger = Ledger::new(tag, self.serial);
            }
        }
        let mut steps = Vec::new();
        for _ in 0..self.random.usize(1..=LONGEST_PIPELINE) {
            self.serial += 1;
            let ledger = self.random.usize(..TAGS.len());
            match self.random.u8(..20) {
                0..2 => steps.push(Step::Echo(self.serial)),
                2..8 => steps.push(Step::Push(ledger, self.serial)),
                8..11 => steps.push(Step::ReadLedger(ledger)),
                11..17 => steps.push(Step::Read(vec![self.any_row()])),
                17..19 => steps.push(Step::Read((0..3).map(|_| self.any_row()).collect())),
                _ => {
                    let row = self.row(HOT_ROWS);
                    let read = || Step::Read(vec![row]);
                    steps.extend([read(), Step::Forget(row), read()]);
                }
            }
        }
        steps
    }

    fn any_row(&mut self) -> Row {
        let among = if self.random.bool() { HOT_ROWS } else { ROWS };
        self.row(among)
    }

    fn row(&mut self, among: usize) -> Row {
        let id = self.random.usize(..among);
        Row {
            kind: KINDS[self.random.usize(..KINDS.len())].0,
            id,
            committed: self.catalog.committed(id),
        }
    }

    fn command(&self, step: &Step) -> Vec<String> {
        let line = match step {
            Step::Echo(serial) => format!("ECHO {serial}"),
            Step::Push(ledger, serial) => format!("RPUSH {} {serial}", self.ledgers[*ledger].key),
            Step::ReadLedger(ledger) => format!("LRANGE {} 0 -1", self.ledgers[*ledger].key),
            Step::Read(rows) => {
                let name = if rows.len() == 1 { "GET" } else { "MGET" };
                format!(
                    "{name} {}",
                    Vec::from_iter(rows.iter().map(Row::key)).join(" ")
                )
            }
            Step::Forget(row) => format!("DEL {}", row.key()),
        };
        line.split(' ').map(String::from).collect()
    }

    /// What is wrong with a reply, if it is no error.
    fn judge(
        &mut self,
        step: &Step,
        reply: Option<&Reply>,
        era: Option<u64>,
        forgotten: &mut Vec<Row>,
    ) -> Result<(), String> {
        let is_right = match (step, reply.filter(|it| !it.is_error()).map(Reply::value)) {
            (Step::Push(ledger, serial), _) => {
                self.ledgers[*ledger].note_write(*serial, reply, era)
            }
            (_, None) => true,
            (Step::Echo(serial), Some(value)) => value == Value::Bulk(serial.to_string().into()),
            (Step::ReadLedger(ledger), Some(list)) => {
                return self.ledgers[*ledger].check(&list, era, self.referee);
            }
            (Step::Forget(row), Some(value)) => {
                // A failover may undo the DEL.
                forgotten.extend(era.map(|_| *row));
                matches!(value, Value::Integer(0 | 1))
            }
            (Step::Read(rows), Some(value)) => return self.judge_rows(rows, &value, forgotten),
        };
        is_right
            .then_some(())
            .ok_or("it fits another request".into())
    }

    fn judge_rows(&self, rows: &[Row], value: &Value, forgotten: &[Row]) -> Result<(), String> {
        let values = match rows {
            [_] => std::slice::from_ref(value),
            _ => value.items(),
        };
        if values.len() != rows.len() {
            return Err("it fits another request".into());
        }
        for (row, value) in rows.iter().zip(values) {
            let must_be_fresh = row.kind == STRICT || forgotten.contains(row);
            let oldest = if must_be_fresh { row.committed } else { 0 };
            if !self.catalog.allows(row.id, oldest, value) {
                return Err(format!(
                    "{} has been no such thing since version {oldest}",
                    row.key()
                ));
            }
        }
        Ok(())
    }
}

pub fn connect(proxy: SocketAddr) -> Result<Client> {
    let client = Client::connect(proxy)?;
    client.stream().set_read_timeout(Some(HANG))?;
    Ok(client)
}

fn is_timeout(error: &anyhow::Error) -> bool {
    let kind = error.downcast_ref::<io::Error>().map(io::Error::kind);
    matches!(kind, Some(ErrorKind::WouldBlock | ErrorKind::TimedOut))
}

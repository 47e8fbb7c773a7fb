//! Plays steps against one server, and records what it answers.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use levee::sandbox::{Client, encode, wait_until};

use super::compare::Answer;
use super::script::{Action, Repeat, Step};
use super::server::Server;
use super::words::{self, Variables, Word};
use crate::support::{Reply, Value};

/// A slow machine can only miss an early reply in this time, never invent one.
const SILENCE: Duration = Duration::from_millis(20);

pub struct Player<'a> {
    server: &'a Server,
    protocol: u8,
    pub variables: Variables,
    connections: BTreeMap<usize, Client>,
    /// Requests wait here until their connection is used in another way, or another is used.
    unsent: Option<(usize, Vec<u8>)>,
}

impl<'a> Player<'a> {
    pub fn new(server: &'a Server, protocol: u8, variables: Variables) -> Self {
        Self {
            server,
            protocol,
            variables,
            connections: BTreeMap::new(),
            unsent: None,
        }
    }

    pub fn send(&mut self, step: &Step) -> Result<()> {
        match &step.action {
            Action::Command(_) => self.queue(step.connection, &self.expanded(step)),
            Action::Raw(bytes) => self.buffer(step.connection).map(|out| out.extend(bytes)),
            Action::Read | Action::Silent | Action::Close => self.buffer(step.connection).map(drop),
        }
    }

    pub fn receive(&mut self, step: &Step) -> Result<Vec<Answer>> {
        let answers = match (&step.action, &step.repeat) {
            (Action::Silent, _) => return self.expect_silence(step).map(|()| Vec::new()),
            (Action::Close, _) => return self.close(step.connection).map(|()| Vec::new()),
            (_, Some(Repeat::Until(pattern))) => vec![self.poll(step, pattern)?],
            (_, Some(Repeat::Scan)) => vec![self.scan(step)?],
            (_, None) => {
                let answers = (0..step.replies).map(|_| self.answer(step.connection));
                answers.collect::<Result<_>>()?
            }
        };
        if let (Some(name), [Answer::Reply(reply)]) = (&step.save, answers.as_slice()) {
            match reply.value() {
                Value::Bulk(bytes) => self.variables.set(name, bytes),
                other => self.variables.set(name, other.text()),
            }
        }
        Ok(answers)
    }

    /// Quits every connection that is still open, which shows any reply that nobody asked for.
    pub fn finish(&mut self) -> Result<Vec<Answer>> {
        self.flush()?;
        let mut answers = Vec::new();
        for connection in Vec::from_iter(self.connections.keys().copied()) {
            self.queue(connection, &["QUIT".into()])?;
            answers.extend([self.answer(connection)?, self.answer(connection)?]);
        }
        Ok(answers)
    }

    /// Deletes every key that the steps name.
    pub fn clean_up(mut self, steps: &[Step]) -> Result<()> {
        self.connections.clear();
        let words = steps.iter().flat_map(Step::words);
        let keys = BTreeSet::from_iter(words.filter(|word| word.starts_with(b"@")));
        let deletions = keys
            .iter()
            .map(|key| ["DEL".into(), self.variables.expand(key)]);
        let replies = self.server.connect(2)?.pipeline(deletions)?;
        ensure!(
            !replies.iter().any(Reply::is_error),
            "cannot clean up: {replies:?}"
        );
        Ok(())
    }

    pub fn matches(&self, answer: &Answer, pattern: &[u8]) -> bool {
        let pattern = self.variables.expand(pattern);
        matches!(answer, Answer::Reply(reply) if words::is_like(reply.bytes(), &pattern))
    }

    fn poll(&mut self, step: &Step, pattern: &[u8]) -> Result<Answer> {
        let mut answer = Answer::Closed;
        let waited = wait_until("the reply matches", || {
            answer = self.answer(step.connection)?;
            match self.matches(&answer, pattern) {
                true => Ok(true),
                false => self.send(step).map(|()| false),
            }
        });
        waited.with_context(|| format!("the last reply was {answer:?}"))?;
        Ok(answer)
    }

    fn scan(&mut self, step: &Step) -> Result<Answer> {
        let mut command = self.expanded(step);
        let mut keys = BTreeSet::new();
        loop {
            let reply = self.client(step.connection)?.read()?;
            let page = reply.value();
            let [Value::Bulk(cursor), found] = page.items() else {
                bail!("not a page of keys: {reply:?}");
            };
            keys.extend(found.items().iter().map(Value::text));
            if cursor == b"0" {
                return Ok(Answer::Keys(keys));
            }
            command[1].clone_from(cursor);
            self.queue(step.connection, &command)?;
        }
    }

    fn expect_silence(&mut self, step: &Step) -> Result<()> {
        if self.client(step.connection)?.stays_silent_for(SILENCE)? {
            return Ok(());
        }
        bail!("expected silence, got {:?}", self.answer(step.connection)?)
    }

    fn close(&mut self, connection: usize) -> Result<()> {
        self.flush()?;
        self.connections.remove(&connection);
        Ok(())
    }

    fn answer(&mut self, connection: usize) -> Result<Answer> {
        let client = self.client(connection)?;
        match client.is_closed() {
            true => Ok(Answer::Closed),
            false => client.read().map(Answer::Reply),
        }
    }

    fn expanded(&self, step: &Step) -> Vec<Word> {
        step.words()
            .iter()
            .map(|word| self.variables.expand(word))
            .collect()
    }

    fn queue(&mut self, connection: usize, command: &[Word]) -> Result<()> {
        self.buffer(connection).map(|out| encode(command, out))
    }

    fn buffer(&mut self, connection: usize) -> Result<&mut Vec<u8>> {
        if self
            .unsent
            .as_ref()
            .is_some_and(|(other, _)| *other != connection)
        {
            self.flush()?;
        }
        Ok(&mut self.unsent.get_or_insert((connection, Vec::new())).1)
    }

    fn flush(&mut self) -> Result<()> {
        if let Some((connection, bytes)) = self.unsent.take() {
            // A write to a closed connection may or may not fail; the next read always tells.
            self.client(connection)?.send_raw(bytes).ok();
        }
        Ok(())
    }

    fn client(&mut self, connection: usize) -> Result<&mut Client> {
        self.flush()?;
        Ok(match self.connections.entry(connection) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(self.server.connect(self.protocol)?),
        })
    }
}

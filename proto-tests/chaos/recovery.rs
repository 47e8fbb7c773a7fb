//! How long service takes to come back, once the backend itself has.

use std::net::SocketAddr;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::catalog::{COSTLY, KINDS, ROWS};
use crate::ledger::TAGS;
use crate::referee::{Promise, Referee};
use crate::stage::Stage;
use crate::workload::{HANG, connect};

const ALLOWED: Duration = Duration::from_secs(2);
/// How long the clients then go on, so that a lasting error shows.
const WATCHED: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_millis(50);

/// The first start is no recovery, so it is not timed.
pub fn await_start(stage: &Stage, referee: &Referee) {
    for proxy in stage.addresses() {
        first_success(proxy, Instant::now());
    }
    referee.expect_calm_from(Instant::now());
}

/// Call this the moment that the backend has recovered. Service is back when a new client of each
/// proxy can write to every shard and load from every mapping, and no request fails any more.
pub fn await_service(stage: &Stage, referee: &Referee) -> Duration {
    let recovered = Instant::now();
    referee.expect_calm_from(recovered + ALLOWED);
    let probes = thread::scope(|scope| {
        let start = |proxy| scope.spawn(move || first_success(proxy, recovered));
        let probes = Vec::from_iter(stage.addresses().into_iter().map(start));
        Vec::from_iter(probes.into_iter().map(|probe| probe.join().unwrap()))
    });
    let mut back = Duration::ZERO;
    for (took, last_error) in probes {
        referee.check(Promise::Service, took <= ALLOWED, || {
            format!("it took {took:.2?}; the last error was: {last_error}")
        });
        back = back.max(took);
    }
    sleep((ALLOWED + WATCHED).saturating_sub(recovered.elapsed()));
    back.max(referee.last_failure().map_or(back, |sent| sent - recovered))
}

fn first_success(proxy: SocketAddr, recovered: Instant) -> (Duration, String) {
    let mut last_error = "none".to_owned();
    while recovered.elapsed() < HANG
        && let Err(error) = probe(proxy)
    {
        last_error = format!("{error:#}");
        sleep(RETRY);
    }
    (recovered.elapsed(), last_error)
}

fn probe(proxy: SocketAddr) -> Result<()> {
    let writes = TAGS.map(|tag| ["INCR".into(), format!("probe:{{{tag}}}")]);
    let rows = KINDS.map(|(kind, _)| format!("{kind}:{}", fastrand::usize(..ROWS)));
    let reads = rows.into_iter().chain([format!("{COSTLY}:-1")]);
    let reads = reads.map(|key| ["GET".into(), key]);
    for reply in connect(proxy)?.pipeline(writes.into_iter().chain(reads))? {
        ensure!(!reply.is_error(), reply.text());
    }
    Ok(())
}

//! The rate of each proxy's load queries, as the database's own log shows it.

use anyhow::{Context, Result};

use crate::referee::{Promise, Referee};
use crate::stage::{PROXIES, Stage, user};

/// Above what the clients need, and far below what a flood asks for.
pub const LIMIT: usize = 300;
pub const CONNECTIONS: usize = 8;
/// A tenth of the limit may go at once, and a query on each connection may be logged late.
const MOST_IN_A_SECOND: usize = LIMIT + LIMIT / 10 + CONNECTIONS;

/// Checks the queries since the last call. Returns the most that one proxy sent within a second.
pub fn check(stage: &Stage, referee: &Referee) -> Result<usize> {
    let mut busiest = 0;
    for proxy in (0..PROXIES).map(user) {
        let rows = stage.schema.run(&format!(
            "SELECT UNIX_TIMESTAMP(event_time) FROM mysql.general_log WHERE command_type = 'Execute'
             AND user_host LIKE '{proxy}[%' AND argument LIKE '%items%' ORDER BY event_time"
        ))?;
        let times = rows.iter().map(|row| row[0].as_ref()?.parse::<f64>().ok());
        let times: Vec<_> = (times.collect::<Option<_>>()).context("the log has an odd time")?;
        let within_a_second = |(first, time)| times.partition_point(|&it| it < time + 1.0) - first;
        let peak = times.iter().copied().enumerate().map(within_a_second).max();
        let peak = peak.unwrap_or(0);
        referee.count(Promise::Rate, times.len());
        if peak > MOST_IN_A_SECOND {
            referee.breach(Promise::Rate, format!("{proxy} sent {peak} in a second"));
        }
        busiest = busiest.max(peak);
    }
    stage.schema.run("TRUNCATE mysql.general_log")?;
    Ok(busiest)
}

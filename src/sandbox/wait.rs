//! Waiting for a server to reach a state.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// How long any wait may last: enough for a busy machine, so that only a hang reaches it.
pub const PATIENCE: Duration = Duration::from_secs(60);

const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Polls `reached` until it is true. Its first error ends the wait.
pub fn wait_until(what: &str, mut reached: impl FnMut() -> Result<bool>) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while !reached()? {
        ensure!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}

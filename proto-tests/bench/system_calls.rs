//! Counts a process's system calls with `perf`.

use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// Off by default: `perf` needs root, and adds to the cost of each call.
pub static WANTED: AtomicBool = AtomicBool::new(false);
/// Ample for `perf` to attach.
const HEAD_START: Duration = Duration::from_millis(300);

pub struct Tally(Child);

impl Tally {
    pub fn start(pid: u32) -> Result<Option<Self>> {
        if !WANTED.load(Relaxed) {
            return Ok(None);
        }
        let mut perf = Command::new("perf");
        perf.args([
            "stat",
            "-x,",
            "-e",
            "raw_syscalls:sys_enter",
            "-p",
            &pid.to_string(),
        ]);
        let perf = perf
            .stderr(Stdio::piped())
            .spawn()
            .context("cannot run perf")?;
        sleep(HEAD_START);
        Ok(Some(Self(perf)))
    }

    pub fn finish(self) -> Result<f64> {
        kill(Pid::from_raw(self.0.id().cast_signed()), Signal::SIGINT)?;
        let report = String::from_utf8(self.0.wait_with_output()?.stderr)?;
        let count = report
            .lines()
            .find_map(|line| line.split(',').next()?.parse().ok());
        count.with_context(|| format!("perf counted nothing: {report}"))
    }
}

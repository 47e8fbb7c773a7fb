//! Pinning processes to cores, and reading what they use.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::errno::Errno;
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;

use crate::options::Peer;
use crate::system_calls::Tally;

pub struct Cores {
    pub proxy: usize,
    pub others: Vec<usize>,
}

impl Cores {
    pub fn split() -> Result<Self> {
        let allowed = sched_getaffinity(Pid::this())?;
        let allowed = (0..CpuSet::count()).filter(|&core| allowed.is_set(core) == Ok(true));
        let mut others = Vec::from_iter(allowed);
        match others.pop() {
            Some(proxy) if !others.is_empty() => Ok(Self { proxy, others }),
            _ => bail!("the benchmark needs two cores"),
        }
    }

    pub fn give_proxy_core(&self, pid: u32) -> Result<()> {
        pin(pid, &[self.proxy])
    }

    pub fn give_other_cores(&self, pid: u32) -> Result<()> {
        pin(pid, &self.others)
    }
}

fn pin(pid: u32, cores: &[usize]) -> Result<()> {
    let mut set = CpuSet::new();
    cores.iter().try_for_each(|&core| set.set(core))?;
    let threads = fs::read_dir(format!("/proc/{pid}/task"));
    for thread in threads.with_context(|| format!("cannot find process {pid}"))? {
        let id = thread?.file_name().to_string_lossy().parse()?;
        match sched_setaffinity(Pid::from_raw(id), &set) {
            Ok(()) | Err(Errno::ESRCH) => {}
            Err(cause) => bail!("cannot pin process {pid}: {cause}"),
        }
    }
    Ok(())
}

/// User and kernel time of all the process's threads, living or not, to the nanosecond.
pub fn cpu_time(pid: u32) -> Result<Duration> {
    let clock = clock_getcpuclockid(Pid::from_raw(pid.cast_signed()))?;
    Ok(clock.now()?.into())
}

fn status_figure(folder: &Path, name: &str) -> Option<f64> {
    let status = fs::read_to_string(folder.join("status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix(name))?;
    line.split_whitespace().next()?.parse().ok()
}

pub fn resident_mib(pid: u32) -> Result<f64> {
    let kib = status_figure(format!("/proc/{pid}").as_ref(), "VmRSS:");
    Ok(kib.context("the process has ended")? / 1024.0)
}

/// How often the process's living threads have gone to sleep, and so been woken.
fn wake_ups(pid: u32) -> Result<f64> {
    let threads = fs::read_dir(format!("/proc/{pid}/task"))?.flatten();
    let sleeps = |thread: fs::DirEntry| status_figure(&thread.path(), "voluntary_ctxt_switches:");
    Ok(threads.filter_map(sleeps).sum())
}

/// The processes whose use is measured.
#[derive(Clone, Copy)]
pub struct Watched {
    pub proxy: u32,
    pub database: Option<u32>,
}

impl From<&Peer> for Watched {
    fn from(peer: &Peer) -> Self {
        Self {
            proxy: peer.pid,
            database: None,
        }
    }
}

/// One contender's round. Times are in microseconds.
pub struct Sample {
    pub cpu: f64,
    pub per_second: f64,
    pub p50: f64,
    pub p99: f64,
    pub resident_mib: f64,
    pub wake_ups: f64,
    pub system_calls: Option<f64>,
    pub database_cpu: Option<f64>,
}

pub struct Meter {
    watched: Watched,
    cpu: Duration,
    system_calls: Option<Tally>,
    wake_ups: f64,
    database_cpu: Option<Duration>,
    started: Instant,
    requests: usize,
    latencies: Vec<Duration>,
}

impl Meter {
    pub fn start(watched: Watched) -> Result<Self> {
        Ok(Self {
            watched,
            system_calls: Tally::start(watched.proxy)?,
            wake_ups: wake_ups(watched.proxy)?,
            cpu: cpu_time(watched.proxy)?,
            database_cpu: watched.database.map(cpu_time).transpose()?,
            started: Instant::now(),
            requests: 0,
            latencies: Vec::new(),
        })
    }

    /// Whether to send more. A round is never empty.
    pub fn is_within(&self, limit: Duration) -> bool {
        self.requests == 0 || self.started.elapsed() < limit
    }

    /// Counts requests that were sent together and have all been answered.
    pub fn record(&mut self, requests: usize, sent: Instant) {
        self.requests += requests;
        self.latencies.push(sent.elapsed());
    }

    pub fn finish(mut self) -> Result<Sample> {
        let requests = self.requests as f64;
        let per_second = requests / self.started.elapsed().as_secs_f64();
        let micros = |time: Duration| time.as_secs_f64() * 1e6;
        let cpu_since = |(pid, start)| anyhow::Ok(micros(cpu_time(pid)? - start) / requests);
        let cpu = cpu_since((self.watched.proxy, self.cpu))?;
        let database = self.watched.database.zip(self.database_cpu);
        let database_cpu = database.map(cpu_since).transpose()?;
        self.latencies.sort_unstable();
        let percentile = |rank: usize| micros(self.latencies[self.latencies.len() * rank / 100]);
        Ok(Sample {
            cpu,
            per_second,
            p50: percentile(50),
            p99: percentile(99),
            resident_mib: resident_mib(self.watched.proxy)?,
            wake_ups: (wake_ups(self.watched.proxy)? - self.wake_ups) / requests,
            database_cpu,
            system_calls: self
                .system_calls
                .map(Tally::finish)
                .transpose()?
                .map(|calls| calls / requests),
        })
    }
}

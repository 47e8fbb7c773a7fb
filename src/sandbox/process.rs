//! One server process, with its folder and log.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};

use anyhow::{Context, Error, Result, anyhow, bail};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;
use parking_lot::Mutex;

use super::watcher::Watcher;
use super::{Folder, wait_until};

const LOG: &str = "server.log";
const LOG_TAIL_LINES: usize = 20;

pub struct Process {
    program: PathBuf,
    // Declared before the folder, so that the server dies before its files go.
    state: Box<Mutex<State>>,
    folder: Folder,
}

struct State {
    command: Command,
    run: Run,
}

struct Run {
    child: Child,
    frozen: bool,
    /// Leads the child's process group, so it ends the child's own children too.
    killer: Option<Watcher>,
}

impl Run {
    fn start(command: &mut Command, folder: &Folder) -> Result<Self> {
        crate::server::allow_all_open_files();
        let log = folder.path().join(LOG);
        let log = File::options().create(true).append(true).open(log)?;
        let killer = Watcher::start("kill -s KILL 0", "".as_ref(), Some(&folder.remover))?;
        let child = command
            .current_dir(folder.path())
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .process_group(killer.process_group())
            .spawn()
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        Ok(Self {
            child,
            frozen: false,
            killer: Some(killer),
        })
    }

    fn end(&mut self) {
        // Either fails only if the child is gone already.
        let _ = self.child.kill();
        self.killer = None;
        let _ = self.child.wait();
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.end();
    }
}

impl Process {
    /// Starts `command` inside `folder`, with its output going to the log.
    pub fn start(mut command: Command, folder: Folder) -> Result<Self> {
        let run = Run::start(&mut command, &folder)?;
        Ok(Self {
            program: command.get_program().into(),
            state: Box::new(Mutex::new(State { command, run })),
            folder,
        })
    }

    /// Runs `command` to its end and hands the folder back, for a server to start in.
    pub(super) fn prepare(command: Command, folder: Folder) -> Result<Folder> {
        let process = Self::start(command, folder)?;
        match process.wait_for_exit()? {
            status if status.success() => Ok(process.folder),
            status => Err(process.blame(anyhow!("it failed ({status})"))),
        }
    }

    /// Polls `ready`. If the server dies or never gets there, the error quotes its log.
    pub fn wait_until_ready(&self, mut ready: impl FnMut() -> bool) -> Result<()> {
        let outcome = wait_until("it is ready", || match self.exit_status() {
            Some(status) => bail!("it ended ({status})"),
            None => Ok(ready()),
        });
        outcome.map_err(|cause| self.blame(cause))
    }

    pub fn wait_for_exit(&self) -> Result<ExitStatus> {
        wait_until("it ends", || Ok(self.exit_status().is_some()))
            .map_err(|cause| self.blame(cause))?;
        Ok(self.state.lock().run.child.wait()?)
    }

    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.state.lock().run.child.try_wait().ok().flatten()
    }

    /// Neither dead nor frozen.
    pub fn is_running(&self) -> bool {
        self.exit_status().is_none() && !self.state.lock().run.frozen
    }

    pub fn pid(&self) -> u32 {
        self.state.lock().run.child.id()
    }

    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    /// All that the server has written to stdout and stderr, over all its runs.
    pub fn log(&self) -> String {
        let log = fs::read(self.folder.path().join(LOG)).unwrap_or_default();
        String::from_utf8_lossy(&log).into()
    }

    /// Ends the server as a crash would. It is gone when this returns.
    pub fn kill(&self) {
        self.state.lock().run.end();
    }

    /// Kills the server if it still runs, and starts the same command again.
    pub(super) fn respawn(&self) -> Result<()> {
        let state = &mut *self.state.lock();
        state.run.end();
        state.run = Run::start(&mut state.command, &self.folder)?;
        Ok(())
    }

    /// Stops the server with its sockets open. It answers nothing once this returns.
    pub fn freeze(&self) -> Result<()> {
        let pid = self.signal(Signal::SIGSTOP)?;
        let run = &mut self.state.lock().run;
        if !run.frozen {
            waitpid(pid, Some(WaitPidFlag::WUNTRACED))?;
            run.frozen = true;
        }
        Ok(())
    }

    pub fn thaw(&self) -> Result<()> {
        self.signal(Signal::SIGCONT)?;
        self.state.lock().run.frozen = false;
        Ok(())
    }

    pub fn signal(&self, signal: Signal) -> Result<Pid> {
        if let Some(status) = self.exit_status() {
            return Err(self.blame(anyhow!("it ended ({status}) before {signal}")));
        }
        let pid = Pid::from_raw(self.pid().cast_signed());
        kill(pid, signal)?;
        Ok(pid)
    }

    fn blame(&self, cause: Error) -> Error {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        let tail = lines[lines.len().saturating_sub(LOG_TAIL_LINES)..].join("\n    ");
        let program = self.program.display();
        anyhow!("{program}: {cause}; its log ends with:\n    {tail}")
    }
}

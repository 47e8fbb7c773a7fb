//! Clean-up that runs even if this process is killed, or exits without running destructors.

use std::ffi::OsStr;
use std::io::{self, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

/// A shell that waits on a pipe from this process, then runs a script. The kernel closes the
/// pipe however this process ends. The shell leads its own process group, out of Ctrl-C's reach.
pub struct Watcher {
    shell: Child,
    pipe: PipeWriter,
}

impl Watcher {
    /// The script finds `argument` in `$1`. If this process dies, `then` runs after this watcher.
    pub fn start(script: &str, argument: &OsStr, then: Option<&Watcher>) -> Result<Self> {
        let (reader, pipe) = io::pipe()?;
        let held_open = match then {
            Some(later) => later.pipe.try_clone()?.into(),
            None => Stdio::null(),
        };
        let shell = Command::new("/bin/sh")
            .arg("-c")
            .arg(format!("trap '' HUP INT TERM; read -r _; {script}"))
            .arg("levee-watcher")
            .arg(argument)
            .stdin(reader)
            .stdout(held_open)
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .context("cannot start /bin/sh")?;
        Ok(Self { shell, pipe })
    }

    pub fn process_group(&self) -> i32 {
        self.shell.id().cast_signed()
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        // Either fails only if the shell is gone already.
        let _ = self.pipe.write_all(b"\n");
        let _ = self.shell.wait();
    }
}

//! The runtime of each of Levee's threads.

use std::sync::mpsc;
use std::{io, thread};

use anyhow::Result;
use tokio::runtime::{Builder, LocalRuntime};
use tokio::task::spawn_local;

/// Unlike a `LocalSet`, it wakes its own tasks without a system call, and runs all in one order.
pub fn local() -> io::Result<LocalRuntime> {
    Builder::new_current_thread()
        .enable_all()
        .build_local(Default::default())
}

/// Runs `work` on a new thread, which ends with it. Its result is dropped after all other tasks.
pub fn spawn_thread<T: 'static>(
    name: String,
    work: impl AsyncFnOnce() -> T + Send + 'static,
) -> Result<()> {
    let (report, started) = mpsc::channel();
    thread::Builder::new()
        .name(name)
        .spawn(move || match local() {
            Ok(runtime) => {
                report.send(Ok(())).ok();
                let _result = runtime.block_on(async { spawn_local(work()).await });
                runtime.shutdown_background();
            }
            Err(cause) => drop(report.send(Err(cause))),
        })?;
    Ok(started.recv()??)
}

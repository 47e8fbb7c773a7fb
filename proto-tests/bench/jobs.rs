//! `levee warm` and `levee verify --all`, on the proxy's core.

use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::mapped::Shop;
use crate::{Bench, report};

pub fn measure(bench: &Bench, shop: &Shop) -> Result<()> {
    let time = |arguments: &[&str], expected: String| -> Result<f64> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_levee"));
        command
            .args(arguments)
            .current_dir(shop.proxy.folder().path());
        let (began, job) = (Instant::now(), command.stdout(Stdio::piped()).spawn()?);
        bench.cores.give_proxy_core(job.id())?;
        let report = String::from_utf8(job.wait_with_output()?.stdout)?;
        ensure!(
            report.contains(&expected),
            "levee {arguments:?} said: {report}"
        );
        Ok(began.elapsed().as_secs_f64())
    };
    let (rows, warm) = (shop.rows, ["warm", "item0:<id>"]);
    let columns = [("warm s", 1), ("warm again s", 1), ("verify s", 1)];
    report::figures(bench, &format!("Jobs on {rows} rows"), columns, || {
        bench.empty_cache()?;
        Ok([
            time(&warm, format!(": {rows} stored"))?,
            time(&warm, format!(" {rows} left as they were"))?,
            time(
                &["verify", "--all"],
                format!("compared: {rows}, differing: 0"),
            )?,
        ])
    })
}

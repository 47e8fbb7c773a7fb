//! The clients outside Rust. `scripts/compat` installs them and names their folder.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{MAPPING, Mode, PRODUCTS, check, check_everywhere};
use crate::support::*;

fn installed(path: &str) -> PathBuf {
    let folder = env::var_os("LEVEE_CLIENTS").expect("scripts/compat sets LEVEE_CLIENTS");
    Path::new(&folder).join(path)
}

/// Runs a file of this folder with Levee's port and the mode as its arguments.
fn program(file: &str) -> impl Fn(&Proxy, Mode) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("proto-tests/compat/clients");
    let interpreter = match file.rsplit('.').next() {
        Some("py") => installed("python/bin/python"),
        Some("cjs") => "node".into(),
        _ => "bash".into(),
    };
    move |proxy, mode| {
        let output = Command::new(&interpreter)
            .arg(folder.join(file))
            .arg(proxy.address().port().to_string())
            .arg(format!("{mode:?}").to_lowercase())
            .env("NODE_PATH", installed("node_modules"))
            .env("PYTHONDONTWRITEBYTECODE", "1")
            .output()
            .unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success(),
            "{file}, {mode:?}: {}\n{errors}",
            output.status
        );
    }
}

fn check_over_one_node(file: &str) {
    check(
        &Stack::on_node(PRODUCTS, MAPPING),
        Mode::Plain,
        program(file),
    );
}

macro_rules! programs {
    ($($name:ident: $check:expr;)*) => {$(
        #[test]
        #[ignore = "needs installed clients: scripts/compat runs it"]
        fn $name() {
            $check;
        }
    )*};
}

programs! {
    redis_cli: check_everywhere(program("redis_cli.sh"));
    redis_py: check_everywhere(program("python/redis_py.py"));
    ioredis: check_everywhere(program("node/ioredis.cjs"));
    node_redis: check_everywhere(program("node/node-redis.cjs"));
    django_cache: check_over_one_node("python/django_cache.py");
    celery: check_over_one_node("python/celery_job.py");
    bullmq: check_over_one_node("node/bullmq.cjs");
}

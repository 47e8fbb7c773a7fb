//! A node that is known by name, and moves to another address.

use std::net::SocketAddr;
use std::process::Command;

use levee::sandbox::{Client, Process, find_program};

use crate::support::*;

/// A proxy for `redis.test`, which it resolves through `resolver.c`.
fn proxy_by_name(port: u16) -> Proxy {
    let folder = Folder::new().unwrap();
    let source = folder.write("resolver.c", include_str!("resolver.c"));
    let library = folder.path().join("resolver.so");
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-o"]).arg(&library);
    let compiled = compiler.arg(source.unwrap()).arg("-ldl").status();
    assert!(compiled.unwrap().success());

    folder.write("address", "127.0.0.1").unwrap();
    let config = format!(
        "listen = '127.0.0.1:0'\n[redis]\nurl = 'redis://redis.test:{port}'\ntimeout = '1s'"
    );
    let mut command = Command::new(LEVEE);
    command.env("LD_PRELOAD", library).args(["run", "--config"]);
    command.arg(folder.write("levee.toml", config).unwrap());
    Proxy::launch(command, folder).unwrap()
}

fn redis_at(address: SocketAddr) -> Process {
    let program = find_program("LEVEE_REDIS_SERVER", &["redis-server", "valkey-server"]);
    let mut command = Command::new(program.unwrap());
    command.args(["--bind", &address.ip().to_string()]);
    command.args(["--port", &address.port().to_string()]);
    let redis = Process::start(command, Folder::new().unwrap()).unwrap();
    (redis.wait_until_ready(|| Client::connect(address).is_ok())).unwrap();
    redis
}

#[test]
fn a_name_is_followed_to_its_new_address() {
    let faults: [fn(&Redis); 2] = [|old| old.kill(), |old| old.freeze().unwrap()];
    for fault in faults {
        let old = redis();
        let new_address = SocketAddr::from(([127, 0, 0, 2], old.port()));
        let _new = redis_at(new_address);
        assert_eq!(new_address.connect().line("SET place new"), OK);
        let proxy = proxy_by_name(old.port());
        let mut client = proxy.connect();
        assert_eq!(client.line("SET place old"), OK);

        fault(&old);
        assert_starts(client.error("GET place"), "REDISERR");
        // For a while, the name has no address at all.
        proxy.folder().write("address", "").unwrap();
        assert_starts(client.error("GET place"), "REDISERR");
        proxy.folder().write("address", "127.0.0.2").unwrap();
        eventually("the new node serves", || {
            client.line("GET place") == bulk("new")
        });
    }
}

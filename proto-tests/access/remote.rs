//! Clients from other hosts. They connect over loopback, and Levee is told another address.

use std::rc::Rc;
use std::thread;

use levee::client::{self, Worker};
use levee::redis::{self, RedisUrl};
use tokio::net::TcpStream;
use tokio::task::LocalSet;

use crate::support::*;

fn remote_client(backend: &Redis, settings: client::Settings) -> Connection {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let connection = listener.local_addr().unwrap().connect();
    let (socket, _) = listener.accept().unwrap();
    socket.set_nonblocking(true).unwrap();
    let url: RedisUrl = backend.url().parse().unwrap();
    let serve = async move || {
        let backend = redis::Backend::new(redis::Redis::start(&url.into()).await.unwrap());
        let worker = Worker {
            metrics: levee::metrics::WorkerMetrics::register(),
            successor: Default::default(),
            console: levee::admin::Console::new().0,
            settings,
            tls: None,
            peers: Default::default(),
            backend,
            cache: None,
            hot_keys: Default::default(),
            sampler: Default::default(),
        };
        let pretended = "203.0.113.9:4000".parse().unwrap();
        client::serve(
            Rc::new(worker),
            TcpStream::from_std(socket).unwrap(),
            pretended,
        )
        .await;
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    thread::spawn(move || LocalSet::new().block_on(&runtime, serve()));
    connection
}

#[test]
fn without_a_password_they_are_turned_away_unless_levee_is_told_otherwise() {
    let redis = redis();
    for command in ["SET k 1", "AUTH default anything"] {
        let mut stranger = remote_client(&redis, client::Settings::default());
        assert_starts(stranger.error(command), "DENIED Levee is in protected mode");
        assert!(stranger.is_closed());
    }
    let open = client::Settings {
        protected_mode: false,
        ..Default::default()
    };
    assert_eq!(remote_client(&redis, open).line("GET k"), NIL);
}

#[test]
fn with_a_password_they_are_served_but_never_count_as_local() {
    let redis = Redis::start(&["--requirepass", "pw"]).unwrap();
    let mut client = remote_client(&redis, client::Settings::default());
    assert_eq!(client.lines(["AUTH pw", "SET k 1"]), [OK, OK]);
    for command in [
        "DEBUG SLEEP 0",
        "MODULE UNLOAD x",
        "CONFIG SET dbfilename x",
    ] {
        assert_starts(client.error(command), "ERR Levee does not pass on");
    }
}

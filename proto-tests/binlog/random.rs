//! Random writers and readers on few keys, while followers die and connections are cut.
//!
//! `LEVEE_SEED` repeats a run's choices, and `LEVEE_UPSETS` makes it longer.

use std::net::SocketAddr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use levee::sandbox::Client;

use super::*;

const KEYS: u64 = 6;
const WRITERS: u64 = 2;
/// Rows in `arrivals` have this id or a later one.
const FIRST_ARRIVAL: u64 = 1;
const READS_BETWEEN_UPSETS: u64 = 300;

const TABLES: &str = "
    CREATE TABLE versions (id INT PRIMARY KEY, version INT);
    CREATE TABLE arrivals (id INT PRIMARY KEY, version INT);
    INSERT INTO versions VALUES (0, 0), (1, 0), (2, 0), (3, 0), (4, 0), (5, 0)";

fn mappings() -> String {
    let mapping = |(key, table, setting)| {
        format!(
            "[[mapping]]\nkey = '{key}:<id>'\nttl = '1h'\n{setting}\nsql = 'SELECT version FROM {table} WHERE id = :id'\n"
        )
    };
    let mappings = [
        ("strict", "versions", "consistency = 'strict'"),
        ("eventual", "versions", ""),
        ("arrival", "arrivals", "bloom = true\nnull_ttl = '0s'"),
    ];
    mappings.map(mapping).concat() + "[binlog]\nsync_timeout = '50s'"
}

struct World {
    schema: Schema,
    proxies: Mutex<[SocketAddr; 2]>,
    /// For each key, and for `arrivals`, the last version or id whose COMMIT has returned.
    versions: [AtomicU64; KEYS as usize],
    arrived: AtomicU64,
    checked_reads: AtomicU64,
    is_over: AtomicBool,
}

/// Ends the run when any thread ends, by a failure too.
struct Curtain<'a>(&'a World);

impl Drop for Curtain<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, SeqCst);
    }
}

impl World {
    /// Each key has one writer, so its versions only rise.
    fn write(&self, writer: u64, mut rng: Rng) {
        let (_curtain, mut session) = (Curtain(self), self.schema.session().unwrap());
        while !self.is_over.load(SeqCst) {
            let id = rng.u64(..KEYS / WRITERS) * WRITERS + writer;
            let committed = &self.versions[id as usize];
            let next = committed.load(SeqCst) + 1;
            session
                .run(&format!(
                    "UPDATE versions SET version = {next} WHERE id = {id}"
                ))
                .unwrap();
            committed.store(next, SeqCst);
            if writer == 0 {
                let id = self.arrived.load(SeqCst) + 1;
                session
                    .run(&format!("INSERT INTO arrivals VALUES ({id}, 1)"))
                    .unwrap();
                self.arrived.store(id, SeqCst);
            }
            thread::sleep(Duration::from_micros(rng.u64(..8_000)));
        }
    }

    fn read(&self, proxy: usize, mut rng: Rng) {
        let _curtain = Curtain(self);
        while !self.is_over.load(SeqCst) {
            let address = self.proxies.lock().unwrap()[proxy];
            if let Ok(mut client) = Client::connect(address) {
                while self.read_once(&mut client, &mut rng).is_ok() {
                    if self.is_over.load(SeqCst) {
                        return;
                    }
                }
            }
            thread::sleep(Duration::from_millis(10));
        }
    }

    /// An error reply is allowed while things are being broken; a wrong answer never is.
    fn read_once(&self, client: &mut Client, rng: &mut Rng) -> anyhow::Result<()> {
        let id = rng.u64(..KEYS);
        let arrived = self.arrived.load(SeqCst);
        let (key, least) = match rng.u8(..5) {
            0 => (format!("eventual:{id}"), Some(0)),
            1 => (
                format!("arrival:{arrived}"),
                (arrived >= FIRST_ARRIVAL).then_some(1),
            ),
            2 => (format!("arrival:{}", arrived + 1_000_000), None),
            _ => (
                format!("strict:{id}"),
                Some(self.versions[id as usize].load(SeqCst)),
            ),
        };
        let reply = client.call(["GET", &key])?;
        if !reply.is_error() {
            let version = (reply != NIL).then(|| reply.text().parse::<u64>().unwrap());
            assert!(
                version >= least,
                "{key} gave {version:?} after {least:?} was committed"
            );
            self.checked_reads.fetch_add(1, SeqCst);
        }
        Ok(())
    }

    fn let_it_run(&self) {
        let enough = self.checked_reads.load(SeqCst) + READS_BETWEEN_UPSETS;
        eventually("reads go on", || {
            self.checked_reads.load(SeqCst) > enough || self.is_over.load(SeqCst)
        });
    }

    fn cut_database_connections(&self) {
        let mut session = self.schema.session().unwrap();
        let user = self.schema.name();
        let ids = format!("SELECT id FROM information_schema.processlist WHERE user = '{user}'");
        for id in session.run(&ids).unwrap().into_iter().flatten().flatten() {
            session.run(&format!("KILL {id}")).ok();
        }
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

#[test]
fn no_stale_strict_read_no_denied_row_and_no_stale_key_once_quiet() {
    let seed = setting("LEVEE_SEED", fastrand::u64(..));
    println!("LEVEE_SEED={seed}");
    let mut rng = Rng::with_seed(seed);
    let (cluster, schema) = (cluster(), schema(TABLES));
    let config = config_for(&cluster.url(), &schema, &mappings());
    let mut proxies = [proxy(&config), proxy(&config)];
    let world = &World {
        schema,
        proxies: proxies.each_ref().map(Proxy::address).into(),
        versions: Default::default(),
        arrived: AtomicU64::new(FIRST_ARRIVAL - 1),
        checked_reads: AtomicU64::new(0),
        is_over: AtomicBool::new(false),
    };
    thread::scope(|scope| {
        let _curtain = Curtain(world);
        for (writer, rng) in (0..WRITERS).map(|it| (it, rng.fork())) {
            scope.spawn(move || world.write(writer, rng));
        }
        for (proxy, rng) in [0, 0, 1, 1].map(|it| (it, rng.fork())) {
            scope.spawn(move || world.read(proxy, rng));
        }
        let mut upsets = Vec::from_iter((0..setting("LEVEE_UPSETS", 8)).map(|it| it % 4));
        rng.shuffle(&mut upsets);
        for upset in upsets {
            world.let_it_run();
            let node = &cluster.nodes()[rng.usize(..3)];
            match upset {
                0 => {
                    let follows = |it: &Proxy| it.connect().counter("following") == 1;
                    let follower = proxies.iter().position(follows).unwrap_or_default();
                    proxies[follower].kill();
                    proxies[follower] = proxy(&config);
                    world.proxies.lock().unwrap()[follower] = proxies[follower].address();
                }
                1 => world.cut_database_connections(),
                2 => drop(node.run(["CLIENT", "KILL", "TYPE", "normal"]).unwrap()),
                _ => drop(node.run(["FLUSHALL"]).unwrap()),
            }
        }
        world.let_it_run();
    });

    sync(&proxies[0]);
    for (id, version) in world.versions.iter().enumerate() {
        for key in [format!("strict:{id}"), format!("eventual:{id}")] {
            let held = cluster
                .node_for(&key)
                .unwrap()
                .connect()
                .call(["GET", &key]);
            assert!(
                held == NIL || held == bulk(version.load(SeqCst)),
                "{key}: {held:?}"
            );
        }
    }
}

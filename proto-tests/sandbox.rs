//! The launcher itself: other tests prove nothing unless it does what it says.

use std::time::Duration;

use sqlx::Connection as _;

use crate::support::*;

const PASSWORD: [&str; 2] = ["--requirepass", "p@ss word"];

#[test]
fn a_node_freezes_dies_restarts_and_leaves_nothing() {
    let redis = Redis::start(&PASSWORD).unwrap();
    assert!(redis.address().connect().line("GET k").is_error());
    let mut client = redis.connect();
    assert_eq!(client.lines(["SET k v", "SAVE"]), [OK, OK]);

    redis.freeze().unwrap();
    client.send(["GET", "k"]);
    assert!(client.stays_silent_for(Duration::from_millis(100)));
    redis.thaw().unwrap();
    assert_eq!(client.read(), bulk("v"));

    redis.kill();
    assert!(client.is_closed());
    redis.restart().unwrap();
    assert_eq!(redis.connect().line("GET k"), bulk("v"));

    let folder = redis.folder().path().to_owned();
    let mut client = redis.connect();
    drop(redis);
    assert!(client.is_closed());
    assert!(!folder.exists());
}

#[test]
fn a_server_that_dies_is_reported_with_its_log() {
    let error = Redis::start(&["--no-such-setting", "1"]).err().unwrap();
    assert!(error.to_string().contains("no-such-setting"), "{error}");
}

#[test]
fn a_slot_migrates_in_steps_to_a_new_node() {
    let mut cluster = Cluster::start(3, 0, &PASSWORD).unwrap();
    for (key, node) in ["b", "c", "a"].iter().zip(cluster.nodes()) {
        assert_eq!(cluster.node_for(key).unwrap().port(), node.port());
    }
    cluster.add_node().unwrap();
    let mut source = cluster.node_for("a").unwrap().connect();
    let target = &cluster.nodes()[3];
    assert_eq!(source.line("MSET a 1 {a}2 2"), OK);

    let migration = cluster.begin_migration("a", target).unwrap();
    migration.move_keys(["a"]).unwrap();
    assert!(source.line("GET a").text().starts_with("ASK "));
    assert_eq!(source.line("GET {a}2"), bulk(2));
    migration.finish().unwrap();
    assert!(source.line("GET a").text().starts_with("MOVED "));
    assert_eq!(cluster.node_for("a").unwrap().port(), target.port());
    assert_eq!(target.connect().line("GET {a}2"), bulk(2));
}

#[test]
fn a_cluster_fails_over_from_a_live_and_from_a_dead_primary() {
    let cluster = Cluster::start(3, 1, &[]).unwrap();
    cluster
        .node_for("b")
        .unwrap()
        .run(["SET", "b", "1"])
        .unwrap();
    let promoted = cluster.fail_over("b").unwrap();
    assert_eq!(promoted.port(), cluster.nodes()[3].port());
    assert_eq!(promoted.connect().line("INCR b"), integer(2));

    cluster.node_for("a").unwrap().kill();
    let promoted = cluster.fail_over("a").unwrap();
    assert_eq!(promoted.connect().line("SET a 1"), OK);
}

#[test]
fn sentinels_fail_over() {
    let group = Sentinels::start(&PASSWORD).unwrap();
    assert_eq!(group.primary().unwrap().port(), group.nodes()[0].port());
    let promoted = group.fail_over().unwrap();
    assert_eq!(promoted.port(), group.nodes()[1].port());
    assert_eq!(promoted.connect().line("SET k v"), OK);
}

#[test]
fn a_database_keeps_its_commits_over_a_crash() {
    let database = Database::start(&[]).unwrap();
    let schema = database.create_schema("shop").unwrap();
    let setup = "CREATE TABLE t (a INT, b TEXT); INSERT INTO t VALUES (1, NULL)";
    schema.run(setup).unwrap();
    database.kill();
    assert!(schema.session().is_err());
    database.restart().unwrap();
    let rows = schema.run("SELECT * FROM t").unwrap();
    assert_eq!(rows, [[Some("1".into()), None]]);

    let position = match database.flavor() {
        Flavor::MariaDb => "SELECT @@gtid_binlog_pos",
        Flavor::MySql => "SELECT @@global.gtid_executed",
    };
    assert_ne!(schema.session().unwrap().value(position).unwrap(), "");
}

#[tokio::test]
async fn loads_are_counted_per_schema() {
    let (used, unused) = (schema("CREATE TABLE t (id BLOB)"), schema(""));
    let mut user = sqlx::MySqlConnection::connect(&used.url()).await.unwrap();
    for id in [&b"plain"[..], b"\xff\0\n\"", "🌊".as_bytes()] {
        let query = sqlx::query("SELECT 1 FROM t WHERE id = ?").bind(id);
        let _ = query.fetch_all(&mut user).await;
    }
    used.run("SELECT * FROM t").unwrap();
    assert_eq!(used.load_count().unwrap(), 3, "{:?}", used.loads());
    assert_eq!(unused.load_count().unwrap(), 0);
}

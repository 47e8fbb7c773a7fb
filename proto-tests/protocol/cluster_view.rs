//! A Cluster looks like one server.

use std::collections::HashSet;

use crate::support::*;

#[test]
fn info_is_true_of_the_whole_cluster() {
    let cluster = Cluster::start(3, 0, &["--maxmemory-policy", "allkeys-lfu"]).unwrap();
    let proxy = proxy_for(&cluster.url());
    let mut client = proxy.connect();
    client.lines(["SET a 1", "SET c 1 EX 100"]);
    for field in ["redis_version", "loading", "role", "maxmemory_policy"] {
        assert_eq!(
            Some(client.info(field)),
            cluster.nodes()[0].info(field).unwrap()
        );
    }
    assert_starts(client.info("db0"), "keys=2,expires=1");
}

#[test]
fn scan_covers_every_node_with_cursors_that_fit_a_double() {
    let cluster = cluster();
    let proxy = proxy_for(&cluster.url());
    let mut client = proxy.connect();
    let keys: HashSet<_> = (0..3000).map(|n| format!("key{n}")).collect();
    client.lines(keys.iter().map(|key| format!("SET {key} 1")));
    let (mut cursor, mut found) = (0u64, HashSet::new());
    loop {
        let page = client.line(&format!("SCAN {cursor} COUNT 50")).value();
        found.extend(page.items()[1].items().iter().map(Value::text));
        cursor = page.items()[0].text().parse().unwrap();
        assert!(cursor < 1 << 53);
        if cursor == 0 {
            break;
        }
    }
    assert_eq!(found, keys);
    assert_eq!(client.line("KEYS *").value().items().len(), keys.len());
    assert!(keys.contains(&client.line("RANDOMKEY").text()));
    assert_eq!(
        client.lines(["DBSIZE", "FLUSHALL", "DBSIZE"]),
        [&integer(3000), OK, &integer(0)]
    );
}

#[test]
fn no_reply_names_a_backend_and_settings_reach_every_node() {
    let cluster = Cluster::start(3, 1, &[]).unwrap();
    let proxy = proxy(&format!(
        "[redis]\nurl = {:?}\n[clients]\nannounce = 'cache.test:7'",
        cluster.url()
    ));
    let mut client = proxy.connect();
    let node = client.line("CLUSTER SLOTS").value();
    let range = node.items()[0].items();
    assert_eq!(
        (node.items().len(), range[0].integer(), range[1].integer()),
        (1, Some(0), Some(16383))
    );
    assert_eq!(
        (range[2].items()[0].text(), range[2].items()[1].integer()),
        ("cache.test".into(), Some(7))
    );
    for command in [
        "CLUSTER SLOTS",
        "CLUSTER SHARDS",
        "CLUSTER NODES",
        "CLUSTER LINKS",
        "INFO",
        "ROLE",
        "CLIENT INFO",
    ] {
        let reply = String::from_utf8_lossy(client.line(command).bytes()).into_owned();
        for port in cluster.nodes().iter().map(Redis::port) {
            let spellings = [
                format!(":{port}@"),
                format!("port:{port}"),
                format!("port={port}"),
                format!(":{port} "),
                format!("{port}\r\n$"),
            ];
            assert!(
                !spellings.iter().any(|spelling| reply.contains(spelling)),
                "{command}: {reply}"
            );
        }
    }
    for command in [
        "CLUSTER FAILOVER",
        "CLUSTER RESET",
        "MONITOR",
        "SYNC",
        "SHUTDOWN",
    ] {
        assert_starts(client.error(command), "ERR Levee does not pass on");
    }
    assert_eq!(client.line("CONFIG SET maxmemory-policy allkeys-lru"), OK);
    for node in cluster.nodes() {
        assert_eq!(
            node.info("maxmemory_policy").unwrap().unwrap(),
            "allkeys-lru"
        );
    }
}

#[test]
fn a_script_runs_after_a_failover_on_a_new_node_and_in_another_slot() {
    let mut cluster = Cluster::start(3, 1, &[]).unwrap();
    let proxy = proxy_for(&cluster.url());
    let mut client = proxy.connect();
    let sha = client
        .line("SCRIPT LOAD return(redis.call('INCR',KEYS[1]))")
        .text();
    let mut run = |key: &str| client.line(&format!("EVALSHA {sha} 1 {key}"));
    assert_eq!([run("a"), run("b")], [integer(1), integer(1)]);

    cluster.fail_over("a").unwrap();
    assert_eq!(run("a"), integer(2));
    cluster.add_node().unwrap();
    cluster
        .begin_migration("b", cluster.nodes().last().unwrap())
        .unwrap()
        .finish()
        .unwrap();
    assert_eq!(run("b"), integer(2));
    cluster
        .node_for("c")
        .unwrap()
        .run(["SCRIPT", "FLUSH"])
        .unwrap();
    assert_eq!(run("c"), integer(1));

    let sha = "e0e1f9fabfc9d4800c877a703b823ac0578ff8db";
    assert_eq!(client.call(["EVAL", "return 1", "1", "a"]), integer(1));
    assert_eq!(client.call(["EVALSHA", sha, "1", "c"]), integer(1));
    assert_eq!(client.line("SCRIPT FLUSH"), OK);
    assert_starts(client.call(["EVALSHA", sha, "1", "c"]).text(), "NOSCRIPT");
}

#[test]
fn a_script_that_one_node_ran_runs_in_a_transaction_on_another() {
    let cluster = Cluster::start(3, 0, &[]).unwrap();
    let proxy = proxy_for(&cluster.url());
    let mut client = proxy.connect();
    let evalsha = [
        "EVALSHA",
        "e0e1f9fabfc9d4800c877a703b823ac0578ff8db",
        "1",
        "b",
    ];
    let commands = [
        &["EVAL", "return 1", "1", "a"][..],
        &["MULTI"],
        &evalsha,
        &["EXEC"],
    ];
    assert_eq!(client.pipeline(commands)[3], "*1\r\n:1\r\n");
}

#[test]
fn a_script_flush_that_one_node_misses_is_not_undone_on_the_others() {
    let cluster = Cluster::start(3, 0, &[]).unwrap();
    let proxy = proxy_for(&cluster.url());
    let mut client = proxy.connect();
    let sha = client.line("SCRIPT LOAD return(1)").text();
    cluster.node_for("a").unwrap().kill();
    assert_starts(client.error("SCRIPT FLUSH"), "REDISERR");
    assert_starts(client.error(&format!("EVALSHA {sha} 1 b")), "NOSCRIPT");
}

//! Resuming from a stored position: after a restart, on another server, or not at all.

use super::*;

fn reset_binlog() -> &'static str {
    if is_mariadb() {
        "RESET MASTER"
    } else {
        "RESET BINARY LOGS AND GTIDS"
    }
}

#[track_caller]
fn assert_lost(source: &Source, from: &Position) {
    let outcome = source
        .open(from)
        .and_then(|mut feed| source.drain(&mut feed));
    assert!(
        matches!(outcome, Err(FeedError::PositionLost(_))),
        "{outcome:?}"
    );
}

#[test]
fn resumes_across_files_and_restarts_until_the_position_is_purged() {
    let (database, schema) = own_server(&[]);
    let source = Source::new(&schema.url(), &items());
    let start: Position = source.now().to_string().parse().unwrap();
    let apart = match is_mariadb() {
        true => "SET gtid_domain_id = 5",
        false => "SET gtid_next = 'AUTOMATIC:tagged'",
    };
    schema
        .run(&format!("{apart}; DELETE FROM items WHERE id = 1"))
        .unwrap();
    let middle: Position = source.now().to_string().parse().unwrap();
    schema.run("FLUSH BINARY LOGS").unwrap();
    database.restart().unwrap();
    schema.run("DELETE FROM items").unwrap();
    assert_eq!(source.since(&start), "item:1 item:2");
    assert_eq!(source.since(&middle), "item:2");

    eventually("the first file is purged", || {
        let files = schema.run("SHOW BINARY LOGS").unwrap();
        let last = files[files.len() - 1][0].as_ref().unwrap();
        schema
            .run(&format!("PURGE BINARY LOGS TO '{last}'"))
            .unwrap();
        files.len() == 1
    });
    assert_lost(&source, &start);
    assert_eq!(source.since(&middle), "item:2");

    schema.run(reset_binlog()).unwrap();
    assert_lost(&source, &middle);
    Following::on(&schema, &items()).expect(&[("INSERT INTO items VALUES (3, 0)", "item:3")]);
}

#[test]
fn a_promoted_replica_continues_from_the_primarys_position() {
    let primary = Database::start(&[]).unwrap();
    let replica = Database::start(&["--server-id=2", "--log-slave-updates=ON"]).unwrap();
    let mut on_replica = replica.session().unwrap();
    primary.session().unwrap().run(reset_binlog()).unwrap();
    on_replica.run(reset_binlog()).unwrap();
    let schema = primary.create_schema("shop").unwrap();
    let url = url::Url::parse(&schema.url()).unwrap();
    let (password, port) = (url.password().unwrap(), primary.address().port());
    let login = format!(
        "X_HOST = '127.0.0.1', X_PORT = {port}, X_USER = 'shop', X_PASSWORD = '{password}'"
    );
    let change = match is_mariadb() {
        true => format!(
            "CHANGE MASTER TO {}, MASTER_USE_GTID = slave_pos",
            login.replace("X_", "MASTER_")
        ),
        false => format!(
            "CHANGE REPLICATION SOURCE TO {}, SOURCE_AUTO_POSITION = 1, SOURCE_SSL = 1",
            login.replace("X_", "SOURCE_")
        ),
    };
    on_replica
        .run(&format!("{change}; START REPLICA; FLUSH BINARY LOGS"))
        .unwrap();
    schema.run(ITEMS).unwrap();

    let old = Source::new(&schema.url(), &items());
    let moved = schema.url().replace(
        &primary.address().to_string(),
        &replica.address().to_string(),
    );
    let new = Source::new(&moved, &items());
    let checkpoint = old.now();
    schema.run("DELETE FROM items WHERE id = 1").unwrap();
    eventually("the replica has caught up", || {
        on_replica
            .value("SELECT SUM(id) FROM shop.items")
            .is_ok_and(|sum| sum == "2")
    });
    on_replica.run("STOP REPLICA").unwrap();
    schema
        .run("INSERT INTO other VALUES (1); INSERT INTO other VALUES (2)")
        .unwrap();
    on_replica
        .run("INSERT INTO shop.items VALUES (3, 0)")
        .unwrap();
    assert_eq!(new.since(&checkpoint), "item:1 item:3");
    // The old primary went on for a moment, and what was loaded from it is not on the new one.
    assert_lost(&new, &old.now());
}

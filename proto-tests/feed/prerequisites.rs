//! The start-up check: each thing that a server can lack, and its fix.

use super::*;
use crate::mysql::login::{ONLY_TLS, tls_server};

#[test]
fn names_the_grants_that_are_missing() {
    let schema = schema(ITEMS);
    let account = format!("'{}'@'127.0.0.1'", schema.name());
    let source = Source::new(&schema.url(), &items());
    let fix = format!("GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {account}");
    for privilege in ["SLAVE", "CLIENT"] {
        let revoke = format!("REVOKE REPLICATION {privilege} ON *.* FROM {account}");
        schema.run(&revoke).unwrap();
        assert_setup(source.check(), &fix);
        schema.run(&fix).unwrap();
        assert_eq!(source.check(), Ok(()));
    }
}

#[test]
fn names_the_settings_that_hide_changes() {
    let (database, schema) = own_server(&["--binlog-ignore-db=hidden", "--log-slave-updates=OFF"]);
    let source = Source::new(&schema.url(), &items());
    assert_eq!(source.check(), Ok(()));

    let hidden = database.create_schema("hidden").unwrap();
    hidden.run(ITEMS).unwrap();
    assert_setup(
        Source::new(&hidden.url(), &items()).check(),
        "remove binlog_ignore_db = hidden",
    );

    schema.run("SET GLOBAL binlog_format = MIXED").unwrap();
    assert_setup(source.check(), "SET GLOBAL binlog_format = ROW");
    assert_setup(
        source.open(&Position::default()).map(drop),
        "binlog_format = ROW",
    );

    // Only the applier starts, so nothing connects.
    let change = match is_mariadb() {
        true => "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT",
        false => "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT",
    };
    let port = database.address().port();
    schema
        .run(&format!("{change} = {port}; START REPLICA SQL_THREAD"))
        .unwrap();
    assert_setup(source.check(), "_updates = ON");
}

#[test]
fn a_server_without_a_binlog_is_refused_and_one_that_is_down_is_waited_for() {
    let (database, schema) = own_server(&["--skip-log-bin", "--loose-gtid-mode=OFF"]);
    let source = Source::new(&schema.url(), &items());
    assert_setup(source.check(), "add log_bin");
    if !is_mariadb() {
        assert_setup(source.check(), "gtid_mode = ON");
    }
    database.kill();
    assert!(matches!(source.check(), Err(FeedError::Unreachable(_))));
}

#[test]
fn takes_the_same_tls_options_as_the_loader() {
    let (_database, schema, [ca, cert, key], _folder) = tls_server();
    schema.run(ITEMS).unwrap();
    let check = |url: String| Source::new(&url, &items()).check();
    let right = schema.url();
    let misnamed = right.replace("127.0.0.1", "localhost");
    assert_eq!(check(right.clone()), Ok(()));
    assert_eq!(check(format!("{right}?{ca}")), Ok(()));
    assert_eq!(check(format!("{misnamed}?ssl-mode=verify_ca&{ca}")), Ok(()));
    for refused in [
        format!("{misnamed}?{ca}"),
        format!("{right}?ssl-mode=verify_ca"),
    ] {
        assert!(matches!(check(refused), Err(FeedError::Setup(_))));
    }
    schema.run(&ONLY_TLS.replace("SSL", "X509")).unwrap();
    assert_eq!(check(format!("{right}?{ca}&{cert}&{key}")), Ok(()));
}

//! When changes are handed out, and in what portions.

use std::thread;

use super::*;

#[test]
fn a_commit_is_handed_out_only_once_it_is_readable() {
    let (_database, schema) = own_server(&[]);
    let mut following = Following::on(&schema, &items());
    // Each holds a commit for half a second, after its events have been sent.
    following.after(match is_mariadb() {
        true => "SET GLOBAL rpl_semi_sync_master_wait_point = AFTER_SYNC, \
                 GLOBAL rpl_semi_sync_master_timeout = 500, GLOBAL rpl_semi_sync_master_enabled = ON",
        false => "SET GLOBAL binlog_group_commit_sync_delay = 500000",
    });
    let Following {
        feed,
        writer,
        source,
    } = &mut following;
    let mut reader = schema.session().unwrap();
    thread::scope(|scope| {
        scope.spawn(|| writer.run("UPDATE items SET v = 11 WHERE id = 1").unwrap());
        while source.run(feed.next()).unwrap().mappings.is_empty() {}
        assert_eq!(
            reader.value("SELECT v FROM items WHERE id = 1").unwrap(),
            "11"
        );
    });
}

#[test]
fn waiting_commits_come_together_and_feeds_do_not_disturb_each_other() {
    let schema = schema(ITEMS);
    let mut feeds = [(); 3].map(|()| Following::on(&schema, &items()));
    let updates = "UPDATE items SET v = v + 1 WHERE id = 1;".repeat(200);
    schema.run(&updates).unwrap();
    for Following { feed, source, .. } in &mut feeds {
        let all = source.drain(feed).unwrap();
        assert_eq!(source.summary(&all), "item:1");
        let keys = all
            .iter()
            .flat_map(|it| &it.mappings)
            .flat_map(|it| &it.keys);
        assert!(keys.count() < 200);
    }
}

#[test]
fn a_million_rows_come_in_portions_and_count_only_at_the_end() {
    let (_database, schema) = own_server(&[]);
    schema
        .run(
            "SET max_heap_table_size = 1 << 28; DROP TABLE items; \
             CREATE TABLE items (id INT, v INT) ENGINE = MEMORY",
        )
        .unwrap();
    let mut following = Following::on(&schema, &items());
    let Following {
        feed,
        writer,
        source,
    } = &mut following;
    let before = source.now();
    writer
        .run(&format!("INSERT INTO items (id) {}", numbers(6)))
        .unwrap();
    let mut keys = 0;
    loop {
        let changes = source.run(feed.next()).unwrap();
        let portion: usize = changes.mappings.iter().map(|it| it.keys.len()).sum();
        assert!(portion <= 5000 && changes.mappings.iter().all(|it| it.sweep.is_none()));
        keys += portion;
        if changes.to != before {
            break;
        }
    }
    assert_eq!(keys, 1_000_000);
}

#[test]
fn a_quiet_server_is_heard_and_a_silent_one_is_an_error() {
    let (database, schema) = own_server(&[]);
    let Following {
        mut feed, source, ..
    } = Following::on(&schema, &items());
    for _ in 0..2 {
        let changes = source.run(feed.next()).unwrap();
        assert!(changes.mappings.is_empty() && changes.to == source.now());
    }
    database.freeze().unwrap();
    let error = (0..5).find_map(|_| source.run(feed.next()).err());
    assert!(
        matches!(error, Some(FeedError::Unreachable(_))),
        "{error:?}"
    );
}

use super::*;

#[test]
fn one_keys_fault_spares_its_batch() {
    let schema = schema(NUMBERS);
    let overflow_at_7 = by_id("IF(id = 7, v * 9223372036854775807, v) AS v");
    let mut values = Loading::on(&schema, &overflow_at_7).get_all(&numbered(0..64));
    assert_error(&values.remove(7), "DBERR", "out of range");
    let others = (0..64)
        .filter(|&id| id != 7)
        .map(|id| (id * 10).to_string());
    assert_eq!(values, Vec::from_iter(others));
    assert_eq!(schema.load_count().unwrap(), 1 + 2 * 6);
}

#[test]
fn a_fault_common_to_all_keys_is_not_retried() {
    let schema = schema(NUMBERS);
    // At this rate, the parts of a split batch would run into the timeout instead.
    let digits = mapping("d:<d>", "SELECT d FROM digits WHERE d = :d");
    let config = format!("max_queries_per_second = 5\n{}{digits}", by_id("v"));
    let loading = Loading::on(&schema, &config);
    schema.run("DROP TABLE t").unwrap();
    for outcome in loading.get_all(&numbered(0..200)) {
        assert_error(&outcome, "DBERR", "doesn't exist");
    }
    assert_eq!(loading.get("d:3"), "3");
}

#[test]
fn two_rows_for_a_one_row_mapping_name_the_mapping() {
    let schema =
        schema("CREATE TABLE t (id INT, v INT); INSERT INTO t VALUES (1, NULL), (1, 1), (2, 2)");
    let values = Loading::on(&schema, &by_id("v")).get_all(&["n:1", "n:2"]);
    assert_error(
        &values[0],
        "DBERR",
        "n:<id>: the query returned more than one row",
    );
    assert_eq!(values[1], "2");
}

#[test]
fn a_connection_closed_while_idle_is_replaced_unseen() {
    let schema = schema(NUMBERS);
    let loading = Loading::on(&schema, &by_id("v"));
    assert_eq!(loading.get("n:1"), "10");
    for id in connections(&schema, "TRUE") {
        schema.run(&format!("KILL {id}")).unwrap();
    }
    eventually("they end", || connections(&schema, "TRUE").is_empty());
    assert_eq!(loading.get("n:2"), "20");
}

#[test]
fn an_idle_loader_asks_nothing() {
    let schema = schema(NUMBERS);
    let loading = Loading::on(&schema, &by_id("v"));
    let before = commands(&schema);
    loading.idle(Duration::from_millis(2500));
    assert_eq!(commands(&schema), before);
}

#[test]
fn it_outlives_the_database_and_its_odd_defaults() {
    let database = Database::start(&[
        "--autocommit=0",
        "--transaction-isolation=READ-UNCOMMITTED",
        "--default-time-zone=+05:00",
    ])
    .unwrap();
    let schema = database.create_schema("shop").unwrap();
    schema.run(&format!("{NUMBERS} COMMIT")).unwrap();
    let config = format!("timeout = '1s'\n{}", by_id("v"));

    database.kill();
    let loading = Loading::on(&schema, &config);
    assert_error(&loading.get("n:1"), "DBERR", "cannot connect");
    database.restart().unwrap();
    let mut writer = schema.session().unwrap();
    let odd = "SET GLOBAL sql_select_limit = 1, GLOBAL wait_timeout = 1";
    writer.run(odd).unwrap();
    loading.until("n:1", "10");

    writer.run("UPDATE t SET v = 11 WHERE id = 1").unwrap();
    assert_eq!(loading.get_all(&["n:1", "n:2"]), ["10", "20"]);
    writer.run("COMMIT").unwrap();
    assert_eq!(loading.get("n:1"), "11");
    loading.idle(Duration::from_millis(1500));
    assert_eq!(loading.get("n:1"), "11");

    database.freeze().unwrap();
    assert_error(&loading.get("n:1"), "DBERR", "did not answer within 1s");
    database.thaw().unwrap();
    loading.until("n:1", "11");
    database.kill();
    assert_error(&loading.get("n:1"), "DBERR", "cannot connect");
    assert_eq!(loading.get("n:list"), "outside");
}

/// How many commands of any kind the schema's user has sent.
fn commands(schema: &Schema) -> usize {
    let user = schema.name();
    let sql = format!("SELECT 1 FROM mysql.general_log WHERE user_host LIKE '{user}[%'");
    schema.run(&sql).unwrap().len()
}

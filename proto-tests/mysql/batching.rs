use futures_util::future::try_join_all;

use super::*;

#[test]
fn waiting_misses_share_a_query() {
    let schema = schema(NUMBERS);
    let loading = Loading::on(&schema, &by_id("v"));
    let expected: Vec<_> = (0..600).map(|id| (id * 10).to_string()).collect();
    assert_eq!(loading.get_all(&numbered(0..600)), expected);
    assert_eq!(schema.load_count().unwrap(), 3);
    let keys = ["n:1", "n:-1", "n:1", "n:01", "n:2"];
    assert_eq!(loading.get_all(&keys), ["10", "nil", "10", "outside", "20"]);
    assert_eq!(schema.load_count().unwrap(), 4);
}

#[test]
fn every_form_of_query_gives_what_it_gives_the_database_itself() {
    let schema = schema(&format!(
        "{NUMBERS} CREATE TABLE c (g INT, x INT);
         INSERT INTO c VALUES (1, 5), (2, 7), (1, 6), (1, 5), (2, 1), (3, NULL)"
    ));
    let (batched, singly) = (1, 4);
    #[rustfmt::skip]
    let cases = [
        ("SELECT x FROM c WHERE g = :id ORDER BY x DESC", batched),
        ("SELECT x AS g FROM c WHERE g = :id AND (x < 2 OR x > 5) ORDER BY g", batched),
        ("SELECT v + x FROM t JOIN c ON g = id WHERE t.id = :id ORDER BY 1", batched),
        ("SELECT x FROM t LEFT JOIN c ON g = id WHERE id = :id ORDER BY x", batched),
        ("SELECT v FROM t LEFT JOIN c ON g = id WHERE g = :id", batched),
        ("SELECT (SELECT COUNT(*) FROM c WHERE g = id) FROM t WHERE id = :id", batched),
        ("WITH d AS (SELECT g, SUM(x) > 9 AS s FROM c GROUP BY g) SELECT s FROM d WHERE g = :id", batched),
        ("SELECT x & 0x4 FROM c WHERE g = :id AND (x = 1 || x = 6)", batched),
        ("SELECT COUNT(*) FROM c WHERE g = :id", singly),
        ("SELECT 1 + COALESCE(BIT_OR(x), 0) FROM c WHERE g = :id", singly),
        ("SELECT DISTINCT x FROM c WHERE g = :id ORDER BY x", singly),
        ("SELECT COUNT(*) FROM c WHERE g = :id GROUP BY x ORDER BY x", singly),
        ("SELECT x FROM c WHERE g = :id ORDER BY x LIMIT 1, 1", singly),
        ("SELECT ROW_NUMBER() OVER (ORDER BY x) FROM c WHERE g = :id ORDER BY 1", singly),
        ("SELECT x FROM c WHERE g = :id OR x = 7 ORDER BY x", singly),
        ("SELECT x FROM c WHERE g = :id AND x = 5 || x IS NULL ORDER BY x", singly),
        ("SELECT x FROM c WHERE g = :id AND x > 5 XOR x = 1 ORDER BY x", singly),
        ("SELECT x FROM t LEFT JOIN c ON g = :id WHERE id = 1 ORDER BY x", singly),
        ("SELECT v FROM t WHERE id IN (SELECT x FROM c WHERE g = :id) ORDER BY v", singly),
        ("SELECT v FROM t WHERE id = :id UNION SELECT x FROM c WHERE g = :id ORDER BY 1", singly),
    ];
    let mut direct = schema.session().unwrap();
    direct.run("SET sql_mode = DEFAULT").unwrap();
    for (sql, queries) in cases {
        let expected = (1..5).map(|id| {
            let rows = direct.run(&sql.replace(":id", &id.to_string())).unwrap();
            let cells = rows.iter().map(|row| row[0].as_deref().unwrap_or("null"));
            format!("[{}]", cells.collect::<Vec<_>>().join(","))
        });
        let before = schema.load_count().unwrap();
        let values = Loading::on(&schema, &many("n:<id>", sql)).get_all(&numbered(1..5));
        let unquoted: Vec<_> = values.iter().map(|it| it.replace('"', "")).collect();
        assert_eq!(unquoted, Vec::from_iter(expected), "{sql}");
        assert_eq!(schema.load_count().unwrap() - before, queries, "{sql}");
    }
}

#[test]
fn loads_use_the_index() {
    let schema = schema(&format!(
        "{NUMBERS} CREATE TABLE u (a VARCHAR(9) CHARSET latin1, b DECIMAL(9), v INT, PRIMARY KEY (a, b));
         INSERT INTO u SELECT CONCAT('é', id), id, v FROM t; ANALYZE TABLE u"
    ));
    // SLEEP is called for each row examined, and a scan would then outlast the timeout.
    for (key, condition) in [
        ("é<b>:<a>", "a = :a AND b = :b"),
        ("é<b>:<a>", "a = :a AND b = :b LIMIT 9"),
        ("é1:<a>", "a = :a"),
        ("é1:<a>", "a = :a LIMIT 9"),
    ] {
        let sql = format!("SELECT v FROM u WHERE SLEEP(0.01 + 0 * v) = 0 AND {condition}");
        let loading = Loading::on(&schema, &mapping(key, &sql));
        let keys = ["é1:é1", "é1:É1", "é1:none"];
        assert_eq!(loading.get_all(&keys), ["10", "nil", "nil"], "{condition}");
    }
}

#[test]
fn a_mapping_needs_no_parameter() {
    let schema = schema(NUMBERS);
    let loading = Loading::on(&schema, &mapping("total", "SELECT COUNT(*) FROM t"));
    assert_eq!(loading.get_all(&["total", "totals"]), ["2000", "outside"]);
}

#[test]
fn workers_on_other_runtimes_each_get_their_own_rows() {
    let schema = schema(NUMBERS);
    let loading = Loading::on(&schema, &by_id("v"));
    let load = |id: usize| {
        let loader = loading.loader.clone();
        async move {
            let key = loader.resolve(&format!("n:{id}").into()).await.unwrap();
            let value = loader.load(key.unwrap()).await.unwrap();
            assert_eq!(value.unwrap(), (id * 10).to_string());
        }
    };
    std::thread::scope(|scope| {
        let worker = || {
            let runtime = Builder::new_current_thread().enable_all().build().unwrap();
            let tasks: Vec<_> = (0..2000).map(|id| runtime.spawn(load(id))).collect();
            runtime.block_on(try_join_all(tasks)).unwrap();
        };
        let workers = [(); 3].map(|()| scope.spawn(worker));
        while !workers.iter().all(|it| it.is_finished()) {
            loading.idle(Duration::from_millis(10));
        }
    });
}

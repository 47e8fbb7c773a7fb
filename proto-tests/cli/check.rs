use super::*;

const TTL: &str = "invalidation = 'ttl'\n";

#[test]
fn one_run_reports_the_file_the_database_and_redis() {
    let schema = schema(&format!(
        "{SHOP} CREATE TABLE users (id INT PRIMARY KEY, login CHAR(9))"
    ));
    let cluster = cluster();
    for (key, command) in [
        ("product:1", "LPUSH"),
        ("product:2", "SET"),
        ("product:all", "SADD"),
    ] {
        cluster
            .node_for(key)
            .unwrap()
            .run([command, key, "x"])
            .unwrap();
    }
    let mappings = [
        format!("{TTL}timout = '1s'\n"),
        mapping("product:<id>", "SELECT name FROM products WHERE id = :id"),
        mapping(
            "product:<id>:name",
            "SELECT name FROM products WHERE id = :id",
        ),
        mapping("typo:<id>", "SELECT nmae FROM products WHERE id = :id").replace("'1h'", "60"),
        mapping(
            "foreign:<name>",
            "SELECT host FROM mysql.db WHERE user = :name",
        ),
        mapping("user:<login>", "SELECT id FROM users WHERE login = :login"),
        mapping("user:<id>:login", "SELECT login FROM users WHERE id = :id"),
    ];
    let shell = Shell::with_config(&config(&cluster.url(), &schema.url(), &mappings.concat()));
    shell.run(&["check"]).fails().says(&[
        "levee.toml:6: unknown setting timout; did you mean timeout?",
        "levee.toml:18: mapping.ttl: write a duration",
        "problem  typo:<id>: Unknown column 'nmae'",
        "run GRANT SELECT ON",
        "problem  user:<login>: no index of users begins with a key column",
        "ALTER TABLE `users` ADD INDEX (`login`)",
        "warning  user:<login>: no unique index",
        "problem  user:<login>: it overlaps user:<id>:login, which gets keys like user:1:login",
        "problem  product:<id>: Redis holds 1 key of the type list under this pattern, such as product:1",
        "warning  product:<id>: Redis holds 1 key with no expiry",
        "7 problems, 2 warnings",
    ]);
    let report = shell.run(&["check", "--json"]).fails().json();
    let findings = report["findings"].as_array().unwrap();
    assert_eq!(
        findings
            .iter()
            .filter(|it| it["level"] == "problem")
            .count(),
        7
    );
    assert_eq!(schema.load_count().unwrap(), 0);

    cluster.nodes()[0]
        .run(["CLUSTER", "DELSLOTS", "7"])
        .unwrap();
    shell
        .run(&["check"])
        .says(&["no working primary for 1 slot;"]);
}

#[test]
fn servers_that_are_down_fail_it_unless_it_is_offline() {
    let ports = [Port::reserve().unwrap(), Port::reserve().unwrap()];
    let [redis, mysql] = [0, 1].map(|at| ports[at].address());
    let mappings = mapping("a:<x>", "SELECT v FROM t WHERE x = :x")
        + &mapping("a:<y>", "SELECT v FROM t WHERE y = :y");
    let (redis, mysql) = (
        format!("redis://:hunter2@{redis}"),
        format!("mysql://app:hunter2@{mysql}/shop"),
    );
    let shell = Shell::with_config(&config(&redis, &mysql, &mappings));
    let output = shell.run(&["check"]).fails();
    let output = output.says(&[
        "problem  database: cannot connect",
        "problem  redis: the connection",
    ]);
    assert!(!output.all.contains("hunter2"));
    shell
        .run(&["check", "--offline"])
        .passes()
        .says(&["warning  a:<y>: it overlaps a:<x>"]);
    shell.run(&["check", "--offline", "--strict"]).fails();
    Shell::new().run(&["check"]).fails().says(&["levee init"]);
}

#[test]
fn the_acl_rules_that_it_asks_for_are_enough() {
    let (schema, redis) = (schema(SHOP), redis());
    let mut admin = redis.connect();
    let user = "ACL SETUSER levee on >pw ~other:* +@all -evalsha -unlink";
    assert_eq!(admin.line(user), OK);
    let url = format!("redis://levee:pw@{}", redis.address());
    let config = config(&url, &schema.url(), &format!("{TTL}{PRODUCTS}"));
    let shell = Shell::with_config(&config);
    let fix = "ACL SETUSER levee +evalsha +unlink ~__levee:* ~product:*";
    shell.run(&["check"]).fails().says(&[fix]);
    assert_eq!(admin.line(fix), OK);
    shell.run(&["check", "--strict"]).passes();
    assert_eq!(admin.number("DBSIZE"), 0);
    assert_eq!(proxy(&config).connect().line("GET product:1"), bulk("lamp"));
    assert_eq!(admin.line("GET product:1"), bulk("lamp"));
}

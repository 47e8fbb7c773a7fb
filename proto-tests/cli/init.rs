use std::fs;

use super::*;

const CLINIC: &str = r#"
    CREATE TABLE staff (id INT PRIMARY KEY, login VARCHAR(20) NOT NULL, password_hash CHAR(4));
    INSERT INTO staff VALUES (1, 'ann', 'hush');
    CREATE TABLE shifts (starts DATETIME, ward INT, staff_id INT, PRIMARY KEY (starts, ward),
        FOREIGN KEY (staff_id) REFERENCES staff (id));
    INSERT INTO shifts VALUES ('2024-01-02 08:00:00', 3, 1), ('2024-01-02 08:00:00', 4, 1);
    CREATE TABLE `order ${HOME}``s <x>` (`1st key` CHAR(2) PRIMARY KEY, `sé"le'ct\` INT);
    INSERT INTO `order ${HOME}``s <x>` VALUES ('a', 7);
    CREATE TABLE badges (code BINARY(2) NOT NULL UNIQUE, `order` INT);
    INSERT INTO badges VALUES (':x', 5);
    CREATE TABLE notes (body TEXT);
    CREATE TABLE readings (level FLOAT PRIMARY KEY);
    CREATE VIEW logins AS SELECT id, login FROM staff;"#;

fn init(shell: &Shell, schema: &Schema, redis_url: &str, tables: &[&str]) -> Output {
    shell.run(
        &[
            &["init", "--mysql", &schema.url(), "--redis", redis_url],
            tables,
        ]
        .concat(),
    )
}

#[test]
fn the_config_that_it_writes_passes_the_check_and_serves_rows() {
    let (shell, schema) = (Shell::new(), schema(CLINIC));
    let redis = Redis::start(&["--requirepass", "hunter2"]).unwrap();
    let tables = [
        "staff",
        "shifts",
        "shifts:staff_id",
        "order ${HOME}`s <x>",
        "badges",
        "logins:id",
    ];
    let output = init(&shell, &schema, &redis.url(), &tables).passes();
    let output = output.says(&[
        "export DB_PASSWORD",
        "export REDIS_PASSWORD",
        "password_hash",
    ]);

    let url = url::Url::parse(&schema.url()).unwrap();
    let secrets = [
        ("DB_PASSWORD", url.password().unwrap()),
        ("REDIS_PASSWORD", "hunter2"),
    ];
    let written = fs::read_to_string(shell.folder.path().join("levee.toml")).unwrap();
    for (_, password) in secrets {
        assert!(!written.contains(password) && !output.all.contains(password));
    }
    Output::of(shell.command(&["check", "--strict"]).envs(secrets)).passes();

    // The file as written, but on ports of the test's own.
    let config = written.replace(":6380", ":0").replace(":9380", ":0");
    let path = shell.folder.write("test.toml", config).unwrap();
    let mut run = shell.command(&["run", "--config", path.to_str().unwrap()]);
    run.envs(secrets);
    let proxy = Proxy::launch(run, Folder::new().unwrap()).unwrap();
    assert!(proxy.admin_address().is_some());
    let mut client = proxy.connect();
    assert_eq!(client.line("AUTH hunter2"), OK);
    let shift = |ward| format!(r#"{{"starts":"2024-01-02 08:00:00","ward":{ward},"staff_id":1}}"#);
    for (key, value) in [
        ("staff:1", r#"{"id":1,"login":"ann"}"#),
        ("shifts:2024-01-02 08:00:00:ward:3", &shift(3)),
        (
            "shifts_by_staff_id:1",
            &format!("[{},{}]", shift(3), shift(4)),
        ),
        ("order_HOME_s_x:a", r#"{"1st key":"a","sé\"le'ct\\":7}"#),
        ("badges::x", r#"{"code":"Ong=","order":5}"#),
        ("logins:1", r#"{"id":1,"login":"ann"}"#),
    ] {
        assert_eq!(client.call(["GET", key]), bulk(value), "{written}");
    }
    schema.run("UPDATE staff SET login = 'bo'").unwrap();
    eventually("the change shows", || {
        client.line("GET staff:1").text().contains("bo")
    });
}

#[test]
fn it_names_every_table_that_it_cannot_map_and_overwrites_nothing() {
    let (shell, schema, redis) = (Shell::new(), schema(CLINIC), redis());
    let init = |tables| init(&shell, &schema, &redis.url(), tables);
    init(&[])
        .fails()
        .says(&["name the tables", "shifts, staff"]);
    init(&[
        "staff",
        "shift",
        "notes",
        "logins",
        "readings",
        "staff:name",
    ])
    .fails()
    .says(&[
        "shift: no such table; did you mean shifts?",
        "notes: it has no primary key or unique index, so name its key columns, as in notes:body",
        "logins: it is a view",
        "readings: the type of level cannot spell a key",
        "staff: it has no column \"name\"",
    ]);
    assert_eq!(fs::read_dir(shell.folder.path()).unwrap().count(), 0);

    let path = shell.folder.write("levee.toml", "mine").unwrap();
    init(&["staff"]).fails().says(&["exists already"]);
    init(&["staff", "--output", "-"])
        .passes()
        .says(&["key = \"staff:<id>\""]);
    assert_eq!(fs::read_to_string(path).unwrap(), "mine");
}

#[test]
fn a_bad_url_or_login_is_not_repeated() {
    let (shell, redis) = (Shell::new(), redis());
    let address = database().address();
    for (password, error) in [
        ("hunter2/x", "--mysql: not a MySQL URL"),
        ("hunter2", "error 1"),
    ] {
        let url = format!("mysql://nobody:{password}@{address}/shop");
        let output = shell.run(&["init", "--mysql", &url, "--redis", &redis.url(), "t"]);
        assert!(!output.fails().says(&[error]).all.contains("hunter2"));
    }
}

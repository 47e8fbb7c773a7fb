//! Mappings that read more than one table, and tables that their SQL does not tie to the key.

use super::*;

const CATALOG: &str = "CREATE TABLE kinds (id INT PRIMARY KEY, name VARCHAR(9)); \
    CREATE TABLE items (id INT PRIMARY KEY, kind INT); \
    CREATE TABLE notes (item BIGINT, body TEXT); \
    INSERT INTO kinds VALUES (1, 'a'), (2, 'b'); INSERT INTO items VALUES (1, 1), (2, 1), (3, 2);";
const WITH_KIND: &str = "SELECT name FROM items i JOIN kinds k ON k.id = kind WHERE i.id = :id";
const FIND_ITEMS: &str = "changes.kinds = 'SELECT id FROM items WHERE kind = :id'\n";

#[test]
fn equalities_carry_the_key_to_other_tables() {
    let schema = schema(CATALOG);
    let config = mapping(
        "a:<id>",
        "SELECT body FROM items LEFT JOIN notes ON item = id WHERE id = :id",
    ) + &mapping(
        "b:<id>",
        "SELECT (SELECT COUNT(*) FROM notes WHERE item = id) FROM items WHERE id = :id",
    );
    Following::on(&schema, &config).expect(&[
        ("INSERT INTO notes VALUES (2, '')", "a:2 b:2"),
        ("UPDATE notes SET item = 3", "a:2 a:3 b:2 b:3"),
    ]);
}

#[test]
fn a_row_that_joins_under_a_collation_finds_the_keys_spelling() {
    let schema = schema(
        "CREATE TABLE users (login VARCHAR(9) PRIMARY KEY); CREATE TABLE bios (login VARCHAR(9)); \
         CREATE TABLE old (login VARCHAR(9) CHARSET latin1); INSERT INTO users VALUES ('Ann')",
    );
    let joined = |table| format!("SELECT 1 FROM users JOIN {table} USING (login) WHERE login = :l");
    Following::on(&schema, &mapping("u:<l>", &joined("bios")))
        .expect(&[("INSERT INTO bios VALUES ('ANN')", "u:ANN u:Ann")]);
    let unlike = Source::new(&schema.url(), &mapping("u:<l>", &joined("old")));
    assert_setup(unlike.check(), "another type or collation");
}

#[test]
fn a_lookup_table_takes_a_query_a_sweep_or_expiry() {
    let schema = schema(CATALOG);
    let with = |key, changes| mapping(key, WITH_KIND) + changes;
    let config = with("query:<id>", FIND_ITEMS)
        + &with("sweep:<id>", "changes.kinds = 'sweep'\n")
        + &with("ttl:<id>", "changes.kinds = 'ttl'\n");
    Following::on(&schema, &config).expect(&[
        (
            "UPDATE kinds SET name = 'c' WHERE id = 1",
            "query:1 query:2 sweep:<id>",
        ),
        ("DELETE FROM items WHERE id = 3", "query:3 sweep:3 ttl:3"),
    ]);
    assert_eq!(schema.load_count().unwrap(), 0);
    for (changes, fix) in [
        ("", "changes.kinds = \"SELECT id FROM"),
        ("", "changes.kinds = \"ttl\""),
        ("changes.kinds = 'SELECT :nope'", "no such column"),
        ("changes.kinds = 'SELECT :id, 2'", "parameters alone"),
        ("changes.kinds = 'SELECT nope FROM items'", "Unknown column"),
    ] {
        assert_setup(
            Source::new(&schema.url(), &with("k:<id>", changes)).check(),
            fix,
        );
    }
}

#[test]
fn a_value_in_a_query_stays_a_value_and_a_failed_query_sweeps() {
    let schema = schema("CREATE TABLE users (login VARCHAR(40)); CREATE TABLE gone (n INT)");
    let config = mapping("u:<l>", "SELECT 1 FROM users WHERE LOWER(login) = :l")
        + "params.l.type = 'text'\n\
           changes.users = 'SELECT LOWER(:login) UNION SELECT n FROM gone'";
    Following::on(&schema, &config).expect(&[
        (r"INSERT INTO users VALUES ('A'');\\'), (NULL)", r"u:a');\"),
        ("DROP TABLE gone; INSERT INTO users VALUES ('B')", "u:<l>"),
    ]);
}

/// The query runs after the item has left the kind, so only the later commit names its key.
#[test]
fn a_position_waits_for_the_commits_that_a_query_has_seen() {
    let schema = schema(CATALOG);
    let mut following = Following::on(&schema, &(mapping("k:<id>", WITH_KIND) + FIND_ITEMS));
    following.after("DO 0");
    schema
        .run("UPDATE kinds SET name = 'c' WHERE id = 2")
        .unwrap();
    let renamed = following.source.now();
    let filler = format!(
        "INSERT INTO items SELECT n + 10, 1 FROM ({}) numbers",
        numbers(4)
    );
    schema
        .run(&format!("{filler}; UPDATE items SET kind = 1 WHERE id = 3"))
        .unwrap();
    let all = following.source.drain(&mut following.feed).unwrap();
    let until = all.iter().position(|it| it.to.covers(&renamed)).unwrap();
    assert!(
        following
            .source
            .summary(&all[..=until])
            .split(' ')
            .any(|key| key == "k:3")
    );
}

#[test]
fn every_table_behind_a_view_must_be_covered() {
    let schema = schema(&format!(
        "{CATALOG} CREATE VIEW plain AS SELECT id, kind FROM items; \
         CREATE VIEW named AS WITH k AS (SELECT * FROM kinds) \
         SELECT p.id, TRIM('x' FROM k.name) name FROM plain p, k WHERE k.id = p.kind"
    ));
    let with = |changes: &str| mapping("v:<id>", "SELECT name FROM named WHERE id = :id") + changes;
    let check = |changes| Source::new(&schema.url(), &with(changes)).check();
    assert_setup(check(FIND_ITEMS), "changes.items = \"SELECT id");
    assert_setup(
        check("changes.named = 'SELECT :id'"),
        "the binlog shows no rows of named",
    );
    assert_eq!(check("changes.named = 'ttl'"), Ok(()));
    Following::on(
        &schema,
        &with(&format!("{FIND_ITEMS}changes.items = 'SELECT :id'")),
    )
    .expect(&[
        ("UPDATE kinds SET name = 'c' WHERE id = 2", "v:3"),
        ("UPDATE plain SET kind = 2 WHERE id = 1", "v:1"),
        ("ALTER VIEW plain AS SELECT id, 1 kind FROM items", "v:<id>"),
    ]);
}

#[test]
fn a_stored_function_must_be_owned_up_to() {
    let function = "CREATE FUNCTION label(k INT) RETURNS TEXT READS SQL DATA \
        RETURN (SELECT name FROM kinds WHERE id = k)";
    let schema = schema(&format!("{CATALOG} {function}"));
    let config = mapping("f:<id>", "SELECT label(kind) FROM items WHERE id = :id");
    assert_setup(
        Source::new(&schema.url(), &config).check(),
        "changes.label = \"ttl\"",
    );
    Following::on(
        &schema,
        &format!("{config}{FIND_ITEMS}changes.label = 'ttl'"),
    )
    .expect(&[("DELETE FROM kinds WHERE id = 2", "f:3")]);
}

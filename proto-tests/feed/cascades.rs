//! Rows that a foreign key changes, which most servers leave out of the binlog.

use super::*;

const FAMILY: &str = "CREATE TABLE users (id INT PRIMARY KEY, name TEXT); \
    CREATE TABLE profiles (user INT PRIMARY KEY, \
        FOREIGN KEY (user) REFERENCES users (id) ON DELETE CASCADE ON UPDATE CASCADE); \
    CREATE TABLE photos (id INT PRIMARY KEY, profile INT, \
        FOREIGN KEY (profile) REFERENCES profiles (user) ON DELETE SET NULL ON UPDATE CASCADE); \
    INSERT INTO users VALUES (1, ''), (2, ''); INSERT INTO profiles VALUES (1), (2); \
    INSERT INTO photos VALUES (10, 1), (20, 2);";

#[test]
fn a_parents_row_gives_the_keys_of_its_children_and_theirs() {
    let schema = schema(FAMILY);
    let config = mapping("profile:<u>", "SELECT 1 FROM profiles WHERE user = :u")
        + &mapping(
            "photos:<u>",
            "SELECT COUNT(*) FROM photos WHERE profile = :u",
        );
    Following::on(&schema, &config).expect(&[
        (
            "UPDATE users SET name = 'a'; INSERT INTO users VALUES (9, '')",
            "",
        ),
        (
            "UPDATE users SET id = 3 WHERE id = 1",
            "photos:1 photos:3 profile:1 profile:3",
        ),
        ("DELETE FROM users WHERE id = 2", "photos:2 profile:2"),
    ]);
}

#[test]
fn children_whose_keys_the_parent_lacks_still_go() {
    let schema = schema(FAMILY);
    let config = mapping("photo:<id>", "SELECT profile FROM photos WHERE id = :id");
    let native = schema
        .run("SHOW VARIABLES LIKE 'innodb_native_foreign_keys'")
        .unwrap();
    let is_logged = native.iter().any(|row| row[1].as_deref() == Some("OFF"));
    let or_sweep = |key| if is_logged { key } else { "photo:<id>" };
    Following::on(&schema, &config).expect(&[
        ("UPDATE users SET name = 'a'", ""),
        ("UPDATE users SET id = 3 WHERE id = 1", or_sweep("photo:10")),
        ("DELETE FROM users WHERE id = 2", or_sweep("photo:20")),
    ]);
}

/// With a reader's grants alone, which hide constraints in `information_schema`.
#[test]
fn a_cascade_in_the_storage_engine_is_followed_from_when_it_is_added() {
    let (_database, schema) = own_server(match is_mariadb() {
        true => &[],
        false => &["--loose-innodb-native-foreign-keys=ON"],
    });
    let mut following = Following::on(&schema, &items());
    following.expect(&[
        ("INSERT INTO other VALUES (1), (2)", ""),
        (
            "ALTER TABLE items ADD FOREIGN KEY (id) REFERENCES other (id) ON DELETE CASCADE",
            "item:<id>",
        ),
        ("DELETE FROM other WHERE id = 1", "item:1"),
    ]);
    let account = "'shop'@'127.0.0.1'";
    following.after(&format!(
        "REVOKE ALL ON shop.* FROM {account}; GRANT SELECT ON items TO {account}"
    ));
    let fix = format!("GRANT SELECT ON `shop`.`other` TO {account}");
    assert_setup(following.source.check(), &fix);
    schema.run(&fix).unwrap();
    Following::on(&schema, &items()).expect(&[("DELETE FROM other", "item:2")]);
}

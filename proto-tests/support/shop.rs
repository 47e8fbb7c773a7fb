//! A small table whose loads a test can hold after they have read their row.

use levee::sandbox::Session;

use super::{Stack, eventually};

pub const SHOP: &str = "
    CREATE TABLE products (id INT PRIMARY KEY, name VARBINARY(200));
    INSERT INTO products VALUES (1, 'lamp'), (2, 'desk'), (3, 'sofa'), (41, '41');";

pub const PRODUCTS: &str = r#"
    [[mapping]]
    key = "product:<id>"
    sql = "SELECT name FROM products WHERE id = :id"
    ttl = "1h"
"#;

/// Like [`PRODUCTS`], but each load waits at the [`Gate`], for which it has plenty of time.
pub const GATED_PRODUCTS: &str = r#"
    timeout = "30s"
    [[mapping]]
    key = "product:<id>"
    sql = """SELECT IF(GET_LOCK(DATABASE(), 60) + RELEASE_LOCK(DATABASE()) = 2, name, NULL) AS name
             FROM products WHERE id = :id"""
    ttl = "1h"
"#;

/// While it is closed, a load of [`GATED_PRODUCTS`] reads its row and then waits.
pub struct Gate(Session);

impl Gate {
    pub fn close(stack: &Stack) -> Self {
        let mut session = stack.schema.session().unwrap();
        assert_eq!(
            session.value("SELECT GET_LOCK(DATABASE(), 60)").unwrap(),
            "1"
        );
        Self(session)
    }

    #[track_caller]
    pub fn await_load(&mut self) {
        let waiting = "SELECT COUNT(*) FROM information_schema.processlist
                       WHERE db = DATABASE() AND state = 'User lock'";
        eventually("a load reaches the gate", || {
            self.0.value(waiting).unwrap() != "0"
        });
    }

    pub fn open(mut self) {
        self.0.run("DO RELEASE_LOCK(DATABASE())").unwrap();
    }
}

//! The start-up check: each thing that a server can lack, and its fix.

use super::*;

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

//! What a statement in the binlog does, as far as its words tell.

use super::lexer::{Token, calls, name_at, names, tokens};
use crate::mapping::TableName;

/// Statements that change no row and no column.
const HARMLESS: &str =
    "ANALYZE FLUSH GRANT INSTALL OPTIMIZE RELEASE REVOKE SAVEPOINT SET UNINSTALL";
const HARMLESS_OBJECTS: &str = "EVENT FUNCTION INDEX INSTANCE PACKAGE PROCEDURE ROLE SERVER \
    TABLESPACE TEMPORARY TRIGGER USER";
const TABLES: &str = "TABLE TABLES VIEW SEQUENCE";
const DATABASES: &str = "DATABASE SCHEMA";
const MODIFIERS: &str = "LOW_PRIORITY HIGH_PRIORITY DELAYED IGNORE INTO IF NOT EXISTS";

#[derive(Debug, PartialEq)]
pub enum Statement {
    Begin,
    /// Also a ROLLBACK, which is logged only if it left changes behind.
    Commit,
    XaStart,
    /// With the transaction's name.
    XaEnd(String),
    XaCommit(String),
    XaRollback(String),
    Harmless,
    /// Replaces the columns or the rows of these tables.
    Redefines(Vec<TableName>),
    DropsDatabase(String),
    /// Writes rows that the binlog does not show.
    Writes {
        tables: Vec<TableName>,
        calls: Vec<TableName>,
    },
}

impl Statement {
    /// `database` is the one that was in use.
    pub fn read(sql: &[u8], database: Option<&str>) -> Self {
        // The servers write these themselves, and always alike.
        let xa = |verb: &str| {
            let rest = sql.strip_prefix(b"XA ")?.strip_prefix(verb.as_bytes())?;
            Some(String::from_utf8_lossy(rest).trim().to_lowercase())
        };
        match sql {
            b"BEGIN" => Self::Begin,
            b"COMMIT" | b"ROLLBACK" => Self::Commit,
            _ => (xa("START").map(|_| Self::XaStart))
                .or_else(|| xa("END").map(Self::XaEnd))
                .or_else(|| xa("COMMIT").map(Self::XaCommit))
                .or_else(|| xa("ROLLBACK").map(Self::XaRollback))
                .unwrap_or_else(|| Self::of_tokens(&tokens(sql), database)),
        }
    }

    fn of_tokens(all: &[Token], database: Option<&str>) -> Self {
        let Some((verb, rest)) = all.split_first() else {
            return Self::Harmless;
        };
        let writes = |tables| Self::Writes {
            tables,
            calls: calls(rest, database),
        };
        let first = |tokens| {
            name_at(past_modifiers(tokens), database)
                .into_iter()
                .collect()
        };
        if verb.is("SET") && rest.first().is_some_and(|it| it.is("STATEMENT")) {
            Self::of_tokens(after(rest, "FOR"), database)
        } else if verb.is(HARMLESS) || verb.is("ROLLBACK") {
            Self::Harmless
        } else if verb.is("CREATE ALTER DROP RENAME") {
            Self::of_definition(verb, rest, database)
        } else if verb.is("TRUNCATE REPAIR") {
            Self::Redefines(names(rest, database))
        } else if verb.is("INSERT REPLACE") {
            writes(first(rest))
        } else if verb.is("LOAD") {
            writes(first(after(rest, "TABLE")))
        } else if verb.is("UPDATE") {
            writes(names(before(rest, "SET"), database))
        } else if verb.is("DELETE") {
            writes(names(before(rest, "WHERE"), database))
        } else {
            writes(names(rest, database))
        }
    }

    fn of_definition(verb: &Token, rest: &[Token], database: Option<&str>) -> Self {
        let is_object = |it: &Token| it.is(TABLES) || it.is(DATABASES) || it.is(HARMLESS_OBJECTS);
        // A definer's name is quoted, so it is never taken for one.
        let Some(at) = rest.iter().position(is_object) else {
            return Self::Redefines(names(rest, database));
        };
        let (object, named) = (&rest[at], past_modifiers(&rest[at + 1..]));
        if object.is(DATABASES) {
            let drops = verb.is("DROP") || rest[..at].iter().any(|it| it.is("REPLACE"));
            let name = named.first().and_then(Token::identifier).filter(|_| drops);
            return name.map_or(Self::Harmless, |name| Self::DropsDatabase(name.into()));
        }
        if object.is(HARMLESS_OBJECTS) {
            return Self::Harmless;
        }
        if verb.is("DROP RENAME") {
            return Self::Redefines(names(named, database));
        }
        // ALTER names a second table to take its name, or to trade a partition with.
        let is_second = |at: &usize| verb.is("ALTER") && named[at - 1].is("RENAME TO AS TABLE");
        let starts = (1..named.len()).filter(is_second).chain([0]);
        Self::Redefines(
            starts
                .filter_map(|at| name_at(&named[at..], database))
                .collect(),
        )
    }
}

fn past_modifiers(tokens: &[Token]) -> &[Token] {
    &tokens[tokens.iter().take_while(|it| it.is(MODIFIERS)).count()..]
}

/// The tokens up to `keyword`, where that is outside any brackets.
fn before<'t>(tokens: &'t [Token], keyword: &str) -> &'t [Token] {
    let mut depth = 0;
    let end = tokens.iter().position(|it| {
        depth += i32::from(*it == Token::Mark(b'(')) - i32::from(*it == Token::Mark(b')'));
        depth == 0 && it.is(keyword)
    });
    &tokens[..end.unwrap_or(tokens.len())]
}

fn after<'t>(tokens: &'t [Token], keyword: &str) -> &'t [Token] {
    tokens
        .get(before(tokens, keyword).len() + 1..)
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn touches_shop_items(sql: &str) -> bool {
        match Statement::read(sql.as_bytes(), Some("shop")) {
            Statement::Redefines(tables) | Statement::Writes { tables, .. } => {
                tables.contains(&TableName::new(Some("shop"), "items"))
            }
            other => other == Statement::DropsDatabase("shop".into()),
        }
    }

    #[test]
    fn finds_the_tables_that_a_statement_changes() {
        for sql in [
            "truncate items",
            "/* it's a job */ TRUNCATE TABLE `shop` . \"items\"",
            "DROP TABLE IF EXISTS `a`,`items` /* generated by server */",
            "RENAME TABLE a TO b, c TO items",
            "/*!40000 ALTER TABLE `items` DISABLE KEYS */",
            "ALTER ONLINE TABLE a RENAME TO shop.items",
            "ALTER TABLE a EXCHANGE PARTITION p WITH TABLE items",
            "CREATE OR REPLACE ALGORITHM=MERGE DEFINER=`user`@`%` VIEW `items` AS SELECT 1",
            "CREATE TABLE IF NOT EXISTS items (id INT)",
            "SET STATEMENT max_statement_time = 1 FOR ALTER TABLE items DROP x",
            "DROP SCHEMA IF EXISTS shop",
            "CREATE OR REPLACE DATABASE shop",
            "INSERT IGNORE items VALUES (1)",
            "UPDATE a JOIN items i ON i.id = a.id SET i.x = 1",
            "DELETE i FROM (SELECT 1 FROM a WHERE x) d, items i",
            "WITH d AS (SELECT 1) DELETE FROM items",
            "LOAD DATA INFILE 'a table' INTO TABLE `items` (id)",
        ] {
            assert!(touches_shop_items(sql), "{sql}");
        }
    }

    #[test]
    fn a_mere_mention_is_no_change() {
        for sql in [
            "TRUNCATE other.items",
            "TRUNCATE a -- items",
            "CREATE TABLE a LIKE items",
            "ALTER TABLE a ADD items INT, ADD FOREIGN KEY (x) REFERENCES items (id)",
            "CREATE INDEX i ON items (x)",
            "DROP TEMPORARY TABLE items",
            "ANALYZE TABLE items",
            "GRANT SELECT ON items TO u",
            "CREATE DATABASE IF NOT EXISTS shop",
            "REPLACE INTO sums SELECT COUNT(*) FROM items",
            "UPDATE a SET items = 'items'",
            "ROLLBACK TO `items`",
        ] {
            assert!(!touches_shop_items(sql), "{sql}");
        }
    }
}

//! Watching and steering a running proxy.

mod browser;
mod commands;
mod drain;
mod logs;
mod metrics;
mod page;
mod reload;

use crate::support::*;

/// Replaces `from` in the proxy's config file.
#[track_caller]
pub fn edit(proxy: &Proxy, from: &str, to: &str) {
    let path = proxy.folder().path().join("levee.toml");
    let config = std::fs::read_to_string(&path).unwrap();
    assert!(config.contains(from), "{config}");
    std::fs::write(path, config.replacen(from, to, 1)).unwrap();
}

/// The strings of an array, a line each.
#[track_caller]
fn lines(reply: Reply) -> String {
    assert!(!reply.is_error(), "{}", reply.text());
    Vec::from_iter(reply.value().items().iter().map(Value::text)).join("\n")
}

#[track_caller]
fn assert_has(text: impl AsRef<str>, part: &str) {
    let text = text.as_ref();
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

fn own_keys(stack: &Stack) -> usize {
    stack
        .direct("")
        .line("KEYS __levee:*product*")
        .value()
        .items()
        .len()
}

/// Tables and mappings in which the key `note:<b>twice</b>` has two rows, and so always fails.
const NOTES: &str = "
    CREATE TABLE notes (title VARBINARY(200), body TEXT, KEY (title));
    INSERT INTO notes VALUES ('<b>twice</b>', 'a'), ('<b>twice</b>', 'b');";

const NOTES_MAPPING: &str = r#"
    [[mapping]]
    key = "note:<title>"
    sql = "SELECT body FROM notes WHERE title = :title"
    ttl = "1h"
"#;

fn shop_with_notes(more: &str) -> Stack {
    let config = format!("{PRODUCTS}{NOTES_MAPPING}{}{more}", http::ADMIN);
    Stack::on_node(&format!("{SHOP}{NOTES}"), &config)
}

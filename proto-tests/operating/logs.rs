use super::*;

#[test]
fn a_fault_that_repeats_is_one_line_of_json() {
    let stack = shop_with_notes("[log]\nformat = 'json'");
    let mut client = stack.connect();
    for _ in 0..20 {
        client.error("GET note:<b>twice</b>");
    }
    let log = stack.proxy.log();
    let events = log
        .lines()
        .map(|it| serde_json::from_str::<serde_json::Value>(it).unwrap());
    let warnings = events.filter(|it| it["level"] == "WARN" && it["repeated"].is_null());
    let warnings = Vec::from_iter(warnings.map(|it| it["message"].to_string()));
    assert_eq!(warnings.len(), 1, "{log}");
    assert_has(&warnings[0], "mapping note:<title>");
}

//! Who gets the status page, and what it is told.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::*;

#[test]
fn a_site_that_points_its_name_at_loopback_gets_nothing() {
    let stack = shop_with_notes("");
    for path in ["/", "/status.json"] {
        let response = http::get(&stack.proxy, path);
        assert_eq!(response.code, 200);
        assert_has(response.head, "content-security-policy: default-src 'none'");
        assert_eq!(
            http::get_with(&stack.proxy, path, "Host: site.test").code,
            403
        );
    }
}

#[test]
fn a_password_guards_the_page_alone_and_can_be_replaced() {
    let stack = shop_with_notes("password = 'open:sesame'");
    let code = |password: &str| {
        let login = BASE64_STANDARD.encode(format!("anyone:{password}"));
        let headers = format!("Host: site.test\r\nAuthorization: Basic {login}");
        http::get_with(&stack.proxy, "/status.json", &headers).code
    };
    assert_eq!(["open:sesame", "open", ""].map(code), [200, 401, 401]);
    let paths = ["/", "/status.json", "/metrics", "/readyz"];
    assert_eq!(
        paths.map(|it| http::get(&stack.proxy, it).code),
        [401, 401, 200, 200]
    );
    edit(&stack.proxy, "sesame", "barley");
    assert_has(
        lines(stack.connect().line("LEVEE RELOAD")),
        "admin.password",
    );
    assert_eq!(["open:sesame", "open:barley"].map(code), [401, 200]);
    assert!(!stack.proxy.log().contains("open:"));
}

#[test]
fn a_failing_key_is_listed_until_it_loads() {
    let stack = shop_with_notes("");
    let failing = || {
        let report = http::get(&stack.proxy, "/status.json").body;
        serde_json::from_str::<serde_json::Value>(&report).unwrap()["failing_keys"].take()
    };
    let mut client = stack.connect();
    for _ in 0..3 {
        assert_starts(client.error("GET note:<b>twice</b>"), "DBERR");
    }
    let listed = failing();
    assert_eq!(listed[0]["key"], "note:<b>twice</b>");
    assert_eq!(listed[0]["failures"], 3);
    stack.sql("DELETE FROM notes WHERE body = 'b'");
    assert_eq!(client.line("GET note:<b>twice</b>"), bulk("a"));
    assert_eq!(failing(), json!([]));
}

//! The status page in headless Chromium.

use std::process::Command;

use levee::sandbox::{Process, find_program};

use super::*;

/// The page as it stands after a few of its polls.
fn render(url: &str) -> String {
    let browser = find_program(
        "LEVEE_CHROMIUM",
        &["chromium", "chromium-browser", "google-chrome"],
    );
    let (mut command, folder) = (Command::new(browser.unwrap()), Folder::new().unwrap());
    command.args(
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
         --disable-component-update --disable-sync --virtual-time-budget=3500 --dump-dom"
            .split(' '),
    );
    command.args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
    command.arg(format!("--user-data-dir={}", folder.path().display()));
    command.arg(url);
    let browser = Process::start(command, folder).unwrap();
    assert!(
        browser.wait_for_exit().unwrap().success(),
        "{}",
        browser.log()
    );
    browser.log()
}

#[test]
#[ignore = "needs Chromium: see docs/testing.md"]
fn the_page_draws_the_traffic_and_shows_keys_as_text() {
    let stack = shop_with_notes("password = 'sesame'");
    let mut client = stack.connect();
    client.lines(["GET note:<b>twice</b>"].repeat(2));
    client.line("GET note:<b>twice</b>");
    assert_eq!(client.line("LEVEE PAUSE note:<title>"), OK);
    let url = format!(
        "http://any:sesame@{}/",
        stack.proxy.admin_address().unwrap()
    );
    let page = std::thread::scope(|scope| {
        let browser = scope.spawn(|| {
            std::thread::sleep(std::time::Duration::from_secs(2));
            render(&url)
        });
        while !browser.is_finished() {
            client.call([&b"GET"[..], b"<img src=x>\xff"]);
            client.line("GET product:1");
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        browser.join().unwrap()
    });
    assert_has(&page, r"<code>&lt;img src=x&gt;\xff</code>");
    assert_has(&page, "<code>note:&lt;b&gt;twice&lt;/b&gt;</code>");
    assert_has(
        &page,
        "Loads are paused until LEVEE RESUME: note:&lt;title&gt;",
    );
    assert_has(
        &page,
        &format!("<code>{}</code>", stack.redis.nodes()[0].address()),
    );
    assert_eq!(page.matches(r#"class="plot""#).count(), 6);
    assert_has(&page, r#"<path class="stroke green" d="M"#);
    assert!(!page.contains("NaN") && !page.contains("<img"), "{page}");
}

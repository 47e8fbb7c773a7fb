use std::collections::HashMap;

use regex::Regex;

use super::*;

fn scrape(proxy: &Proxy) -> HashMap<String, f64> {
    let text = http::get(proxy, "/metrics").body;
    let samples = text.lines().filter(|line| !line.starts_with('#'));
    let samples = samples.map(|line| line.rsplit_once(' ').unwrap());
    (samples.map(|(name, value)| (name.into(), value.parse().unwrap()))).collect()
}

#[test]
fn each_mapping_has_its_own_counts() {
    let stack = shop_with_notes("[[mapping]]\nkey = 'a\"\\b:<id>'");
    let mut client = stack.connect();
    for command in [
        "GET product:1",
        "GET product:1",
        "MGET product:1 plain product:2 product:1",
        "GET product:9",
        "GET product:9",
        "GET note:<b>twice</b>",
        "GET plain",
    ] {
        client.line(command);
    }
    client.lines(["MULTI", "GET product:2", "EXEC"]);
    let metrics = scrape(&stack.proxy);
    let product = |name| metrics[&format!("levee_{name}{{mapping=\"product:<id>\"}}")];
    let names = [
        "hits_total",
        "misses_total",
        "null_hits_total",
        "queries_total",
        "fills_total",
        "null_markers_total",
    ];
    assert_eq!(names.map(product), [4.0, 4.0, 1.0, 3.0, 2.0, 1.0]);
    let names = [
        "batch_keys_sum",
        "load_seconds_count",
        "failed_loads_total",
        "breaker_state",
    ];
    assert_eq!(names.map(product), [3.0, 3.0, 0.0, 0.0]);
    assert_eq!(
        metrics[r#"levee_failed_loads_total{mapping="note:<title>"}"#],
        1.0
    );
    assert_eq!(metrics[r#"levee_hits_total{mapping="a\"\\b:<id>"}"#], 0.0);
    assert_eq!(
        (metrics["levee_requests_total"], metrics["levee_clients"]),
        (10.0, 1.0)
    );
    assert!(metrics[r#"levee_request_seconds_bucket{le="+Inf"}"#] >= 7.0);
    assert_eq!(client.counter("misses"), 5);
}

#[test]
fn hits_in_a_rush_are_estimated_closely() {
    let stack = shop_with_notes("");
    let mut client = stack.connect();
    client.line("GET product:1");
    for _ in 0..20 {
        client.lines(["GET product:1", "GET plain"].repeat(1000));
    }
    let hits = client.counter("hits");
    assert!((16_000..24_000).contains(&hits), "{hits}");
}

#[test]
fn the_manual_and_the_alerts_agree_with_the_metrics() {
    let stack = shop_with_notes("");
    let text = http::get(&stack.proxy, "/metrics").body;
    let manual = include_str!("../../docs/operations.md");
    for family in text
        .lines()
        .filter_map(|it| it.strip_prefix("# TYPE levee_"))
    {
        assert_has(manual, &format!("`{}`", family.split(' ').next().unwrap()));
    }
    let alerts = include_str!("../../configs/alerts.yml");
    for name in Regex::new(r"levee_\w+").unwrap().find_iter(alerts) {
        assert_has(&text, &format!("\n{}", name.as_str()));
    }
}

#[test]
fn a_proxy_is_ready_once_it_has_met_redis_whatever_is_down_later() {
    let (redis, database) = (redis(), Port::reserve().unwrap());
    redis.kill();
    let (url, admin) = (redis.url(), http::ADMIN);
    let mysql = format!("url = 'mysql://app@127.0.0.1:{database}/shop'");
    let proxy = proxy(&format!(
        "[redis]\nurl = {url:?}\n[mysql]\n{mysql}{PRODUCTS}{admin}"
    ));
    let codes = || ["/healthz", "/readyz"].map(|path| http::get(&proxy, path).code);
    assert_eq!(codes(), [200, 503]);
    redis.restart().unwrap();
    eventually("it is ready", || codes() == [200, 200]);
    let node = format!(
        "levee_node_up{{node=\"{}\",role=\"primary\"}}",
        redis.address()
    );
    eventually("the node is up", || scrape(&proxy)[&node] == 1.0);
    redis.kill();
    assert_eq!((scrape(&proxy)[&node], codes()), (0.0, [200, 200]));
}

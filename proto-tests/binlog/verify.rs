//! `levee verify`.

use std::process::Command;

use super::*;

/// Returns whether it succeeded, and what it printed.
fn verify(stack: &Stack, arguments: &[&str]) -> (bool, String) {
    let config = stack.proxy.folder().path().join("levee.toml");
    let mut command = Command::new(LEVEE);
    let output = command
        .args(["verify", "--config"])
        .arg(config)
        .args(arguments)
        .output()
        .unwrap();
    (
        output.status.success(),
        String::from_utf8(output.stdout).unwrap(),
    )
}

#[test]
fn it_reports_and_repairs_real_differences() {
    let stack = following_on(
        Backend::Cluster(cluster()),
        schema(&many_products(300)),
        PRODUCTS,
    );
    let mut client = stack.connect();
    let rows = client.line(&format!("MGET {}", product_keys(300).join(" ")));
    assert_eq!(rows, array(vec![bulk("old"); 300]));
    let clean = |count| {
        (
            true,
            format!("compared: {count}, differing: 0, deleted: 0\n"),
        )
    };
    assert_eq!(verify(&stack, &["--all"]), clean(300));
    assert_eq!(verify(&stack, &["--sample", "20"]), clean(20));

    client.lines(["SET product:5 wrong EX 600", "SET product:list other"]);
    let report = "product:5 differs\ncompared: 300, differing: 1, deleted: 0\n";
    assert_eq!(verify(&stack, &[]), (false, report.into()));
    let report = "product:5 differs; deleted\ncompared: 300, differing: 1, deleted: 1\n";
    assert_eq!(verify(&stack, &["--repair"]), (true, report.into()));
    assert_eq!(client.line("GET product:5"), bulk("old"));

    client.line("SET product:6 only-copy");
    let (is_clean, report) = verify(&stack, &["--repair"]);
    assert!(
        !is_clean && report.starts_with("product:6 differs; it has no expiry"),
        "{report}"
    );
    assert!(is_cached(&stack, "product:6"));
}

#[test]
fn a_change_that_is_on_its_way_is_no_difference() {
    let stack = following(PRODUCTS);
    warm(&stack, "product:1");
    let vacancy = Vacancy::open(&stack);
    stack.sql("UPDATE products SET name = 'torch' WHERE id = 1");
    let loads = stack.load_count();
    std::thread::scope(|scope| {
        let outcome = scope.spawn(|| verify(&stack, &[]));
        eventually("it has read the row", || stack.load_count() > loads);
        vacancy.end();
        let report = "compared: 1, differing: 0, deleted: 0\n";
        assert_eq!(outcome.join().unwrap(), (true, report.into()));
    });
}

#[test]
fn a_row_that_cannot_be_loaded_is_named_and_the_rest_are_compared() {
    let by_name = "[[mapping]]\nkey = 'id:<name>'\nttl = '1h'\n\
        sql = 'SELECT id FROM products WHERE name = :name'";
    let stack = Stack::on_node(SHOP, by_name);
    stack.connect().line("MGET id:lamp id:desk");
    stack.sql("UPDATE products SET name = 'lamp' WHERE name <> 'desk'");
    stack.connect().line("SET id:desk 0 EX 600");
    let (is_clean, report) = verify(&stack, &["--all"]);
    assert!(
        !is_clean && report.contains("id:lamp cannot be loaded: mapping id:<name>"),
        "{report}"
    );
    assert!(report.contains("id:desk differs"), "{report}");
}

#[test]
fn it_waits_its_turn_under_tight_limits() {
    let config = format!("max_queued = 100\n{PRODUCTS}");
    let stack = Stack::on_node(&many_products(300), &config);
    let sets = product_keys(300)
        .into_iter()
        .map(|key| format!("SET {key} old EX 600"));
    stack.direct("").lines(sets);
    let report = "compared: 300, differing: 0, deleted: 0\n";
    assert_eq!(verify(&stack, &["--all"]), (true, report.into()));
}

//! Many readers, one load.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use crate::support::*;

/// Three proxy processes, the stack's own first.
struct Fleet<'a>(&'a Stack, [Proxy; 2]);

impl<'a> Fleet<'a> {
    fn new(stack: &'a Stack) -> Self {
        levee::server::allow_all_open_files();
        Self(stack, [stack.another_proxy(), stack.another_proxy()])
    }

    fn proxies(&self) -> impl Iterator<Item = &Proxy> + Clone {
        [&self.0.proxy].into_iter().chain(&self.1)
    }

    /// Returns once all of the readers have missed.
    fn stampede(&self, command: &str) -> Vec<Connection> {
        let mut herd = Vec::from_iter(self.proxies().cycle().take(1000).map(Proxy::connect));
        for reader in &mut herd {
            reader.send(command.split(' '));
        }
        let misses = || {
            self.proxies()
                .map(|proxy| proxy.connect().counter("misses"))
                .sum::<usize>()
        };
        eventually("all have missed", || misses() == herd.len());
        herd
    }
}

#[test]
fn a_thousand_clients_on_three_proxies_cause_one_query() {
    for (command, expected) in [
        ("GET product:1", bulk("lamp")),
        ("GETEX product:1 EX 60", bulk("lamp")),
        ("GET product:9", NIL.into()),
    ] {
        let absent_too = "INSERT INTO products VALUES (9, NULL)";
        let stack = Stack::on_cluster(&format!("{SHOP}{absent_too}"), GATED_PRODUCTS);
        let fleet = Fleet::new(&stack);
        let gate = Gate::close(&stack);
        let herd = fleet.stampede(command);
        gate.open();
        for mut reader in herd {
            assert_eq!(reader.read(), expected);
        }
        assert_eq!(stack.load_count(), 1, "{command}");
    }
}

#[test]
fn a_failed_load_is_not_retried_by_those_who_waited() {
    let twin = "ALTER TABLE products DROP PRIMARY KEY; INSERT INTO products VALUES (1, 'twin')";
    let stack = Stack::on_node(&format!("{SHOP}{twin}"), GATED_PRODUCTS);
    let fleet = Fleet::new(&stack);
    let gate = Gate::close(&stack);
    let herd = fleet.stampede("GET product:1");
    gate.open();
    for mut reader in herd {
        assert_starts(reader.read().text(), "DBERR mapping product:<id>");
    }
    assert_eq!(stack.load_count(), 1);
    stack.sql("DELETE FROM products WHERE name = 'twin'");
    assert_eq!(
        stack.connect().line("GET product:1"),
        bulk("lamp"),
        "the error is not cached"
    );
}

#[test]
fn a_load_that_outlasts_its_lease_keeps_it() {
    let stack = Stack::on_node(SHOP, &format!("{GATED_PRODUCTS}[cache]\nlease = \"400ms\""));
    let other = stack.another_proxy();
    let (mut first, mut second) = (stack.connect(), other.connect());
    let mut gate = Gate::close(&stack);
    first.send(["GET", "product:1"]);
    gate.await_load();
    second.send(["GET", "product:1"]);
    assert!(second.stays_silent_for(Duration::from_millis(1300)));
    gate.open();
    assert_eq!([first.read(), second.read()], [bulk("lamp"), bulk("lamp")]);
    assert_eq!(stack.load_count(), 1);
}

#[test]
fn the_load_outlives_its_first_reader() {
    let stack = Stack::on_node(SHOP, GATED_PRODUCTS);
    let (mut first, mut second) = (stack.connect(), stack.connect());
    let id = first.number("CLIENT ID");
    let mut gate = Gate::close(&stack);
    first.send(["GET", "product:1"]);
    gate.await_load();
    second.send(["GET", "product:1"]);
    assert_eq!(stack.connect().number(&format!("CLIENT KILL ID {id}")), 1);
    assert!(first.is_closed());
    gate.open();
    assert_eq!(second.read(), bulk("lamp"));
    assert_eq!(stack.load_count(), 1);
}

#[test]
fn another_proxy_takes_over_from_a_killed_holder() {
    let stack = Stack::on_node(SHOP, GATED_PRODUCTS);
    let others = [stack.another_proxy(), stack.another_proxy()];
    let mut gate = Gate::close(&stack);
    let mut doomed = stack.connect();
    doomed.send(["GET", "product:1"]);
    gate.await_load();
    let mut waiters = others.each_ref().map(Proxy::connect);
    waiters
        .iter_mut()
        .for_each(|waiter| waiter.send(["GET", "product:1"]));
    stack.proxy.kill();
    gate.open();
    for mut waiter in waiters {
        assert_eq!(waiter.read(), bulk("lamp"));
    }
    assert_eq!(stack.load_count(), 2);
}

#[test]
fn a_row_that_is_stored_between_a_miss_and_its_claim_is_not_loaded_again() {
    static IS_HELD: AtomicBool = AtomicBool::new(false);
    let stack = Stack::on_node(SHOP, PRODUCTS);
    let redis = &stack.redis.nodes()[0];
    let with_late_misses = relay(redis, |bytes, proxy| {
        if bytes == NIL.as_bytes() && !IS_HELD.swap(true, SeqCst) {
            eventually("the miss may go on", || !IS_HELD.load(SeqCst));
        }
        proxy.write_all(bytes)
    });
    let slow = proxy(&stack.config.replace(&redis.url(), &with_late_misses));
    let mut late = slow.connect();
    late.send(["GET", "product:1"]);
    eventually("it has missed", || IS_HELD.load(SeqCst));
    assert_eq!(stack.connect().line("GET product:1"), bulk("lamp"));
    IS_HELD.store(false, SeqCst);
    assert_eq!(late.read(), bulk("lamp"));
    assert_eq!(stack.load_count(), 1);
    assert_eq!(redis.connect().number("DBSIZE"), 1, "no lease is left");
}

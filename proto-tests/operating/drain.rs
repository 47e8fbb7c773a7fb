use nix::sys::signal::Signal;

use super::*;

#[test]
fn sigterm_answers_what_was_asked_and_lets_a_transaction_end() {
    let stack = Stack::on_node(SHOP, &format!("{GATED_PRODUCTS}{}", http::ADMIN));
    let [mut reader, mut idle, mut blocked, mut writer] = [(); 4].map(|()| stack.connect());
    let mut gate = Gate::close(&stack);
    idle.line("PING");
    blocked.line("PING");
    blocked.send_raw("BLPOP jobs 0\r\n");
    writer.lines(["MULTI", "SET a 1"]);
    reader.send_raw("GET product:1\r\nECHO after\r\n");
    gate.await_load();

    stack.proxy.signal(Signal::SIGTERM).unwrap();
    assert!(idle.is_closed() && blocked.is_closed());
    assert_eq!(http::get(&stack.proxy, "/readyz").code, 503);
    assert!(stack.proxy.client().is_err());
    assert_eq!(writer.line("EXEC"), array([OK]));
    gate.open();
    assert_eq!(
        [reader.read(), reader.read()],
        [bulk("lamp"), bulk("after")]
    );
    assert!(reader.is_closed() && writer.is_closed());
    assert!(stack.proxy.wait_for_exit().unwrap().success());
    assert_has(stack.proxy.log(), " stopped\n");
}

#[test]
fn at_the_deadline_a_load_is_refused_and_its_lease_released() {
    let stack = Stack::on_node(SHOP, &format!("{GATED_PRODUCTS}[cache]\nlease = '1h'"));
    let proxy = proxy(&format!("drain_timeout = '2s'\n{}", stack.config));
    let (mut reader, mut stubborn) = (proxy.connect(), proxy.connect());
    let mut gate = Gate::close(&stack);
    stubborn.line("MULTI");
    reader.send_raw("GET product:1\r\n");
    gate.await_load();
    assert_eq!(own_keys(&stack), 1);
    proxy.signal(Signal::SIGTERM).unwrap();
    assert_has(
        reader.read().text(),
        "DBBUSY mapping product:<id>: Levee is shutting down",
    );
    assert!(proxy.wait_for_exit().unwrap().success());
    assert_eq!(own_keys(&stack), 0);
}

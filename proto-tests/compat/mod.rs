//! Compares Levee with a plain Redis. `docs/compatibility.md` tells what may differ.

mod clients;
mod compare;
mod differential;
mod player;
mod report;
mod script;
mod server;
mod suite;
mod words;

use std::{env, thread};

use self::report::{Report, conclude};
use self::script::{Family, Step};
use self::suite::Suite;
use crate::support::*;

fn run_in_sandbox(backend_url: &str, families: &[Family]) -> Report {
    let (plain, spare, proxy) = (redis(), redis(), proxy_for(backend_url));
    let suite = Suite::new(&plain.url(), &proxy.url()).unwrap();
    let suite = suite.in_sandbox(spare.port());
    let uncovered = suite.uncovered(families);
    assert!(uncovered.is_empty(), "no script sends {uncovered:?}");
    suite.run(families)
}

#[test]
fn every_command_answers_as_redis_does() {
    let families = script::load().unwrap();
    let (node, cluster) = (redis(), cluster());
    println!("\n{}\n", node.version().unwrap());
    let reports = thread::scope(|scope| {
        let over_cluster = scope.spawn(|| run_in_sandbox(&cluster.url(), &families));
        [
            run_in_sandbox(&node.url(), &families),
            over_cluster.join().unwrap(),
        ]
    });
    conclude(&reports);
}

#[test]
#[ignore = "needs a deployment: scripts/compat runs it"]
fn a_deployment_answers_as_redis_does() {
    let url = |name| env::var(name).unwrap_or_else(|_| panic!("{name} is not set"));
    let suite = Suite::new(&url("LEVEE_COMPAT_REDIS_URL"), &url("LEVEE_COMPAT_URL")).unwrap();
    println!("\nKeys and channels start with {}\n", suite.prefix);
    conclude(&[suite.run(&script::load().unwrap())]);
}

/// Redis is the witness: it refuses and logs whatever the suite's user may not do.
#[test]
fn on_a_deployment_the_suite_keeps_to_its_own_keys() {
    let node = redis();
    let proxy = proxy_for(&node.url());
    let mut admin = node.connect();
    assert_eq!(admin.line("SET theirs 1"), OK);
    assert_eq!(
        admin.line("ACL SETUSER guest on >secret allchannels +@all"),
        OK
    );
    let as_guest = |address| format!("redis://guest:secret@{address}");
    let suite = Suite::new(&as_guest(node.address()), &as_guest(proxy.address())).unwrap();
    let forbidden = "-@admin -flushall -flushdb -swapdb -select -migrate -keys -scan -script";
    let rules = format!("ACL SETUSER guest ~{}* {forbidden}", suite.prefix);
    assert_eq!(admin.line(&rules), OK);
    // Redis 6.2 has no functions, and counts all of CLIENT and CLUSTER as administration.
    if admin.line("ACL SETUSER guest -function").is_error() {
        let client = "id info help getname setname setinfo reply nosuch maint_notifications \
                      tracking trackinginfo caching getredir";
        for (command, names) in [
            ("client", client),
            ("cluster", "info slots nodes myid keyslot help"),
        ] {
            for name in names.split(' ') {
                assert_eq!(
                    admin.line(&format!("ACL SETUSER guest +{command}|{name}")),
                    OK
                );
            }
        }
    }
    let mut listener = node.connect();
    listener.line("PSUBSCRIBE *");

    let families = script::load().unwrap();
    suite.run(&families);

    assert_eq!(admin.line("ACL LOG"), "*0\r\n");
    assert_eq!(admin.line("KEYS *"), array([bulk("theirs")]));
    admin.line("PUBLISH end now");
    let channels = std::iter::repeat_with(|| listener.read().value().items()[2].text());
    let channels = Vec::from_iter(channels.take_while(|channel| channel != "end"));
    assert!(!channels.is_empty());
    assert!(
        channels
            .iter()
            .all(|channel| channel.starts_with(&suite.prefix))
    );
}

#[test]
fn the_suite_reports_differences_and_gaps() {
    let (first, second) = (redis(), redis());
    assert_eq!(second.connect().line("SET odd 1"), OK);
    let script = "== Case [resp2]\nGET even\n2: GET odd\nPING | levee -ERR...";
    let families = [Family::parse("sample", script).unwrap()];
    let suite = Suite::new(&first.url(), &second.url()).unwrap();
    let faults = suite.run(&families).faults();
    assert_eq!(faults.len(), 2, "{faults:?}");
    assert!(faults[0].contains("line 4: PING") && faults[1].contains("line 3: 2: GET odd"));
    let is_gap = |name| suite.uncovered(&families).iter().any(|gap| *gap == name);
    assert!(is_gap("SET") && !is_gap("GET"));
}

#[test]
fn every_intended_difference_is_documented() {
    let page = include_str!("../../docs/compatibility.md");
    let (_, differences) = page.split_once("## Differences").unwrap();
    let (differences, _) = differences.split_once("## The suite").unwrap();
    let is_listed = |name: &str| differences.contains(&format!("`{name}`"));
    let is_documented = |step: &&Step| match &step.difference {
        Some(intended) if intended.pattern.starts_with(b"-CROSSSLOT") => is_listed("CROSSSLOT"),
        Some(_) => step.names().any(|name| is_listed(&name)),
        None => true,
    };
    let families = script::load().unwrap();
    let steps = families
        .iter()
        .flat_map(|family| &family.cases)
        .flat_map(|case| &case.steps);
    let missing = Vec::from_iter(
        steps
            .filter(|step| !is_documented(step))
            .map(|step| &step.source),
    );
    assert!(
        missing.is_empty(),
        "docs/compatibility.md omits {missing:#?}"
    );
}

//! Collections large enough to be read through several cursors at once.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use bson::{Bson, doc};

use crate::harness::{FailPoint, Mongod, Project, Proxy, range, wait_until};

const DOCUMENTS: i32 = 110_000;

#[test]
fn several_cursors_give_the_same_bytes_as_one_across_key_types() {
    let project = Project::new().with("parallelism", 4);
    project.orders.generate(1..=DOCUMENTS, doc! {"_id": "$n"});
    let others = [Bson::MinKey, Bson::Null, f64::NAN.into(), "a".into(), true.into(), Bson::MaxKey];
    project.orders.insert(others.map(|id| doc! {"_id": id}));
    assert_eq!(project.run().written, 110_006);

    project.set("parallelism", 1);
    project.ok("reset");
    project.run();
    assert!(project.read("out/000001.jsonl") == project.read("out/000002.jsonl"));
}

#[test]
fn a_fault_in_one_of_several_cursors_loses_and_repeats_nothing() {
    let project = Project::new().with("parallelism", 2).with("target.max_rows", 5_000);
    project.orders.generate(1..=DOCUMENTS, doc! {"_id": "$n", "note": "x".repeat(400)});
    let running = project.command("run --json").spawn();
    wait_until("a part is published", || !project.published().is_empty());
    let fault = FailPoint::on_commands(&project, &["find"], 3, doc! {"closeConnection": true});
    running.finish().summary();
    assert!(fault.hits() > 0, "the run had read everything before the fault was set");
    assert_eq!(project.exported_ids(), range(1..=DOCUMENTS));
}

#[test]
fn a_distant_server_gives_the_same_bytes_and_its_stragglers() {
    let server = Mongod::start();
    let proxy = Proxy::start(server.port(), Duration::from_millis(20)).unwrap();
    let project = Project::on(&server).with("parallelism", 2);
    project.orders.generate(1..=DOCUMENTS, doc! {"_id": {"$multiply": ["$n", 2]}});
    project.run();
    project.ok("reset");
    project.set("source.uri", proxy.reroute(&project.uri()));
    project.run();
    assert!(project.read("out/000001.jsonl") == project.read("out/000002.jsonl"));
    assert!(proxy.counts().connections.load(SeqCst) > 4, "the run took the server to be near");

    project.assert_nothing_new();
    project.orders.insert_ids([3, DOCUMENTS * 2 - 1, DOCUMENTS * 2 + 1]);
    let summary = project.run();
    assert_eq!((summary.written, summary.late), (3, 2));
}

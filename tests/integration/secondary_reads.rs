//! A read preference for secondaries, on three members of which one is held back.

use bson::doc;

use crate::harness::{Deployment, Engine, MongoDatabase, Mongod, Project, ReplicaSet, SqlDatabase};
use crate::harness::{range, wait_until};

/// A latency window that holds both secondaries, so that the driver picks either.
const OPTIONS: &str = "&replicaSet=rs&localThresholdMS=10000&readPreference=secondary";

fn create_project(set: &ReplicaSet) -> Project {
    let project = Project::on(set);
    project.set("source.uri", project.uri() + OPTIONS);
    project
}

/// Waits until a majority read on `member` finds `count` documents that match `filter`.
fn wait_for_documents(member: &Mongod, project: &Project, filter: bson::Document, count: u64) {
    let orders = member
        .client()
        .database(project.orders.database.name())
        .collection::<bson::Document>("orders");
    wait_until("the member has the documents", || {
        let majority = mongodb::options::ReadConcern::majority();
        orders.count_documents(filter.clone()).read_concern(majority).run().unwrap() == count
    });
}

#[test]
fn lagging_member_leaves_no_holes_in_a_parallel_scan() {
    let set = ReplicaSet::start(3);
    let [lagging, current] = *Vec::from_iter(set.secondaries()) else { panic!("two secondaries") };
    let project = create_project(&set).with("track.late", "ignore").with("parallelism", 4);
    project.orders.generate(1..=101_000, doc! {"_id": "$n"});
    wait_for_documents(lagging, &project, doc! {}, 101_000);
    set.set_lagging(lagging, true);
    project.orders.generate(101_001..=150_000, doc! {"_id": "$n"});
    wait_for_documents(current, &project, doc! {}, 150_000);

    // Each run starts on a member at random, and must give all keys up to that member's last.
    for _ in 0..8 {
        project.ok("reset");
        let run = project.run();
        assert_eq!(run.position, run.written, "the run skipped documents");
    }
    set.set_lagging(lagging, false);
    wait_for_documents(lagging, &project, doc! {}, 150_000);
    project.run();
    assert!(project.exported_ids().ends_with(&range(1..=150_000)));
}

#[test]
fn lagging_member_never_supplies_an_older_version() {
    let set = ReplicaSet::start(3);
    let [lagging, current] = *Vec::from_iter(set.secondaries()) else { panic!("two secondaries") };
    let project = create_project(&set).with("track.field", "version");
    let target = SqlDatabase::for_project(Engine::Sqlite, &project);
    project.orders.insert([doc! {"_id": 1, "version": 1}]);
    wait_for_documents(lagging, &project, doc! {}, 1);
    set.set_lagging(lagging, true);
    project.orders.update(1, doc! {"version": 2});
    wait_for_documents(current, &project, doc! {"version": 2}, 1);

    let uri = project.uri();
    project.set("source.uri", current.uri() + "/?directConnection=true&readPreference=secondary");
    project.run();
    project.set("source.uri", lagging.uri() + "/?directConnection=true&readPreference=secondary");
    project.set("timeout", "500ms");
    project.set("retry_for", "1ms");
    project.fails("run", 1, &["timed out"]);
    project.unset("timeout");
    project.set("source.uri", uri);
    for _ in 0..12 {
        project.assert_nothing_new();
    }
    assert_eq!(target.query("SELECT version FROM orders"), ["2"]);
}

#[test]
fn target_reads_only_its_primary() {
    let set = ReplicaSet::start(3);
    let project =
        Project::of_lines("{\"_id\": 1}\n").with("track.mode", "all").with("target.replace", true);
    let target = MongoDatabase::on(&set, &project);
    project
        .set("target.uri", format!("mongodb://{}/?appName=target{OPTIONS}Preferred", set.hosts()));
    set.set_lagging(set.secondaries().next().unwrap(), true);
    for _ in 0..12 {
        project.run();
    }
    assert_eq!(target.ids(), [1]);
}

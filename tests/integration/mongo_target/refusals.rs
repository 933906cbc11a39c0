//! Jobs that are refused before anything is written.

use bson::doc;

use super::{copying, operate};
use crate::harness::{Deployment, MongoDatabase, Mongod, Project, ReplicaSet};

#[test]
fn without_transactions_an_operation_that_cannot_be_replayed_needs_at_least_once() {
    let project = Project::of_ids(1..=3);
    let target = MongoDatabase::on(Mongod::shared(), &project);
    operate(&project, "insertOne", "", "");
    for command in ["check", "run"] {
        project.fails(command, 2, &["transactions", "at_least_once"]);
    }
    assert!(target.collections().is_empty());
    project.set("target.at_least_once", true);
    project.run();
    assert_eq!(target.ids(), [1, 2, 3]);
}

#[test]
fn deleting_by_id_needs_no_transaction_unless_results_are_wanted() {
    let project = Project::of_ids(1..=2).with("target.results", "results.jsonl");
    let target = MongoDatabase::on(Mongod::shared(), &project);
    target.insert([doc! {"_id": 2}, doc! {"_id": 3}]);
    operate(&project, "deleteOne", "", "");
    project.fails("run", 2, &["at_least_once"]);
    project.unset("target.results");
    project.run();
    assert_eq!(target.ids(), [3]);
}

fn into_its_own_database(deployment: &impl Deployment) -> Project {
    let project = Project::on(deployment);
    project.orders.insert([doc! {"_id": 1, "to": "orders"}]);
    project.unset("target.path");
    let host = deployment.hosts().replace("127.0.0.1", "localhost");
    let uri = format!("mongodb://{host}/{}?directConnection=true", project.orders.database.name());
    project.with("target.uri", uri)
}

#[test]
fn the_jobs_own_source_is_refused_however_its_host_is_spelt() {
    for project in
        [into_its_own_database(ReplicaSet::shared()), into_its_own_database(Mongod::shared())]
    {
        for command in ["check", "run"] {
            project.fails(command, 2, &["own source"]);
        }
        project.set("target.collection", "@{to}");
        project.fails("run", 2, &["own source"]);
        project.set("target.collection", "beside");
        assert_eq!(project.run().written, 1);
    }
}

#[test]
fn a_target_behind_the_sources_view_or_within_its_glob_is_refused() {
    let project = into_its_own_database(ReplicaSet::shared());
    project.orders.database.run_command(doc! {"create": "seen", "viewOn": "orders"}).run().unwrap();
    project.set("source.collection", "seen");
    project.set("target.collection", "orders");
    project.fails("run", 2, &["own source"]);

    project.unset("source.collection");
    project.set("source.collections", ["ord*"]);
    project.set("target.collection", "orders_copy");
    project.fails("run", 2, &["own source"]);
}

#[test]
fn the_same_names_on_another_server_are_not_the_source() {
    let project = Project::of_ids([1]);
    MongoDatabase::on(Mongod::shared(), &project);
    project.set("target.database", project.orders.database.name());
    assert_eq!(project.run().written, 1);
}

#[test]
fn a_template_that_does_not_suit_its_operation_is_refused_with_its_line() {
    let (project, target) = copying([doc! {"_id": 1}]);
    for (operation, query, value, key, why) in [
        ("deleteOne", "{}", "", "query =", "empty query"),
        ("deleteMany", "{ }", "", "query =", "empty query"),
        (
            "deleteMany",
            "{$or: [{a: 1}, {$and: [{}]}], $comment: '@{a}'}",
            "",
            "query =",
            "empty query",
        ),
        ("remove", "{}", "", "query =", "empty query"),
        ("updateMany", "{}", "{$set: {a: 1}}", "query =", "empty query"),
        ("update_multi", "{}", "{$set: {a: 1}}", "query =", "empty query"),
        ("deleteMany", "@{filter}", "", "query =", "placeholder"),
        ("deleteMany", "{$where: 'this.a == @{a}'}", "", "query =", "placeholder"),
        ("updateOne", "", "{a: 1}", "value =", "no update operators"),
        ("replaceOne", "", "{$set: {a: 1}}", "value =", "update operators"),
        ("insertOne", "{a: 1}", "", "query =", "insert"),
        ("updatOne", "", "", "operation =", "updateOne"),
    ] {
        operate(&project, operation, query, value);
        project.fails("run", 2, &[&project.place_of(key), why]);
    }
    assert!(target.collections().is_empty());
}

#[test]
fn a_time_series_target_needs_at_least_once() {
    let (project, target) = copying([doc! {"_id": 1, "at": bson::DateTime::from_millis(0)}]);
    target.command(doc! {"create": "orders", "timeseries": {"timeField": "at"}});
    for command in ["check", "run"] {
        project.fails(command, 2, &["time-series", "at_least_once"]);
    }
    project.set("target.at_least_once", true);
    project.run();
    assert_eq!(target.ids(), [1]);
}

#[test]
fn a_view_is_refused_before_any_record_is_rejected() {
    let project = Project::of_ids([1]).with("on_error", "reject");
    let target = MongoDatabase::for_project(&project);
    target.command(doc! {"create": "orders", "viewOn": "others", "pipeline": []});
    for command in ["check", "run"] {
        project.fails(command, 2, &["`orders` is a view"]);
    }
}

//! What a mask hides shows in nothing that a job writes beside its records.

use bson::doc;

use crate::harness::{Engine, MongoDatabase, Project, SqlDatabase, json_lines};

fn with_masked_ids() -> Project {
    let project = Project::of([doc! {"_id": "ann@example.com"}, doc! {"_id": "bob@example.com"}]);
    project.set_env("EXPORTER_MASK_KEY", "a secret of the test's own");
    project.transform("mask = {_id = 'hash'}")
}

#[test]
fn a_masked_id_is_in_neither_the_rejects_nor_the_results() {
    let project = with_masked_ids()
        .with("on_error", "reject")
        .with("target.results", "results.jsonl")
        .script("picky", "", "if (this._id < 'b') throw 'no'; loadTo('orders', this)");
    MongoDatabase::for_project(&project);
    project.command("run").finish().exits(3);
    for file in ["rejects/nightly-000001.jsonl", "results.jsonl"] {
        assert_eq!(json_lines(&[project.path(file)]).len(), 1);
        assert!(!project.read(file).contains("example.com"), "{}", project.read(file));
    }
}

#[test]
fn a_masked_key_cannot_name_a_file() {
    let project = with_masked_ids().with("target.path", "out/{{last}}.jsonl");
    project.fails("run", 2, &["{{last}}", "mask"]);
    project.set("target.path", "out/{{count}}.jsonl");
    assert_eq!(project.run().file_names(), ["2.jsonl"]);
}

fn copied(target: &MongoDatabase) -> String {
    format!("{:?}", target.documents())
}

#[test]
fn a_masked_id_does_not_come_back_in_place_of_a_null_one() {
    let by_script = with_masked_ids().script("unset", "", "loadTo('orders', {_id: null})");
    let by_set = Project::of([doc! {"_id": "ann@example.com"}, doc! {"_id": "bob@example.com"}]);
    by_set.set_env("EXPORTER_MASK_KEY", "a secret of the test's own");
    for project in
        [by_script, by_set.transform("set = {_id = 'null'}").transform("mask = {_id = 'hash'}")]
    {
        let target = MongoDatabase::for_project(&project);
        project.run();
        assert_eq!(target.orders().count_documents(doc! {}).run().unwrap(), 2);
        assert!(!copied(&target).contains("example.com"), "{}", copied(&target));
    }
}

#[test]
fn a_masked_key_column_never_becomes_the_id() {
    let project = Project::of_lines("").transform("mask = {email = 'hash'}");
    project.set_env("EXPORTER_MASK_KEY", "a secret of the test's own");
    let source = SqlDatabase::as_source(Engine::Sqlite, &project);
    source.execute("CREATE TABLE orders (email TEXT PRIMARY KEY); INSERT INTO orders VALUES ('ann@example.com')");
    let target = MongoDatabase::for_project(&project);
    project.fails("run", 2, &["`email`", "_id"]);
    let project = project.transform("mask = {_id = 'hash'}");
    assert_eq!(project.run().written, 1);
    assert!(!copied(&target).contains("example.com"), "{}", copied(&target));
}

#[test]
fn file_records_with_a_null_id_each_reach_a_database() {
    let project =
        Project::of_file("orders.jsonl", "{\"_id\": null, \"n\": 1}\n{\"_id\": null, \"n\": 2}\n");
    let target = MongoDatabase::for_project(&project);
    project.run();
    assert_eq!(target.orders().count_documents(doc! {}).run().unwrap(), 2);
}

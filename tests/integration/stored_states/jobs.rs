//! Jobs that the release left in progress: mirrors, shards, masks and a retry of rejects.

use bson::{Document, doc};
use regex::Regex;
use serde_json::{Value, json};

use super::snapshot::{Environment, Service, replace_text};
use crate::harness::{Engine, Project, SharedState, SqlDatabase, csv_rows, range, sorted};

/// Restores a mirror of the project's source, which already holds the documents of the fixture.
/// The stored resume tokens and collection UUID belong to another server, so they are replaced.
fn restore_mirror(
    name: &str,
    environment: Environment<impl Sized>,
    source: &Project,
    record: impl FnOnce(),
) {
    let Some(mut snapshot) = environment.read_fixture(name, record) else { return };
    let database = &source.orders.database;
    let stream = source.orders.collection.watch().run().unwrap();
    let token = bson::serialize_to_vec(&stream.resume_token().unwrap()).unwrap();
    let token = base64_simd::STANDARD.encode_to_string([&[3], &token[..]].concat());
    let collection = database.list_collections().run().unwrap().next().unwrap().unwrap();
    let uuid = collection.info.uuid.unwrap().to_uuid().unwrap().to_string();
    let text = snapshot.to_string().replace('\\', "");
    for (key, value) in [("token", &*token), ("incarnation", &uuid), ("database", database.name())]
    {
        for stored in Regex::new(&format!(r#""{key}":"[^"]+""#)).unwrap().find_iter(&text) {
            replace_text(&mut snapshot, stored.as_str(), &format!(r#""{key}":"{value}""#));
        }
    }
    environment.load(snapshot);
}

fn create_order(id: i32) -> Document {
    doc! {"_id": id, "customer": format!("c{}", id % 3)}
}

/// Each order gives a row of its own, and a customer's row that it shares with other orders.
fn continue_mirror(name: &str, limit: i32, has_shared_state: bool) {
    let code = "loadTo('orders', {n: id(this)}); loadTo('customers', {_id: this.customer});";
    let project = &Project::of((1..=6).map(create_order))
        .with("track.mode", "changes")
        .script("split", "", code);
    let target = SqlDatabase::for_project(Engine::Sqlite, project);
    let state = has_shared_state.then(|| SharedState::for_project(project));
    let services = state.iter().map(|state| ("state", &state.database as &dyn Service)).collect();
    restore_mirror(name, Environment { project, services }, project, || {
        project.run_with(&format!("--limit {limit}"));
    });

    // Customer c1 loses both orders, and c2 only one.
    [1, 4, 2].into_iter().for_each(|id| project.orders.delete(id));
    project.orders.insert([create_order(9)]);
    let copied: u64 = project.drain().iter().map(|run| run.read).sum();
    assert_eq!(target.query("SELECT _id FROM orders ORDER BY 1"), ["3", "5", "6", "9"]);
    assert_eq!(target.query("SELECT _id FROM customers ORDER BY 1"), ["c0", "c2"]);
    // Four changes, after whatever the copy had not reached: orders 5, 6 and 9.
    assert_eq!(copied, if limit == 0 { 4 } else { 7 });
    project.assert_nothing_new();
}

#[test]
fn mirror_continues_with_its_lineage() {
    continue_mirror("mirror", 0, false);
}

#[test]
fn mirror_continues_its_unfinished_copy() {
    continue_mirror("mirror-copying", 4, false);
}

#[test]
fn mirror_continues_with_shared_state() {
    continue_mirror("mirror-shared-state", 0, true);
}

#[test]
fn sharded_job_continues_and_merges() {
    let lines: String =
        (1..=30).map(|n| format!("{{\"_id\": {n}, \"f{}\": 1}}\n", n / 11)).collect();
    let project = &Project::of_lines(&lines).with("target.path", "out/{{run}}.csv");
    Environment { project, services: Vec::new() }.restore("shards", || {
        project.run_with("--shard 0/3");
        project.run_with("--shard 1/3 --limit 4");
    });
    project.fails("run", 75, &["1, 2 of 3"]);
    assert_eq!(project.run_with("--shard 1/3").written, 6);
    assert!(project.run_with("--shard 2/3").text().starts_with("_id,f0,f1,f2\n"));
    project.assert_nothing_new();
    let read_rows = |path| csv_rows(&std::fs::read_to_string(path).unwrap()).into_iter().skip(1);
    let rows = project.published().into_iter().flat_map(read_rows);
    assert_eq!(sorted(rows.map(|row| row[0].parse::<i32>().unwrap()).collect()), range(1..=30));
}

#[test]
fn masked_job_keeps_its_digests_and_its_checked_paths() {
    let project = &Project::of_lines(r#"{"_id": 1, "mail": "a@b.c", "card": 7, "x": 1}"#)
        .transform("ignore = ['x']")
        .transform("rename = { mail = 'email' }")
        .transform("include = ['email', 'card']")
        .transform("mask = { email = 'email', card = 'redact' }");
    project.set_env("EXPORTER_MASK_KEY", "fixture");
    project.append("orders.jsonl", "\n");
    Environment { project, services: Vec::new() }.restore("masks", || drop(project.run()));
    // No record has `card` any more, so a repeated check would reject the job.
    project.write("orders.jsonl", "{\"_id\": 2, \"mail\": \"a@b.c\"}\n");
    project.run();
    let records = project.exported();
    assert_eq!((records.len(), &records[0]["card"]), (2, &Value::Null));
    assert_eq!(records[1], json!({"_id": 2, "email": records[0]["email"]}));
    project.assert_nothing_new();
}

#[test]
fn unfinished_retry_of_rejects_continues() {
    let format_source = |value: &str| {
        String::from_iter((1..=6).map(|n| format!("{{\"_id\": {n}, \"a\": {value}}}\n")))
    };
    let project = &Project::of_lines(&format_source("null"))
        .with("on_error", "reject")
        .transform("set = { b = 'this.a.b' }");
    Environment { project, services: Vec::new() }.restore("retry", || {
        project.command("run").finish().exits(3);
        project.write("orders.jsonl", format_source("{}"));
        project.run_with("--retry-rejects --limit 2");
    });
    project.write("orders.jsonl", format_source("{}"));
    assert_eq!(project.run().written, 4);
    assert_eq!(project.exported_ids(), range(1..=6));
}

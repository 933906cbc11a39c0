//! A commit that the release left at each of its steps, for each kind of target.
//!
//! Run 1 exported 11 to 20. Run 2 died while it committed 1 to 10, 21 to 30 and one reject.

use serde_json::Value;

use super::snapshot::{Environment, Service};
use crate::harness::buckets::{Bucket, Cloud};
use crate::harness::{Engine, MongoDatabase, Project, SharedState, SqlDatabase};
use crate::harness::{json_lines, parse_lines, range, sorted, text_of};

const STEPS: [&str; 5] = ["written", "prepared", "intended", "published", "done"];

fn format_source(numbers: std::ops::RangeInclusive<i32>, note: &str) -> String {
    numbers.map(|n| format!("{{\"_id\": {n}, \"n\": {n}, \"note\": \"{note}\"}}\n")).collect()
}

fn create_project() -> Project<()> {
    Project::of_lines(&format_source(11..=20, "old")).with("on_error", "reject")
}

/// Restores the interrupted commit, changes every source document, and runs the job again.
fn continue_commit(
    name: &str,
    step: &str,
    environment: Environment<()>,
    read_target: impl Fn() -> Vec<Value>,
) {
    let project = environment.project;
    let write_source = |last, note| {
        project.write("orders.jsonl", "unreadable\n".to_owned() + &format_source(1..=last, note))
    };
    environment.restore(&format!("{name}-{step}"), || {
        project.run();
        write_source(30, "old");
        project.crash_at(step);
    });
    write_source(35, "new");
    let outcome = project.command("run").finish();
    assert!(matches!(outcome.status.code(), Some(0 | 3)), "{step}: {outcome}");

    let records = read_target();
    let parse_number = |record: &Value| text_of(&record["n"]).parse::<i32>().unwrap();
    assert_eq!(sorted(records.iter().map(parse_number).collect()), range(1..=35), "{step}");
    project.assert_nothing_staged();
    if project.job_text().contains(r#"mode = "all""#) {
        return assert!(records.iter().all(|record| record["note"] == "new"), "{step}");
    }
    let is_published = ["copied", "published", "done"].contains(&step);
    let committed = if is_published { 1..=30 } else { 11..=20 };
    for record in records.iter().filter(|record| committed.contains(&parse_number(record))) {
        assert_eq!(record["note"], "old", "{step}: {record} was exported again");
    }
    assert_eq!(json_lines(&project.files_under("rejects")).len(), 1, "{step}");
    project.assert_nothing_new();
}

fn continue_local_commits(name: &str, settings: &[(&str, &str)]) {
    for step in STEPS {
        let project = &create_project();
        settings.iter().for_each(|(key, value)| project.set(key, *value));
        let environment = Environment { project, services: Vec::new() };
        continue_commit(name, step, environment, || project.exported());
    }
}

fn continue_sql_commits(name: &str, engine: Engine) {
    for step in STEPS {
        let project = &create_project();
        let database = SqlDatabase::for_project(engine, project);
        let environment = Environment { project, services: vec![("target", &database)] };
        continue_commit(name, step, environment, || {
            database.rows("orders").into_iter().map(Value::from_iter).collect()
        });
    }
}

fn continue_mongodb_commits(name: &str, settings: &[(&str, Value)]) {
    for step in STEPS {
        let project = &create_project();
        let target = MongoDatabase::for_project(project);
        settings.iter().for_each(|(key, value)| project.set(key, value.clone()));
        let environment = Environment { project, services: vec![("target", &target.database)] };
        continue_commit(name, step, environment, || {
            target.documents().iter().map(|it| serde_json::to_value(it).unwrap()).collect()
        });
        assert!(!target.collections().iter().any(|name| name.ends_with("_orders")), "{step}");
    }
}

#[test]
fn commit_of_a_new_file_continues() {
    continue_local_commits("new-file", &[]);
}

#[test]
fn commit_of_an_exclusive_file_continues() {
    continue_local_commits("exclusive-file", &[("target.if_exists", "fail")]);
}

#[test]
fn commit_of_an_append_continues() {
    let settings = [("target.path", "out/all.jsonl"), ("target.if_exists", "append")];
    continue_local_commits("append", &settings);
}

#[test]
fn commit_of_an_overwrite_continues() {
    let settings = [
        ("target.path", "out/all.jsonl"),
        ("target.if_exists", "overwrite"),
        ("track.mode", "all"),
    ];
    continue_local_commits("overwrite", &settings);
}

#[test]
fn commit_with_shared_state_continues() {
    for step in STEPS {
        let project = &create_project();
        let state = SharedState::for_project(project);
        let environment = Environment { project, services: vec![("state", &state.database)] };
        continue_commit("shared-state", step, environment, || project.exported());
    }
}

#[test]
fn commit_to_a_bucket_continues() {
    for step in STEPS.into_iter().chain(["copied"]) {
        let project = &create_project();
        let bucket = Bucket::attach(Cloud::S3, project);
        let services = vec![("target", &bucket as &dyn Service)];
        continue_commit("bucket", step, Environment { project, services }, || {
            bucket.published().iter().flat_map(|key| parse_lines(&bucket.get(key).text())).collect()
        });
        bucket.assert_nothing_staged();
    }
}

#[test]
fn commit_to_sqlite_continues() {
    continue_sql_commits("sqlite", Engine::Sqlite);
}

#[test]
fn commit_to_postgres_continues() {
    continue_sql_commits("postgres", Engine::Postgres);
}

#[test]
fn commit_to_mysql_continues() {
    continue_sql_commits("mysql", Engine::MySql);
}

#[test]
fn commit_of_a_mongodb_copy_continues() {
    continue_mongodb_commits("mongodb-copy", &[]);
}

#[test]
fn commit_of_a_mongodb_transaction_continues() {
    let value = "{n: @{n}, note: @{note}}";
    let settings = [("target.operation", "insertOne".into()), ("target.value", value.into())];
    continue_mongodb_commits("mongodb-transaction", &settings);
}

#[test]
fn commit_of_a_mongodb_swap_continues() {
    let settings = [("target.replace", true.into()), ("track.mode", "all".into())];
    continue_mongodb_commits("mongodb-swap", &settings);
}

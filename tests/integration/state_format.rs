//! States that format 1 wrote. Every later version must open them whole, so they are never remade.
//!
//! `by-key` ran three times: ids 10 and 20; 30, and 40, which was rejected; then the straggler 15.
//! `by-file` ran once.

use std::fs;
use std::path::{Path, PathBuf};

use bson::Document;
use serde_json::{Value, json};

use crate::harness::table_files::{duckdb, parquet_columns};
use crate::harness::{Project, ReplicaSet, SharedState};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/state-format-1").join(name)
}

/// The job and its source, with these lines above the job's own.
fn job(name: &str, source: &str, settings: &str) -> Project<()> {
    let read = |file: &str| fs::read_to_string(fixture(name).join(file)).unwrap();
    let project = Project::of_file(source, read(source));
    project.write("nightly.toml", settings.to_owned() + &read("nightly.toml"));
    project
}

fn with_local_state(name: &str, source: &str) -> Project<()> {
    let project = job(name, source, "");
    project.write("state/nightly.db", fs::read(fixture(name).join("nightly.db")).unwrap());
    project
}

fn assert_whole(project: &Project<()>) {
    let list = |command: &str, fields: [&str; 4]| -> Value {
        project.list(command).iter().map(|entry| json!(fields.map(|field| &entry[field]))).collect()
    };
    let runs = list("history --all", ["run", "written", "failed", "late"]);
    assert_eq!(runs, json!([[3, 1, 0, 1], [2, 1, 1, 0], [1, 2, 0, 0]]));
    let points = list("history", ["point", "run", "position", "current"]);
    assert_eq!(points, json!([[1, 3, 40, true], [2, 2, 40, false], [3, 1, 20, false]]));
    assert_eq!(project.list("history")[2]["files"], json!(["/srv/exports/by-key/out/000001.csv"]));

    // The ledger knows 15 and lacks 25, and the columns include `note`.
    project.append("orders.jsonl", "{\"_id\": 25, \"price\": 5}\n{\"_id\": 50, \"price\": 6}\n");
    let run = project.run();
    assert_eq!((run.run, run.late), (4, 1));
    assert_eq!(run.text(), "_id,price,total,note\n25,5,5.00,\n50,6,6.00,\n");

    let repaired = project.read("orders.jsonl").replace("40}", "40, \"price\": 7}");
    project.write("orders.jsonl", repaired);
    assert_eq!(project.run_with("--retry-rejects").text(), "_id,price,total,note\n40,7,7.00,\n");

    project.ok("resume --point 5");
    assert_eq!(project.run_with("--limit 9").written, 5);
}

#[test]
fn a_local_state_keeps_its_history_ledger_rejects_and_columns() {
    assert_whole(&with_local_state("by-key", "orders.jsonl"));
}

#[test]
fn a_state_in_mongodb_keeps_its_history_ledger_rejects_and_columns() {
    let state = SharedState::on(ReplicaSet::shared());
    for kind in ["heads", "common", "runs", "files", "segments", "blocks"] {
        let bytes = fs::read(fixture(&format!("by-key/mongodb/{kind}.bson"))).unwrap();
        let mut rest = bytes.as_slice();
        let documents = std::iter::from_fn(|| {
            (!rest.is_empty()).then(|| Document::from_reader(&mut rest).unwrap())
        });
        state.collection(kind).insert_many(Vec::from_iter(documents)).run().unwrap();
    }
    assert_whole(&job("by-key", "orders.jsonl", &format!("state = {:?}\n", state.uri)));
}

#[test]
fn a_state_of_whole_files_keeps_its_bookmarks_and_types() {
    let project = with_local_state("by-file", "prices.csv");
    project.append("prices.csv", "3,4,\n");
    let file = &project.run().files[0];
    let columns = parquet_columns(file).into_iter().map(|(name, kind)| format!("{name} {kind}"));
    let expected =
        ["n BIGINT", "price DECIMAL(38,2)", "day TIMESTAMP WITH TIME ZONE", "_extra JSON"];
    assert_eq!(Vec::from_iter(columns), expected);
    assert_eq!(duckdb(&format!("SELECT n FROM '{}'", file.display())), [json!({"n": 3})]);
}

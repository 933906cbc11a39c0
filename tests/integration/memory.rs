//! Small inputs that expand: each is exported in bounded memory, or rejected before it is expanded.

use std::fs::File;
use std::sync::Arc;

use bson::doc;
use parquet::data_type::Int32Type;
use parquet::file::writer::SerializedFileWriter;
use serde_json::json;

use crate::harness::table_files::{duckdb, duckdb_script};
use crate::harness::{Engine, Invocation, Outcome, Project, SqlDatabase, tools};

const MAX_MEBIBYTES: f64 = 256.0;

/// Runs the job, and returns what GNU time reports for `format`.
fn measure_run<Source>(project: &Project<Source>, format: &str) -> (Outcome, f64) {
    project.set("parallelism", 2);
    let outcome = Invocation::of(tools::program("time", "time"), project.root())
        .args(["--quiet", "--output=usage", "--format", format])
        .args([Invocation::find_binary()])
        .args(["run", "nightly.toml", "--json"])
        .finish();
    (outcome, project.read("usage").trim().parse().unwrap())
}

#[track_caller]
fn run_within_limit<Source>(project: &Project<Source>) -> Outcome {
    let (outcome, kibibytes) = measure_run(project, "%M");
    assert!(
        kibibytes / 1024.0 <= MAX_MEBIBYTES,
        "the run took {} MiB: {outcome}",
        kibibytes / 1024.0
    );
    outcome
}

#[test]
fn script_that_enlarges_every_document_stays_within_the_limit() {
    let project = Project::of_ids(1..=6_000).with("target.path", "out/all.bson.zst").script(
        "join",
        "",
        "loadTo('joined', {note: load('notes', 1)})",
    );
    let notes = project.orders.database.collection("notes");
    notes.insert_one(doc! {"_id": 1, "text": "x".repeat(100_000)}).run().unwrap();
    assert_eq!(run_within_limit(&project).summary().written, 6_000);
}

#[test]
fn sparse_documents_over_many_field_names_stay_within_the_limit() {
    let format_line = |n: usize| {
        let [a, b, c] = [0, 1, 2].map(|offset| (n * 3 + offset) % 5_000);
        format!("{{\"f{a}\": {n}, \"f{b}\": 1, \"f{c}\": 2}}\n")
    };
    let lines: String = (0..12_000).map(format_line).collect();
    let project = Project::of_file("sparse.jsonl", lines).with("target.path", "out/all.parquet");
    let file = &run_within_limit(&project).summary().files[0];
    let query = format!(
        "SELECT count(*) AS n, count(f0) AS first, max(f4998) AS last FROM '{}'",
        file.display()
    );
    assert_eq!(duckdb(&query), [json!({"n": 12_000, "first": 8, "last": 11_666})]);
}

fn create_parquet_source(select: &str) -> Project<()> {
    let project = Project::of_file("in.parquet", "").with("target.path", "out/all.bson.zst");
    let path = project.path("in.parquet");
    duckdb_script(&format!(
        "COPY ({select}) TO '{}' (STRING_DICTIONARY_PAGE_SIZE_LIMIT 9000000)",
        path.display()
    ));
    project
}

#[test]
fn parquet_dictionary_with_a_large_value_is_read_within_the_limit() {
    let project = create_parquet_source(
        "SELECT CASE WHEN range < 500 THEN 'small' ELSE repeat('x', 1000000) END AS text FROM range(1100)",
    );
    assert!(project.path("in.parquet").metadata().unwrap().len() < 2_000_000);
    assert_eq!(run_within_limit(&project).summary().written, 1_100);
}

/// Writes a file whose rows are lists with these numbers of items.
fn write_lists(project: &Project<()>, lengths: &[usize]) {
    let schema =
        parquet::schema::parser::parse_message_type("message m { repeated int32 items; }").unwrap();
    let file = File::create(project.path("in.parquet")).unwrap();
    let mut writer = SerializedFileWriter::new(file, Arc::new(schema), Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    for &length in lengths {
        let (definitions, mut repetitions) = (vec![1; length], vec![1; length]);
        repetitions[0] = 0;
        column
            .typed::<Int32Type>()
            .write_batch(&vec![7; length], Some(&definitions), Some(&repetitions))
            .unwrap();
    }
    column.close().unwrap();
    group.close().unwrap();
    writer.close().unwrap();
}

#[test]
fn parquet_list_is_read_up_to_the_record_limit_and_rejected_past_it() {
    let project = Project::of_file("in.parquet", "");
    write_lists(&project, &[1, 2, 100_000, 3]);
    let count_items = |record: &serde_json::Value| record["items"].as_array().unwrap().len();
    assert_eq!(Vec::from_iter(project.run().records().iter().map(count_items)), [1, 2, 100_000, 3]);
    write_lists(&project, &[1, 20_000_000]);
    run_within_limit(&project).fails(1, &["in.parquet", "64 MiB"]);
}

#[test]
fn csv_with_a_long_column_name_is_read_within_the_limit() {
    let text = format!("{},b\n{}", "a".repeat(5_000), "1,2\n".repeat(200_000));
    let project = Project::of_file("in.csv", text).with("target.path", "out/all.bson.zst");
    assert_eq!(run_within_limit(&project).summary().written, 200_000);
}

#[test]
fn csv_row_of_millions_of_cells_is_rejected_within_the_limit() {
    for row_count in [1, 400_000] {
        let text = format!("a,b\n{}{}\n", "1,2\n".repeat(row_count), ",".repeat(60_000_000));
        run_within_limit(&Project::of_file("in.csv", text)).fails(1, &["in.csv", "more cells"]);
    }
}

/// Compares processor times, which other tests on the machine do not change.
#[test]
fn unwind_in_changes_mode_takes_linear_time() {
    let measure_update = |item_count: i32| {
        let project = Project::of([doc! {"_id": 1, "items": Vec::from_iter(0..item_count)}])
            .with("track.mode", "changes")
            .with("source.pipeline", r#"[{$unwind: "$items"}]"#);
        let target = SqlDatabase::for_project(Engine::Sqlite, &project);
        project.run();
        project.orders.update(1, doc! {"items": Vec::from_iter(1..item_count)});
        let (outcome, seconds) = measure_run(&project, "%U");
        outcome.ok();
        assert_eq!(target.query("SELECT count(*) FROM orders"), [(item_count - 1).to_string()]);
        seconds
    };
    let (small, large) = (measure_update(3_000), measure_update(30_000));
    assert!(large < small * 30.0, "ten times the items took {large} s against {small} s");
}

#[test]
fn state_of_changes_to_files_levels_off_and_still_repeats_deletes_after_resume() {
    let project = Project::of_ids([0]).with("track.mode", "changes").transform("ignore = ['x']");
    project.run();
    let count_entries = || -> i64 {
        let state = rusqlite::Connection::open(project.path("state/nightly.db")).unwrap();
        state.query_row("SELECT count(*) FROM products", [], |row| row.get(0)).unwrap()
    };
    let mut entry_counts = Vec::new();
    for round in 1..=8 {
        project.orders.insert_ids(round * 100..round * 100 + 50);
        project.run();
        project.orders.collection.delete_many(doc! {"_id": {"$gt": 0}}).run().unwrap();
        assert_eq!(project.run().written, 50);
        entry_counts.push(count_entries());
    }
    assert_eq!(entry_counts[3], entry_counts[7], "{entry_counts:?}");
    project.ok("resume --point 2");
    assert_eq!(project.run().written, 50);
}

//! `resend --run N`.

use std::fs;

use bson::doc;
use serde_json::json;

use crate::harness::{Project, integers, json_lines, parse_lines, sorted};

/// Resends a run whose file a consumer has taken away, and returns the ids.
#[track_caller]
fn resent_ids(project: &Project, run: u32) -> Vec<i32> {
    let file = format!("out/{run:06}.jsonl");
    fs::remove_file(project.path(&file)).unwrap();
    project.ok(&format!("resend --run {run}"));
    sorted(integers(&parse_lines(&project.read(&file)), "_id"))
}

#[test]
fn resend_writes_a_runs_documents_as_they_are_now_under_its_file_name() {
    let project = Project::of_ids(1..=9).with("source.limit", 3);
    project.drain();
    project.orders.update(4, doc! {"note": "edited"});
    project.orders.delete(5);

    assert_eq!(resent_ids(&project, 2), [4, 6]);
    assert_eq!(project.exported()[3], json!({"_id": 4, "note": "edited"}));
}

#[test]
fn resend_moves_neither_the_position_nor_the_history() {
    let project = Project::of_ids(1..=6).with("source.limit", 2);
    project.run();
    project.run();
    assert_eq!(resent_ids(&project, 1), [1, 2]);
    assert_eq!(integers(&project.list("history"), "position"), [4, 2]);
    assert_eq!(project.run().ids(), [5, 6]);
}

#[test]
fn resend_never_overwrites_the_first_delivery() {
    let project = Project::of_ids([1]);
    let first = project.run();
    project.orders.update(1, doc! {"note": "edited"});
    project.ok("resend --run 1");

    assert_eq!(first.records(), [json!({"_id": 1})]);
    let mut others = project.published();
    others.retain(|path| !first.files.contains(path));
    assert_eq!(json_lines(&others), [json!({"_id": 1, "note": "edited"})]);
}

#[test]
fn resend_includes_a_runs_late_documents() {
    let project = Project::of_ids([10, 20]);
    project.run();
    project.orders.insert_ids([15, 30]);
    project.run();
    assert_eq!(resent_ids(&project, 2), [15, 30]);
}

#[test]
fn resend_leaves_out_stragglers_that_belong_to_other_runs() {
    let project = Project::of_ids([10, 20]);
    project.run();
    project.orders.insert_ids([15]);
    project.run();
    project.orders.insert_ids([16]);

    assert_eq!(resent_ids(&project, 1), [10, 20]);
    assert_eq!(project.run().ids(), [16]);
}

#[test]
fn resend_tells_tied_documents_apart() {
    let project = Project::of((1..=3).map(|id| doc! {"_id": id, "at": 7}))
        .with("track.field", "at")
        .with("source.limit", 2);
    let runs = [project.run().ids(), project.run().ids()].map(sorted);
    assert_eq!([resent_ids(&project, 1), resent_ids(&project, 2)], runs);
}

#[test]
fn resend_of_an_unknown_run_is_a_usage_error() {
    let project = Project::of_ids([1]);
    project.run();
    project.fails("resend --run 42", 2, &["42", "history"]);
}

#[test]
fn resend_does_not_repeat_records_in_a_file_that_is_appended_to() {
    let project = Project::of_ids(1..=2)
        .with("target.path", "out/all.jsonl")
        .with("target.if_exists", "append");
    project.run();
    assert_eq!(project.command("resend --run 1 --json").finish().summary().ids(), [1, 2]);
    assert_eq!(project.read("out/all.jsonl").lines().count(), 2);
}

#[test]
fn resend_leaves_out_an_id_that_only_the_collation_makes_equal() {
    let project =
        Project::of([doc! {"_id": "a"}]).with("source.collation", "{locale: 'en', strength: 2}");
    project.run();
    project.orders.insert([doc! {"_id": "A"}]);
    assert_eq!(project.command("resend --run 1 --json").finish().summary().written, 1);
}

#[test]
fn resend_is_refused_where_the_runs_documents_are_not_known() {
    let project = Project::of([doc! {"_id": 1, "u": 5}]);
    project.run();
    project.ok("reset");
    project.set("track.field", "u");
    project.fails("resend --run 1", 2, &["tracked by `_id`"]);
    project.set("track.mode", "all");
    project.fails("resend --run 1", 2, &["exporter run"]);
}

#[test]
fn resend_finds_the_run_by_its_files_name_or_path() {
    let project = Project::of_ids(1..=4).with("source.limit", 2);
    project.drain();
    let absolute = project.path("out/000002.jsonl").display().to_string();
    for file in ["000002.jsonl", "./out/000002.jsonl", &absolute, "000002-000003.jsonl"] {
        let resent = project.command("resend --json --file").args([file]).finish().summary();
        assert_eq!(resent.ids(), [3, 4], "{file}");
    }
    project.fails("resend --file 2.jsonl", 2, &["no run", "history --all"]);
}

#[test]
fn resend_writes_one_lost_partition_and_repeats_no_other() {
    let orders = (1..=6).map(|id| doc! {"_id": id, "day": id % 3});
    let project = Project::of(orders)
        .with("target.path", "out/{{field 'day'}}/all.jsonl")
        .with("source.limit", 3);
    project.drain();
    project.fails("resend --file all.jsonl", 2, &["several files", "folder"]);
    for lost in ["1/all.jsonl", "2/all-000002.jsonl"] {
        std::fs::remove_file(project.path(&format!("out/{lost}"))).unwrap();
        let resent = project.command("resend --json --file").args([lost]).finish().summary();
        assert_eq!((resent.written, resent.skipped, resent.files.len()), (1, 2, 1));
    }
    assert_eq!(sorted(project.exported_ids()), [1, 2, 3, 4, 5, 6]);
    project.set("target.path", "out/{{field 'day'}}/other.jsonl");
    project.fails("resend --file 0/all.jsonl", 1, &["none of that run's documents"]);
}

#[test]
fn resend_refuses_a_file_that_is_not_all_of_one_run() {
    let parts =
        Project::of_ids(1..=2).with("target.path", "out/{{part}}.jsonl").with("target.max_rows", 1);
    parts.run();
    parts.fails("resend --file 00002.jsonl", 2, &["2 files", "--run 1"]);
    let appended = Project::of_ids(1..=2)
        .with("source.limit", 1)
        .with("target.path", "out/all.jsonl")
        .with("target.if_exists", "append");
    appended.drain();
    appended.fails("resend --file all.jsonl", 2, &["from 1 to 2"]);
}

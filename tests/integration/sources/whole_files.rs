//! Files that are tracked whole: folders, globs, standard input, and files that grow or change.

use std::fs;
use std::os::unix::fs::symlink;

use bson::doc;
use serde_json::json;

use crate::harness::{Deployment, Engine, Project, ReplicaSet, SqlDatabase, integers, range};

fn lines(numbers: impl IntoIterator<Item = i32>) -> String {
    numbers.into_iter().map(|n| format!("{{\"n\": {n}}}\n")).collect()
}

#[test]
fn a_file_that_grew_goes_on_and_one_that_changed_is_read_again() {
    let project = Project::of_file("a.jsonl", lines([1, 2]));
    assert_eq!(project.run().position, "a.jsonl#2");
    project.write("a.jsonl", lines([1, 2]));
    project.assert_nothing_new();
    project.append("a.jsonl", &lines([3]));
    assert_eq!(project.run().numbers("n"), [3]);
    project.write("a.jsonl", lines([1, 7, 3]));
    assert_eq!(project.run().numbers("n"), [1, 7, 3]);
    project.write("a.jsonl", lines([9]));
    assert_eq!(project.run().numbers("n"), [9]);
}

#[test]
fn a_rotated_log_goes_on_under_its_new_name() {
    let project = Project::of_file("logs/app.log", lines([1])).with("source.path", "logs/app.log*");
    project.run();
    project.append("logs/app.log", &lines([2]));
    fs::rename(project.path("logs/app.log"), project.path("logs/app.log.1")).unwrap();
    project.write("logs/app.log", lines([1, 3]));
    assert_eq!(project.run().numbers("n"), [1, 3, 2]);
    project.assert_nothing_new();
}

#[test]
fn a_folder_gives_its_files_of_any_format_by_name_and_can_say_where_each_record_was() {
    let project = Project::of_file("in/b.CSV", "n\n2\n")
        .with("source.path", "in")
        .with("source.file_field", "from");
    project.write(
        "in/day=1/c.bson.zst",
        zstd::encode_all(&*doc! {"n": 3}.to_vec().unwrap(), 1).unwrap(),
    );
    project.write("in/a.json", "[{\"n\": 1}]");
    for ignored in ["in/.a.jsonl", "in/README.md", "in/c.metadata.json", "in/.part/a.jsonl"] {
        project.write(ignored, lines([9]));
    }
    let files = ["a.json", "b.CSV", "day=1/c.bson.zst"];
    let expected: Vec<_> =
        files.iter().zip(1..).map(|(from, n)| json!({"n": n, "from": from})).collect();
    assert_eq!(project.run().records(), expected);
    project.ok("reset");
    project.set("source.path", "in/*.csv");
    assert_eq!(project.run().numbers("n"), [2]);
}

#[test]
fn a_file_that_a_link_also_leads_to_is_read_once() {
    let project = Project::of_file("in/monday.jsonl", lines([1])).with("source.path", "in");
    let link = project.path("in/latest.jsonl");
    symlink("monday.jsonl", &link).unwrap();
    assert_eq!(project.run().position, "monday.jsonl#1");
    project.write("elsewhere.jsonl", lines([2]));
    fs::remove_file(&link).unwrap();
    symlink("../elsewhere.jsonl", &link).unwrap();
    project.run();
    assert_eq!(integers(&project.exported(), "n"), [1, 2]);
}

#[test]
fn a_glob_that_misses_every_file_is_a_bad_job_but_an_empty_inbox_is_not() {
    let project = Project::of_file("in/a.csv", "n\n1\n").with("source.path", "in/*.cvs");
    project.fails("run", 2, &["a.csv"]);
    fs::remove_file(project.path("in/a.csv")).unwrap();
    project.assert_nothing_new();
}

#[test]
fn a_job_that_would_read_its_own_output_is_refused() {
    let project = Project::of_file("a.jsonl", lines([1])).with("source.path", "**/*.jsonl");
    project.fails("run", 2, &["files that this job writes"]);
}

#[test]
fn half_a_last_line_waits_and_a_whole_one_needs_no_newline() {
    for (name, half, rest) in
        [("a.jsonl", "{\"n\": 1}\n{\"n\": 2, \"a\": \"x", "\"}"), ("a.csv", "n,a\n1,x\n2", ",x")]
    {
        let project = Project::of_file(name, half);
        assert_eq!(project.run().numbers("n"), [1]);
        project.append(name, rest);
        assert_eq!(project.run().records(), [json!({"n": 2, "a": "x"})]);
        project.append(name, "\n");
        project.assert_nothing_new();
    }
}

#[test]
fn half_a_line_that_is_added_after_a_finished_run_waits_too() {
    let project = Project::of_file("a.jsonl", lines([1])).with("on_error", "reject");
    project.run();
    project.append("a.jsonl", "{\"n\":");
    project.assert_nothing_new();
    project.append("a.jsonl", " 2}\n{\n\"n\":");
    project.command("run").finish().exits(3);
    project.append("a.jsonl", " 3\n}\n");
    project.run();
    assert_eq!(integers(&project.exported(), "n"), [1, 2, 3]);
}

#[test]
fn lines_that_end_in_a_lone_carriage_return_are_whole() {
    let project = Project::of_file("a.csv", "n\r1\r");
    assert_eq!(project.run().numbers("n"), [1]);
    project.append("a.csv", "2\r");
    assert_eq!(project.run().numbers("n"), [2]);
}

#[test]
fn a_log_that_starts_like_the_one_it_replaced_overwrites_none_of_its_rows() {
    let project = Project::of_file("logs/app.log", lines([1])).with("source.path", "logs/app.log*");
    let database = SqlDatabase::for_project(Engine::Sqlite, &project);
    project.run();
    fs::rename(project.path("logs/app.log"), project.path("logs/app.log.1")).unwrap();
    project.write("logs/app.log", lines([1]));
    project.run();
    assert_eq!(database.query("SELECT n FROM logs"), ["1", "1"]);
}

#[test]
fn a_last_cell_that_was_taken_for_whole_follows_in_full() {
    let project = Project::of_file("a.csv", "n\n1\n2");
    assert_eq!(project.run().numbers("n"), [1, 2]);
    project.append("a.csv", "5\n3\n");
    assert_eq!(project.run().numbers("n"), [25, 3]);
}

#[test]
fn a_packed_file_that_is_still_being_written_gives_its_records_once() {
    let packed = zstd::encode_all(lines(1..=60_000).as_bytes(), 1).unwrap();
    let project = Project::of_file("a.jsonl.zst", &packed[..packed.len() / 2]);
    assert!(project.run().written < 60_000);
    project.write("a.jsonl.zst", &packed);
    project.run();
    assert_eq!(integers(&project.exported(), "n"), range(1..=60_000));
}

#[test]
fn each_input_is_new_unless_the_last_run_left_it_unfinished() {
    let project = Project::of_file("unused", "").with("source.path", "-").with("source.limit", 2);
    let run =
        |input: &[u8]| project.command("run --json").stdin(input).finish().summary().numbers("n");
    let input = lines(1..=3);
    assert_eq!(
        [run(input.as_bytes()), run(input.as_bytes()), run(input.as_bytes())],
        [vec![1, 2], vec![3], vec![1, 2]]
    );
    assert_eq!(run(&zstd::encode_all(lines([8]).as_bytes(), 1).unwrap()), [8]);
}

#[test]
fn the_query_and_the_projection_apply_and_the_limit_counts_matches() {
    let project = Project::of_file("a.jsonl", lines(1..=100_000))
        .with("source.query", "{n: {$in: [5, 50000, 50001, 99999]}}")
        .with("source.projection", "{n: 1}")
        .with("source.limit", 2);
    assert_eq!(
        [(); 3].map(|()| project.run().numbers("n")),
        [vec![5, 50_000], vec![50_001, 99_999], vec![]]
    );
}

#[test]
fn a_bad_record_names_its_line_and_is_set_aside_once_if_the_job_says_so() {
    let far = lines(1..=40_000);
    for (name, text, place, good) in [
        ("a.jsonl", format!("{far}{{\"n\": 0,\n{{\"n\": -1}}\n"), "a.jsonl:40001", 40_001),
        (
            "a.json",
            "[\n {\n  \"n\": 1\n },\n {\n  \"n\": ?\n },\n {\"n\": 3}\n]".to_owned(),
            "a.json:6",
            2,
        ),
        ("a.csv", "title\n\nn,a\n1,\"x\ny\"\n2,x,x\n3,x\n".to_owned(), "a.csv:6", 2),
    ] {
        for field in [None, Some("n")] {
            let project = Project::of_file(name, &text).with("track.field", field);
            project.fails("run", 1, &[place, "on_error"]);
            assert!(project.files_under("out").is_empty());
            project.set("on_error", "reject");
            project.command("run").finish().exits(3);
            assert_eq!(project.exported().len(), good);
            let rejects = project.read("rejects/nightly-000002.jsonl");
            assert!(rejects.contains(place) && rejects.lines().count() == 1, "{rejects}");
            project.assert_nothing_new();
        }
    }
}

#[test]
fn records_without_ids_are_neither_lost_nor_doubled_in_a_collection() {
    let project = Project::new();
    let uri =
        format!("mongodb://{}/{}", ReplicaSet::shared().hosts(), project.orders.database.name());
    let loader = Project::of_file("in/a.csv", "n\n1\n1\n2\n")
        .with("source.path", "in")
        .with("target.uri", uri)
        .with("target.collection", "orders");
    loader.unset("target.path");
    loader.crash_at("prepared");
    fs::rename(loader.path("in/a.csv"), loader.path("in/b.csv")).unwrap();
    loader.run();
    assert_eq!(project.run().numbers("n"), [1, 1, 2]);
    loader.write("in/b.csv", "n\n3\n");
    loader.run();
    assert_eq!(project.run().numbers("n"), [3]);
}

#[test]
fn a_record_that_the_target_refused_can_be_tried_again() {
    let project = Project::of_file("a.jsonl", lines(1..=3)).with("on_error", "reject");
    let project = project.script("picky", "", "if (this.n == 2) throw 'no'; loadTo('a', this)");
    project.command("run").finish().exits(3);
    project.write("picky.js", "loadTo('a', this)");
    assert_eq!(project.run_with("--retry-rejects").numbers("n"), [2]);
    project.assert_nothing_new();
}

#[test]
fn switching_between_whole_files_and_a_field_needs_a_reset() {
    let project = Project::of_file("a.jsonl", "{\"_id\": 1}\n");
    project.run();
    project.set("track.field", "_id");
    project.fails("run", 2, &["whole files", "reset"]);
}

#[test]
fn with_mode_all_every_run_reads_everything() {
    let project = Project::of_file("a.jsonl", lines([2, 1, 2])).with("track.mode", "all");
    assert_eq!([(); 2].map(|()| project.run().numbers("n")), [[2, 1, 2]; 2]);
    project.set("track.field", "n");
    project.ok("reset");
    assert_eq!(project.run().numbers("n"), [1, 2, 2]);
}

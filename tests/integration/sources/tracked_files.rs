//! Files that are tracked by a field, like a collection.

use bson::{Bson, doc};
use serde_json::json;

use crate::harness::{Project, every_type, integers, keys_of_every_type, range, sorted};

fn lines(ids: impl IntoIterator<Item = i32>) -> String {
    ids.into_iter().map(|id| format!("{{\"_id\": {id}}}\n")).collect()
}

fn canonical_lines(documents: impl IntoIterator<Item = bson::Document>) -> String {
    documents.into_iter().map(|d| format!("{}\n", Bson::from(d).into_canonical_extjson())).collect()
}

#[test]
fn a_file_is_exported_in_key_order_with_its_stragglers() {
    let project = Project::of_lines(&lines([30, 10, 20])).with("source.limit", 2);
    let first = project.run();
    assert_eq!((first.ids(), first.more), (vec![10, 20], true));
    project.append("orders.jsonl", &lines([5, 40]));
    let second = project.run();
    assert_eq!((second.ids(), second.late), (vec![5, 30], 1));
    assert_eq!(project.run().ids(), [40]);
    project.assert_nothing_new();
}

#[test]
fn keys_of_every_type_come_in_the_servers_order() {
    let keys = keys_of_every_type();
    let count = keys.len() as i32;
    let documents: Vec<_> =
        keys.into_iter().zip(1..).map(|(id, n)| doc! {"_id": id, "n": n}).collect();
    let project =
        Project::of_lines(&canonical_lines(documents.into_iter().rev())).with("source.limit", 1);
    project.drain();
    assert_eq!(integers(&project.exported(), "n"), range(1..=count));
}

#[test]
fn extended_json_of_every_type_is_read_exactly() {
    let project =
        Project::of_lines(&canonical_lines(every_type())).with("target.path", "out/a.bson");
    let bytes = project.run().bytes();
    let mut rest = &bytes[..];
    for expected in every_type() {
        let read = bson::Document::from_reader(&mut rest).unwrap();
        assert_eq!(canonical_lines([read]), canonical_lines([expected]));
    }
}

#[test]
fn ties_and_missing_keys_are_exported_once() {
    let documents = (1..=7).map(|id| {
        if id > 5 {
            doc! {"_id": id}
        } else {
            doc! {"_id": id, "at": 1}
        }
    });
    let project = Project::of_lines(&canonical_lines(documents))
        .with("track.field", "at")
        .with("source.limit", 3);
    assert_eq!([(); 4].map(|()| project.run().written), [3, 3, 1, 0]);
    assert_eq!(sorted(project.exported_ids()), range(1..=7));
}

#[test]
fn a_record_without_an_id_is_known_by_its_key() {
    let project = Project::of_lines("{\"n\": 2}\n{\"n\": 3}\n").with("track.field", "n");
    assert_eq!(project.run().records(), [json!({"n": 2}), json!({"n": 3})]);
    project.append("orders.jsonl", "{\"n\": 1}\n");
    assert_eq!(project.run().numbers("n"), [1]);
    project.assert_nothing_new();
}

#[test]
fn two_records_with_one_key_and_no_id_are_an_error_and_not_a_silent_loss() {
    let project = Project::of_lines("{\"n\": 417, \"a\": 1}\n{\"n\": 417, \"a\": 2}\n")
        .with("track.field", "n");
    project.fails("run --limit 1", 1, &["417"]);
}

#[test]
fn resume_reset_verify_and_recovery_work_on_a_file_too() {
    let project = Project::of_lines(&lines([2, 4, 6])).with("source.limit", 1);
    project.run();
    project.crash_at("intended");
    assert_eq!(project.run().ids(), [6]);
    project.ok("resume --point 3");
    project.append("orders.jsonl", &lines([1]));
    let report = project.command("verify --json").finish().exits(4).json();
    assert_eq!([&report["missing"], &report["waiting"]], [1, 2]);
    assert_eq!(project.run_with("--limit 9").ids(), [1, 4, 6]);
    project.ok("reset");
    assert_eq!(project.run_with("--limit 9").ids(), [1, 2, 4, 6]);
}

#[test]
fn half_a_last_line_waits_and_a_whole_one_needs_no_newline() {
    let project = Project::of_lines("{\"_id\": 1}\n{\"_id\": 2, \"note\": \"ha");
    assert_eq!(project.run().ids(), [1]);
    project.append("orders.jsonl", "lf\"}");
    assert_eq!(project.run().records(), [json!({"_id": 2, "note": "half"})]);
    project.append("orders.jsonl", "\n{\"_id\": 3}\n");
    assert_eq!(project.run().ids(), [3]);
}

#[test]
fn a_file_saved_on_windows_with_blank_lines_reads_like_a_clean_one() {
    let project = Project::of_lines("\u{feff}{\"_id\": 1}\r\n\r\n{\"_id\": 2}\r\n");
    assert_eq!(project.run().ids(), [1, 2]);
}

#[test]
fn a_broken_line_is_an_error_that_names_it() {
    let deep = format!("{{\"_id\": 3, \"a\": {}{}}}", "[".repeat(50_000), "]".repeat(50_000));
    for broken in [&b"{\"_id\": 3,, }"[..], b"{\"_id\": \"caf\xE9\"}", b"42", deep.as_bytes()] {
        let project = Project::of_lines("");
        project
            .write("orders.jsonl", [lines(1..=2).as_bytes(), broken, b"\n{\"_id\": 4}\n"].concat());
        project.fails("run", 1, &["orders.jsonl:3"]);
        assert!(project.files_under("out").is_empty());
    }
}

#[test]
fn a_missing_file_is_a_bad_job_with_the_nearest_name() {
    let project = Project::of_lines("").with("source.path", "ordrs.jsonl");
    project.fails("run", 2, &["ordrs.jsonl", "orders.jsonl"]);
}

#[test]
fn an_operator_that_files_lack_is_refused_by_name() {
    let project = Project::of_lines(&lines([1]));
    for (operator, query) in
        [("$where", "{$where: 'true'}"), ("$near", "{$or: [{a: {$near: [0, 0]}}]}")]
    {
        project.set("source.query", query);
        project.fails("run", 2, &[operator]);
    }
}

#[test]
fn a_record_that_stands_in_two_files_is_exported_once_unless_they_differ() {
    let project = Project::of_lines(&lines([1, 2])).with("source.path", "*.jsonl");
    project.write("again.jsonl", lines([2, 3]));
    assert_eq!(project.run().ids(), [1, 2, 3]);
    project.write("other.jsonl", "{\"_id\": 3, \"a\": 1}\n");
    project.fails("run", 1, &["other.jsonl:1", "again.jsonl:2"]);
}

#[test]
fn a_cell_that_changes_the_type_of_a_csv_key_repeats_nothing() {
    for (text, more, column) in [
        ("n,a\n1,x\n2,x\n", "Total,x\n3,x\n", "n"),
        ("n,a\n1,x\n2,x\n", "2.50,x\n3,x\n", "n"),
        ("n,_id\n1,1\n2,2\n", "3,3\n4,A4\n", "_id"),
    ] {
        let project = Project::of_file("a.csv", text).with("track.field", "n");
        project.run();
        project.append("a.csv", more);
        project.fails("run", 1, &[&format!("`{column}` held values such as 1"), "`types`"]);
        project.set(&format!("source.types.{column}"), "integer");
        project.set("on_error", "reject");
        project.command("run").finish().exits(3);
        project.assert_nothing_new();
        assert_eq!(integers(&project.exported(), "n"), [1, 2, 3]);
    }
}

#[test]
fn a_csv_key_may_widen_to_other_binary_numbers() {
    let project = Project::of_file("a.csv", "n\n1\n2\n").with("track.field", "n");
    project.run();
    project.append("a.csv", "2.5\n");
    assert_eq!(project.run().records(), [json!({"n": 2.5})]);
}

#[test]
fn more_keys_than_are_sorted_in_memory_come_in_order() {
    let line = |n: i32| {
        format!("{{\"_id\": \"{:04}{}\", \"n\": {0}}}\n", n * 7 % 9_000, "x".repeat(4_000))
    };
    let text: String = (0..9_000).map(line).collect();
    let project = Project::of_lines(&text).with("source.projection", "{_id: 0}");
    assert_eq!(project.run().numbers("n"), range(0..=8_999));
}

//! Logs that are rotated by copying or by compression, inside the source's `path`.

use std::fs;
use std::io::Write;
use std::ops::RangeInclusive;

use crate::harness::{Engine, Project, SqlDatabase, integers, range, sorted};

fn format_lines(numbers: RangeInclusive<i32>) -> String {
    numbers.map(|n| format!("{{\"n\": {n}}}\n")).collect()
}

/// Has exported 1 to 3 from `logs/app.log`, which has since gained 4.
fn create_project() -> Project<()> {
    let project = Project::of_file("logs/app.log", format_lines(1..=3))
        .with("source.path", "logs")
        .with("source.format", "jsonl");
    project.run();
    project.append("logs/app.log", &format_lines(4..=4));
    project
}

fn copy_log(project: &Project<()>, from: &str, to: &str) {
    let text = project.read(&format!("logs/{from}"));
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    let bytes = if to.ends_with(".gz") { encoder.finish().unwrap() } else { text.into_bytes() };
    project.write(&format!("logs/{to}"), bytes);
}

#[track_caller]
fn assert_exports_once(project: &Project<()>, numbers: RangeInclusive<i32>) {
    project.run();
    assert_eq!(sorted(integers(&project.exported(), "n")), range(numbers));
    project.assert_nothing_new();
}

#[test]
fn copytruncate_exports_each_record_once() {
    for name in ["app.log.1", "app.log.1.gz", "app.log-20270108.gz", "app.1.log"] {
        let project = create_project();
        copy_log(&project, "app.log", name);
        project.write("logs/app.log", format_lines(5..=9));
        assert_exports_once(&project, 1..=9);
    }
}

#[test]
fn delayed_compression_exports_each_record_once() {
    let project = create_project();
    let rename_log =
        || fs::rename(project.path("logs/app.log"), project.path("logs/app.log.1")).unwrap();
    rename_log();
    project.write("logs/app.log", format_lines(5..=6));
    assert_exports_once(&project, 1..=6);
    copy_log(&project, "app.log.1", "app.log.2.gz");
    rename_log();
    project.write("logs/app.log", format_lines(7..=7));
    assert_exports_once(&project, 1..=7);
}

#[test]
fn run_in_the_middle_of_a_rotation_exports_each_record_once() {
    let project = create_project();
    copy_log(&project, "app.log", "app.log.1");
    assert_exports_once(&project, 1..=4);
    project.write("logs/app.log", format_lines(5..=5));
    assert_exports_once(&project, 1..=5);
}

#[test]
fn equal_lines_before_and_after_a_rotation_are_distinct_rows() {
    let project =
        Project::of_file("logs/app.jsonl", format_lines(1..=2)).with("source.path", "logs");
    let target = SqlDatabase::for_project(Engine::Sqlite, &project);
    project.run();
    copy_log(&project, "app.jsonl", "app.jsonl.gz");
    project.write("logs/app.jsonl", format_lines(1..=1));
    project.run();
    assert_eq!(target.query("SELECT n FROM logs ORDER BY n"), ["1", "1", "2"]);
}

#[test]
fn equal_deliveries_under_unrelated_names_are_both_exported() {
    let project = Project::of_file("in/day-1.jsonl", format_lines(1..=2)).with("source.path", "in");
    project.run();
    fs::remove_file(project.path("in/day-1.jsonl")).unwrap();
    project.write("in/other.jsonl", "{\"n\": 9}\n");
    project.write("in/day-2.jsonl", format_lines(1..=2) + &format_lines(3..=3));
    assert_eq!(project.run().written, 4);
}

#[test]
fn run_during_the_compression_of_a_copy_exports_each_record_once() {
    let project = create_project();
    copy_log(&project, "app.log", "app.log.1");
    copy_log(&project, "app.log", "app.log.1.gz");
    project.write("logs/app.log", format_lines(5..=5));
    assert_exports_once(&project, 1..=5);
    fs::remove_file(project.path("logs/app.log.1")).unwrap();
    assert_exports_once(&project, 1..=5);
}

#[test]
fn deleted_file_hides_no_later_delivery_that_starts_with_its_records() {
    let project =
        Project::of_file("logs/stock.jsonl", format_lines(1..=2)).with("source.path", "logs");
    project.run();
    copy_log(&project, "stock.jsonl", "stock.jsonl.gz");
    project.write("logs/stock-20270108.jsonl", format_lines(1..=3));
    fs::remove_file(project.path("logs/stock.jsonl")).unwrap();
    assert_eq!(project.run().written, 3);
    copy_log(&project, "stock-20270108.jsonl", "stock-20270109.jsonl.gz");
    assert_eq!(project.run().written, 3);
}

//! Staged files that another program deletes, and the locks that an append holds.

use std::fs::{self, File};

use rustix::process::Signal;

use crate::harness::buckets::{Bucket, Cloud};
use crate::harness::{Project, file_name, range, sorted, wait_until};

const PARTITIONS: &str = r#"out/{{run}}-{{field "parity"}}.jsonl"#;

fn format_lines(ids: std::ops::RangeInclusive<i32>) -> String {
    ids.map(|id| format!("{{\"_id\": {id}, \"parity\": {}}}\n", id % 2)).collect()
}

fn create_project() -> Project<()> {
    Project::of_lines(&format_lines(1..=4))
}

/// Deletes each file in `out` whose name `is_deleted` accepts.
fn delete_files(project: &Project<()>, is_deleted: impl Fn(&str) -> bool) {
    let paths = Vec::from_iter(
        project.files_under("out").into_iter().filter(|it| is_deleted(file_name(it))),
    );
    assert!(!paths.is_empty(), "no file to delete");
    paths.iter().for_each(|path| fs::remove_file(path).unwrap());
}

fn is_hidden(name: &str) -> bool {
    name.starts_with('.')
}

#[test]
fn hidden_files_deleted_during_a_run_are_exported_by_that_run() {
    for path in ["out/{{run}}.jsonl", PARTITIONS] {
        let steps = if path == PARTITIONS {
            &["prepared", "intended"][..]
        } else {
            &["written", "prepared", "intended"]
        };
        for step in steps {
            let project = create_project().with("target.path", path);
            let running = project.command("run").env("EXPORTER_FREEZE_AT", step).spawn();
            wait_until("the run is frozen", || running.is_frozen());
            delete_files(&project, is_hidden);
            running.signal(Signal::CONT);
            running.finish().ok();
            assert_eq!(sorted(project.exported_ids()), range(1..=4), "{step}");
            project.assert_nothing_staged();
            project.assert_nothing_new();
        }
    }
}

#[test]
fn staged_file_deleted_after_a_crash_is_exported_again() {
    for (path, deleted) in [("out/{{run}}.jsonl", "1-1.tmp"), (PARTITIONS, "1-2.tmp")] {
        let project = create_project().with("target.path", path);
        project.crash_at("intended");
        delete_files(&project, |name| name.ends_with(deleted));
        project.ok("run").says(&["was deleted", "exported again"]);
        assert_eq!(sorted(project.exported_ids()), range(1..=4));
        project.assert_nothing_staged();
    }
}

#[test]
fn staged_append_deleted_after_a_crash_is_exported_again() {
    let project =
        create_project().with("target.path", "out/all.jsonl").with("target.if_exists", "append");
    project.run_with("--limit 2");
    project.crash_at("intended");
    delete_files(&project, is_hidden);
    project.run();
    assert_eq!(project.exported_ids(), range(1..=4));
}

#[test]
fn commit_is_in_doubt_if_a_cleaner_leaves_no_evidence() {
    for (step, flag, expected_count) in [("intended", "--lost", 4), ("published", "--delivered", 0)]
    {
        let project = create_project();
        project.crash_at(step);
        delete_files(&project, |_| true);
        project.fails("run", 1, &["deleted the job's hidden files", "settle"]);
        project.ok(&format!("settle {flag}")).hides("not applied");
        assert_eq!(project.run().written, expected_count);
    }
}

#[test]
fn published_file_is_evidence_without_its_sentinel() {
    let project = create_project();
    project.crash_at("published");
    delete_files(&project, is_hidden);
    project.assert_nothing_new();
    assert_eq!(project.exported_ids(), range(1..=4));
}

#[test]
fn settle_reports_a_flag_that_the_target_contradicts() {
    let project = create_project();
    project.crash_at("published");
    project.ok("settle --lost").says(&["--lost was not applied", "resend"]);
    project.assert_nothing_new();
}

#[test]
fn staged_object_deleted_during_a_run_is_exported_by_that_run() {
    let project = create_project();
    let bucket = Bucket::attach(Cloud::S3, &project);
    let running = project.command("run").env("EXPORTER_FREEZE_AT", "intended").spawn();
    wait_until("the run is frozen", || running.is_frozen());
    bucket.keys().iter().for_each(|key| bucket.delete(key));
    running.signal(Signal::CONT);
    running.finish().ok();
    assert_eq!(bucket.exported_ids(), range(1..=4));

    bucket.assert_nothing_staged();
}

#[test]
fn staged_object_deleted_after_a_crash_is_exported_after_settle() {
    let project = create_project();
    let bucket = Bucket::attach(Cloud::S3, &project);
    project.crash_at("intended");
    bucket.keys().iter().for_each(|key| bucket.delete(key));
    project.fails("run", 1, &["deleted the job's hidden objects", "settle"]);
    project.ok("settle --lost");
    project.run();
    assert_eq!(bucket.exported_ids(), range(1..=4));
}

/// Has exported two records to `out/0.jsonl` and `out/1.jsonl`, and has two more to append.
fn create_appending_project() -> Project<()> {
    let project = create_project()
        .with("target.path", r#"out/{{field "parity"}}.jsonl"#)
        .with("target.if_exists", "append");
    project.run_with("--limit 2");
    project
}

#[test]
fn append_to_partitions_holds_every_lock_until_it_publishes() {
    let project = create_appending_project();
    let running = project.command("run").env("EXPORTER_FREEZE_AT", "intended").spawn();
    wait_until("the run is frozen", || running.is_frozen());
    for path in project.published() {
        assert!(File::open(&path).unwrap().try_lock().is_err(), "{path:?} is not locked");
    }
    running.signal(Signal::CONT);
    running.finish().ok();
    assert_eq!(project.exported_ids(), [2, 4, 1, 3]);
}

#[test]
fn recovery_of_an_append_takes_the_lock() {
    let project = create_appending_project().with("retry_for", "100ms");
    project.crash_at("intended");
    let other_writer = File::open(project.path("out/1.jsonl")).unwrap();
    other_writer.lock().unwrap();
    project.fails("run", 1, &["another program holds the file"]);
    assert_eq!(project.exported_ids(), [2, 1]);
    other_writer.unlock().unwrap();
    project.run();
    assert_eq!(project.exported_ids(), [2, 4, 1, 3]);
}

//! `history`, `resume` and `reset`, and the changes to a job that need a reset.

use bson::doc;
use serde_json::{Value, json};

use crate::harness::{Project, integers, object_id, range, sorted};

fn after_runs_of_one(runs: i32) -> Project {
    let project = Project::of_ids(1..=runs).with("source.limit", 1);
    (0..runs).for_each(|_| drop(project.run()));
    project
}

#[test]
fn history_lists_the_last_five_points_newest_first() {
    let project = after_runs_of_one(7);
    let history = project.list("history");
    assert_eq!(integers(&history, "point"), [1, 2, 3, 4, 5]);
    assert_eq!(integers(&history, "run"), [7, 6, 5, 4, 3]);
    assert_eq!(integers(&history, "position"), [7, 6, 5, 4, 3]);
    assert_eq!(integers(&history, "written"), [1; 5]);
    assert_eq!(history[0]["files"], json!([project.path("out/000007.jsonl")]));
    chrono::DateTime::parse_from_rfc3339(history[0]["finished_at"].as_str().unwrap()).unwrap();
    project.ok("history").shows(&["000007.jsonl", "000003.jsonl"]).hides("000002.jsonl");
}

#[test]
fn a_job_that_never_ran_has_no_history() {
    let project = Project::of_ids([1]);
    assert!(project.list("history").is_empty());
    assert!(project.list("history --all").is_empty());
}

#[test]
fn keep_points_sets_how_many_points_are_kept() {
    let project = Project::of_ids(1..=4).with("source.limit", 1).with("keep_points", 2);
    (0..4).for_each(|_| drop(project.run()));
    assert_eq!(integers(&project.list("history"), "position"), [4, 3]);
    project.fails("resume --point 3", 2, &["3"]);
    project.assert_nothing_new();
}

#[test]
fn an_idle_run_uses_up_no_point() {
    let project = after_runs_of_one(5);
    project.assert_nothing_new();
    assert_eq!(integers(&project.list("history"), "run"), [5, 4, 3, 2, 1]);
}

#[test]
fn a_drain_makes_one_point() {
    let project = Project::of_ids(1..=10).with("source.limit", 2);
    project.run();
    project.drain();
    let history = project.list("history");
    assert_eq!(integers(&history, "position"), [10, 2]);
    assert_eq!(integers(&history, "written"), [8, 2]);
}

#[test]
fn history_all_lists_every_run_with_its_result() {
    let project = Project::of_ids([2, 3]);
    project.run();
    project.orders.insert_ids([1]);
    project.run();
    project.run();
    project.orders.insert_ids([4]);
    project.set("target.path", "out/000001.jsonl");
    project.set("target.if_exists", "fail");
    project.fails("run", 1, &[]);

    let mut runs = project.list("history --all");
    runs.sort_by_key(|run| run["run"].as_i64());
    let results: Vec<&Value> = runs.iter().map(|run| &run["result"]).collect();
    assert_eq!(results, ["ok", "ok", "ok", "failed"]);
    assert_eq!(integers(&runs, "written"), [2, 1, 0, 0]);
    assert_eq!(integers(&runs, "late"), [0, 1, 0, 0]);
    assert_eq!(runs[1]["files"], json!([project.path("out/000002.jsonl")]));
}

#[test]
fn resume_and_reset_leave_the_target_alone_and_never_reuse_a_run_number() {
    let project = after_runs_of_one(3);
    project.ok("resume --point 3");
    project.ok("reset");
    assert_eq!(project.exported_ids(), [1, 2, 3]);
    assert_eq!(project.run().file_names(), ["000004.jsonl"]);
    assert_eq!(project.exported_ids(), [1, 2, 3, 1]);
}

#[test]
fn a_resume_point_carries_its_ledger() {
    let project = Project::of_ids([10, 20]);
    project.run();
    project.orders.insert_ids([15, 30]);
    project.run();

    project.ok("resume --point 2");
    let again = project.run();
    assert_eq!((sorted(again.ids()), again.late), (vec![15, 30], 1));
    project.ok("resume --point 2");
    project.assert_nothing_new();
}

#[test]
fn resume_after_exports_everything_above_the_key_again() {
    let project = Project::of_ids([2, 4, 6, 8]);
    project.run();
    project.ok("resume --after 4");
    assert_eq!(project.run().ids(), [6, 8]);
    project.assert_nothing_new();
}

#[test]
fn resume_after_exports_nothing_at_or_below_the_key() {
    let project = Project::of_ids(1..=10).with("source.limit", 2);
    project.run();
    project.ok("resume --after 7");
    project.drain();
    assert_eq!(project.run_with("--sweep").written, 0);
    assert_eq!(project.exported_ids(), [1, 2, 8, 9, 10]);
}

#[test]
fn a_document_that_resume_after_offers_again_survives_a_limit_and_a_straggler() {
    let project = Project::of_ids([10, 20, 30, 40]);
    project.run();
    project.ok("resume --after 10");
    assert_eq!(project.run_with("--limit 2").ids(), [20, 30]);
    project.orders.insert_ids([25]);
    assert_eq!(sorted(project.run().ids()), [25, 40]);
}

#[test]
fn resume_after_takes_a_key_in_shell_syntax() {
    let id = |n: i32| object_id(1_700_000_000, 1, n as u32);
    let project = Project::of((1..=4).map(|n| doc! {"_id": id(n), "n": n}));
    project.ok(&format!("resume --after ObjectId('{}')", id(2)));
    assert_eq!(project.run().numbers("n"), [3, 4]);
}

#[test]
fn a_bad_resume_is_refused_and_moves_nothing() {
    let project = after_runs_of_one(2);
    project.fails("resume --after ObjectId('zz')", 2, &["ObjectId"]);
    for line in ["resume", "resume --point 0", "resume --point 9", "resume --point 1 --after 1"] {
        project.command(line).finish().exits(2);
    }
    project.assert_nothing_new();
}

#[test]
fn changing_what_is_tracked_is_refused_until_a_reset() {
    let other_database = Project::of((1..=3).map(|id| doc! {"_id": id, "at": id}));
    for (key, value) in [
        ("track.field", "at"),
        ("track.mode", "all"),
        ("source.collation", "{locale: 'en', strength: 2}"),
        ("source.collection", "archive"),
        ("source.database", other_database.orders.database.name()),
    ] {
        let project = Project::of((1..=3).map(|id| doc! {"_id": id, "at": id}));
        project.orders.collection.aggregate([doc! {"$out": "archive"}]).run().unwrap();
        project.run();
        project.set(key, value);
        project.fails("run", 2, &["reset"]);
        project.ok("reset");
        assert_eq!(project.run().ids(), range(1..=3), "{key}");
    }
}

#[test]
fn a_point_made_on_another_field_is_never_used_as_a_position() {
    let project = Project::of((1..=3).map(|id| doc! {"_id": id, "at": id * 10}));
    project.run();
    project.ok("reset");
    project.set("track.field", "at");
    project.run();

    let resumed = project.command("resume --point 2").finish();
    let refusal = if resumed.status.success() { project.command("run").finish() } else { resumed };
    refusal.fails(2, &[]);
}

#[test]
fn changing_the_query_needs_no_reset_and_exports_what_now_matches() {
    let project = Project::of_ids(1..=4).with("source.query", "{_id: {$in: [2, 4]}}");
    project.run();
    project.set("source.query", "{}");
    assert_eq!(sorted(project.run().ids()), [1, 3]);
}

#[test]
fn changing_the_host_needs_no_reset() {
    let project = Project::of_ids(1..=2);
    project.run();
    project.set("source.uri", project.uri().replace("127.0.0.1", "localhost"));
    project.orders.insert_ids([3]);
    assert_eq!(project.run().ids(), [3]);
}

#[test]
fn a_source_with_a_dollar_in_its_name_can_be_reset_by_script() {
    let project = Project::of_file("a$b.jsonl", "{\"_id\": 1}\n").script(
        "copy",
        "",
        "loadTo('orders', this)",
    );
    assert_eq!(project.run().written, 1);
    project.ok("reset --script copy");
    assert_eq!(project.run().written, 1);
}

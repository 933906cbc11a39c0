//! Parts with buckets, rejects and overwriting.

use crate::harness::buckets::{Bucket, Cloud, on_every_cloud};
use crate::harness::{Project, file_name, integers, parse_lines};

on_every_cloud!(
    each_parts_rejects_reach_the_bucket_once_through_crashes,
    a_shorter_run_leaves_no_old_parts_in_a_bucket,
);

fn each_parts_rejects_reach_the_bucket_once_through_crashes(cloud: Cloud) {
    let code = "if (this._id % 3 == 0) throw 'no'; loadTo('orders', this)";
    let project = Project::of_ids(1..=13).with("on_error", "reject").script("picky", "", code);
    let bucket = Bucket::attach(cloud, &project);
    project.set("target.max_rows", 2);
    project.set("rejects", bucket.url("rejects/{{run}}.jsonl"));
    // After a part is copied but before its rejects are, and then before either is.
    project.crash_at("copied");
    project.crash_at("intended");
    project.command("run").finish().exits(3);
    assert_eq!(bucket.exported_ids(), [1, 2, 4, 5, 7, 8, 10, 11, 13]);
    for (name, id) in [("000001", 3), ("000002", 6), ("000003", 9), ("000003-00002", 12)] {
        let lines = parse_lines(&bucket.get(&format!("rejects/{name}.jsonl")).text());
        assert_eq!(integers(&lines, "sourceId"), [id]);
    }
    assert_eq!(bucket.keys().len(), 5 + 4);

    project.write("picky.js", "loadTo('orders', this)");
    project.run_with("--retry-rejects");
    assert_eq!(bucket.exported_ids()[9..], [3, 6, 9, 12]);
    bucket.assert_nothing_staged();
}

/// Overwrites three parts with one.
fn shrink(project: &Project) {
    project.set("track.mode", "all");
    project.set("target.if_exists", "overwrite");
    project.set("target.max_rows", 2);
    assert_eq!(project.run().files.len(), 3);
    (1..=3).for_each(|id| project.orders.delete(id));
    project.run();
}

fn a_shorter_run_leaves_no_old_parts_in_a_bucket(cloud: Cloud) {
    let project = Project::of_ids(1..=5);
    let bucket = Bucket::attach(cloud, &project);
    project.set("target.path", bucket.url("out/all.jsonl"));
    shrink(&project);
    assert_eq!(bucket.exported_ids(), [4, 5]);
}

#[test]
fn a_shorter_run_removes_the_old_parts_and_nothing_else() {
    let project = Project::of_ids(1..=5).with("target.path", "out/all.jsonl");
    project.write("out/all-notes.jsonl", "");
    shrink(&project);
    let files = project.published();
    let names: Vec<&str> = files.iter().map(|path| file_name(path)).collect();
    assert_eq!(names, ["all-00001.jsonl", "all-notes.jsonl"]);
    assert_eq!(project.exported_ids(), [4, 5]);
}

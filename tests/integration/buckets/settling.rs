//! The run after one that died between its upload and its delete.

use std::sync::Arc;

use super::{FIRST, five_ids, large_export};
use crate::harness::buckets::{Bucket, Cloud, Message, on_every_cloud};
use crate::harness::range;

on_every_cloud!(
    a_crash_between_the_copy_and_the_delete_repeats_nothing,
    a_large_copy_is_recognised_without_being_read,
    a_copy_that_has_lost_its_mark_is_recognised_by_its_bytes,
    a_crash_among_the_files_of_one_commit_is_rolled_forward,
    a_file_that_a_consumer_took_after_it_was_published_is_not_written_again,
    another_file_under_the_name_leaves_the_commit_in_doubt,
    a_copy_that_had_to_move_aside_is_found_there,
    an_overwrite_is_finished,
    a_job_that_has_moved_to_another_bucket_is_in_doubt,
    at_another_endpoint_only_the_copy_or_its_sentinel_settles_the_commit,
    a_bucket_that_is_gone_leaves_the_commit_in_doubt,
    cleaning_leaves_other_jobs_staged_files_alone,
);

const DOUBT: [&str; 2] = ["settle --delivered", "settle --lost"];

fn a_crash_between_the_copy_and_the_delete_repeats_nothing(cloud: Cloud) {
    let (project, bucket) = five_ids(cloud);
    project.crash_at("copied");
    assert_eq!(bucket.keys().len(), 2);
    project.assert_nothing_new();
    assert_eq!(bucket.exported_ids(), range(1..=5));
    assert_eq!(project.list("history")[0]["files"][0], bucket.url(FIRST));
    bucket.assert_nothing_staged();
}

fn a_large_copy_is_recognised_without_being_read(cloud: Cloud) {
    let (project, bucket) = large_export(cloud);
    project.crash_at("copied");
    project.assert_nothing_new();
    let is_read = |line: &String| line.starts_with("GET") && line.contains("000001");
    assert!(!bucket.relay.seen().iter().any(is_read));
    assert_eq!(bucket.exported_ids(), range(1..=200));
    bucket.assert_nothing_staged();
}

fn a_copy_that_has_lost_its_mark_is_recognised_by_its_bytes(cloud: Cloud) {
    let (project, bucket) = five_ids(cloud);
    project.crash_at("copied");
    bucket.put(FIRST, bucket.get(FIRST).body);
    project.assert_nothing_new();
    assert_eq!(bucket.exported_ids(), range(1..=5));
    bucket.assert_nothing_staged();
}

fn a_crash_among_the_files_of_one_commit_is_rolled_forward(cloud: Cloud) {
    let (project, bucket) = five_ids(cloud);
    project.set("target.path", bucket.url(r#"out/{{field "_id"}}.jsonl"#));
    project.crash_at("copied:3");
    assert_eq!(bucket.published().len(), 3);
    project.assert_nothing_new();
    assert_eq!(bucket.exported_ids(), range(1..=5));
    bucket.assert_nothing_staged();
}

fn a_file_that_a_consumer_took_after_it_was_published_is_not_written_again(cloud: Cloud) {
    let (project, bucket) = five_ids(cloud);
    project.crash_at("published");
    bucket.delete(FIRST);
    project.assert_nothing_new();
    assert!(bucket.exported_ids().is_empty());
}

fn another_file_under_the_name_leaves_the_commit_in_doubt(cloud: Cloud) {
    let (project, bucket) = five_ids(cloud);
    project.crash_at("copied");
    let of_the_same_size = bucket.get(FIRST).text().replace('1', "9");
    bucket.put(FIRST, &of_the_same_size);
    project.fails("run", 1, &DOUBT).says(&[&bucket.url(FIRST)]);

    project.ok("settle --lost");
    assert_eq!(project.run().written, 5);
    assert_eq!(bucket.get(FIRST).text(), of_the_same_size);
    bucket.assert_nothing_staged();
}

fn a_copy_that_had_to_move_aside_is_found_there(cloud: Cloud) {
    let (project, bucket) = five_ids(cloud);
    let bucket = Arc::new(bucket);
    let rival = Arc::downgrade(&bucket);
    // Where the store can refuse a copy, even a rival that comes after the last look is safe.
    let is_the_moment = move |request: &Message| match cloud {
        Cloud::S3 => request.method() == "PUT",
        Cloud::Azure | Cloud::Google => request.is_copy(),
    };
    bucket.relay.disturb(1, is_the_moment, move |request, forward| {
        rival.upgrade()?.put(FIRST, "theirs");
        Some(forward(request))
    });
    project.crash_at("copied");
    project.assert_nothing_new();
    assert_eq!(bucket.get(FIRST).text(), "theirs");
    assert_eq!(bucket.ids_in("out/000001-000001.jsonl"), range(1..=5));
    assert_eq!(bucket.keys().len(), 3);
}

fn an_overwrite_is_finished(cloud: Cloud) {
    let (project, bucket) = five_ids(cloud);
    project.set("target.path", bucket.url("out/all.jsonl"));
    project.set("track.mode", "all");
    project.set("target.if_exists", "overwrite");
    bucket.put("out/all.jsonl", "older");
    project.crash_at("intended");
    project.crash_at("written");
    assert_eq!(bucket.exported_ids(), range(1..=5));
    bucket.assert_nothing_staged();
}

fn a_job_that_has_moved_to_another_bucket_is_in_doubt(cloud: Cloud) {
    let (project, _first) = five_ids(cloud);
    project.crash_at("intended");
    let second = Bucket::attach(cloud, &project);
    project.fails("run", 1, &DOUBT);
    project.ok("settle --lost").says(&[".staging"]);
    project.run();
    assert_eq!(second.exported_ids(), range(1..=5));
}

fn at_another_endpoint_only_the_copy_or_its_sentinel_settles_the_commit(cloud: Cloud) {
    for is_taken_away in [false, true] {
        let (project, bucket) = five_ids(cloud);
        project.crash_at("published");
        let _another_way_in = Bucket::attach(cloud, &project);
        project.set("target.path", bucket.url("out/{{run}}.jsonl"));
        if is_taken_away {
            bucket.keys().iter().for_each(|key| bucket.delete(key));
            project.fails("run", 1, &DOUBT).says(&[&bucket.endpoint()]);
        } else {
            project.assert_nothing_new();
        }
    }
}

fn a_bucket_that_is_gone_leaves_the_commit_in_doubt(cloud: Cloud) {
    let (project, bucket) = five_ids(cloud);
    project.crash_at("intended");
    bucket.remove();
    project.fails("run", 1, &DOUBT).says(&["no longer exists"]);
    project.ok("settle --lost");
}

fn cleaning_leaves_other_jobs_staged_files_alone(cloud: Cloud) {
    let (project, bucket) = five_ids(cloud);
    let theirs = "out/.nightly.0123456789ab.staging/1.tmp";
    bucket.put(theirs, "");
    project.crash_at("prepared");
    assert_eq!(bucket.keys().len(), 2);
    project.run();
    assert_eq!(bucket.keys(), [theirs, "out/000002.jsonl"]);
}

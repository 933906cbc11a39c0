//! A server that is dead, silent, slow or failing.

use std::net::TcpListener;
use std::time::Duration;

use bson::doc;

use crate::harness::{
    FailPoint, HeldCursor, Loss, Mongod, Project, ReplicaSet, SqlProxy, integers, range, sorted,
    wait_until,
};

const READS: &[&str] = &["find", "aggregate"];
const SHUTDOWN_IN_PROGRESS: i32 = 91;
const UNAUTHORIZED: i32 = 13;

#[test]
fn a_dead_server_fails_the_run_within_fifteen_seconds_and_the_position_stays() {
    let server = Mongod::start();
    let address = server.address();
    let project = Project::on(&server);
    project.orders.insert_ids(1..=3);
    project.run();
    drop(server);

    let outcome = project.fails("run", 1, &[&address]);
    assert!(outcome.elapsed < Duration::from_secs(15), "{:?}", outcome.elapsed);
    assert_eq!(integers(&project.list("history"), "position"), [3]);
    assert_eq!(project.files_under("out").len(), 1);
}

#[test]
fn a_server_that_never_answers_fails_run_and_check_but_not_status() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap().to_string();
    let uri = format!("mongodb://ann:hunter2@{address}/?serverSelectionTimeoutMS=300");
    let project = Project::new().with("source.uri", uri);
    project.fails("run", 1, &[&address]).hides("hunter2");
    assert_eq!(
        project.command("check --json").finish().exits(1).hides("hunter2").json()["ok"],
        false
    );
    assert!(project.list("status")[0]["waiting"].is_null());
}

#[test]
fn a_killed_cursor_is_resumed_from_the_last_key() {
    let project = Project::new().with("parallelism", 1).with("source.limit", 190);
    project.orders.insert_several_batches();
    let held = HeldCursor::new(&project);
    let running = project.command("run --json").spawn();
    held.wait_for_the_run();
    held.kill();
    assert_eq!(running.finish().summary().ids(), range(1..=190));
}

#[test]
fn a_connection_lost_among_tied_keys_loses_and_repeats_none_of_them() {
    for late in ["export", "ignore"] {
        let project = Project::new()
            .with("parallelism", 1)
            .with("track.field", "at")
            .with("track.late", late);
        project.orders.generate(1..=200, doc! {"_id": "$n", "at": 1, "note": "x".repeat(100_000)});
        project.orders.index(doc! {"at": 1});
        let fault =
            FailPoint::on_commands(&project, &["getMore"], 1, doc! {"closeConnection": true});
        let run = project.run();
        assert_eq!(fault.hits(), 1);
        assert_eq!(sorted(run.ids()), range(1..=200), "late = {late}");
    }
}

#[test]
fn a_passing_fault_is_retried() {
    let project = Project::of_ids(2..=5);
    project.run_with("--limit 2");
    project.orders.insert_ids([1]);
    let fault =
        FailPoint::on_commands(&project, READS, 3, doc! {"errorCode": SHUTDOWN_IN_PROGRESS});
    assert_eq!(project.run().ids(), [1, 4, 5]);
    assert_eq!(fault.hits(), 3);
}

#[test]
fn a_fault_that_outlasts_retry_for_fails_the_run_and_the_position_stays() {
    let project = Project::of_ids(1..=5).with("retry_for", "1s");
    let fault =
        FailPoint::on_commands(&project, READS, 1000, doc! {"errorCode": SHUTDOWN_IN_PROGRESS});
    assert!(project.fails("run", 1, &[]).elapsed < Duration::from_secs(20));
    drop(fault);
    assert!(project.files_under("out").is_empty());
    assert_eq!(project.run().ids(), range(1..=5));
}

#[test]
fn a_lasting_error_in_mid_cursor_is_neither_retried_nor_taken_for_the_end() {
    let project = Project::new().with("parallelism", 1);
    project.orders.insert_several_batches();
    let fault =
        FailPoint::on_commands(&project, &["getMore"], 1000, doc! {"errorCode": UNAUTHORIZED});
    project.fails("run", 1, &[]);
    assert_eq!(fault.hits(), 1);
    assert!(project.files_under("out").is_empty());
    assert!(project.list("history").is_empty());
}

#[test]
fn a_reply_slower_than_timeout_is_abandoned_and_asked_for_again() {
    let project = Project::of_ids(1..=5).with("timeout", "1s");
    let stall = doc! {"blockConnection": true, "blockTimeMS": 30_000};
    let fault = FailPoint::on_commands(&project, READS, 1, stall);
    let run = project.run();
    assert_eq!(fault.hits(), 1);
    assert_eq!(run.ids(), range(1..=5));
    assert!(run.elapsed_ms < 20_000, "{run:?}");
}

#[test]
fn a_read_that_times_out_for_good_fails_the_run_and_is_killed_on_the_server() {
    let project =
        Project::new().with("parallelism", 1).with("timeout", "1s").with("retry_for", "0s");
    project.orders.insert_several_batches();
    let held = HeldCursor::new(&project);
    project.fails("run", 1, &["timeout"]);
    wait_until("the server has dropped the read", || held.cursors().is_empty());
    assert!(project.files_under("out").is_empty());
}

#[test]
fn connection_that_closes_in_the_middle_of_a_reply_is_retried() {
    let project = Project::of_ids(1..=50);
    let proxy = SqlProxy::to(ReplicaSet::shared().primary().port());
    project.set("source.uri", format!("mongodb://127.0.0.1:{}/?directConnection=true", proxy.port));
    proxy.lose(Loss::HalfReply, &["$gte"]);
    project.ok("run").says(&["in the middle of a reply", "trying again"]);
    assert_eq!(project.exported_ids(), range(1..=50));
}

#[test]
fn error_labelled_as_resumable_reopens_the_change_stream() {
    let project = Project::of_ids([1]).with("track.mode", "changes");
    project.run();
    project.orders.insert_ids([2]);
    // RetryChangeStream, which is known to be transient only by its label.
    let error = doc! {"errorCode": 234, "errorLabels": ["ResumableChangeStreamError"]};
    let fault = FailPoint::on_commands(&project, &["aggregate", "getMore"], 3, error);
    assert_eq!(project.run().ids(), [2]);
    assert_eq!(fault.hits(), 3);
}

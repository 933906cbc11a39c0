//! `resend` and `--retry-rejects`, which read the documents of earlier runs again.

use bson::{DateTime, doc};

use crate::harness::{Project, range, sorted};

#[test]
fn resend_evaluates_relative_dates_at_the_time_of_its_run() {
    let project = Project::new().with("source.query", "{at: {$gte: Today(-1), $lt: Today()}}");
    let days_ago =
        |days: i64| DateTime::from_millis(DateTime::now().timestamp_millis() - days * 86_400_000);
    project.orders.insert((1..=3).map(|id| doc! {"_id": id, "at": days_ago(1)}));
    assert_eq!(project.run().written, 3);

    // The run and its documents move three days into the past.
    let state = rusqlite::Connection::open(project.path("state/nightly.db")).unwrap();
    let time = days_ago(3).try_to_rfc3339_string().unwrap();
    let backdate =
        "UPDATE runs SET json = json_replace(json, '$.started_at', ?1, '$.logical_time', ?1)";
    state.execute(backdate, [time]).unwrap();
    (1..=3).for_each(|id| project.orders.update(id, doc! {"at": days_ago(4)}));
    let resend = project.command("resend --run 1 --json").finish();
    assert_eq!(resend.hides("only").summary().ids(), range(1..=3));

    project.orders.delete(2);
    project.ok("resend --run 1").says(&["only 2 of the 3 records of run 1"]);
}

fn create_rejecting_project(documents: impl Iterator<Item = bson::Document>) -> Project {
    Project::of(documents).with("on_error", "reject").transform("set = { b = 'this.a.b' }")
}

fn repair_all(project: &Project) {
    project.orders.collection.update_many(doc! {}, doc! {"$set": {"a": {}}}).run().unwrap();
}

#[test]
fn retry_after_an_unfinished_retry_covers_every_reject() {
    let project = create_rejecting_project((1..=30).map(|id| doc! {"_id": id}));
    project.command("run").finish().exits(3);
    project.command("run --retry-rejects --limit 20").finish().exits(3);
    repair_all(&project);
    project.ok("run --retry-rejects --drain --limit 7");
    assert_eq!(sorted(project.exported_ids()), range(1..=30));
}

#[test]
fn retry_finds_rejects_that_a_relative_query_has_passed() {
    let create = |id| doc! {"_id": id, "at": DateTime::now(), "consent": true};
    let project = create_rejecting_project((1..=2).map(create))
        .with("source.query", r#"{$and: [{at: {$gte: Ago("1h")}, consent: true}]}"#);
    project.command("run").finish().exits(3);
    project.orders.update(1, doc! {"a": {}, "at": DateTime::from_millis(0)});
    project.orders.update(2, doc! {"a": {}, "consent": false});

    assert_eq!(project.run_with("--retry-rejects").ids(), [1]);
}

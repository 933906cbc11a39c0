//! The crate as other programs call it.

use std::collections::BTreeMap;

use exporter::Job;

use crate::harness::{Project, integers};

fn numbered(
    numbers: impl IntoIterator<Item = u64>,
) -> impl Iterator<Item = BTreeMap<&'static str, u64>> {
    numbers.into_iter().map(|n| BTreeMap::from([("n", n), ("secret", 7)]))
}

#[test]
fn a_program_and_the_command_share_a_jobs_state() {
    let project = Project::of_ids(1..=5).with("source.limit", 2);
    let job = Job::open(project.path("nightly.toml")).unwrap();
    let first = job.run().unwrap();
    assert_eq!((first.written, first.more, first.files.len()), (2, true, 1));
    assert_eq!(project.run().ids(), [3, 4]);
    assert_eq!(job.drain().unwrap().written, 1);
    assert!(job.feed(numbered([1])).unwrap_err().to_string().contains("source of its own"));
}

#[test]
fn fed_values_pass_through_transforms_and_are_tracked_by_a_field() {
    let project = Project::of_lines("");
    let text =
        "track.field = 'n'\ntarget.path = 'out/{{run}}.jsonl'\n[[transform]]\nignore = ['secret']";
    let job = Job::from_toml(project.path("fed"), text).unwrap();
    assert_eq!(
        [[2, 3], [1, 3]].map(|numbers| job.feed(numbered(numbers)).unwrap().written),
        [2, 1]
    );
    assert_eq!(project.exported(), [2, 3, 1].map(|n| serde_json::json!({"n": n})));
}

#[test]
fn without_a_field_each_feed_is_new_and_a_bad_value_writes_nothing() {
    let project = Project::of_lines("");
    let job = Job::from_toml(project.path("fed"), "target.path = 'out/{{run}}.jsonl'").unwrap();
    let error = job.feed(numbered([1, u64::MAX])).unwrap_err();
    assert!(error.to_string().contains("value 2") && error.exit_code() == 1, "{error}");
    // A caller may be inside a runtime of its own.
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(async { [(); 2].map(|()| job.feed(numbered([1])).unwrap()) });
    assert_eq!(integers(&project.exported(), "n"), [1, 1]);
}

#[test]
fn a_disabled_job_refuses_values_rather_than_drop_them() {
    let project = Project::of_lines("");
    let job = Job::from_toml(project.path("fed"), "enabled = false\ntarget.path = 'out/a.jsonl'");
    let error = job.unwrap().feed(numbered([1])).unwrap_err();
    assert!(error.to_string().contains("disabled"), "{error}");
}

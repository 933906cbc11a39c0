//! Shards with `resume` and `resend`.

use crate::harness::{Project, SharedState, range};

fn resume_and_resend_wait_for_the_merge_and_then_cover_every_shard(project: Project) {
    assert_eq!(project.run_with("--shard 0/2").ids(), range(1..=4));
    project.fails("resume --point 1", 2, &["not been merged"]);
    project.fails("resend --run 1", 75, &["--shard 1/2"]);
    assert_eq!(project.run_with("--shard 1/2").ids(), range(5..=8));
    project.orders.insert_ids([0, 9]);
    assert_eq!(project.run().ids(), [0, 9]);

    project.ok("resume --point 2");
    assert_eq!(project.run().ids(), [0, 9]);
    project.ok("resume --after 3");
    assert_eq!(project.run().ids(), range(4..=9));
    let resent = project.command("resend --run 2 --json").finish().summary();
    assert_eq!(resent.ids(), range(5..=8));
    assert!(resent.file_names()[0].starts_with("000002-shard1"), "{resent:?}");
    project.assert_nothing_new();
}

#[test]
fn shards_resume_with_a_local_state() {
    resume_and_resend_wait_for_the_merge_and_then_cover_every_shard(Project::of_ids(1..=8));
}

#[test]
fn shards_resume_with_a_shared_state() {
    let project = Project::of_ids(1..=8);
    SharedState::for_project(&project);
    resume_and_resend_wait_for_the_merge_and_then_cover_every_shard(project);
}

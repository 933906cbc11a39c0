//! Which job a command takes when `JOB` is left out.

use std::fs;

use crate::harness::{Invocation, Outcome, Project};

fn one_job() -> Project<()> {
    Project::of_lines("{\"_id\": 1}\n")
}

fn two_jobs() -> Project<()> {
    let project = one_job();
    project.write("weekly.toml", project.job_text());
    project
}

fn exporter(project: &Project<()>, args: &str) -> Outcome {
    Invocation::new(project.root(), args).finish()
}

#[test]
fn the_only_job_is_taken_and_named_whatever_other_toml_files_lie_about() {
    let project = one_job();
    project.write("Cargo.toml", "[package]\nname = \"something\"\n");
    project.write("connections.toml", "");
    exporter(&project, "run").ok().says(&["nightly.toml"]);
    assert_eq!(project.exported_ids(), [1]);
}

#[test]
fn the_only_job_in_the_jobs_folder_is_taken() {
    let project = one_job().with("source.path", "../orders.jsonl");
    fs::create_dir(project.path("jobs")).unwrap();
    fs::rename(project.path("nightly.toml"), project.path("jobs/nightly.toml")).unwrap();
    assert_eq!(exporter(&project, "run --json").summary().ids(), [1]);
}

#[test]
fn several_jobs_are_listed_in_the_error() {
    exporter(&two_jobs(), "run").fails(2, &["nightly.toml", "weekly.toml"]);
}

#[test]
fn among_several_jobs_the_only_one_that_has_run_is_taken() {
    let project = two_jobs();
    exporter(&project, "run weekly.toml").ok();
    exporter(&project, "history").ok().says(&["weekly.toml"]);
    project.run();
    exporter(&project, "reset").fails(2, &["nightly.toml", "weekly.toml"]);
}

#[test]
fn exporter_job_chooses_the_job_and_an_argument_overrides_it() {
    let project = two_jobs();
    let job = |args| {
        Invocation::new(project.root(), args)
            .env("EXPORTER_JOB", "weekly.toml")
            .finish()
            .summary()
            .job
    };
    assert_eq!(job("run --json"), "weekly");
    assert_eq!(job("run --json nightly.toml"), "nightly");
}

#[test]
fn no_job_or_a_missing_one_is_a_usage_error() {
    let project = one_job();
    exporter(&project, "run nigthly.toml").fails(2, &["nigthly.toml"]);
    fs::remove_file(project.path("nightly.toml")).unwrap();
    exporter(&project, "run").fails(2, &[]);
}

#[test]
fn a_jobs_name_or_folder_is_answered_with_its_path() {
    let project = one_job();
    project.write("jobs/weekly.toml", project.job_text());
    exporter(&project, "status nightly").fails(2, &["did you mean `nightly.toml`"]);
    for typed in ["weekly", "jobs/weekly", "jobs"] {
        exporter(&project, &format!("run {typed}")).fails(2, &["`jobs/weekly.toml`"]);
    }
}

//! What a run prints, and on which stream.

use crate::harness::{HeldCursor, Invocation, Project, Summary};
use crate::harness::{integers, parse_lines, tools, wait_until};

#[test]
fn the_json_summary_is_one_line_on_stdout() {
    let project = Project::of_ids(1..=3).with("source.limit", 2);
    let outcome = project.ok("run --json");
    assert_eq!(outcome.stdout.lines().count(), 1);
    let run = outcome.summary();
    assert_eq!((run.job.as_str(), run.run, run.more), ("nightly", 1, true));
    assert_eq!([run.read, run.written, run.failed, run.skipped, run.late], [2, 2, 0, 0, 0]);
    assert_eq!(run.files, [project.path("out/000001.jsonl")]);
    assert_eq!(run.position, 2);
}

#[test]
fn the_plain_summary_goes_to_stderr_with_no_terminal_codes() {
    let outcome = Project::of_ids(501..=537).ok("run");
    assert_eq!(outcome.stdout, "");
    outcome.says(&["37", "537", "000001.jsonl"]).hides("\u{1b}").hides("\r");
}

#[test]
fn data_on_stdout_moves_the_json_summary_to_stderr() {
    let project = Project::of_ids(1..=3).with("target.path", "-");
    let outcome = project.ok("run --json");
    assert_eq!(integers(&parse_lines(&outcome.stdout), "_id"), [1, 2, 3]);
    assert_eq!(Summary::from_json(parse_lines(&outcome.stderr).remove(0)).written, 3);
    assert_eq!(project.ok("run").stdout, "");
}

#[test]
fn quiet_prints_only_errors() {
    // Tracking a field with no index earns a warning.
    let project = Project::of([bson::doc! {"at": 1}]).with("track.field", "at");
    let outcome = project.ok("run --quiet");
    assert_eq!((outcome.stdout.as_str(), outcome.stderr.as_str()), ("", ""));
    project.set("source.colection", "typo");
    project.fails("run --quiet", 2, &["colection"]);
}

#[test]
fn verbose_says_more() {
    let project = Project::of_ids(1..=2).with("source.limit", 1);
    let [plain, verbose] = ["run", "run -v"].map(|line| project.ok(line).stderr.lines().count());
    assert!(verbose > plain);
}

#[test]
fn log_format_json_makes_every_line_of_stderr_json_even_for_an_error() {
    let project = Project::of([bson::doc! {"at": 1}]).with("track.field", "at");
    assert!(!parse_lines(&project.ok("run -v --log-format json").stderr).is_empty());
    project.set("source.colection", "typo");
    let failure = project.command("run --log-format json").finish().exits(2).says(&["colection"]);
    assert!(!parse_lines(&failure.stderr).is_empty());
}

#[cfg(target_os = "linux")]
#[test]
fn a_terminal_gets_a_progress_bar_with_rate_and_eta() {
    let project = Project::new().with("parallelism", 1);
    project.orders.insert_several_batches();
    let held = HeldCursor::new(&project);
    let on_terminal = Invocation::of(tools::program("script", "util-linux"), project.root())
        .args(["-qefc", r#"stty cols 120 rows 40; "$BINARY" run nightly.toml"#, "/dev/null"])
        .env("BINARY", Invocation::BINARY)
        .env("SHELL", "/bin/sh")
        .env("TERM", "xterm")
        .spawn();
    wait_until("the bar shows a rate and an ETA", || {
        let screen = on_terminal.stdout_so_far();
        screen.contains("/s") && screen.contains("s left")
    });
    drop(held);
    on_terminal.finish().ok();
}

#[test]
fn an_unknown_flag_is_a_usage_error() {
    Project::new().command("run --drian").finish().exits(2).says(&["--drain"]);
}

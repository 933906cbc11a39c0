//! Masked values and secrets reach no output, whatever path they could take.

mod cases;
mod property;

use std::fs;

use crate::harness::{Project, Served};

/// Everything that the reporting commands and the dashboard say about the job. `id` is for `test`.
fn collect_reports(project: &Project, id: &str) -> String {
    let mut reports = String::new();
    let test = format!("test --id {id}");
    let commands = [
        "run --dry-run",
        "history",
        "history --all",
        "status",
        "verify",
        "check",
        &test,
        &format!("{test} --delete"),
    ];
    for command in commands {
        for flags in ["-v", "--json"] {
            let outcome = project.command(&format!("{command} {flags}")).finish();
            reports.extend([outcome.stdout, outcome.stderr]);
        }
    }
    let server = Served::start(project);
    crate::harness::wait_until("the dashboard has read the state", || {
        server.job("nightly")["runs"].as_array().is_some_and(|runs| !runs.is_empty())
    });
    reports
        .extend(["/api/jobs", "/api/jobs/nightly.toml", "/metrics"].map(|path| server.get(path)));
    reports +=
        &server.act("nightly.toml", serde_json::json!({"action": "test", "id": id})).1.to_string();
    reports + &server.stop().stderr
}

/// The names and contents of the files that the job has written, without its state.
fn collect_files<Source>(project: &Project<Source>) -> String {
    let paths = ["out", "rejects"].into_iter().flat_map(|directory| project.files_under(directory));
    paths
        .map(|path| {
            format!("{}\n{}\n", path.display(), String::from_utf8_lossy(&fs::read(&path).unwrap()))
        })
        .collect()
}

/// A change token holds its document's `_id` in hexadecimal.
#[track_caller]
fn assert_omits(text: &str, secret: &str, context: &str) {
    let hexadecimal: String = secret.bytes().map(|byte| format!("{byte:02X}")).collect();
    if let Some(line) =
        text.lines().find(|line| line.contains(secret) || line.contains(&hexadecimal))
    {
        panic!("`{secret}` is shown in: {line:.600}\n{context}");
    }
}

//! Who may ask, and what the API and the metrics say.

use serde_json::{Value, json};

use super::wait_for_ids;
use crate::harness::{Project, Served, wait_until};

#[test]
fn everything_but_the_health_check_needs_the_token() {
    let served = Served::start(&Project::of_lines(""));
    assert_eq!(served.send("GET /healthz", &[], ""), (200, "ok\n".into()));
    for request in [
        "GET /",
        "GET /metrics",
        "GET /api/jobs",
        "POST /api/jobs/nightly.toml",
        "GET /other",
        "GET /?token=",
    ] {
        assert_eq!(served.send(request, &[], "").0, 401, "{request}");
        assert_eq!(served.send(request, &["Authorization: Bearer wrong"], "").0, 401, "{request}");
    }
    assert_eq!(served.send(&format!("GET /?token={}", served.token), &[], "").0, 200);
}

#[test]
fn a_token_in_base64_can_be_pasted_into_the_link() {
    let project = Project::of_lines("");
    project.set_env("EXPORTER_TOKEN", "a+b/c==");
    assert_eq!(Served::start(&project).send("GET /?token=a+b/c==", &[], "").0, 200);
}

#[test]
fn a_request_from_another_site_is_refused_even_with_the_token() {
    let project = Project::of_lines("");
    let served = Served::start(&project);
    let pause = |header: &str| {
        let headers = [&served.bearer(), "Content-Type: application/json", header];
        served.send("POST /api/jobs/nightly.toml", &headers, r#"{"action": "pause"}"#).0
    };
    for header in [
        "Origin: http://shop.example",
        "Origin: null",
        "Sec-Fetch-Site: cross-site",
        "Sec-Fetch-Site: same-site",
    ] {
        assert_eq!(pause(header), 403, "{header}");
    }
    assert!(!project.read("nightly.toml").contains("enabled"));
    assert_eq!(pause(&format!("Origin: http://{}", served.address)), 200);
}

#[test]
fn secrets_are_never_shown() {
    let project =
        Project::of_lines("").with("target.uri", "postgres://ann:hunter2@127.0.0.1:1/shop");
    project.unset("target.path");
    project.set_env("EXPORTER_TOKEN", "sesame");
    let mut served = Served::start(&project);
    served.token = "sesame".into();
    served.act("nightly.toml", json!({"action": "run"}));
    wait_until("it fails", || served.job("nightly")["state"] == "retrying");
    assert_eq!(served.job("nightly")["target"]["server"], "127.0.0.1:1/shop");
    assert!(!served.get("/api/jobs").contains("hunter2"));
    served.stop().hides("sesame").hides("hunter2");
}

#[test]
fn the_metrics_follow_the_runs() {
    let project = Project::of_ids([2, 3, 4]).with("name", "say \"hi\"").with("source.limit", 2);
    project.run_with("--limit 1");
    project.orders.insert_ids([1]);
    let served = Served::start(&project);
    served.act("nightly.toml", json!({"action": "run"}));
    let has = |metric: &str, value: &str| {
        served
            .get("/metrics")
            .contains(&format!("exporter_{metric}{{exporter_job=\"say \\\"hi\\\"\"}} {value}"))
    };
    wait_until("the backlog is counted", || {
        has("written_records_total", "2\n") && has("backlog_documents", "1\n")
    });
    assert!(
        has("late_documents_total", "1\n")
            && has("failed_records_total", "0\n")
            && has("failing", "0\n")
    );
    assert!(has(
        "last_success_timestamp_seconds",
        &chrono::Utc::now().timestamp().to_string()[..6]
    ));
}

#[test]
fn a_resume_point_is_named_by_its_run_so_that_a_newer_one_cannot_shift_it() {
    let project = Project::of_ids(1..=3).with("source.limit", 1);
    (0..3).for_each(|_| drop(project.run()));
    wait_for_ids(&project, 3);
    let served = Served::start(&project);
    assert_eq!(served.act("nightly.toml", json!({"action": "resume", "run": 9})).0, 400);
    assert_eq!(served.act("nightly.toml", json!({"action": "resume", "run": 1})).0, 200);
    let history: Value = serde_json::from_str(&served.get("/api/jobs/nightly.toml")).unwrap();
    assert_eq!(history["points"][2]["is_current"], true);
    assert_eq!(project.run().ids(), [2]);
}

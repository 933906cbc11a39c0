//! `[[transform]]`, through the binary.

use bson::doc;
use serde_json::{Value, json};

use crate::harness::{Engine, Project, SqlDatabase};

fn customers() -> Project<()> {
    Project::of_lines(concat!(
        r#"{"_id":1,"mail":"ann@shop.test","n":2,"cards":[{"no":"4111","k":1},{"no":"4222","k":2}]}"#,
        "\n"
    ))
}

#[test]
fn each_transform_does_its_one_action() {
    let cards = json!([{"no": "4111", "k": 1}, {"no": "4222", "k": 2}]);
    for (action, expected) in [
        ("ignore = ['mail', 'cards.no']", json!({"_id": 1, "n": 2, "cards": [{"k": 1}, {"k": 2}]})),
        ("include = ['_id', 'cards.k']", json!({"_id": 1, "cards": [{"k": 1}, {"k": 2}]})),
        (
            "rename = {mail = 'to'}",
            json!({"_id": 1, "to": "ann@shop.test", "n": 2, "cards": cards}),
        ),
        (
            "aggregate = {into = 'doc', skip = ['_id', 'cards']}",
            json!({"_id": 1, "cards": cards, "doc": {"mail": "ann@shop.test", "n": 2}}),
        ),
        ("set = {mail = 'this.n * 2'}", json!({"_id": 1, "mail": 4, "n": 2, "cards": cards})),
    ] {
        assert_eq!(customers().transform(action).run().records(), [expected], "{action}");
    }
}

#[test]
fn transforms_apply_in_order_and_after_scripts() {
    let project = customers()
        .transform("rename = {a = 'b'}")
        .transform("set = {c = 'this.b + 1'}")
        .script("pick", "", "loadTo('x', {a: this.n})");
    assert_eq!(project.run().records(), [json!({"_id": 1, "b": 2, "c": 3})]);
}

#[test]
fn dropping_or_renaming_the_tracked_field_never_disturbs_tracking() {
    for action in ["ignore = ['_id']", "rename = {_id = 'key'}"] {
        let project = Project::of((1..=3).map(|n| doc! {"_id": n, "n": n}))
            .with("source.limit", 2)
            .transform(action);
        assert_eq!(project.run().numbers("n"), [1, 2]);
        assert_eq!(project.run().numbers("n"), [3]);
        project.assert_nothing_new();
        assert!(project.exported().iter().all(|record| record.get("_id").is_none()));
    }
}

#[test]
fn masks_hide_values_under_a_key_and_are_counted() {
    let masked = |key: &str| -> Value {
        let project =
            customers().transform("mask = {mail = 'email', 'cards.no' = 'hash', n = 'redact'}");
        project.set_env("EXPORTER_MASK_KEY", key);
        project.ok("check");
        assert_eq!(project.ok("run --json").json()["masked"], 4);
        project.exported().remove(0)
    };
    let record = masked("a long and secret key, the first");
    assert!(record["mail"].as_str().unwrap().ends_with("@example.invalid"), "{record}");
    assert_eq!(record["n"], Value::Null);
    assert!(record["cards"][0]["no"].as_str().unwrap().len() >= 16, "{record}");
    assert_ne!(record["cards"][0]["no"], record["cards"][1]["no"]);
    assert_eq!(record, masked("a long and secret key, the first"));
    assert_ne!(record, masked("a long and secret key, the other"));
}

#[test]
fn a_keyed_mask_without_its_key_is_refused() {
    customers().transform("mask = {mail = 'hash'}").fails("run", 2, &["EXPORTER_MASK_KEY"]);
}

#[test]
fn check_fails_on_a_mask_path_that_matches_nothing_at_its_step() {
    let project =
        customers().transform("rename = {mail = 'to'}").transform("mask = {mail = 'redact'}");
    project.fails("check", 2, &["`mail`", "matches nothing"]);
}

#[test]
fn the_rejects_of_a_job_with_masks_hold_no_records() {
    let project = customers()
        .with("on_error", "reject")
        .transform("set = {x = 'this.absent.field'}")
        .transform("mask = {mail = 'redact'}");
    project.command("run").finish().exits(3).hides("ann@");
    let rejects = project.read("rejects/nightly-000001.jsonl");
    assert!(
        rejects.contains("`x`") && !rejects.contains("ann@") && !rejects.contains("cards"),
        "{rejects}"
    );
}

#[test]
fn records_that_lose_their_id_do_not_overwrite_each_other_in_a_database() {
    let lines = "{\"_id\": 1, \"code\": null}\n{\"_id\": 2, \"code\": null}\n";
    let project = Project::of_lines(lines).transform("set = {_id = 'this.code'}");
    let database = SqlDatabase::for_project(Engine::Sqlite, &project);
    project.run();
    assert_eq!(database.query("SELECT _id FROM orders ORDER BY _id"), ["1", "2"]);
    project.transform("mask = {_id = 'redact'}").fails("run", 2, &["`_id` redacted", "hash"]);
}

#[test]
fn with_a_mask_only_a_trial_shows_what_a_script_threw() {
    let project = customers()
        .transform("set = {key = 'ObjectId(this.mail)'}")
        .transform("mask = {mail = 'redact'}");
    project.fails("run", 1, &["`key`, line 1", "exporter test"]).hides("ann@");
    project.fails("test --id 1", 1, &["`<masked>` is not an ObjectId"]).hides("ann@");
    project.set("on_error", "reject");
    project.command("run").finish().exits(3);
    let rejects = project.read("rejects/nightly-000002.jsonl");
    assert!(rejects.contains("line 1") && !rejects.contains("ann@"), "{rejects}");
}

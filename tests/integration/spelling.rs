//! Paths in a job that no record has.

use bson::doc;
use serde_json::Value;

use crate::harness::Project;

#[test]
fn a_misspelt_mask_is_refused_before_anything_is_written() {
    let project = Project::of([doc! {"_id": 1, "email": "ann@shop.test"}])
        .transform("mask = {emial = 'redact'}");
    project.fails("run", 2, &["`emial`", "matches nothing"]);
    assert!(project.published().is_empty());
}

#[test]
fn a_misspelt_mask_is_refused_when_it_is_added_later_or_the_first_records_come() {
    let project =
        Project::of([doc! {"_id": 1, "email": "a"}]).transform("mask = {email = 'redact'}");
    project.run();
    let project = project.transform("mask = {phoen = 'redact'}");
    project.orders.insert([doc! {"_id": 2, "phone": "555"}]);
    project.fails("run", 2, &["`phoen`"]);

    let project = Project::new().transform("mask = {emial = 'redact'}");
    project.orders.create(doc! {});
    assert_eq!(project.run().written, 0);
    project.orders.insert([doc! {"_id": 1, "email": "a"}]);
    project.fails("run", 2, &["`emial`"]);
}

#[test]
fn a_mask_of_a_rare_field_passes_even_after_its_last_record_is_gone() {
    let project = Project::of_ids(1..=3_000).transform("mask = {card = 'redact'}");
    project.orders.update(3_000, doc! {"card": "4111"});
    assert_eq!(project.ok("run --json").json()["masked"], 1);
    project.orders.delete(3_000);
    project.orders.insert_ids([3_001]);
    assert_eq!(project.run().written, 1);
}

#[test]
fn standard_input_is_still_whole_after_its_masks_are_checked() {
    let project =
        Project::of_file("unused", "").with("source.path", "-").with("source.format", "jsonl");
    let project = project.transform("mask = {card = 'redact'}");
    project.command("run").stdin("{\"_id\": 1, \"card\": \"4111\"}\n{\"_id\": 2}\n").finish().ok();
    assert_eq!(project.exported_ids(), [1, 2]);
    assert_eq!(project.exported()[0]["card"], Value::Null);
}

#[test]
fn check_warns_of_target_paths_that_no_record_has() {
    let project = Project::of([doc! {"_id": 1, "day": 2, "items": [{"sku": "a"}]}])
        .with("target.path", r#"out/{{field "dya"}}/{{field "day"}}/{{run}}.csv"#)
        .with("target.columns", vec!["_id", "items.0.sku", "items.sku", "totl"]);
    let report = project.ok("check --json").json();
    let findings = report["findings"].as_array().unwrap();
    assert_eq!(findings.len(), 2, "{report}");
    assert!(
        findings[0].to_string().contains("`totl`") && findings[1].to_string().contains("`dya`")
    );
}

#[test]
fn a_mask_is_checked_again_when_an_earlier_step_changes() {
    let project = Project::of([doc! {"_id": 1, "email": "a"}])
        .transform("rename = {email = 'to'}")
        .transform("mask = {to = 'redact'}");
    project.run();
    project.write("nightly.toml", project.job_text().replace("'to'", "'contact'"));
    project.fails("run", 2, &["`to`"]);
}

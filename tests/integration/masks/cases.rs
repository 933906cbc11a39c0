//! Particular ways in which a masked value or a password could be shown.

use std::os::unix::fs::PermissionsExt;

use bson::doc;
use serde_json::json;

use super::{assert_omits, collect_files, collect_reports};
use crate::harness::{Engine, Project, SqlDatabase};

const SECRET: &str = "classified";

fn with_key<Source>(project: Project<Source>) -> Project<Source> {
    project.set_env("EXPORTER_MASK_KEY", "key");
    project
}

#[test]
fn path_is_masked_ignored_and_renamed_wherever_the_dots_fall() {
    let documents = [
        json!({"a": {"b": {"c": SECRET}}}),
        json!({"a.b": {"c": SECRET}}),
        json!({"a": {"b.c": SECRET}}),
        json!({"a.b.c": SECRET}),
        json!({"a.b": [{"c": SECRET}]}),
        json!({"a.b.c.d": SECRET}),
    ];
    let renamed = "rename = { 'a.b.c' = 'a.b.e' }\n[[transform]]\nmask = { 'a.b.e' = 'redact' }";
    for action in ["mask = { 'a.b.c' = 'redact' }", "ignore = ['a.b.c']", renamed] {
        for document in &documents {
            let line = document.to_string().replacen('{', r#"{"a.b.cc": 1, "#, 1) + "\n";
            let text = Project::of_file("in.jsonl", &line).transform(action).run().text();
            assert_omits(&text, SECRET, action);
            assert!(text.contains(r#""a.b.cc":1"#), "{text}");
        }
    }
}

#[test]
fn mask_pattern_that_matches_no_collection_is_rejected() {
    let project = Project::of([doc! {"email": SECRET}])
        .transform("collections = ['ordres*']\nmask = { email = 'redact' }");
    project.fails("run", 2, &["`ordres*`", "`orders`"]);
    assert!(project.published().is_empty());
}

#[test]
fn masked_key_is_shown_by_no_report() {
    for (mask, key, value) in [
        ("_id", "track.field", "_id"),
        ("email", "track.field", "email"),
        ("_id", "track.mode", "changes"),
    ] {
        let create = |n: i32| doc! {"_id": format!("{SECRET}-id-{n}"), "email": format!("{SECRET}-email-{n}")};
        let project = with_key(Project::of([create(5)]))
            .with(key, value)
            .transform(&format!("mask = {{ {mask} = 'hash' }}"));
        let mut shown = project.ok("run -v").stderr;
        project.orders.insert([create(7), create(8)]);
        shown += &project.ok("run --json --limit 1").stdout;
        project.orders.insert([create(1)]);
        shown += &collect_reports(&project, &format!("{SECRET}-id-5"));
        shown += &project.ok("resume --point 2").stderr;
        let secret = if mask == "_id" { format!("{SECRET}-id") } else { format!("{SECRET}-email") };
        assert_omits(&shown, &secret, &project.job_text());
    }
}

#[test]
fn position_is_still_shown_if_masks_cover_other_fields() {
    let project =
        Project::of([doc! {"_id": 7, "email": SECRET}]).transform("mask = { email = 'redact' }");
    assert_eq!(project.run().position, 7);
    assert_eq!(project.list("history")[0]["position"], 7);
}

#[test]
fn server_error_never_quotes_a_masked_value() {
    let project =
        Project::of([doc! {"_id": 1, "email": "1"}]).transform("mask = { email = 'redact' }");
    project.set("source.pipeline", r#"[{$set: {n: {$toInt: "$email"}}}]"#);
    project.run();
    project.orders.insert([doc! {"_id": 2, "email": SECRET}]);
    let error = project.fails("run", 1, &["ConversionFailure"]).stderr;
    assert_omits(&(error + &collect_reports(&project, "2")), SECRET, "a pipeline");

    let project = Project::of_lines("").transform("mask = { email = 'redact' }");
    let database = SqlDatabase::as_source(Engine::Postgres, &project);
    database.execute(&format!("CREATE TABLE users AS SELECT 1 AS id, '{SECRET}' AS email"));
    project.unset("source.table");
    project.set("source.sql", "SELECT id, email, email::int AS n FROM users");
    project.set("source.key", ["id"]);
    project.fails("run", 1, &["invalid input syntax"]).hides(SECRET);
}

#[test]
fn renamed_or_ignored_key_reaches_no_file_name() {
    for action in
        ["rename = { _id = 'user' }\n[[transform]]\nmask = { user = 'hash' }", "ignore = ['_id']"]
    {
        let project = with_key(Project::of([doc! {"_id": SECRET}])).transform(action);
        project.set("target.path", "out/{{last}}.jsonl");
        project.fails("run", 2, &["{{last}}", "{{run}}"]);
    }
}

#[test]
fn renamed_or_ignored_id_reaches_no_delete_record() {
    for action in
        ["rename = { _id = 'user' }\n[[transform]]\nmask = { user = 'hash' }", "ignore = ['_id']"]
    {
        let project = with_key(Project::of([doc! {"_id": SECRET}]))
            .with("track.mode", "changes")
            .transform(action);
        project.run();
        project.orders.delete(SECRET);
        project.run();
        assert_omits(&collect_files(&project), SECRET, action);
        let [copy, delete] = &project.exported()[..] else { panic!("two records") };
        assert_eq!(
            (&delete["user"], &delete["_metadata"]["operation"]),
            (&copy["user"], &json!("delete"))
        );
    }
}

#[test]
fn id_that_is_masked_under_another_name_never_becomes_a_database_key() {
    let project = with_key(Project::of([doc! {"_id": SECRET}]))
        .transform("rename = { _id = 'user' }")
        .transform("mask = { user = 'hash' }");
    let target = SqlDatabase::for_project(Engine::Sqlite, &project);
    project.fails("run", 2, &["`_id` is masked", "before any transform that renames"]);
    assert!(target.rows("orders").is_empty());
}

#[test]
fn state_files_are_readable_only_by_their_owner() {
    let project = Project::of_lines("{\"_id\": 1}\n");
    let assert_private = || {
        for path in project.files_under("state") {
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
        }
    };
    project.crash_at("intended");
    assert_private();
    std::fs::set_permissions(project.path("state/nightly.db"), PermissionsExt::from_mode(0o644))
        .unwrap();
    project.run();
    assert_private();
}

#[test]
fn only_a_change_of_meaning_repeats_the_mask_check() {
    let project = Project::of([doc! {"_id": 1, "card": 7}])
        .with("source.pipeline", r#"[{$set: {since: Ago("1d")}}]"#)
        .transform("set = { twice = 'this._id * 2' }")
        .transform("mask = { card = 'redact' }");
    project.run();
    project.orders.delete(1);
    project.orders.insert_ids([2]);
    project.write("nightly.toml", format!("# A comment.\n{}", project.job_text()));
    let absolute_path = project.path("nightly.toml");
    assert_eq!(
        project.invocation("run --json").args([absolute_path]).finish().summary().ids(),
        [2]
    );
    project.write("nightly.toml", project.job_text().replace("* 2", "* 3"));
    project.fails("run", 2, &["`card` matches nothing"]);
}

#[test]
fn uri_without_its_double_slash_never_becomes_a_directory() {
    for key in ["state", "target.path"] {
        for value in [
            "mongodb:/user:secret@db/states",
            "mongodb//user:secret@db/states",
            "s3:/bucket/secret.csv",
        ] {
            let project =
                Project::of_lines("{\"_id\": 1}\n").with("name", "nightly").with(key, value);
            project.fails("run", 2, &["://"]).hides("secret");
            assert_eq!(project.root().read_dir().unwrap().count(), 2);
        }
    }
}

#[test]
fn masked_primary_key_reaches_no_file_name() {
    let project = with_key(Project::of_lines("")).transform("mask = { email = 'hash' }");
    let database = SqlDatabase::as_source(Engine::Sqlite, &project);
    database.execute(&format!(
        "CREATE TABLE orders (email TEXT PRIMARY KEY); INSERT INTO orders VALUES ('{SECRET}')"
    ));
    project.set("target.path", "out/{{last}}.jsonl");
    project.fails("run", 2, &["`email`", "{{run}}"]);
    assert_omits(&collect_files(&project), SECRET, "a primary key");
}

#[test]
fn id_that_the_server_moves_under_a_mask_reaches_no_output() {
    for (key, stages) in [
        ("source.projection", r#"{_id: 0, email: "$_id"}"#),
        ("source.pipeline", r#"[{$set: {email: {$toLower: "$_id"}}}, {$unset: ["_id"]}]"#),
    ] {
        let project = with_key(Project::of([doc! {"_id": SECRET}]))
            .with(key, stages)
            .with("track.mode", "changes")
            .transform("mask = { email = 'hash' }");
        project.run();
        project.orders.delete(SECRET);
        assert_eq!(project.run().written, 1);
        assert_omits(&collect_files(&project), SECRET, stages);

        project.ok("reset");
        project.orders.insert([doc! {"_id": SECRET}]);
        project.set("track.mode", "new");
        project.set("target.path", "out/{{last}}.jsonl");
        project.fails("run", 2, &["{{last}}"]);
        project.set("target.path", "out/{{run}}.jsonl");
        let _target = SqlDatabase::for_project(Engine::Sqlite, &project);
        project.fails("run", 2, &["`_id` is masked"]);
    }
}

#[test]
fn mask_on_the_id_of_one_collection_does_not_cover_another() {
    let project = with_key(Project::of([doc! {"_id": SECRET}]))
        .transform("collections = ['users']\nmask = { _id = 'hash' }")
        .transform("collections = ['orders']\nrename = { _id = 'email' }")
        .transform("collections = ['orders']\nmask = { email = 'hash' }");
    project.orders.database.collection("users").insert_one(doc! {"_id": "a"}).run().unwrap();
    project.unset("source.collection");
    project.set("source.collections", ["orders", "users"]);
    let target = SqlDatabase::for_project(Engine::Sqlite, &project);
    project.fails("run", 2, &["`_id` is masked"]);
    assert!(target.rows("orders").is_empty());
}

#[test]
fn script_that_only_reads_the_id_may_name_files_by_it() {
    let project = Project::of([doc! {"_id": 7, "email": SECRET}])
        .with("target.path", "out/{{last}}.jsonl")
        .transform("mask = { email = 'redact' }");
    let script =
        "[[script]]\nname = 's'\ncode = 'loadTo(\"orders\", {n: this._id, email: this.email})'\n";
    project.append("nightly.toml", script);
    assert_eq!(project.run().written, 1);
    project.write(
        "nightly.toml",
        project.read("nightly.toml").replace("{n: this", "{_id: 1, n: this"),
    );
    project.fails("run", 2, &["{{last}}"]);
}

//! Reading a job file: its paths and variables, and what a mistake in it says.

use bson::doc;

use crate::harness::{Invocation, Project};

#[test]
fn an_unknown_key_shows_its_line_and_the_nearest_known_name() {
    for (key, nearest) in [
        ("keep_ponts", "keep_points"),
        ("source.colection", "collection"),
        ("track.feild", "field"),
        ("target.if_exist", "if_exists"),
    ] {
        let project = Project::new().with(key, "x");
        let typo = key.rsplit('.').next().unwrap();
        project.fails("run", 2, &[&project.place_of(typo), typo, nearest]);
        assert_eq!(project.files_under("").len(), 1, "a bad job left files behind");
    }
}

#[test]
fn an_unknown_table_shows_the_nearest_known_name() {
    let project = Project::new().with("trak.field", "at");
    project.fails("run", 2, &[&project.place_of("[trak]"), "track"]);
}

#[test]
fn an_unknown_placeholder_shows_its_line_and_the_nearest_known_name() {
    let project = Project::of_ids([1]).with("target.path", "out/{{colection}}.jsonl");
    project.fails("run", 2, &[&project.place_of("{{colection}}"), "collection"]);
}

#[test]
fn a_bad_value_shows_its_line() {
    for (key, value) in [
        ("source.limit", serde_json::json!("many")),
        ("source.limit", (-1).into()),
        ("source.uri", "mongo:/nowhere".into()),
        ("target.path", "~/out.jsonl".into()),
        ("track.mode", "newest".into()),
        ("track.start_after", "ObjectId(".into()),
        ("target.format", "jsnl".into()),
        ("target.max_rows", 0.into()),
        ("target.max_size", "big".into()),
        ("timeout", "soon".into()),
        ("parallelism", 0.into()),
    ] {
        let project = Project::new().with(key, value);
        let name = key.rsplit('.').next().unwrap();
        project.fails("run", 2, &[&project.place_of(&format!("{name} = "))]);
    }
}

#[test]
fn a_source_without_the_uri_of_a_database_says_so_before_anything_else() {
    let project = Project::of_lines("").with("source.connection", "shop").with("source.table", "t");
    project.unset("source.path");
    for (keys, cause) in [("", "`uri` is missing"), ("uri = 'mariadb://db/shop'", "mysql://")] {
        project.write("connections.toml", format!("[shop]\n{keys}"));
        project.fails("run", 2, &[cause, &project.place_of("connection")]);
    }
}

#[test]
fn a_job_without_a_target_is_refused() {
    let project = Project::new();
    project.unset("target.path");
    project.fails("run", 2, &["target"]);
}

#[test]
fn a_mistake_on_a_line_with_a_password_does_not_show_the_password() {
    let project = Project::new();
    for line in [
        "password = \"hunter2",
        "password = hunter2",
        "pasword = \"hunter2\"",
        "uri = \"mongodb://ann:hunter2@127.0.0.1:notaport/\"",
        "uri = \"mongodb://ann:hunter2@x/y@127.0.0.1:notaport\"",
        "url = \"mongodb://ann:hunter2@127.0.0.1:notaport/\"",
    ] {
        let rest = "database = 'shop'\ncollection = 'orders'\n[target]\npath = '-'";
        project.write("nightly.toml", format!("[source]\n{line}\n{rest}\n"));
        project.fails("run", 2, &["nightly.toml"]).hides("hunter2");
    }
}

#[test]
fn a_job_saved_on_windows_reads_like_a_clean_one() {
    let project = Project::of_ids(1..=3);
    let query = "[source]\nquery = '''\n{ // only these\n  _id: {$gt: 1},\n}'''";
    let job = project.job_text().replace("[source]", query).replace('\n', "\r\n");
    project.write("nightly.toml", format!("\u{feff}{job}"));
    assert_eq!(project.run().ids(), [2, 3]);
}

#[test]
fn a_job_file_over_one_mebibyte_is_refused_by_that_limit() {
    let project = Project::new();
    project.append("nightly.toml", &"# padding\n".repeat(110_000));
    project.fails("run", 2, &["1 MiB"]);
}

#[test]
fn relative_paths_start_at_the_job_files_folder() {
    let project = Project::of_ids(1..=3);
    let elsewhere = tempfile::tempdir().unwrap();
    Invocation::new(elsewhere.path(), "run").args([project.path("nightly.toml")]).finish().ok();
    assert_eq!(project.exported_ids(), [1, 2, 3]);
    assert_eq!(elsewhere.path().read_dir().unwrap().count(), 0);
    project.assert_nothing_new();
}

#[test]
fn variables_expand_in_uri_path_and_state_but_not_in_a_query() {
    let project = Project::of([doc! {"_id": 1, "tag": "${PLACE}"}, doc! {"_id": 2, "tag": "here"}]);
    let uri = project.uri();
    project.set("source.uri", "${MONGO_URI}");
    project.set("source.query", "{tag: '${PLACE}'}");
    project.set("state", "${PLACE}/state");
    project.set("target.path", "${PLACE}/orders.jsonl");
    let run =
        project.command("run --json").env("MONGO_URI", uri).env("PLACE", "here").finish().summary();
    assert_eq!(run.ids(), [1]);
    assert_eq!(run.files, [project.path("here/orders.jsonl")]);
    assert!(project.path("here/state/nightly.db").exists());
}

#[test]
fn an_unset_variable_is_an_error_that_names_it() {
    let project = Project::new().with("source.uri", "${EXPORTER_NEVER_SET}");
    project.fails("run", 2, &["EXPORTER_NEVER_SET", &project.place_of("uri")]);
}

#[test]
fn name_names_the_state_and_fills_the_job_placeholder() {
    let project =
        Project::of_ids([1]).with("name", "billing").with("target.path", "out/{{job}}.jsonl");
    let run = project.run();
    assert_eq!((run.job.as_str(), run.file_names()), ("billing", vec!["billing.jsonl"]));
    assert!(project.path("state/billing.db").exists());
}

#[test]
fn two_job_files_cannot_share_one_state_by_accident() {
    let project = Project::of_ids(1..=2).with("name", "shared").with("source.limit", 1);
    project.run();
    project.write("copy.toml", project.job_text());
    Invocation::new(project.root(), "run copy.toml").finish().fails(2, &["nightly.toml", "name"]);
    assert_eq!(project.run().ids(), [2]);
}

#[test]
fn a_job_keeps_its_state_when_its_whole_folder_is_moved() {
    let project = Project::of_ids(1..=2).with("source.limit", 1);
    project.run();
    let parent = tempfile::tempdir().unwrap();
    let moved = parent.path().join("moved");
    std::fs::rename(project.root(), &moved).unwrap();
    assert_eq!(Invocation::new(&moved, "run nightly.toml --json").finish().summary().ids(), [2]);
}

#[test]
fn rejects_are_packed_if_their_name_says_so() {
    let project =
        Project::of_lines("first\n").with("on_error", "reject").with("rejects", "bad.jsonl.zst");
    project.unset("track.field");
    project.command("run").finish().exits(3);
    project.append("orders.jsonl", "second\n");
    project.command("run").finish().exits(3);
    let packed = std::fs::read(project.path("bad.jsonl.zst")).unwrap();
    let text = String::from_utf8(zstd::decode_all(&*packed).unwrap()).unwrap();
    assert!(text.lines().count() == 2 && text.contains("second"), "{text}");
}

#[test]
fn a_disabled_job_says_so_and_does_nothing() {
    let project = Project::of_ids([1]).with("enabled", false);
    project.ok("run").says(&["disabled"]);
    assert!(project.files_under("out").is_empty());
}

#[test]
fn what_pasting_leaves_in_a_job_is_named() {
    let project = Project::of_lines("{\"_id\": 1}\n");
    let clean = project.job_text();
    for (pasted, cause) in [
        (clean.replace("field =", "field\u{a0}="), "non-breaking"),
        (clean.replace("\"_id\"", "“_id”"), "curly quotes"),
        (clean.replace('\n', "\r"), "carriage return"),
        (format!("```toml\n{clean}```\n"), "backticks"),
    ] {
        project.write("nightly.toml", pasted);
        project.fails("run", 2, &[cause]);
    }
}

#[test]
fn a_name_whose_partials_call_each_other_is_refused() {
    let endless =
        r#"{{#*inline "a"}}{{> b}}{{/inline}}{{#*inline "b"}}{{> a}}{{/inline}}{{> a}}.jsonl"#;
    Project::of_lines("").with("target.path", endless).fails("check", 2, &["partials"]);
}

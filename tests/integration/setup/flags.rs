//! `init` with mongoexport's flags.

use bson::doc;

use crate::harness::{Deployment, Invocation, Outcome, Project, SecuredServer};
use crate::harness::{csv_rows, parse_lines, tools};

/// For jobs that are written but never run.
const UNUSED_SOURCE: &str = "--uri mongodb://127.0.0.1:1/shop -c orders";

fn shop() -> Project {
    Project::of((1..=5).map(|id| {
        doc! {"_id": id, "note": "=it's \"new\"", "address": {"city": "Oslo", "zip": id}, "paid": id > 1}
    }))
}

fn source_flags(project: &Project) -> String {
    format!("--uri {} -d {} -c orders", project.uri(), project.orders.database.name())
}

/// What the new job and mongoexport print for these flags.
fn ours_and_theirs(flags: &[&str]) -> (String, String) {
    let project = shop();
    let source = source_flags(&project);
    project.invocation(&format!("init {source}")).args(flags).finish().ok();
    let theirs = Invocation::of(tools::program("mongoexport", "mongo-tools"), project.root());
    let theirs = theirs.args(source.split(' ')).args(flags).finish().ok();
    (project.invocation("run orders.toml").finish().ok().stdout, theirs.stdout)
}

fn init(project: &Project<()>, flags: &str) -> Outcome {
    project.invocation(&format!("init {flags}")).finish()
}

#[test]
fn the_job_prints_the_json_that_mongoexport_prints() {
    let query = "{\"paid\": true,\n \"note\": \"=it's \\\"new\\\"\"}";
    let (ours, theirs) = ours_and_theirs(&["--query", query, "-f", "address.city", "--limit=3"]);
    assert_eq!(parse_lines(&ours), parse_lines(&theirs));
    assert_eq!(ours.lines().count(), 3);

    let (ours, theirs) = ours_and_theirs(&["--jsonArray", "--jsonFormat=canonical"]);
    let [ours, theirs] =
        [ours, theirs].map(|text| serde_json::from_str::<serde_json::Value>(&text).unwrap());
    assert_eq!(ours, theirs);
}

#[test]
fn the_job_prints_the_csv_that_mongoexport_prints() {
    let (ours, theirs) = ours_and_theirs(&["--type=csv", "--fields=note,address.zip,address.city"]);
    assert_eq!(csv_rows(&ours), csv_rows(&theirs));
}

#[test]
fn without_a_type_the_extension_of_out_gives_the_format() {
    let project = shop();
    for (job, out, start) in [("a", "a.CSV", "_id\n1\n"), ("b", "b.json", "{\"_id\":1}\n")] {
        let flags = format!("{} -f _id -o {out}", source_flags(&project));
        project.invocation(&format!("init {job}.toml {flags}")).finish().ok();
        project.invocation(&format!("run {job}.toml")).finish().ok();
        assert!(project.read(out).replace('\r', "").starts_with(start), "{}", project.read(out));
    }
}

#[test]
fn a_flag_of_mongoexports_that_is_not_taken_is_answered_with_what_to_do() {
    let project = Project::of_lines("");
    for (flag, advice) in
        [("--sort {a:1}", "track.field"), ("--skip=5", "start_after"), ("--ssl", "of --uri")]
    {
        init(&project, &format!("{UNUSED_SOURCE} {flag}")).exits(2).says(&[advice]);
    }
}

#[test]
fn out_is_plain_text_and_starts_at_the_working_folder() {
    let project = shop();
    let out = r#"{{run}} "it's" \ {{{a}}}.json"#;
    let init = project.invocation(&format!("init jobs/new.toml {}", source_flags(&project)));
    init.args(["--out", out]).finish().ok();
    project.invocation("run jobs/new.toml").finish().ok();
    assert_eq!(parse_lines(&project.read(out)).len(), 5);
}

#[test]
fn a_password_becomes_a_variable_that_the_job_then_signs_in_with() {
    let project = SecuredServer::shared().project();
    project.orders.insert_ids([1]);
    let encoded = SecuredServer::ENCODED_PASSWORD;
    let in_uri = format!("--uri {}", project.uri().replace('@', &format!(":{encoded}@")));
    let (hosts, database) = (SecuredServer::shared().hosts(), project.orders.database.name());
    let by_flags = format!("--host {hosts} -d {database} -u reader");
    for (job, login) in [("a.toml", in_uri), ("b.toml", by_flags)] {
        let init = project.invocation(&format!("init {job} {login} -c orders")).finish().ok();
        init.says(&["set SOURCE_PASSWORD"]).hides(encoded).hides(SecuredServer::PASSWORD);
        assert!(!project.read(job).contains("a%2"));
        let run = project.invocation(&format!("run {job}"));
        run.env("SOURCE_PASSWORD", SecuredServer::PASSWORD).finish().ok().shows(&[r#"{"_id":1}"#]);
    }
}

#[test]
fn no_secret_is_saved_wherever_in_a_uri_it_stands() {
    for (flags, variable) in [
        ("--uri mongodb://me:x@hunter2/y@127.0.0.1:1/shop", "SOURCE_PASSWORD"),
        ("--port 1 -d shop -u me -p hunter2", "SOURCE_PASSWORD"),
        (
            "--uri mongodb://me:x@127.0.0.1:1/shop?authMechanismProperties=AWS_SESSION_TOKEN:hunter2",
            "SOURCE_AUTHMECHANISMPROPERTIES",
        ),
        ("--port 1 -d shop -o mysql://me:hunter2@127.0.0.1:1/copy", "TARGET_PASSWORD"),
        ("--port 1 -d shop -o postgres://127.0.0.1:1/copy?password=hunter2", "TARGET_PASSWORD"),
    ] {
        let project = Project::of_lines("");
        init(&project, &format!("-c orders {flags}")).ok().says(&[variable]).hides("hunter2");
        let job = project.read("orders.toml");
        assert!(job.contains(&format!("${{{variable}}}")) && !job.contains("hunter2"), "{job}");
    }
}

#[test]
fn a_misplaced_uri_is_not_repeated_with_its_password() {
    let project = Project::of_lines("");
    for args in ["init a.toml", "init --port", "run", "serve", ""] {
        let args = format!("{args} mongodb://me:hunter2@127.0.0.1:1/shop");
        project.invocation(args.trim()).finish().exits(2).says(&["mongodb://"]).hides("hunter2");
    }
}

#[test]
fn a_user_is_not_dropped_beside_a_uri_in_a_variable() {
    init(&Project::of_lines(""), "--uri ${SHOP} -d shop -c orders -u me").fails(2, &["--username"]);
}

#[test]
fn a_file_that_exists_is_left_alone() {
    let project = Project::of_lines("");
    init(&project, &format!("nightly.toml {UNUSED_SOURCE}")).fails(2, &["never overwrites"]);
    assert_eq!(project.read("nightly.toml"), project.job_text());
}

#[test]
fn too_few_or_bad_flags_are_explained_and_nothing_is_written() {
    let project = Project::of_lines("");
    for (flags, fact) in [
        (String::new(), "--collection"),
        ("--port 1 -c orders".to_owned(), "--db"),
        (format!("{UNUSED_SOURCE} --query {{a:"), "query"),
        (format!("{UNUSED_SOURCE} -q {{a:1}}"), "--query"),
        (format!("{UNUSED_SOURCE} -o s3://me:hunter2@bucket/key"), "environment"),
        ("-c orders mongodb://me:hunter2@127.0.0.1:1/shop".to_owned(), "--uri"),
        ("-c orders --uri mongodb://me:hunter2?@127.0.0.1:1/shop".to_owned(), "%3F"),
    ] {
        init(&project, &flags).fails(2, &[fact]).hides("hunter2");
    }
    assert_eq!(project.files_under("").len(), 2);
}

//! For generated documents, paths, transforms, modes and targets, a masked value appears nowhere.

use bson::{Bson, Document, doc};
use fastrand::Rng;

use super::{assert_omits, collect_files, collect_reports};
use crate::harness::{Engine, Project, SqlDatabase};

/// Starts every masked value.
const SECRET: &str = "classified";
const CASES_PER_TEST: u64 = 15;

/// Puts `value` at `path`, which is split into nested and dotted names at random.
fn nest_value(random: &mut Rng, path: &[&str], value: Bson, may_flatten: bool) -> Document {
    let length = if may_flatten { random.usize(1..=path.len()) } else { 1 };
    let (name, rest) = path.split_at(length);
    if rest.is_empty() {
        return doc! {name.join("."): value};
    }
    let inner = nest_value(random, rest, value, may_flatten);
    doc! {name.join("."): if may_flatten && random.bool() { Bson::from(vec![inner]) } else { inner.into() }}
}

/// The transforms that take the field at `path` to a mask.
fn generate_transforms(random: &mut Rng, path: &[&str], is_nested_plainly: bool) -> String {
    let (mut path, mut actions) =
        (Vec::from_iter(path.iter().map(|name| name.to_string())), Vec::new());
    for step in 0..random.usize(0..3) {
        let old = path.join(".");
        match random.usize(0..4) {
            0 => {
                *path.last_mut().unwrap() = format!("renamed{step}");
                actions.push(format!("rename = {{ '{old}' = '{}' }}", path.join(".")));
            }
            1 if path[0] != "_id" => {
                path.insert(0, format!("group{step}"));
                actions.push(format!("aggregate = {{ into = 'group{step}', skip = ['divisor'] }}"));
            }
            2 if is_nested_plainly => {
                path = vec![format!("copy{step}")];
                actions.push(format!("set = {{ copy{step} = 'this.{old}' }}"));
                actions.push(format!("ignore = ['{old}']"));
            }
            _ => actions.push("ignore = ['unrelated']".to_owned()),
        }
    }
    let masked = path[..random.usize(1..=path.len())].join(".");
    // A document without a `divisor` fails here, with its masked value in the error.
    let failure = "(() => { throw new Error(JSON.stringify(this)) })()";
    actions.insert(0, format!("set = {{ divisor = 'this.divisor ?? {failure}' }}"));
    actions.push(format!(
        "mask = {{ '{masked}' = '{}' }}",
        random.choice(["hash", "email", "redact"]).unwrap()
    ));
    actions.join("\n[[transform]]\n")
}

/// Returns whether the job exported anything. A job may be rejected instead, but must not leak then.
fn check_case(seed: u64) -> bool {
    let random = &mut Rng::with_seed(seed);
    let path =
        random.choice([&["_id"][..], &["_id"], &["email"], &["a", "b"], &["a", "b", "c"]]).unwrap();
    let mode = random.choice(["new", "new", "all", "changes"]).unwrap();
    let is_tracked = mode == "new" && random.bool();
    let is_nested_plainly = is_tracked || random.bool();
    let project = Project::new()
        .with("track.mode", mode)
        .with("on_error", random.choice(["stop", "reject"]).unwrap())
        .transform(&generate_transforms(random, path, is_nested_plainly));
    project.set_env("EXPORTER_MASK_KEY", "key");
    if is_tracked {
        project.set("track.field", path.join("."));
    }
    match random
        .choice([
            "{{run}}.jsonl",
            "{{run}}.csv",
            "{{run}}.bson",
            "{{run}}-{{first}}.jsonl",
            "sqlite",
        ])
        .unwrap()
    {
        "sqlite" => drop(SqlDatabase::for_project(Engine::Sqlite, &project)),
        name => project.set("target.path", format!("out/{name}")),
    }
    let format_id =
        |n: i32| if path == ["_id"] { format!("{SECRET}-{n}") } else { format!("id-{n}") };
    let mut insert = |n: i32, divisor: Option<i32>| {
        let mut document = doc! {"_id": format_id(n), "divisor": divisor};
        document.extend(nest_value(
            random,
            path,
            format!("{SECRET}-{n}").into(),
            !is_nested_plainly,
        ));
        project.orders.insert([document]);
    };
    let (mut shown, mut has_exported) = (String::new(), false);
    let mut run = |command: &str| {
        let outcome = project.command(command).finish();
        has_exported |= outcome.status.success();
        shown.extend([outcome.stdout, outcome.stderr]);
    };
    [3, 4, 5].into_iter().for_each(|n| insert(n, Some(1)));
    run("run -v --limit 2");
    insert(1, Some(1));
    project.orders.delete(format_id(3));
    run("run -v --log-format json");
    insert(6, None);
    run("run --json");
    insert(2, Some(1));
    if !project.list("history --all").is_empty() {
        shown += &collect_reports(&project, &format_id(random.choice([4, 6]).unwrap()));
    }
    assert_omits(
        &(shown + &collect_files(&project)),
        SECRET,
        &format!("seed {seed}:\n{}", project.job_text()),
    );
    has_exported
}

fn check_cases(first_seed: u64) {
    let exported_count =
        (first_seed..first_seed + CASES_PER_TEST).filter(|&seed| check_case(seed)).count();
    assert!(exported_count as u64 > CASES_PER_TEST / 2, "only {exported_count} jobs were valid");
}

#[test]
fn masked_value_appears_nowhere_for_the_first_seeds() {
    check_cases(0);
}

#[test]
fn masked_value_appears_nowhere_for_further_seeds() {
    check_cases(1_000);
}

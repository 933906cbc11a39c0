//! Random writes, kills, resumes and resets, during and after the first copy. The target must end
//! equal to the script applied to the source.

use std::collections::BTreeSet;
use std::time::Duration;

use bson::{Bson, Document, doc};
use fastrand::Rng;

use super::{documents, following, mongo_target};
use crate::harness::{Engine, Project, SqlDatabase, sorted};

const SCRIPT: &str = "for (let copy = 0; copy < this.n % 3; copy++) loadTo(this.n % 2 ? 'odd' : 'even', {n: this.n, copy}); loadTo('shared', {_id: 'g' + this.n % 15, n: this.n % 15, copy: 0})";
const STEPS: [&str; 5] = ["written", "prepared", "intended", "published", "done"];
const IDS: i32 = 40;

/// What `SCRIPT` gives for one output, as `_id|n|copy`.
fn expected(source: &[Document], output: &str) -> Vec<String> {
    if output == "shared" {
        let groups: BTreeSet<i32> =
            source.iter().map(|document| document.get_i32("n").unwrap() % 15).collect();
        return sorted(Vec::from_iter(groups.iter().map(|group| format!("g{group}/m|{group}|0"))));
    }
    let mut rows = Vec::new();
    for document in source {
        let [id, n] = ["_id", "n"].map(|field| document.get_i32(field).unwrap());
        for copy in (0..n % 3).filter(|_| (n % 2 == 1) == (output == "odd")) {
            rows.push(format!("{id}/m{}|{n}|{copy}", if copy == 0 { "" } else { "/2" }));
        }
    }
    sorted(rows)
}

fn write_at_random(orders: &mongodb::sync::Collection<Document>, random: &mut Rng) {
    for _ in 0..random.u8(1..8) {
        let (id, n) = (doc! {"_id": random.i32(0..IDS)}, doc! {"n": random.i32(0..600)});
        match random.u8(..3) {
            0 => drop(orders.delete_one(id).run().unwrap()),
            1 => drop(orders.replace_one(id, n).upsert(true).run().unwrap()),
            _ => drop(orders.update_one(id, doc! {"$set": n}).run().unwrap()),
        }
    }
}

fn explore(project: &Project, seed: u64, rows: impl Fn(&str) -> Vec<String>) {
    let mut random = Rng::with_seed(seed);
    for round in 0..3 {
        for _ in 0..10 {
            let command = project.command(&format!("run --limit {}", random.u8(3..15)));
            let (running, patience) = match random.u8(..4) {
                0 => (command.spawn(), Duration::from_millis(random.u64(10..150))),
                1 => (command.spawn(), Duration::from_secs(600)),
                _ => {
                    let step = STEPS[random.usize(..STEPS.len())];
                    (command.env("EXPORTER_CRASH_AT", step).spawn(), Duration::from_secs(600))
                }
            };
            write_at_random(&project.orders.collection, &mut random);
            let outcome = running.kill_after(patience);
            assert!(outcome.was_killed() || outcome.status.success(), "seed {seed}: {outcome}");
        }
        project.drain();
        let source = documents(&project.orders.database, "orders");
        for output in ["odd", "even", "shared"] {
            assert_eq!(
                sorted(rows(output)),
                expected(&source, output),
                "seed {seed}, round {round}"
            );
        }
        let points = project.list("history").len();
        project.ok(&if round == 0 {
            "reset".to_owned()
        } else {
            format!("resume --point {points}")
        });
        write_at_random(&project.orders.collection, &mut random);
    }
}

fn scripted() -> Project {
    let source = Project::of((0..IDS).map(|id| doc! {"_id": id, "n": id}));
    following(source).script("model", "id_postfix = '/m'", SCRIPT)
}

#[test]
fn a_mongodb_target_ends_equal_to_the_script_applied_to_the_source() {
    for seed in 1..=2 {
        let project = scripted();
        let target = mongo_target(&project);
        let text = |value: &Bson| value.as_str().map_or(value.to_string(), str::to_owned);
        let row = |record: &Document| Vec::from_iter(record.values().map(text)).join("|");
        explore(&project, seed, |output| documents(&target, output).iter().map(row).collect());
    }
}

#[test]
fn a_postgresql_target_ends_equal_to_the_script_applied_to_the_source() {
    for seed in 3..=4 {
        let project = scripted();
        let sql = SqlDatabase::for_project(Engine::Postgres, &project);
        explore(&project, seed, |output| {
            sql.query(&format!("SELECT _id, n, \"copy\" FROM {output}"))
        });
    }
}

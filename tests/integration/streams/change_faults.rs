//! `mode = "changes"` when the collection, the oplog or the servers do not stay as they were.

use std::time::Duration;

use bson::{Document, doc};
use mongodb::options::WriteConcern;

use super::{documents, following, insert, mongo_target, numbered, operations};
use crate::harness::{
    Deployment, Engine, FailPoint, Mongod, Project, ReplicaSet, ShardedCluster, SqlDatabase, tools,
    wait_until,
};

fn admin(client: &mongodb::sync::Client, command: Document) {
    client.database("admin").run_command(command).run().unwrap();
}

#[test]
fn a_drop_stops_the_job_and_after_reset_the_target_equals_the_source() {
    let project = following(Project::of_ids(1..=3));
    let sql = SqlDatabase::for_project(Engine::Postgres, &project);
    project.run();
    project.orders.drop_collection();
    project.fails("run", 1, &["dropped", "create it again"]);
    project.orders.insert_ids([2, 7]);
    project.fails("run", 1, &["dropped", "exporter reset"]);
    project.ok("reset");
    assert_eq!(project.run().read, 4, "two copies and two deletes");
    assert_eq!(sql.query("SELECT _id FROM orders ORDER BY 1"), ["2", "7"]);
}

#[test]
fn a_rename_stops_the_job_even_if_it_is_taken_back() {
    let project = following(Project::of_ids(1..=3));
    let target = mongo_target(&project);
    project.run();
    project.orders.delete(1);
    let (here, away) = (project.orders.namespace(), project.orders.namespace() + "_old");
    for (from, to) in [(&here, &away), (&away, &here)] {
        let rename = doc! {"renameCollection": from, "to": to, "writeConcern": {"w": "majority"}};
        admin(&project.orders.client, rename);
    }
    project.fails("run", 1, &["renamed", "exporter reset"]);
    project.ok("reset");
    project.run();
    assert_eq!(documents(&target, "orders"), numbered(2..=3));
}

#[test]
fn idle_runs_keep_a_token_fresh_and_lost_history_stops_the_job_with_the_way_out() {
    let mongod = tools::exact_program("mongod", tools::MONGODB);
    let set = ReplicaSet::start_program(&mongod, "rs", 1, &["--oplogSize=1", "--syncdelay=1"]);
    let [busy, lazy] = [(); 2].map(|()| following(Project::on(&set)));
    let target = mongo_target(&lazy);
    for project in [&busy, &lazy] {
        project.orders.insert_ids(1..=2);
        project.run();
    }
    lazy.orders.delete(1);
    let oplog = set.client().database("local").collection::<Document>("oplog.rs");
    let end = |order: i32| {
        let entry = oplog.find_one(doc! {}).sort(doc! {"$natural": order}).run();
        entry.unwrap().unwrap().get_timestamp("ts").unwrap()
    };
    let last_seen = end(-1);
    wait_until("the oplog has rolled over", || {
        insert(&busy, "noise", [doc! {"text": "x".repeat(100_000)}]);
        busy.assert_nothing_new();
        end(1) > last_seen
    });
    busy.orders.insert_ids([3]);
    assert_eq!(operations(&busy.run()), ["insert 3"]);
    for _ in 0..2 {
        lazy.fails("run", 1, &["oplog", "exporter reset"]);
    }
    lazy.ok("reset");
    lazy.run();
    assert_eq!(documents(&target, "orders"), numbered([2]));
}

#[test]
fn a_standalone_server_is_told_how_to_get_change_streams() {
    let server = Mongod::start();
    let project = following(Project::on(&server));
    project.orders.insert_ids([1]);
    project.fails("check", 2, &["replica set", "--replSet"]);
    project.fails("run", 2, &["replica set", "--replSet"]);
}

#[test]
fn a_stream_that_breaks_is_opened_again_where_it_was() {
    let project = following(Project::of_ids([1]));
    project.run();
    project.orders.insert_ids(2..=3);
    let fault = FailPoint::on_commands(&project, &["getMore"], 2, doc! {"closeConnection": true});
    assert_eq!(operations(&project.run()), ["insert 2", "insert 3"]);
    assert_eq!(fault.hits(), 2);
}

#[test]
fn no_change_is_lost_to_slow_replication_or_a_step_down() {
    let set = ReplicaSet::start(3);
    let project = following(Project::on(&set));
    project.orders.insert_ids([1]);
    // This write precedes the stream's start, yet a majority read does not see it.
    set.hold_secondaries();
    let unreplicated = project.orders.collection.insert_one(doc! {"_id": 2});
    unreplicated.write_concern(WriteConcern::nodes(1)).run().unwrap();
    let running = project.command("run").spawn();
    std::thread::sleep(Duration::from_secs(1));
    set.release_secondaries();
    running.finish().ok();
    project.orders.insert_ids([3]);
    let running = project.command("run").spawn();
    set.step_down();
    running.finish().ok();
    project.orders.insert_ids([4]);
    project.run();
    assert_eq!(project.exported_ids(), [1, 2, 3, 4]);
}

#[test]
fn a_sharded_collection_is_mirrored() {
    let cluster = ShardedCluster::start();
    let project = following(Project::on(&cluster));
    cluster.shard_by_hash(&project.orders.namespace(), "_id");
    project.orders.insert_ids(1..=20);
    let target = mongo_target(&project);
    project.run();
    project.orders.insert_ids(21..=30);
    (1..=5).for_each(|id| project.orders.delete(id));
    (6..=10).for_each(|id| project.orders.update(id, doc! {"v": id}));
    project.run();
    assert_eq!(documents(&target, "orders"), documents(&project.orders.database, "orders"));
}

#[test]
fn going_back_and_forth_across_a_reset_deletes_nothing_that_the_source_has() {
    let project = following(Project::of_ids(1..=3));
    let target = mongo_target(&project);
    project.run();
    project.orders.update(1, doc! {"v": 1});
    project.ok("reset");
    project.run_with("--limit 2");
    for _ in 0..2 {
        project.ok("resume --point 2");
        project.run();
        assert_eq!(documents(&target, "orders"), documents(&project.orders.database, "orders"));
    }
}

#[test]
fn a_first_copy_that_is_retried_misses_no_delete() {
    let project = following(Project::of_ids(1..=3));
    let target = mongo_target(&project);
    let unconfirmed = doc! {"writeConcernError": {"code": 91, "errmsg": "shutting down"}};
    let writes = ["insert", "update", "bulkWrite"];
    let fault = FailPoint::on_commands(&project, &writes, 1000, unconfirmed);
    let running = project.command("run").spawn();
    wait_until("the copy is written", || documents(&target, "orders").len() == 3);
    project.orders.delete(2);
    assert!(fault.hits() > 0);
    running.finish().ok();
    // The delete may have come after the bound that the first run fixed.
    project.run();
    assert_eq!(documents(&target, "orders"), numbered([1, 3]));
}

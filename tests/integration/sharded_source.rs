//! A collection on two shards whose shard key, `zone`, is not `_id`.

use std::sync::{LazyLock, Mutex};

use bson::doc;

use crate::harness::{Engine, Project, ShardedCluster, SqlDatabase};

fn create_project() -> Project {
    // A shard takes part in only one move of a chunk at a time.
    static CLUSTER: LazyLock<Mutex<ShardedCluster>> =
        LazyLock::new(|| ShardedCluster::start().into());
    let cluster = CLUSTER.lock().unwrap();
    let project = Project::on(&*cluster);
    cluster.shard_at_zero(&project.orders.namespace(), "zone");
    project
}

/// Moves a document to the other shard, in a transaction that first writes another collection.
fn change_shard_key(project: &Project, id: i32, from: i32, to: i32) {
    let mut session = project.orders.client.start_session().run().unwrap();
    session.start_transaction().run().unwrap();
    let audit = project.orders.database.collection("audit");
    audit.insert_many((0..3).map(|_| doc! {"zone": from})).session(&mut session).run().unwrap();
    let update = project
        .orders
        .collection
        .update_one(doc! {"_id": id, "zone": from}, doc! {"$set": {"zone": to}});
    assert_eq!(update.session(&mut session).run().unwrap().modified_count, 1);
    session.commit_transaction().run().unwrap();
}

#[test]
fn change_of_shard_key_keeps_the_row_and_never_ends_on_a_delete_record() {
    let mirror = create_project().with("track.mode", "changes");
    mirror.orders.database.create_collection("audit").run().unwrap();
    mirror.orders.insert([
        doc! {"_id": 1, "zone": -1},
        doc! {"_id": 2, "zone": 1},
        doc! {"_id": 3, "zone": 1},
    ]);
    mirror.write("files.toml", mirror.job_text().replace("out/", "log/"));
    let target = SqlDatabase::for_project(Engine::Sqlite, &mirror);
    let run_both =
        || (mirror.run(), mirror.invocation("run files.toml --json").finish().summary()).1;
    run_both();

    // The other collection is on one of the shards, so one of these moves has its insert first.
    change_shard_key(&mirror, 1, -1, 5);
    change_shard_key(&mirror, 2, 1, -5);
    mirror.orders.delete(3);
    let records = run_both().records();
    assert_eq!(target.query("SELECT _id, zone FROM orders ORDER BY 1"), ["1|5", "2|-5"]);
    let ends_on_delete = |id: i32| {
        records.iter().rfind(|record| record["_id"] == id).unwrap()["_metadata"]["operation"]
            == "delete"
    };
    assert_eq!([1, 2, 3].map(ends_on_delete), [false, false, true]);
}

#[test]
fn id_that_appears_on_a_second_shard_fails_run_and_verify() {
    for field in ["_id", "at"] {
        let project = create_project().with("track.field", field);
        project.orders.insert((75..=79).map(|id| doc! {"_id": id, "zone": -1, "at": 1}));
        project.run();
        project.orders.insert([doc! {"_id": 77, "zone": 1, "at": 1}]);
        project.fails("run", 1, &["two documents", "_id 77"]);
        project.fails("verify", 1, &["two documents", "_id 77"]);
        project.orders.collection.delete_one(doc! {"_id": 77, "zone": 1}).run().unwrap();
        project.assert_nothing_new();
    }
}

#[test]
fn id_on_two_shards_never_overwrites_a_row() {
    for (key, value) in [("track.field", "at"), ("track.mode", "changes")] {
        let project = create_project().with(key, value);
        let target = SqlDatabase::for_project(Engine::Sqlite, &project);
        project.orders.insert([doc! {"_id": 77, "zone": -1, "at": 1}]);
        project.run();
        project.orders.insert([doc! {"_id": 77, "zone": 1, "at": 2}]);
        project.fails("run", 1, &["two documents", "_id 77"]);
        assert_eq!(target.query("SELECT zone FROM orders"), ["-1"]);
    }
}

#[test]
fn ids_on_two_shards_are_compared_exactly_and_matched_under_the_collation() {
    let project = create_project()
        .with("track.field", "at")
        .with("source.query", r#"{status: "active"}"#)
        .with("source.collation", r#"{locale: "en", strength: 2}"#);
    let _target = SqlDatabase::for_project(Engine::Sqlite, &project);
    let create = |id, zone, status| doc! {"_id": id, "zone": zone, "at": 1, "status": status};
    project.orders.insert([create("a", -1, "active"), create("A", 1, "active")]);
    assert_eq!(project.run().written, 2);
    project.orders.insert([create("b", -1, "active"), create("b", 1, "Active")]);
    project.fails("run", 1, &["two documents"]);
}

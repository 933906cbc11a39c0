//! `mode = "changes"`: what reaches files and databases.

use bson::doc;
use mongodb::IndexModel;
use mongodb::options::IndexOptions;
use serde_json::json;

use super::{documents, following, mongo_target, numbered, operations};
use crate::harness::{Engine, Project, SqlDatabase, keys_of_every_type};

/// Inserts 4, updates 1, replaces 2 and deletes 3.
fn change_in_every_way(project: &Project) {
    project.orders.insert([doc! {"_id": 4, "v": "inserted"}]);
    project.orders.update(1, doc! {"v": "updated"});
    project.orders.collection.replace_one(doc! {"_id": 2}, doc! {"v": "replaced"}).run().unwrap();
    project.orders.delete(3);
}

#[test]
fn files_get_a_copy_and_then_each_change_with_its_operation() {
    let project = following(Project::of_ids(1..=3));
    assert_eq!(operations(&project.run()), ["copy 1", "copy 2", "copy 3"]);
    change_in_every_way(&project);
    project.ok("run --dry-run").shows(&["4 documents"]);
    let run = project.run();
    assert_eq!(operations(&run), ["insert 4", "update 1", "update 2", "delete 3"]);
    assert_eq!(run.records()[1]["v"], "updated");
    project.assert_nothing_new();
}

#[test]
fn every_database_mirrors_every_kind_of_change() {
    for engine in [Engine::Sqlite, Engine::Postgres, Engine::MySql] {
        let project = following(Project::of_ids(1..=3));
        let sql = SqlDatabase::for_project(engine, &project);
        project.run();
        change_in_every_way(&project);
        assert_eq!(project.ok("run --json").json()["deleted"], 1);
        let rows = sql.query("SELECT _id, v FROM orders ORDER BY 1");
        assert_eq!(rows, ["1|updated", "2|replaced", "4|inserted"], "{engine:?}");
        project.orders.delete(4);
        project.run();
        assert_eq!(sql.query("SELECT count(*) FROM orders"), ["2"], "{engine:?}");
    }
    let project = following(Project::of_ids(1..=3));
    let target = mongo_target(&project);
    project.run();
    change_in_every_way(&project);
    project.run();
    assert_eq!(documents(&target, "orders"), documents(&project.orders.database, "orders"));
}

#[test]
fn the_first_copy_resumes_and_joins_the_stream_with_no_gap() {
    let project = following(Project::of_ids([2, 4, 6])).with("source.limit", 2);
    assert_eq!(operations(&project.run()), ["copy 2", "copy 4"]);
    project.orders.insert_ids([1]);
    project.orders.update(2, doc! {"v": 1});
    project.orders.delete(4);
    let rest: Vec<_> = project.drain().iter().flat_map(operations).collect();
    assert_eq!(rest, ["copy 6", "insert 1", "update 2", "delete 4"]);
    project.assert_nothing_new();
}

#[test]
fn a_collection_that_starts_empty_is_followed() {
    let project = following(Project::new());
    project.orders.create(doc! {});
    project.assert_nothing_new();
    project.orders.insert_ids([1]);
    assert_eq!(operations(&project.run()), ["insert 1"]);
}

#[test]
fn child_tables_follow_their_document() {
    let project =
        following(Project::of((1..=2).map(|id| doc! {"_id": id, "items": [{"n": 1}, {"n": 2}]})))
            .with("target.child_tables", json!(["items"]));
    let sql = SqlDatabase::for_project(Engine::Postgres, &project);
    project.run();
    project.orders.update(1, doc! {"items": [{"n": 9}]});
    project.orders.delete(2);
    project.run();
    assert_eq!(sql.query("SELECT _parent_id, _index, n FROM orders_items"), ["1|0|9"]);
}

#[test]
fn script_outputs_follow_their_document_unless_on_delete_keeps_them() {
    let code = "for (const n of this.list) loadTo(this.to, {n});
                function onDelete(id) { return id != 3 }";
    let project =
        following(Project::of((1..=4).map(|id| doc! {"_id": id, "to": "a", "list": [1, 2]})))
            .script("spread", "", code);
    let target = mongo_target(&project);
    project.run();
    project.orders.update(1, doc! {"list": [5]});
    project.orders.update(2, doc! {"to": "b"});
    project.orders.delete(3);
    project.orders.delete(4);
    project.run();
    let kept = [doc! {"_id": 1, "n": 5}, doc! {"_id": 3, "n": 1}, doc! {"_id": "3/2", "n": 2}];
    assert_eq!(documents(&target, "a"), kept);
    assert_eq!(documents(&target, "b"), [doc! {"_id": 2, "n": 1}, doc! {"_id": "2/2", "n": 2}]);
    project.ok("reset");
    project.run();
    assert_eq!(documents(&target, "a"), kept);
}

#[test]
fn a_document_comes_and_goes_with_the_query_and_only_our_own_rows_are_deleted() {
    let project =
        following(Project::of([doc! {"_id": 1, "paid": true}, doc! {"_id": 2}, doc! {"_id": 3}]))
            .with("source.query", "{paid: true}");
    let target = mongo_target(&project);
    target.collection("orders").insert_many(numbered([3, 9])).run().unwrap();
    project.run();
    project.orders.update(1, doc! {"paid": false});
    project.orders.update(2, doc! {"paid": true});
    project.orders.delete(3);
    project.orders.insert_ids([4]);
    let expected = [doc! {"_id": 2, "paid": true}, doc! {"_id": 3}, doc! {"_id": 9}];
    project.run();
    assert_eq!(documents(&target, "orders"), expected);
    project.ok("reset");
    project.run();
    assert_eq!(documents(&target, "orders"), expected);
}

#[test]
fn files_hear_of_a_document_that_stops_matching_and_changes_pass_through_the_pipeline() {
    let project = following(Project::of([doc! {"_id": 1, "paid": true}, doc! {"_id": 2}]))
        .with("source.query", "{paid: true}")
        .with("source.pipeline", "[{$set: {seen: 1}}]");
    project.run();
    project.orders.update(1, doc! {"paid": false});
    project.orders.delete(2);
    project.orders.insert([doc! {"_id": 3, "paid": true}]);
    let run = project.run();
    assert_eq!(operations(&run), ["delete 1", "insert 3"]);
    assert_eq!(run.records()[1]["seen"], 1);
}

#[test]
fn a_nine_megabyte_set_arrives() {
    let project = following(Project::of_ids([1]));
    project.run();
    project.orders.update(1, doc! {"big": "x".repeat(9 << 20)});
    assert_eq!(project.run().records()[0]["big"].as_str().unwrap().len(), 9 << 20);
}

#[test]
fn a_transaction_arrives_once_it_commits_even_when_the_limit_cuts_it() {
    let project = following(Project::of_ids([9])).with("source.limit", 2);
    project.run();
    let mut session = project.orders.client.start_session().run().unwrap();
    let majority = mongodb::options::WriteConcern::majority();
    session.start_transaction().write_concern(majority).run().unwrap();
    project.orders.collection.insert_many(numbered(1..=3)).session(&mut session).run().unwrap();
    project.assert_nothing_new();
    session.commit_transaction().run().unwrap();
    assert_eq!(operations(&project.run()), ["insert 1", "insert 2"]);
    assert_eq!(operations(&project.run()), ["insert 3"]);
}

#[test]
fn a_resume_point_replays_the_changes_since() {
    let project = following(Project::of_ids(1..=3));
    project.run();
    change_in_every_way(&project);
    let changes = operations(&project.run());
    project.ok("resume --point 2");
    assert_eq!(operations(&project.run()), changes);
    project.fails("resend --run 2", 2, &["resume --point"]);
}

#[test]
fn a_rejected_change_is_retried_as_the_document_is_now() {
    let project = following(Project::of_ids([1])).with("on_error", "reject").script(
        "s",
        "",
        "if (this.bad) throw new Error('bad'); loadToX(this)",
    );
    let target = mongo_target(&project);
    project.run();
    project.orders.update(1, doc! {"bad": true});
    project.command("run").finish().exits(3);
    assert_eq!(documents(&target, "X"), numbered([1]));
    project.write("s.js", "loadToX(this)");
    project.run_with("--retry-rejects");
    assert_eq!(documents(&target, "X"), [doc! {"_id": 1, "bad": true}]);
}

#[test]
fn values_can_change_places_under_a_unique_index() {
    let project = following(Project::of([doc! {"_id": 1, "k": 1}, doc! {"_id": 2, "k": 2}]));
    let unique = IndexOptions::builder().unique(true).build();
    let index = IndexModel::builder().keys(doc! {"k": 1}).options(unique).build();
    project.orders.collection.create_index(index).run().unwrap();
    let target = mongo_target(&project);
    project.run();
    for (id, k) in [(1, 0), (2, 1), (1, 2)] {
        project.orders.update(id, doc! {"k": k});
    }
    project.run();
    assert_eq!(documents(&target, "orders"), documents(&project.orders.database, "orders"));
    let names = target.collection::<bson::Document>("orders").list_index_names().run().unwrap();
    assert_eq!(names, ["_id_", "k_1"]);
}

#[test]
fn a_csv_file_has_the_operation_in_a_column() {
    let project = following(Project::of_ids([1])).with("target.path", "out/{{run}}.csv");
    project.run();
    project.orders.delete(1);
    assert_eq!(
        Vec::from_iter(project.run().text().lines()),
        ["_id,_metadata.operation", "1,delete"]
    );
}

#[test]
fn ids_of_every_type_are_updated_and_deleted() {
    let ids = keys_of_every_type();
    let source = || following(Project::of(ids.iter().map(|id| doc! {"_id": id})));
    let (to_sql, to_mongo) = (source(), source());
    let sql = SqlDatabase::for_project(Engine::Postgres, &to_sql);
    let target = mongo_target(&to_mongo);
    for project in [&to_sql, &to_mongo] {
        project.run();
        project.orders.collection.update_many(doc! {}, doc! {"$set": {"v": 1}}).run().unwrap();
        assert_eq!(project.run().written, ids.len() as u64);
        project.orders.collection.delete_many(doc! {}).run().unwrap();
        project.run();
    }
    assert_eq!(sql.query("SELECT count(*) FROM orders"), ["0"]);
    assert_eq!(documents(&target, "orders"), []);
}

#[test]
fn unwound_records_follow_their_document_even_without_their_id() {
    let project = following(Project::of([doc! {"_id": 1, "n": [1, 2, 3]}]))
        .with("source.pipeline", "[{$unwind: '$n'}, {$unset: '_id'}]");
    let target = mongo_target(&project);
    project.run();
    project.orders.update(1, doc! {"n": [4, 5]});
    project.run();
    // A dropped `_id` is restored from the identity, where every whole number is a long.
    assert_eq!(
        documents(&target, "orders"),
        [doc! {"_id": 1_i64, "n": 4}, doc! {"_id": "1/2", "n": 5}]
    );
    project.orders.update(1, doc! {"n": []});
    project.ok("reset");
    project.run();
    assert_eq!(documents(&target, "orders"), []);
}

#[test]
fn a_backlog_of_many_batches_ends_as_the_source_does() {
    let project = following(Project::of_ids([0]));
    let target = mongo_target(&project);
    project.run();
    let orders = &project.orders.collection;
    project.orders.insert_ids(1..=12_000);
    orders.update_many(doc! {"_id": {"$mod": [2, 0]}}, doc! {"$set": {"v": 1}}).run().unwrap();
    orders.delete_many(doc! {"_id": {"$mod": [3, 0]}}).run().unwrap();
    project.orders.insert_ids((0..1000).map(|n| n * 3));
    project.run();
    assert!(documents(&target, "orders") == documents(&project.orders.database, "orders"));
}

#[test]
fn what_cannot_follow_changes_is_refused_at_load() {
    let project = following(Project::of_ids([1])).with("target.operation", "insertOne");
    mongo_target(&project);
    project.fails("run", 2, &["mirrors the source"]);
    let from_file = Project::of_lines("").with("track.mode", "changes");
    from_file.unset("track.field");
    from_file.fails("run", 2, &["MongoDB source"]);
}

#[test]
fn a_record_with_its_own_documents_id_outlives_another_document_that_gave_it() {
    let project = following(Project::of([doc! {"_id": 1}, doc! {"_id": 2, "parent": 1}]));
    let project =
        project.script("threads", "", "loadTo('threads', {_id: this.parent ?? this._id})");
    let target = mongo_target(&project);
    project.run();
    for (deleted, left) in [(2, 1), (1, 0)] {
        project.orders.delete(deleted);
        project.run();
        assert_eq!(documents(&target, "threads").len(), left);
    }
}

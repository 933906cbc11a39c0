//! Several collections or outputs, with tables, names, schemas and rejects.

use bson::doc;
use serde_json::Value;

use super::of_collections;
use crate::harness::{Engine, Project, SqlDatabase};

#[test]
fn names_that_differ_in_case_never_share_a_table() {
    let project = of_collections([("Orders", doc! {"_id": 1}), ("orders", doc! {"_id": 1})]);
    for engine in [Engine::Sqlite, Engine::MySql] {
        let database = SqlDatabase::for_project(engine, &project);
        for command in ["check", "run"] {
            project.fails(command, 2, &["`Orders` and `orders`", "share the table"]);
        }
        assert!(database.tables().is_empty());
    }
    let database = SqlDatabase::for_project(Engine::Postgres, &project);
    project.run();
    assert_eq!(["Orders", "orders"].map(|table| database.rows(table).len()), [1, 1]);
}

#[test]
fn a_collection_never_shares_a_child_table() {
    let project = of_collections([("orders", doc! {"items": [1]}), ("orders_items", doc! {})]);
    SqlDatabase::for_project(Engine::Sqlite, &project);
    project.set("target.child_tables", ["items"]);
    project.fails("run", 2, &["the `items` of `orders` and `orders_items`"]);
}

#[test]
fn a_computed_output_is_named_after_each_of_its_collections() {
    let project = of_collections([("a", doc! {"to": "x"}), ("b", doc! {"to": "x"})])
        .with("target.path", "out/{{collection}}-{{output}}.jsonl")
        .script("route", "", "loadTo(this.to, this)");
    assert_eq!(project.run().file_names(), ["a-x.jsonl", "b-x-00002.jsonl"]);
}

#[test]
fn two_collections_cannot_overwrite_one_file() {
    of_collections([("a", doc! {}), ("b", doc! {})])
        .with("track.mode", "all")
        .with("target.if_exists", "overwrite")
        .script("join", "", "loadTo('all', this)")
        .fails("check", 2, &["both write `all`", "overwritten"]);
}

#[test]
fn the_ddl_keeps_the_tables_that_a_run_leaves_alone() {
    let project = of_collections([("customers", doc! {}), ("orders", doc! {"_id": 1})])
        .with("target.schema_path", "shop.sql");
    SqlDatabase::for_project(Engine::Sqlite, &project);
    project.run();
    project.orders.insert_ids([2]);
    project.run();
    assert_eq!(project.read("shop.sql").matches("CREATE TABLE").count(), 2);
}

#[test]
fn a_json_schema_defines_each_output_that_has_columns() {
    let project = of_collections([("customers", doc! {}), ("orders", doc! {})])
        .with("target.schema_path", "shop.json");
    project.orders.database.create_collection("archive").run().unwrap();
    project.run();
    let schema: Value = serde_json::from_str(&project.read("shop.json")).unwrap();
    assert_eq!(
        Vec::from_iter(schema["$defs"].as_object().unwrap().keys()),
        ["customers", "orders"]
    );
    assert!(schema.get("properties").is_none(), "{schema}");
}

#[test]
fn rejects_across_tables_need_keys_so_that_a_retry_repeats_nothing() {
    let project = Project::of([doc! {"_id": 1, "total": -1}]).with("on_error", "reject").script(
        "both",
        "",
        "loadTo('log', this); loadTo('paid', this)",
    );
    let database = SqlDatabase::for_project(Engine::Sqlite, &project);
    database.execute(
        "CREATE TABLE log (_id INT, total INT);
         CREATE TABLE paid (_id INT PRIMARY KEY, total INT CHECK (total > 0))",
    );
    project.fails("run", 2, &["`log`", "no unique key"]);
    database.execute("CREATE UNIQUE INDEX one_each ON log (_id)");
    project.command("run").finish().exits(3);
    project.orders.update(1, doc! {"total": 1});
    project.run_with("--retry-rejects");
    assert_eq!(
        database.query("SELECT total FROM log UNION ALL SELECT total FROM paid"),
        ["1", "1"]
    );
}

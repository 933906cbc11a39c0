//! Child tables with scripts, changes and file sources.

use bson::doc;

use crate::harness::{Project, SqlDatabase, TableKind, test_on};

test_on!([sqlite, postgres, mysql] [
    the_child_rows_of_a_scripts_records_follow_changes_through_crashes,
    an_id_that_comes_twice_keeps_only_its_last_child_rows,
]);

fn with_items<Source>(kind: TableKind, project: &Project<Source>) -> SqlDatabase {
    let TableKind::Sql(engine) = kind else { unreachable!() };
    project.set("target.child_tables", ["items"]);
    SqlDatabase::for_project(engine, project)
}

fn the_child_rows_of_a_scripts_records_follow_changes_through_crashes(kind: TableKind) {
    let parcel = |sku: &str| doc! {"items": [{"sku": sku}, {"sku": "box"}]};
    let orders = (1..=4).map(|id| doc! {"_id": id, "parcels": [parcel("a"), parcel("b")]});
    let code = "if (!this.cancelled) for (const it of this.parcels) loadTo('parcels', it)";
    let project = Project::of(orders).with("track.mode", "changes").script("split", "", code);
    let database = with_items(kind, &project);
    assert_eq!(project.run().written, 8);

    project.orders.update(1, doc! {"parcels": [{"items": [{"sku": "c"}]}]});
    project.orders.delete(2);
    project.orders.update(3, doc! {"cancelled": true});
    project.crash_at("intended");
    project.crash_at("published");
    project.assert_nothing_new();
    assert_eq!(database.query("SELECT _id FROM parcels ORDER BY 1"), ["1", "4", "4/2"]);
    assert_eq!(
        database.query("SELECT _parent_id, _index, sku FROM parcels_items ORDER BY 1, 2"),
        ["1|0|c", "4|0|a", "4|1|box", "4/2|0|b", "4/2|1|box"]
    );
}

fn an_id_that_comes_twice_keeps_only_its_last_child_rows(kind: TableKind) {
    let lines = r#"{"_id": 1, "items": [{"sku": "old"}]}
        {"_id": 2, "items": [{"sku": "kept"}]}
        {"_id": 1, "items": []}
    "#;
    let project = Project::of_file("orders.jsonl", lines);
    let database = with_items(kind, &project);
    project.run();
    assert_eq!(database.query("SELECT _parent_id, sku FROM orders_items"), ["2|kept"]);
}

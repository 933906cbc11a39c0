//! Following changes, into tables of any key, and into targets that could not show them.

use bson::spec::BinarySubtype;
use bson::{Binary, Bson, DateTime, doc};

use crate::harness::{Engine, MongoDatabase, Project, SqlDatabase, TableKind, Tabular, test_on};

test_on!([sqlite, postgres, mysql][a_users_table_follows_changes_whatever_the_type_of_its_id]);

fn following() -> Project {
    let order = doc! {"_id": 1, "total": 5, "at": DateTime::from_millis(0)};
    Project::of([order]).with("track.mode", "changes")
}

fn a_users_table_follows_changes_whatever_the_type_of_its_id(kind: TableKind) {
    let bytes = |last: u8| Binary { subtype: BinarySubtype::Generic, bytes: vec![b'\'', 0, last] };
    let (time, binary) = match kind {
        TableKind::Sql(Engine::Postgres) => ("timestamptz", "bytea"),
        TableKind::Sql(Engine::MySql) => ("datetime(3)", "varbinary(9)"),
        _ => ("datetime", "blob"),
    };
    let cases: [(&str, [Bson; 2]); 5] = [
        ("decimal(10,0)", [7.into(), 8.into()]),
        ("double precision", [0.1.into(), 0.2.into()]),
        ("varchar(20)", ["it's a \\\t".into(), "".into()]),
        (time, [1, 2].map(|millis| DateTime::from_millis(millis).into())),
        (binary, [1, 2].map(|last| bytes(last).into())),
    ];
    for (id_type, [gone, changed]) in cases {
        let orders = [&gone, &changed].map(|id| doc! {"_id": id, "items": ["old"]});
        let table = Tabular::of(kind, orders)
            .with("track.mode", "changes")
            .with("target.child_tables", ["items"]);
        table.database().execute(&format!(
            "CREATE TABLE orders (_id {id_type} PRIMARY KEY);
             CREATE TABLE orders_items (_parent_id {id_type}, _index int, value text)"
        ));
        table.run();
        table.orders.delete(gone);
        table.orders.update(changed, doc! {"items": ["new"]});
        table.run();
        let count = table.database().query("SELECT count(*) FROM orders");
        let items = table.database().query("SELECT value FROM orders_items");
        assert_eq!([count, items].concat(), ["1", "new"], "{id_type}");
    }
}

#[test]
fn listed_columns_must_show_what_was_deleted() {
    let project = following().with("target.path", "out/{{run}}.csv");
    for columns in [["_id", "total"], ["_metadata", "total"]] {
        project.set("target.columns", columns);
        project.fails("run", 2, &["`_id` and `_metadata.operation`"]);
    }
    project.set("target.columns", ["_id", "total", "_metadata.operation"]);
    project.run();
    project.orders.delete(1);
    assert_eq!(project.run().text(), "_id,total,_metadata.operation\n1,,delete\n");
}

#[test]
fn a_mirror_that_does_not_overwrite_is_refused() {
    let [sql, mongo] = [(); 2].map(|()| following().with("target.overwrite", false));
    SqlDatabase::for_project(Engine::Sqlite, &sql);
    MongoDatabase::for_project(&mongo);
    for project in [sql, mongo] {
        project.fails("check", 2, &["overwrite = false", "never wrote"]);
    }
}

#[test]
fn a_table_without_a_unique_id_is_refused_before_it_gets_a_row() {
    for columns in ["_id INT, total INT", "_id INT, total INT UNIQUE", "total INT"] {
        let project = following();
        let database = SqlDatabase::for_project(Engine::Sqlite, &project);
        database.execute(&format!("CREATE TABLE orders ({columns}, _extra JSON)"));
        project.fails("run", 2, &["no unique `_id`"]);
        assert!(database.rows("orders").is_empty());
    }
}

#[test]
fn a_time_series_is_neither_mirrored_nor_replaced() {
    let project = following().with("target.at_least_once", true);
    let target = MongoDatabase::for_project(&project);
    target.command(doc! {"create": "orders", "timeseries": {"timeField": "at"}});
    project.fails("run", 2, &["time-series", "cannot be replaced"]);
    project.ok("reset");
    project.set("track.mode", "all");
    project.set("target.replace", true);
    project.fails("run", 2, &["time-series", "cannot be replaced"]);
    assert!(target.documents().is_empty());
}

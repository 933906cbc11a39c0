//! `verify`, `check` and `--dry-run` against a database.

use bson::doc;

use crate::harness::{Engine, TableKind, Tabular, test_on};

test_on!([sqlite, postgres, mysql] [
    verify_lists_the_rows_that_the_target_has_lost,
    check_verify_and_a_dry_run_write_nothing,
]);

#[track_caller]
fn missing_and_waiting(table: &Tabular, exit_code: i32) -> [u64; 2] {
    let report = table.command("verify --json").finish().exits(exit_code).json();
    ["missing", "waiting"].map(|count| report[count].as_u64().unwrap())
}

fn verify_lists_the_rows_that_the_target_has_lost(kind: TableKind) {
    let table = Tabular::new(kind);
    table.orders.generate(1..=10_000, doc! {"_id": "$n"});
    table.run_with("--limit 9990");
    assert_eq!(missing_and_waiting(&table, 0), [0, 10]);
    table.database().execute("DELETE FROM orders WHERE _id IN (417, 9418)");
    assert_eq!(missing_and_waiting(&table, 4), [2, 10]);
    table.command("verify").finish().exits(4).shows(&["417", "9418"]);
    table.database().execute("DROP TABLE orders");
    assert_eq!(missing_and_waiting(&table, 4), [9_990, 10]);
}

fn check_verify_and_a_dry_run_write_nothing(kind: TableKind) {
    let table = Tabular::of(kind, [doc! {"_id": 1}]);
    for command in ["check", "verify", "run --dry-run"] {
        table.ok(command);
        assert_eq!(table.files_under(""), [table.path("nightly.toml")], "{command}");
        assert!(table.database().tables().is_empty(), "{command}");
    }
}

#[test]
fn a_rejected_document_is_not_missing_from_the_target() {
    let table = Tabular::new(TableKind::Sql(Engine::Sqlite)).with("on_error", "reject");
    table.orders.insert_as_latin_1([doc! {"_id": 1, "note": "caf?"}, doc! {"_id": 2}]);
    table.command("run").finish().exits(3);
    assert_eq!(missing_and_waiting(&table, 0), [0, 0]);
}

#[test]
fn check_names_a_database_that_does_not_exist() {
    for engine in [Engine::Postgres, Engine::MySql] {
        let table = Tabular::of(TableKind::Sql(engine), [doc! {"_id": 1}]);
        table.set("target.uri", table.database().uri() + "_typo");
        table.fails("check", 2, &["_typo", "create the database"]);
    }
}

#[test]
fn check_refuses_a_file_that_is_not_a_sqlite_database() {
    let table = Tabular::of(TableKind::Sql(Engine::Sqlite), [doc! {"_id": 1}]);
    table.write("out/warehouse.db", "Some notes, which a run must leave alone.");
    table.fails("check", 1, &["warehouse.db", "not a database"]);
}

#[test]
fn verify_finds_nothing_missing_from_a_table_whose_ids_are_decimals() {
    let table = Tabular::of(TableKind::Sql(Engine::MySql), [doc! {"_id": 1}]);
    table.database().execute("CREATE TABLE orders (_id DECIMAL(10,2) PRIMARY KEY)");
    table.run();
    assert_eq!(missing_and_waiting(&table, 0), [0, 0]);
}

//! A table that the user made is written as it stands.

use bson::{DateTime, Document, doc};
use serde_json::json;

use crate::harness::{
    Engine, TableKind, Tabular, decimal, extra_of, integers, json_lines, test_on,
};

test_on!([sqlite, postgres, mysql] [
    fields_find_their_columns_and_the_table_is_not_changed,
    a_field_with_no_column_fails_its_record_unless_there_is_an_extra_column,
    rows_that_break_a_constraint_are_rejected_alone,
    a_clash_in_another_unique_key_never_overwrites_that_row,
    the_tables_own_key_decides_which_row_is_replaced,
    a_table_with_no_column_for_any_field_is_refused,
]);

fn made_as(
    kind: TableKind,
    columns: &str,
    documents: impl IntoIterator<Item = Document>,
) -> Tabular {
    let table = Tabular::of(kind, documents);
    table.database().execute(&format!("CREATE TABLE orders ({columns})"));
    table
}

#[track_caller]
fn rejected(table: &Tabular) -> Vec<i32> {
    table.set("on_error", "reject");
    table.command("run").finish().exits(3);
    integers(&json_lines(&table.files_under("rejects")), "sourceId")
}

fn fields_find_their_columns_and_the_table_is_not_changed(kind: TableKind) {
    let columns = "id INTEGER DEFAULT 99, _id VARCHAR(30) PRIMARY KEY, address_city VARCHAR(20), unit_price DECIMAL(6,2)";
    let table = made_as(
        kind,
        columns,
        [doc! {"_id": 1, "address": {"city": "Oslo"}, "unitPrice": decimal("1.25")}],
    );
    let before = table.database().columns("orders");
    table.run();
    table.ok("reset");
    table.run();
    assert_eq!(table.database().query("SELECT * FROM orders"), ["99|1|Oslo|1.25"]);
    assert_eq!(table.database().columns("orders"), before);
    table.ok("verify");
}

fn a_field_with_no_column_fails_its_record_unless_there_is_an_extra_column(kind: TableKind) {
    let table = made_as(kind, "_id BIGINT PRIMARY KEY", [doc! {"_id": 417, "coupon": "x"}]);
    table.fails("run", 1, &["417", "coupon", "_extra"]);
    table.database().execute("ALTER TABLE orders ADD COLUMN _extra JSON");
    assert_eq!(table.run_counting_extra(), 1);
    assert_eq!(json!(extra_of(&table.rows()[0])), json!({"coupon": "x"}));
}

fn rows_that_break_a_constraint_are_rejected_alone(kind: TableKind) {
    let documents = (1..=1_000).map(|id| match id {
        1 | 500 | 501 => doc! {"_id": id, "qty": -1},
        1_000 => doc! {"_id": id},
        _ => doc! {"_id": id, "qty": 1},
    });
    let table =
        made_as(kind, "_id BIGINT PRIMARY KEY, qty INTEGER NOT NULL CHECK (qty > 0)", documents);
    table.fails("run", 1, &["_id 1\n", "refused"]);
    assert!(table.rows().is_empty());
    assert_eq!(rejected(&table), [1, 500, 501, 1_000]);
    assert_eq!(table.rows().len(), 996);
}

fn a_clash_in_another_unique_key_never_overwrites_that_row(kind: TableKind) {
    for key in ["PRIMARY KEY", "UNIQUE"] {
        let columns = format!("mail VARCHAR(9) UNIQUE, _id BIGINT {key}");
        let documents =
            [(1, "a"), (2, "a"), (3, "b")].map(|(id, mail)| doc! {"_id": id, "mail": mail});
        let table = made_as(kind, &columns, documents);
        assert_eq!(rejected(&table), [2], "{key}");
        assert_eq!(table.column("_id"), ["1", "3"], "{key}");
    }
}

fn the_tables_own_key_decides_which_row_is_replaced(kind: TableKind) {
    let documents =
        [(1, "a"), (2, "b"), (3, "a")].map(|(id, sku)| doc! {"_id": id, "sku": sku, "qty": id});
    let table = made_as(kind, "sku VARCHAR(9) PRIMARY KEY, qty INTEGER", documents);
    table.run();
    assert_eq!(table.database().query("SELECT * FROM orders ORDER BY 1"), ["a|3", "b|2"]);
}

fn a_table_with_no_column_for_any_field_is_refused(kind: TableKind) {
    made_as(kind, "other INTEGER", [doc! {"_id": 1}]).fails("run", 2, &["`orders`", "column"]);
}

#[test]
fn a_value_that_the_database_would_round_or_cut_fails_its_record() {
    for (engine, time) in [(Engine::Postgres, "TIMESTAMP(0)"), (Engine::MySql, "DATETIME")] {
        let documents = [
            doc! {"_id": 1, "price": 1.25, "qty": 2.0, "at": DateTime::from_millis(1_000), "code": "abc", "ratio": 0.5},
            doc! {"_id": 2, "price": 1.255},
            doc! {"_id": 3, "qty": 2.5},
            doc! {"_id": 4, "qty": 40_000},
            doc! {"_id": 5, "at": DateTime::from_millis(1_500)},
            doc! {"_id": 6, "code": "abcd"},
            doc! {"_id": 7, "ratio": 0.123_456_789_012},
        ];
        let columns = format!(
            "_id BIGINT PRIMARY KEY, price DECIMAL(6,2), qty SMALLINT, at {time}, code VARCHAR(3), ratio FLOAT(24)"
        );
        let table = made_as(TableKind::Sql(engine), &columns, documents);
        assert_eq!(rejected(&table), [2, 3, 4, 5, 6, 7], "{engine:?}");
        assert_eq!(
            table.database().query("SELECT * FROM orders"),
            ["1|1.25|2|1970-01-01 00:00:01|abc|0.5"]
        );
    }
}

#[test]
fn a_mysql_double_with_fixed_places_is_not_left_to_round() {
    let documents = [doc! {"_id": 1, "price": 1.25}, doc! {"_id": 2, "price": 1.255}];
    let table = made_as(
        TableKind::Sql(Engine::MySql),
        "_id BIGINT PRIMARY KEY, price DOUBLE(6,2)",
        documents,
    );
    assert_eq!(rejected(&table), [2]);
}

#[test]
fn a_mysql_key_that_ignores_case_never_makes_two_ids_one_row() {
    let documents = [doc! {"_id": "A", "n": 1}, doc! {"_id": "a", "n": 2}];
    let table =
        made_as(TableKind::Sql(Engine::MySql), "_id VARCHAR(9) PRIMARY KEY, n INT", documents);
    table.fails("run", 1, &["unique key"]);
}

#[test]
fn a_mysql_table_without_transactions_is_refused() {
    let table = Tabular::of(TableKind::Sql(Engine::MySql), [doc! {"_id": 1}]);
    table.database().execute("CREATE TABLE orders (_id BIGINT) ENGINE = MyISAM");
    table.fails("check", 2, &["InnoDB"]);
    table.fails("run", 2, &["InnoDB"]);
}

#[test]
fn a_deferred_postgres_constraint_rejects_its_row_and_not_the_commit() {
    let columns =
        "_id BIGINT PRIMARY KEY, parent BIGINT REFERENCES orders DEFERRABLE INITIALLY DEFERRED";
    let documents = [(1, 1), (2, 9), (3, 1)].map(|(id, parent)| doc! {"_id": id, "parent": parent});
    assert_eq!(rejected(&made_as(TableKind::Sql(Engine::Postgres), columns, documents)), [2]);
}

#[test]
fn postgres_takes_rows_through_a_view_and_under_row_level_security() {
    let table = Tabular::of(TableKind::Sql(Engine::Postgres), [doc! {"_id": 1}]);
    let (database, user) = (table.database(), &table.database().name);
    database.execute(&format!(
        "CREATE USER {user}; GRANT ALL ON SCHEMA public TO {user};
         CREATE TABLE orders (_id int PRIMARY KEY); ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
         CREATE POLICY everyone ON orders USING (true); CREATE VIEW inbox AS TABLE orders;
         GRANT ALL ON orders, inbox TO {user}"
    ));
    table.set("target.uri", database.uri().replace("postgres@", &format!("{user}@")));
    table.run();
    table.orders.insert_ids([2]);
    table.set("target.table", "inbox");
    table.run();
    assert_eq!(table.column("_id"), ["1", "2"]);
}

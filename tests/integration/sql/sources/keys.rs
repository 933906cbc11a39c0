//! Keys that are hard to give back to the database, or to compare.

use super::{exported, shop};
use crate::harness::{Engine, range};

on_every_engine!(
    keys_of_every_type_lose_and_repeat_nothing,
    null_and_tied_keys_lose_and_repeat_nothing,
    composite_keys_are_compared_as_rows,
    a_composite_key_may_hold_nulls,
    a_row_whose_tracked_column_changes_is_exported_again,
    a_repeated_key_is_an_error_even_among_keys_that_sort_as_one,
    a_row_whose_transaction_commits_after_a_run_is_exported_by_the_next,
    thousands_of_late_rows_with_composite_keys_are_found,
    start_after_takes_a_key_in_the_columns_type,
);

/// The rows at odd places come first, one a run. The others then arrive, most of them late.
#[track_caller]
fn assert_each_once(
    engine: Engine,
    columns: &str,
    settings: &[(&str, serde_json::Value)],
    rows: &[&str],
) {
    let (project, database) = shop(engine, &format!("CREATE TABLE orders (n INT, {columns})"));
    settings.iter().for_each(|(key, value)| project.set(key, value.clone()));
    for parity in [1, 0] {
        let rows = rows.iter().enumerate().filter(|(n, _)| n % 2 == parity);
        let rows: Vec<String> = rows.map(|(n, row)| format!("({n}, {row})")).collect();
        database.execute(&format!("INSERT INTO orders VALUES {}", rows.join(", ")));
        for _ in &rows {
            assert_eq!(
                project.run_with("--limit 1").written,
                1,
                "{columns}: {:?}",
                exported(&project)
            );
        }
        project.assert_nothing_new();
    }
    assert_eq!(exported(&project), range(0..=rows.len() as i32 - 1), "{columns}");
}

fn keys_of_every_type_lose_and_repeat_nothing(engine: Engine) {
    let micros = "'2026-01-01 00:00:00'|'2026-01-01 00:00:00.000001'|'2026-01-01 00:00:00.000002'|'2026-01-01 00:00:00.001'";
    let decimals = "0.00000000000000000001|0.00000000000000000002|1234567890123456.00000000000000000001|1234567890123456.00000000000000000002";
    let floats = "0.1|0.3|16777216|1.0000001";
    let cases: &[(&str, &str)] = match engine {
        Engine::Sqlite => &[
            (
                "",
                "NULL|-1|0.1|0.30000000000000004|9007199254740992|9007199254740993|9e999|''|'1'|char(97, 0, 98)|x''|x'00'",
            ),
            ("TEXT COLLATE NOCASE", "'a'|'B'|'c''?1'|'D'"),
        ],
        Engine::Postgres => &[
            ("timestamptz", micros),
            (
                "timestamp",
                "'-infinity'|'0044-03-15 BC'|'1969-12-31 23:59:59.9999'|'12000-01-01'|'infinity'",
            ),
            ("numeric", decimals),
            ("real", floats),
            ("float8", "'-Infinity'|1|1e300|'NaN'"),
            ("uuid", "gen_random_uuid()|gen_random_uuid()|gen_random_uuid()|gen_random_uuid()"),
            ("bytea", r"''|'\x00'|'\x27'|'0123456789abcdef'"),
            ("text", r"'a\'|'B'|'c''; --'|'é'"),
        ],
        Engine::MySql => &[
            ("DATETIME(6)", micros),
            ("TIMESTAMP(6)", micros),
            ("DECIMAL(40,20)", decimals),
            ("FLOAT", floats),
            ("BIGINT UNSIGNED", "1|9223372036854775807|18446744073709551614|18446744073709551615"),
            ("VARCHAR(9)", r"'a\'|'B :x'|'c''; ?'|'D'"),
            ("VARBINARY(9)", "''|x'00'|x'27'|x'ff'"),
            ("ENUM('z', 'y', 'b', 'a')", "'z'|'y'|'b'|'a'"),
            ("TIME(3)", "'-100:00:00'|'-00:00:00.001'|'09:00:00'|'100:00:00'"),
            ("BIT(64)", "0|1|256|18446744073709551615"),
        ],
    };
    for (kind, keys) in cases {
        let keys: Vec<&str> = keys.split('|').collect();
        assert_each_once(engine, &format!("k {kind} PRIMARY KEY"), &[], &keys);
    }
}

fn null_and_tied_keys_lose_and_repeat_nothing(engine: Engine) {
    let text = if engine == Engine::Sqlite { "TEXT COLLATE NOCASE" } else { "VARCHAR(9)" };
    let rows = ["1, NULL", "2, NULL", "3, 'a'", "4, NULL", "5, 'A'", "6, 'A'", "7, 'b'", "8, 'a'"];
    let columns = format!("id INT PRIMARY KEY, k {text}");
    assert_each_once(engine, &columns, &[("track.field", "k".into())], &rows);
}

fn composite_keys_are_compared_as_rows(engine: Engine) {
    let columns = "b VARCHAR(9) NOT NULL, a INT NOT NULL, PRIMARY KEY (a, b)";
    assert_each_once(
        engine,
        columns,
        &[],
        &["'a', 1", "'z', 1", "'a', 2", "'b', 2", "'c', 2", "'a', 3"],
    );
}

fn a_composite_key_may_hold_nulls(engine: Engine) {
    let rows =
        ["NULL, 1", "NULL, NULL", "NULL, 2", "NULL, 3", "1, 1", "1, NULL", "2, NULL", "2, 0"];
    assert_each_once(engine, "a INT, b INT", &[("source.key", ["a", "b"].into())], &rows);
}

fn a_row_whose_tracked_column_changes_is_exported_again(engine: Engine) {
    let (project, database) = shop(
        engine,
        "CREATE TABLE orders (n INT PRIMARY KEY, version INT); INSERT INTO orders VALUES (1, 5), (2, 5), (3, 5)",
    );
    project.set("track.field", "version");
    project.run();
    database.execute(
        "UPDATE orders SET version = 6 WHERE n = 1; UPDATE orders SET version = 4 WHERE n = 3",
    );
    assert_eq!(project.run().late, 1);
    assert_eq!(exported(&project), [1, 1, 2, 3, 3]);
    project.assert_nothing_new();
}

fn a_repeated_key_is_an_error_even_among_keys_that_sort_as_one(engine: Engine) {
    let text = if engine == Engine::Sqlite { "TEXT COLLATE NOCASE" } else { "VARCHAR(9)" };
    let (project, _) = shop(
        engine,
        &format!("CREATE TABLE orders (k {text}); INSERT INTO orders VALUES ('a'), ('A'), ('a')"),
    );
    project.set("track.field", "k");
    project.fails("run", 1, &["two rows have the same `k`", "`key`"]);
}

fn a_row_whose_transaction_commits_after_a_run_is_exported_by_the_next(engine: Engine) {
    let (project, database) =
        shop(engine, "CREATE TABLE orders (n INT PRIMARY KEY); INSERT INTO orders VALUES (1), (3)");
    database.commit_after("INSERT INTO orders VALUES (2)", || assert_eq!(project.run().written, 2));
    assert_eq!(project.run().late, 1);
    assert_eq!(exported(&project), [1, 2, 3]);
    project.assert_nothing_new();
}

fn thousands_of_late_rows_with_composite_keys_are_found(engine: Engine) {
    let (project, database) = shop(
        engine,
        "CREATE TABLE orders (a INT, n INT, PRIMARY KEY (a, n)); INSERT INTO orders VALUES (9, 0)",
    );
    project.run();
    let rows: Vec<String> = (1..=2_500).map(|n| format!("({}, {n})", n % 7)).collect();
    database.execute(&format!("INSERT INTO orders VALUES {}", rows.join(", ")));
    assert_eq!(project.run().late, 2_500);
    assert_eq!(exported(&project), range(0..=2_500));
}

fn start_after_takes_a_key_in_the_columns_type(engine: Engine) {
    let (project, _) = shop(
        engine,
        "CREATE TABLE orders (n INT PRIMARY KEY, day DATE); \
         INSERT INTO orders VALUES (1, NULL), (2, '2026-01-01'), (3, '2026-01-02')",
    );
    project.set("track.field", "day");
    project.set("track.start_after", "ISODate('2026-01-01')");
    if engine == Engine::Sqlite {
        project.fails("run", 2, &["is not a value of `day`"]);
        project.set("track.start_after", "'2026-01-01'");
    }
    project.run();
    assert_eq!(exported(&project), [3]);
}

#[test]
fn a_key_column_may_be_widened_but_another_type_stops_the_job() {
    for (engine, alter) in [(Engine::Postgres, "ALTER k TYPE"), (Engine::MySql, "MODIFY k")] {
        let (project, database) = shop(
            engine,
            "CREATE TABLE orders (n INT, k INT PRIMARY KEY); INSERT INTO orders VALUES (1, 1), (2, 2)",
        );
        project.run();
        database.execute(&format!("ALTER TABLE orders {alter} BIGINT"));
        project.assert_nothing_new();
        database.execute(&format!(
            "ALTER TABLE orders {alter} DECIMAL(30); INSERT INTO orders VALUES (3, 3)"
        ));
        project.fails("run", 1, &["`k` has another type", "resume --after"]);
        project.ok("resume --after 2");
        project.run();
        project.assert_nothing_new();
        assert_eq!(exported(&project), [1, 2, 3]);
    }
}

//! Queries, whole tables, other databases as the target, and connections that fail.

use bson::doc;

use super::{exported, shop};
use crate::harness::{Engine, Loss, MongoDatabase, SqlDatabase, SqlProxy, range};

on_every_engine!(
    a_query_is_tracked_by_its_key,
    mode_all_needs_no_key_and_keeps_equal_rows_apart,
    an_updated_row_replaces_its_document_in_mongodb,
    a_table_is_copied_to_another_sql_database,
    odd_names_are_quoted,
    check_gives_the_statement_that_makes_a_missing_index,
    a_dry_run_shows_the_sql,
);

const ORDERS: &str = "CREATE TABLE orders (n INT PRIMARY KEY, version INT, note VARCHAR(9)); \
    INSERT INTO orders VALUES (1, 1, 'a'), (3, 1, 'b'), (4, 1, NULL)";

fn a_query_is_tracked_by_its_key(engine: Engine) {
    let (project, database) = shop(engine, ORDERS);
    project.unset("source.table");
    project.set(
        "source.sql",
        "SELECT n, UPPER(note) AS loud FROM orders WHERE note IS NOT NULL -- why\n;",
    );
    project.set("source.key", ["n"]);
    assert_eq!(project.run().written, 2);
    database.execute("INSERT INTO orders VALUES (2, 1, 'c'), (5, 1, 'd')");
    assert_eq!(project.run().late, 1);
    assert_eq!(exported(&project), [1, 2, 3, 5]);
    assert_eq!(project.exported()[0], serde_json::json!({"n": 1, "loud": "A"}));
}

fn mode_all_needs_no_key_and_keeps_equal_rows_apart(engine: Engine) {
    let (project, _) =
        shop(engine, "CREATE TABLE orders (n INT); INSERT INTO orders VALUES (1), (1), (1)");
    project.set("track.mode", "all");
    let target = SqlDatabase::for_project(Engine::Sqlite, &project);
    project.run();
    project.run();
    assert_eq!(target.query("SELECT n FROM orders"), ["1", "1", "1"]);
}

fn an_updated_row_replaces_its_document_in_mongodb(engine: Engine) {
    let (project, database) = shop(engine, ORDERS);
    project.set("track.field", "version");
    let target = MongoDatabase::for_project(&project);
    project.run();
    database.execute("UPDATE orders SET version = 2, note = 'new' WHERE n = 3");
    assert_eq!(project.run().written, 1);
    assert_eq!(target.documents().len(), 3);
    let updated = target.orders().count_documents(doc! {"_id": 3, "note": "new"}).run();
    assert_eq!(updated.unwrap(), 1);
    project.ok("verify");
}

fn a_table_is_copied_to_another_sql_database(engine: Engine) {
    let (project, _) = shop(engine, ORDERS);
    let other = if engine == Engine::Postgres { Engine::MySql } else { Engine::Postgres };
    let target = SqlDatabase::for_project(other, &project);
    project.run();
    assert_eq!(target.query("SELECT n, note FROM orders ORDER BY n"), ["1|a", "3|b", "4|NULL"]);
    project.assert_nothing_new();
}

fn odd_names_are_quoted(engine: Engine) {
    let (project, _) = shop(
        engine,
        r#"CREATE TABLE "a""b`c'd" ("select ?" INT PRIMARY KEY, n INT); INSERT INTO "a""b`c'd" VALUES (1, 7)"#,
    );
    project.set("source.table", "a\"b`c'd");
    project.run();
    project.assert_nothing_new();
    assert_eq!(exported(&project), [7]);
}

fn check_gives_the_statement_that_makes_a_missing_index(engine: Engine) {
    let (project, database) = shop(engine, ORDERS);
    project.set("track.field", "version");
    let said = project.ok("check").to_string();
    let statement = &said[said.find("CREATE INDEX").expect(&said)..];
    database.execute(statement.lines().next().unwrap());
    assert!(!project.ok("check").to_string().contains("CREATE INDEX"));
}

fn a_dry_run_shows_the_sql(engine: Engine) {
    let (project, _) = shop(engine, ORDERS);
    let said = project.ok("run --dry-run").to_string();
    assert!(said.contains("SELECT") && said.contains("ORDER BY"), "{said}");
}

#[test]
fn mysqls_invisible_columns_are_read_and_a_generated_key_is_tracked() {
    let (project, _) = shop(
        Engine::MySql,
        "SET sql_generate_invisible_primary_key = ON; \
         CREATE TABLE orders (n INT, hidden INT DEFAULT 7 INVISIBLE); INSERT INTO orders VALUES (5)",
    );
    assert_eq!(project.run().records(), [serde_json::json!({"n": 5, "my_row_id": 1, "hidden": 7})]);
    project.assert_nothing_new();
}

#[test]
fn a_lost_connection_is_made_again() {
    for engine in [Engine::Postgres, Engine::MySql] {
        let (project, database) = shop(engine, ORDERS);
        let proxy = SqlProxy::to(database.port());
        project.set("source.uri", database.uri_through(proxy.port));
        proxy.lose(Loss::Reply, &["note"]);
        project.run();
        proxy.wait_for_the_loss();
        assert_eq!(exported(&project), [1, 3, 4]);
    }
}

#[test]
fn a_large_table_with_null_keys_is_read_whole_and_swept() {
    let (project, database) = shop(
        Engine::Postgres,
        "CREATE TABLE orders (n INT PRIMARY KEY, k INT); CREATE INDEX ON orders (k); \
         INSERT INTO orders SELECT n, CASE WHEN n > 60000 THEN n END FROM generate_series(1, 120000) n",
    );
    project.set("track.field", "k");
    project.run();
    database.execute("INSERT INTO orders VALUES (0, 119999)");
    assert_eq!(project.run().late, 1);
    assert_eq!(exported(&project), range(0..=120_000));
}

#[test]
fn a_query_that_never_ends_is_given_up_at_the_timeout() {
    let (project, _) = shop(Engine::Sqlite, ORDERS);
    let endless =
        "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT MAX(n) FROM r";
    project.unset("source.table");
    let project = project.with("source.sql", endless).with("track.mode", "all");
    project.with("timeout", "1s").with("retry_for", "0s").fails("run", 1, &["timed out"]);
}

#[test]
fn a_scan_that_is_cut_off_goes_on_from_its_last_key() {
    // At one row, the function ends the session of any scan that began with the first rows.
    // With statistics, the server follows the index, and sends rows before it gets there.
    let (project, _) = shop(
        Engine::Postgres,
        r"CREATE TABLE orders (n INT PRIMARY KEY); INSERT INTO orders SELECT generate_series(1, 50000);
          ANALYZE orders;
          CREATE FUNCTION cut(n INT) RETURNS boolean STABLE LANGUAGE plpgsql AS $$ BEGIN
              RETURN n = 45000 AND current_query() !~ '>=? E.\d{4}' AND pg_terminate_backend(pg_backend_pid());
          END $$",
    );
    project.unset("source.table");
    let project =
        project.with("source.sql", "SELECT n, cut(n) FROM orders").with("source.key", ["n"]);
    project.set("retry_for", "5s");
    let said = project.ok("run -v").to_string();
    assert!(said.contains("trying again"), "{said}");
    assert_eq!(exported(&project), range(1..=50_000));
}

//! Jobs that cannot work, and what a source may not do.

use super::{exported, shop};
use crate::harness::{Engine, Project, SecuredServer};
use crate::sql::logins::{pem_files, secured_uri};

on_every_engine!(
    a_wrong_table_or_column_is_a_bad_job_that_names_the_nearest,
    a_query_must_be_one_select_with_distinct_names_and_a_key,
    other_key_columns_are_refused_once_the_job_has_run,
);

const ORDERS: &str =
    "CREATE TABLE orders (n INT PRIMARY KEY, total INT); INSERT INTO orders VALUES (1, 5)";

fn a_wrong_table_or_column_is_a_bad_job_that_names_the_nearest(engine: Engine) {
    let (project, _) = shop(engine, ORDERS);
    project.set("track.field", "totl");
    project.fails("run", 2, &["no column `totl`", "did you mean `total`"]);
    project.set("source.table", "order");
    project.fails("run", 2, &["`order` does not exist", "did you mean `orders`"]);
}

fn a_query_must_be_one_select_with_distinct_names_and_a_key(engine: Engine) {
    let (project, database) = shop(engine, ORDERS);
    project.unset("source.table");
    for (sql, fact) in [
        ("SELECT n, total AS n FROM orders", "two columns `n`"),
        ("SELECT n FROM orders", "key = "),
        ("SELECT nothing_here FROM orders", "nothing_here"),
        ("DELETE FROM orders", "one SELECT"),
        ("SELECT n FROM orders; DELETE FROM orders", "one SELECT"),
    ] {
        project.set("source.sql", sql);
        project.fails("run", 2, &[fact]);
    }
    assert_eq!(database.query("SELECT n FROM orders"), ["1"]);
}

fn other_key_columns_are_refused_once_the_job_has_run(engine: Engine) {
    let (project, _) = shop(engine, ORDERS);
    project.run();
    project.set("source.key", ["total"]);
    project.fails("run", 1, &["exporter reset"]);
}

#[test]
fn a_table_of_the_same_name_in_another_database_is_refused() {
    for engine in [Engine::Postgres, Engine::MySql] {
        let ((project, _), (_, other)) = (shop(engine, ORDERS), shop(engine, ORDERS));
        project.run();
        project.set("source.uri", other.uri());
        project.fails("run", 1, &["exporter reset", "--adopt"]);
    }
}

#[test]
fn a_source_checks_the_servers_certificate() {
    for engine in [Engine::Postgres, Engine::MySql] {
        let project =
            Project::of_lines("").with("source.uri", secured_uri(engine, "reader@127.0.0.1", ""));
        pem_files().into_iter().for_each(|(name, contents)| project.write(name, contents));
        ["source.path", "track.field"].into_iter().for_each(|key| project.unset(key));
        let project = project
            .with("source.password", SecuredServer::PASSWORD)
            .with("source.sql", "SELECT 1 AS n")
            .with("source.key", ["n"])
            .with("source.tls_ca", "other-ca.pem");
        project.fails("run", 1, &["certificate"]);
        project.set("source.tls_ca", "ca.pem");
        assert_eq!(project.run().numbers("n"), [1]);
    }
}

#[test]
fn a_missing_sqlite_file_is_not_created() {
    let (project, _) = shop(Engine::Sqlite, ORDERS);
    project.set("source.uri", "sqlite:shap.db");
    project.fails("run", 2, &["does not exist", "did you mean `shop.db`"]);
    assert!(!project.path("shap.db").exists());
}

#[test]
fn mongodbs_keys_are_refused_with_what_to_use() {
    let (project, _) = shop(Engine::Sqlite, ORDERS);
    for (key, advice) in [("source.query", "sql = "), ("source.collection", "`table`")] {
        project.set(key, "{}");
        project.fails("run", 2, &["does not apply to a SQL source", advice]);
        project.unset(key);
    }
}

#[test]
fn a_query_cannot_write() {
    let (project, _) = shop(Engine::Postgres, "CREATE SEQUENCE numbers");
    project.unset("source.table");
    let project = project.with("source.sql", "SELECT nextval('numbers')").with("track.mode", "all");
    project.fails("run", 2, &["read-only"]);
}

#[test]
fn a_user_who_may_only_select_is_enough_and_the_password_is_never_shown() {
    for (engine, owner, password) in
        [(Engine::Postgres, "//postgres@", "PASSWORD"), (Engine::MySql, "//root@", "IDENTIFIED BY")]
    {
        let (project, database) = shop(engine, ORDERS);
        database.execute(&format!("CREATE USER source_reader {password} 'hunter2'"));
        project.set("source.uri", database.uri().replace(owner, "//source_reader:hunter2@"));
        let refused = project.fails("check", 1, &["SELECT"]);
        assert!(!refused.to_string().contains("hunter2"));
        database.execute("GRANT SELECT ON orders TO source_reader");
        assert!(!project.ok("run -v").to_string().contains("hunter2"));
        assert_eq!(exported(&project), [1]);
    }
}

//! Runs that die with a transaction open or a table half changed, and servers that crash.

use bson::doc;
use rustix::process::Signal;

use crate::harness::{
    Engine, Loss, MySql, Postgres, Project, SqlDatabase, SqlProxy, TableKind, Tabular,
};
use crate::harness::{test_on, wait_until};

test_on!([postgres, mysql] [
    a_commit_that_never_reached_the_server_is_ended_there_and_done_again,
    a_frozen_runs_transaction_is_ended_and_can_never_commit,
    a_kill_around_any_change_to_a_table_is_mended_by_the_next_run,
    a_commit_in_doubt_is_not_guessed_at_in_another_database,
]);

fn behind_a_proxy(table: &Tabular) -> SqlProxy {
    let proxy = SqlProxy::to(table.database().port());
    table.set("target.uri", table.database().uri_through(proxy.port));
    proxy
}

/// With no key, a repeated row would show.
fn without_a_key(kind: TableKind) -> Tabular {
    Tabular::of(kind, (1..=3).map(|n| doc! {"_id": n, "n": n})).with("target.columns", ["n"])
}

fn a_commit_that_never_reached_the_server_is_ended_there_and_done_again(kind: TableKind) {
    let table = without_a_key(kind).with("timeout", "20s");
    let proxy = behind_a_proxy(&table);
    proxy.lose(Loss::Request, SqlProxy::COMMIT_OF_ROWS);
    assert_eq!(table.run().written, 3);
    proxy.wait_for_the_loss();
    assert_eq!(table.column("n"), ["1", "2", "3"]);
}

fn a_frozen_runs_transaction_is_ended_and_can_never_commit(kind: TableKind) {
    let table = without_a_key(kind).with("timeout", "20s").with("retry_for", "0s");
    let proxy = behind_a_proxy(&table);
    proxy.lose(Loss::Stall, SqlProxy::COMMIT_OF_ROWS);
    let frozen = table.command("run").spawn();
    proxy.wait_for_the_loss();
    frozen.signal(Signal::STOP);

    // As when a machine hangs, and its job is started elsewhere from a copy of its disk.
    for file in table.files_under("state") {
        let name = crate::harness::file_name(&file);
        table.write(&format!("copy/{name}"), std::fs::read(&file).unwrap());
    }
    table.set("state", "copy");
    assert_eq!(table.run().written, 3);
    frozen.signal(Signal::CONT);
    frozen.finish().exits(1);
    assert_eq!(table.column("n"), ["1", "2", "3"]);
}

fn a_kill_around_any_change_to_a_table_is_mended_by_the_next_run(kind: TableKind) {
    let moments: [&[&str]; 5] = [
        &["ADD COLUMN"],
        &["ADD COLUMN", "_exporter_columns"],
        &["ADD COLUMN", "ALTER TABLE", "_exporter_columns"],
        &["orders_tags", "CREATE TABLE"],
        &["orders_tags", "CREATE TABLE", "_exporter_columns"],
    ];
    for moment in moments {
        let table = Tabular::of(kind, [doc! {"_id": 1, "price": 10, "items": [1]}])
            .with("target.child_tables", ["items", "tags"]);
        table.run();
        table
            .orders
            .insert([doc! {"_id": "b", "price": 10.5, "new": 1, "items": [0.5], "tags": [1]}]);
        let proxy = behind_a_proxy(&table);
        proxy.lose(Loss::Stall, moment);
        let doomed = table.command("run").spawn();
        proxy.wait_for_the_loss();
        drop(doomed);

        table.run();
        let sums = "SELECT SUM(price), SUM(new), SUM(orders_items.value), COUNT(orders_tags.value) FROM orders \
            JOIN orders_items ON orders_items._parent_id = _id LEFT JOIN orders_tags ON orders_tags._parent_id = _id";
        assert_eq!(table.database().query(sums), ["20.5|1|1.5|1"], "{moment:?}");
        assert_eq!(table.database().columns("orders").len(), 4, "{moment:?}");
    }
}

fn a_commit_in_doubt_is_not_guessed_at_in_another_database(kind: TableKind) {
    let (table, other) = (without_a_key(kind), Tabular::new(kind));
    table.crash_at("published");
    table.set("target.uri", other.database().uri());
    table.fails("run", 1, &[&table.database().name, "settle"]);
    table.set("target.uri", table.database().uri());
    table.assert_nothing_new();
}

#[test]
fn a_run_waits_for_a_program_that_has_locked_the_sqlite_file() {
    let table =
        Tabular::of(TableKind::Sql(Engine::Sqlite), [doc! {"_id": 1}]).with("timeout", "1s");
    let holder = table.database().sqlite();
    holder.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let run = table.command("run").spawn();
    wait_until("the run retries", || run.stderr_so_far().contains("locked"));
    drop(holder);
    run.finish().ok();
    assert_eq!(table.column("_id"), ["1"]);
}

const COUNT: &str = "SELECT COUNT(*), COUNT(DISTINCT n) FROM orders";

/// Drains a thousand documents, and calls `crash` on the way.
fn drain_through(uri: String, crash: impl FnOnce()) {
    let project = Project::new()
        .with("target.uri", uri)
        .with("target.columns", ["n"])
        .with("source.limit", 10);
    project.unset("target.path");
    project.orders.generate(1..=1_000, doc! {"_id": "$n", "n": "$n"});
    let drain = project.command("run --drain --json").spawn();
    wait_until("a run has finished", || !drain.stdout_so_far().is_empty());
    crash();
    let runs = drain.finish().says(&["trying again"]).summaries();
    assert_eq!(runs.iter().map(|run| run.written).sum::<u64>(), 1_000);
}

#[test]
fn a_run_outlasts_a_crash_of_postgres() {
    let mut server = Postgres::start();
    drain_through(server.uri() + "/postgres", || {
        server.stop();
        server.start_again();
    });
    assert_eq!(server.sql("postgres", COUNT), "1000\t1000\n");
}

#[test]
fn a_run_outlasts_a_crash_of_mysql() {
    let mut server = MySql::start();
    server.sql("mysql", "CREATE DATABASE shop");
    drain_through(server.uri() + "/shop", || {
        server.stop();
        server.start_again();
    });
    assert_eq!(server.sql("shop", COUNT), "1000\t1000\n");
}

#[test]
fn sqlite_target_syncs_its_directory_after_each_commit() {
    const EXTRA: &str = "3";
    let project = Project::of_lines("{\"_id\": 1}\n");
    let database = SqlDatabase::for_project(Engine::Sqlite, &project);
    database.execute(
        "CREATE TABLE orders (_id INTEGER PRIMARY KEY); CREATE TABLE settings (synchronous);
         CREATE TRIGGER record_setting AFTER INSERT ON orders
         BEGIN INSERT INTO settings SELECT synchronous FROM pragma_synchronous; END",
    );
    project.run();
    assert_eq!(database.query("SELECT synchronous FROM settings"), [EXTRA]);
}

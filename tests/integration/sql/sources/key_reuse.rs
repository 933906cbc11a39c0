//! Tables whose keys restart, and tables that only look as if they had.

use super::{exported, shop};
use crate::harness::{Engine, Project, SqlDatabase, range};

on_every_engine!(
    truncated_table_stops_the_job,
    recreated_table_stops_the_job,
    keys_that_restart_below_the_sample_stop_the_job,
    masked_columns_leave_no_digest_in_the_state,
    table_that_was_seen_empty_stops_the_job_when_its_keys_return,
    updates_deletes_and_a_reload_of_the_same_rows_do_not_stop_the_job,
);

const CREATE: &str = "CREATE TABLE orders (id INTEGER PRIMARY KEY, n INTEGER, status VARCHAR(9));";

/// Rows with the keys 1 to `count`, and `n` from `first_n`.
fn format_insert(count: i32, first_n: i32) -> String {
    let rows = Vec::from_iter(
        (0..count).map(|index| format!("({}, {}, 'new')", index + 1, first_n + index)),
    );
    format!("INSERT INTO orders VALUES {};", rows.join(", "))
}

fn export_five_rows(engine: Engine) -> (Project<()>, SqlDatabase) {
    let (project, database) = shop(engine, &(CREATE.to_owned() + &format_insert(5, 1)));
    project.run();
    (project, database)
}

fn get_truncate(engine: Engine) -> &'static str {
    if engine == Engine::Sqlite { "DELETE FROM orders;" } else { "TRUNCATE orders;" }
}

fn assert_stops_until_reset(project: &Project<()>, new_count: i32) {
    for command in ["run", "verify"] {
        project.fails(command, 1, &["recreated", "reset", "--adopt"]);
    }
    project.ok("reset");
    project.run();
    assert_eq!(exported(project), range(1..=5 + new_count));
}

fn truncated_table_stops_the_job(engine: Engine) {
    for new_count in [1, 5, 9] {
        let (project, database) = export_five_rows(engine);
        database.execute(&format!("{} {}", get_truncate(engine), format_insert(new_count, 6)));
        assert_stops_until_reset(&project, new_count);
    }
}

fn recreated_table_stops_the_job(engine: Engine) {
    let (project, database) = export_five_rows(engine);
    database.execute(&format!("DROP TABLE orders; {CREATE} {}", format_insert(9, 6)));
    assert_stops_until_reset(&project, 9);
}

fn table_that_was_seen_empty_stops_the_job_when_its_keys_return(engine: Engine) {
    let (project, database) = export_five_rows(engine);
    database.execute("DELETE FROM orders");
    project.assert_nothing_new();
    database.execute(&format_insert(9, 6));
    project.fails("run", 1, &["truncated"]);
    project.ok("resume --adopt");
    assert_eq!(project.run().written, 4);
}

fn updates_deletes_and_a_reload_of_the_same_rows_do_not_stop_the_job(engine: Engine) {
    let (project, database) = export_five_rows(engine);
    for statements in [
        &format!("{} {}", get_truncate(engine), format_insert(5, 1)),
        "UPDATE orders SET status = 'paid'",
        "UPDATE orders SET n = -n WHERE id < 3",
        "ALTER TABLE orders ADD COLUMN note VARCHAR(9) DEFAULT 'none'",
        "DELETE FROM orders WHERE id IN (1, 5)",
    ] {
        database.execute(statements);
        project.assert_nothing_new();
    }
}

fn keys_that_restart_below_the_sample_stop_the_job(engine: Engine) {
    let (project, database) = export_five_rows(engine);
    database.execute("DELETE FROM orders WHERE id < 4");
    // This takes the sample again, as the first run after an upgrade does.
    project.ok("resume --adopt");
    project.assert_nothing_new();
    database.execute(&format!("{} {}", get_truncate(engine), format_insert(2, 6)));
    assert_stops_until_reset(&project, 2);
}

fn masked_columns_leave_no_digest_in_the_state(engine: Engine) {
    let (project, database) = shop(engine, &(CREATE.to_owned() + &format_insert(5, 1)));
    let project = project.transform("mask = { status = 'redact' }");
    project.run();
    let state = std::fs::read(project.path("state/nightly.db")).unwrap();
    let state = String::from_utf8_lossy(&state);
    assert!(state.contains(r#""digests":{"n":"#));
    let digests = state.split(r#""digests":"#).skip(1).filter_map(|rest| rest.split('}').next());
    assert_eq!(digests.filter(|columns| columns.contains("status")).count(), 0);
    database.execute(&format!("{} {}", get_truncate(engine), format_insert(2, 6)));
    assert_stops_until_reset(&project, 2);
}

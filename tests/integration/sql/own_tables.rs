//! Tables that a job makes: their types and names, `atomic` and `replace`.

use bson::{Binary, DateTime, Document, Uuid, doc, spec::BinarySubtype};

use crate::harness::{Engine, Project, TableKind, Tabular, decimal, object_id, test_on};

test_on!([sqlite, postgres, mysql] [
    columns_have_native_types,
    a_table_can_have_an_awkward_name,
    wide_subdocuments_do_not_crowd_out_the_fields_after_them,
    fields_keep_their_columns_when_the_state_is_lost,
    a_dropped_table_or_column_is_made_again,
    jobs_that_start_together_can_share_a_table,
    a_long_run_keeps_its_finished_commits_unless_it_is_atomic,
    replace_swaps_in_the_new_contents_whole_even_if_there_are_none,
]);

fn columns_have_native_types(kind: TableKind) {
    let document = doc! {
        "_id": 1, "flag": true, "ratio": 0.5, "total": decimal("1.50"), "at": DateTime::from_millis(5),
        "uuid": Uuid::from_bytes([7; 16]), "bytes": Binary { subtype: BinarySubtype::Generic, bytes: vec![0] },
        "ref": object_id(1, 1, 1), "address": {"city": "Oslo"}, "items": [1],
    };
    let table = Tabular::of(kind, [document]);
    table.run();
    let (names, types): (Vec<_>, Vec<_>) = table.database().columns("orders").into_iter().unzip();
    assert_eq!(names.join(" "), "_id flag ratio total at uuid bytes ref address_city items _extra");
    let expected = match table.database().engine {
        Engine::Sqlite => "bigint, boolean, real, text, text, text, blob, text, text, text, text",
        Engine::Postgres => {
            "bigint, boolean, double precision, numeric, timestamp with time zone, uuid, bytea, \
             text, text, jsonb, json"
        }
        Engine::MySql => {
            "bigint, tinyint(1), double, decimal(65,2), datetime(3), char(36), longblob, \
             char(24), longtext, json, json"
        }
    };
    assert_eq!(types.join(", "), expected);
    assert_eq!(table.database().tables(), ["_exporter_columns", "_exporter_commits", "orders"]);
}

fn wide_subdocuments_do_not_crowd_out_the_fields_after_them(kind: TableKind) {
    let spellings: Document = (0..15).map(|n| (format!("s{n}"), "x".into())).collect();
    let native: Document = (0..120).map(|n| (format!("l{n}"), (&spellings).into())).collect();
    let table = Tabular::of(
        kind,
        [doc! {"_id": 1, "name": {"native": native, "common": "a"}, "region": "b"}],
    );
    assert_eq!(table.run_counting_extra(), 0);
    assert_eq!(table.database().query("SELECT name_common, region FROM orders"), ["a|b"]);
    table.assert_holds_the_source();
}

fn a_table_can_have_an_awkward_name(kind: TableKind) {
    for name in ["Order's \"x\".`y`; --", &"n".repeat(300)] {
        let documents = [doc! {"_id": 1, "items": [1]}, doc! {"_id": 2, "more": 1, "items": [2]}];
        let table = Tabular::of(kind, documents)
            .with("target.table", name)
            .with("target.child_tables", ["items"])
            .with("source.limit", 1);
        assert_eq!(table.drain().len(), 2);
        assert_eq!(table.database().tables().len(), 4);
        table.ok("verify");
    }
}

fn fields_keep_their_columns_when_the_state_is_lost(kind: TableKind) {
    let table = Tabular::of(kind, [doc! {"_id": 1, "a_b": 1, "a": {"b": 2}}]);
    table.run();
    std::fs::remove_dir_all(table.path("state")).unwrap();
    table.orders.insert([doc! {"_id": 0, "a": {"b": 2}, "a_b": 1}]);
    table.run();
    assert_eq!(table.database().query("SELECT a_b, a_b_2 FROM orders"), ["1|2", "1|2"]);
}

fn a_dropped_table_or_column_is_made_again(kind: TableKind) {
    let table =
        Tabular::of(kind, (1..=3).map(|id| doc! {"_id": id, "n": id})).with("source.limit", 1);
    table.run();
    table.database().execute("DROP TABLE orders");
    table.run();
    table.database().execute("ALTER TABLE orders DROP COLUMN n");
    table.run();
    assert_eq!(table.column("n"), ["NULL", "3"]);
}

fn jobs_that_start_together_can_share_a_table(kind: TableKind) {
    let table = Tabular::new(kind);
    let documents = |job: i32| {
        (0..5).map(move |n| doc! {"_id": job * 10 + n, format!("f{}", (job + n) % 7): 1})
    };
    let jobs = [1, 2, 3, 4].map(|job| {
        let project = Project::of(documents(job)).with("target.uri", table.database().uri());
        project.unset("target.path");
        table.orders.insert(documents(job));
        project
    });
    let running = jobs.each_ref().map(|job| job.command("run --drain --limit 1").spawn());
    running.into_iter().for_each(|job| drop(job.finish().ok()));
    table.assert_holds_the_source();
    assert_eq!(table.database().columns("orders").len(), 9);
}

fn a_long_run_keeps_its_finished_commits_unless_it_is_atomic(kind: TableKind) {
    // The large field is not written, but counts toward the size of a commit. That is 256 MiB
    // if the round trip is slow, as it can be on a busy machine.
    let table =
        Tabular::new(kind).with("target.columns", ["_id", "note"]).with("target.atomic", true);
    table.orders.generate(1..=310, doc! {"_id": "$n", "large": "x".repeat(1 << 20)});
    table.orders.insert_as_latin_1([doc! {"_id": 311, "note": "caf?"}]);
    table.fails("run", 1, &["311"]);
    assert!(table.rows().is_empty());

    table.unset("target.atomic");
    table.fails("run", 1, &["311"]);
    let kept = table.rows().len() as u64;
    assert!(kept > 0);
    table.orders.update(311, doc! {"note": "tea"});
    assert_eq!(table.run().written, 311 - kept);
    assert_eq!(table.rows().len(), 311);
}

fn replace_swaps_in_the_new_contents_whole_even_if_there_are_none(kind: TableKind) {
    let table = Tabular::of(kind, (1..=3).map(|id| doc! {"_id": id, "items": [id]}))
        .with("track.mode", "all")
        .with("target.replace", true)
        .with("target.child_tables", ["items"]);
    let contents = || {
        [table.column("_id"), table.database().query("SELECT value FROM orders_items ORDER BY 1")]
    };
    table.run();
    table.orders.delete(1);
    table.orders.insert([doc! {"_id": 4, "items": [4], "new": true}]);
    table.crash_at("intended");
    assert_eq!(contents(), [["1", "2", "3"]; 2]);
    table.run();
    assert_eq!(contents(), [["2", "3", "4"]; 2]);
    table.set("source.query", "{none: true}");
    table.run();
    assert!(contents().concat().is_empty());
}

#[test]
fn replace_needs_mode_all() {
    let table = Tabular::new(TableKind::Sql(Engine::Sqlite)).with("target.replace", true);
    table.fails("run", 2, &["replace", r#"mode = "all""#]);
}

#[test]
fn a_schema_is_created_and_holds_all_of_the_jobs_tables() {
    for engine in [Engine::Postgres, Engine::MySql] {
        let table = Tabular::of(TableKind::Sql(engine), [doc! {"_id": 1}]);
        let schema = format!("{}_raw", table.database().name);
        table.set("target.schema", schema.as_str());
        table.run();
        assert_eq!(table.database().query(&format!("SELECT _id FROM {schema}.orders")), ["1"]);
        assert!(table.database().tables().is_empty());
    }
}

#[test]
fn a_relative_sqlite_path_starts_at_the_job_files_folder() {
    let project = Project::of_lines("{\"_id\": 1}\n").with("target.uri", "sqlite:data/shop.db");
    project.unset("target.path");
    project.write("elsewhere/empty", "");
    crate::harness::Invocation::new(&project.path("elsewhere"), "run ../nightly.toml")
        .finish()
        .ok();
    assert_eq!(project.files_under("data"), [project.path("data/shop.db")]);
}

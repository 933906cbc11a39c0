//! The files in `jobs/`, run as they are, and their output read by other programs.

use std::fs;

use bson::{Bson, doc};
use mongodb::IndexModel;
use mongodb::options::IndexOptions;
use serde_json::json;

use super::shop::{Shop, half_days};
use crate::harness::table_files::duckdb;
use crate::harness::{Summary, file_name};

const FINANCE: &str = "jobs/finance-csv.toml";

fn run(shop: &Shop, job: &str) -> Summary {
    shop.exporter(&format!("run {job} --json")).summary()
}

/// Each row's cells, joined by `|`.
fn csv_lines(run: &Summary) -> Vec<String> {
    let file = run.files[0].display();
    let rows = duckdb(&format!(
        "SELECT concat_ws('|', number, paidAt, \"customer.email\", total) AS line
         FROM read_csv('{file}', header = true, all_varchar = true)"
    ));
    rows.iter().map(|row| row["line"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn every_shipped_job_passes_its_check() {
    let shop = Shop::open();
    let jobs = shop.project.files_under("jobs");
    assert!(jobs.len() >= 5, "{jobs:?}");
    for job in jobs {
        shop.exporter(&format!("check jobs/{}", file_name(&job))).ok().shows(&["is valid"]);
    }
}

#[test]
fn finance_gets_each_order_once_when_it_is_paid_and_a_header_on_a_quiet_night() {
    let shop = Shop::open();
    shop.project.orders.update(1, doc! {"status": "open", "paidAt": null});
    let first = run(&shop, FINANCE);
    assert_eq!(
        csv_lines(&first),
        [
            "1002|2027-01-02T00:00:00.000Z|zoë2@real.test|2.10",
            "1003|2027-01-02T12:00:00.000Z|zoë0@real.test|3.10",
            "1004|2027-01-03T00:00:00.000Z|zoë1@real.test|4.10",
        ]
    );
    shop.project.orders.update(1, doc! {"status": "paid", "paidAt": half_days(6), "new": true});
    assert_eq!(
        csv_lines(&run(&shop, FINANCE)),
        ["1001|2027-01-04T00:00:00.000Z|zoë1@real.test|1.10"]
    );
    let quiet = run(&shop, FINANCE).text();
    assert_eq!(quiet.trim_end(), "\u{feff}number,paidAt,customer.email,total");
}

#[test]
fn a_lost_file_of_finances_comes_back_as_it_was_and_the_next_night_is_not_affected() {
    let shop = Shop::open();
    let tuesday = run(&shop, FINANCE);
    shop.sell(2);
    run(&shop, FINANCE);
    let (name, bytes) = (tuesday.file_names()[0], tuesday.bytes());
    fs::remove_file(&tuesday.files[0]).unwrap();
    shop.sell(1);

    shop.exporter(&format!("resend {FINANCE} --file {name}")).ok();
    assert_eq!(tuesday.bytes(), bytes);
    shop.exporter(&format!("history {FINANCE} --all")).ok().shows(&["3 (run 1 again)", name]);
    assert_eq!(
        csv_lines(&run(&shop, FINANCE)),
        ["1007|2027-01-04T12:00:00.000Z|zoë1@real.test|7.10"]
    );
}

#[test]
fn the_bucket_reads_as_one_table_by_day_with_a_late_order_in_its_own_day() {
    let (shop, job) = (Shop::open(), "jobs/parquet-by-day.toml");
    run(&shop, job);
    shop.sell(1);
    shop.project.orders.insert([doc! {"_id": 0, "placedAt": half_days(0), "total": 5, "new": 1}]);
    run(&shop, job);
    assert!(run(&shop, job).files.is_empty());

    shop.bucket.keys().iter().for_each(|key| drop(shop.bucket.download(key, &shop.project)));
    let files = shop.project.path("downloads/orders/*/*.parquet");
    let days = duckdb(&format!(
        "SELECT day, list(_id ORDER BY _id) AS ids, sum(total)::VARCHAR AS total
         FROM read_parquet('{}', hive_partitioning = true, union_by_name = true)
         GROUP BY day ORDER BY day",
        files.display()
    ));
    assert_eq!(
        days,
        [
            json!({"day": "2027-01-01", "ids": [0, 1, 2], "total": "8.20"}),
            json!({"day": "2027-01-02", "ids": [3, 4], "total": "7.20"}),
            json!({"day": "2027-01-03", "ids": [5], "total": "5.10"}),
        ]
    );
}

#[test]
fn the_mirror_and_its_child_tables_follow_inserts_updates_and_deletes() {
    let (shop, job) = (Shop::open(), "jobs/postgres-mirror.toml");
    run(&shop, job);
    shop.sell(1);
    shop.project.orders.update(2, doc! {"items": [{"sku": "rug", "quantity": 9}], "note": "swap"});
    shop.project.orders.delete(1);
    shop.project.orders.delete(3);
    run(&shop, job);

    let joined = shop.warehouse.query(
        "SELECT _parent_id, total, note, sku, quantity
         FROM mirror.orders FULL JOIN mirror.orders_items ON _parent_id = _id ORDER BY _id, _index",
    );
    assert_eq!(
        joined,
        [
            "2|2.10|swap|rug|9",
            "4|4.10|NULL|pen|4",
            "4|4.10|NULL|ink|1",
            "5|5.10|NULL|pen|5",
            "5|5.10|NULL|ink|1"
        ]
    );
    let paid = shop.warehouse.query("SELECT _parent_id FROM mirror.orders_payments ORDER BY 1");
    assert_eq!(paid, ["2", "4", "5"]);
}

#[test]
fn staging_is_replaced_by_a_copy_that_names_nobody_and_keeps_its_joins_and_indexes() {
    let (shop, job) = (Shop::open(), "jobs/masked-staging.toml");
    let unique = IndexOptions::builder().unique(true).build();
    let by_email = IndexModel::builder().keys(doc! {"email": 1}).options(unique).build();
    shop.collection("customers").create_index(by_email).run().unwrap();
    run(&shop, job);
    shop.staging.insert([doc! {"_id": 99}]);
    shop.project.orders.delete(4);
    run(&shop, job);

    let staging = &shop.staging;
    let mut names = staging.collections();
    names.retain(|name| !name.starts_with("_exporter"));
    assert_eq!(names, ["customers", "orders", "products"]);
    assert_eq!(staging.ids(), [1, 2, 3]);
    let (customers, orders) = (staging.documents_of("customers"), staging.documents());
    let all = format!("{customers:?} {orders:?}").to_lowercase();
    assert!(!all.contains("real"), "{all}");
    let email = customers[1].get_str("email").unwrap();
    assert!(email.ends_with("@example.invalid"));
    assert_eq!(orders[0].get_document("customer").unwrap().get_str("email").unwrap(), email);
    assert_eq!(customers[1].get("phone"), Some(&Bson::Null));
    let indexes = staging.database.collection::<Bson>("customers").list_index_names().run();
    assert_eq!(indexes.unwrap(), ["_id_", "email_1"]);
}

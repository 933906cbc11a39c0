//! MySQL 8, whose JSON parser misreads about one long double in five.

use bson::doc;
use serde_json::{Value, json};

use crate::harness::{MySql, Project, tools};

#[test]
fn doubles_keep_every_digit_in_json_columns_and_in_extra() {
    let server =
        MySql::start_program(tools::exact_program("mysqld", "mysql-server=8.4.2"), &[], &[]);
    server.sql("mysql", "CREATE DATABASE shop");
    let mut random = fastrand::Rng::with_seed(8);
    let doubles: Vec<f64> = (0..1_000).map(|_| random.f64() * 360.0 - 180.0).collect();
    let project = Project::of([doc! {"_id": 1, "list": &doubles, "flag": &doubles}])
        .with("target.uri", server.uri() + "/shop")
        .with("target.types.flag", "boolean");
    project.unset("target.path");
    project.run();
    let row = server.sql("shop", "SELECT JSON_ARRAY(list, _extra) FROM orders");
    assert_eq!(serde_json::from_str::<Value>(&row).unwrap(), json!([doubles, {"flag": doubles}]));
}

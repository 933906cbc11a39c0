//! The oldest PostgreSQL release that the manual names, as a target and as a source.

use bson::doc;

use crate::harness::{Postgres, Project};

#[test]
fn postgres_15_accepts_upserts_and_serves_them_as_a_source() {
    let server = Postgres::start_package("postgresql=15.18", &[], &[]);
    let uri = server.uri() + "/postgres";
    let writer = Project::of([doc! {"_id": 1, "at": 1, "total": 5}])
        .with("track.field", "at")
        .with("target.uri", uri.as_str());
    writer.unset("target.path");
    writer.run();
    writer.orders.update(1, doc! {"at": 2, "total": 5.5});
    writer.run();

    let reader = Project::of_lines("").with("source.uri", uri).with("source.table", "orders");
    reader.unset("source.path");
    reader.unset("track.field");
    let records = reader.run().records();
    assert_eq!((records.len(), &records[0]["total"]), (1, &5.5.into()));
    reader.assert_nothing_new();
}

//! The oldest supported server, MongoDB 6.0.

use bson::doc;

use crate::harness::{Project, ReplicaSet, tools};
use crate::tracked_keys::{exports_each_key_in_order, exports_ties_across_the_limit};

#[test]
fn mongodb_6_tracks_every_key_type_ties_and_stragglers() {
    let mongod = tools::exact_program("mongod", "mongodb=6.0.16");
    let set = ReplicaSet::start_program(&mongod, "rs", 1, &[]);
    exports_each_key_in_order(&Project::on(&set), "key");

    let project = Project::on(&set);
    exports_each_key_in_order(&project, "_id");
    project.orders.insert_ids([2]);
    assert_eq!(project.run().ids(), [2]);
    project.ok("verify");
    project.ok("check").hides("createIndex");

    let clustered = Project::on(&set);
    clustered.orders.create(doc! {"clusteredIndex": {"key": {"_id": 1}, "unique": true}});
    exports_each_key_in_order(&clustered, "_id");

    let time_series = Project::on(&set);
    time_series.orders.create(doc! {"timeseries": {"timeField": "at"}});
    exports_ties_across_the_limit(&time_series);
}

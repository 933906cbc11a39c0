//! Keys that an index returns changed, and a bound or a tracked field that no key can match.

use bson::{DateTime, doc};

use crate::harness::{Mongod, Project, decimal, sorted};

#[test]
fn decimal_keys_that_an_index_returns_changed_are_all_exported() {
    // The index returns 9007199254740993.5 as 9007199254740992.5, and a scan that starts between
    // the two ends the server. So this test has a server of its own.
    let server = Mongod::start();
    for sign in ["", "-"] {
        let create = |n: i32, digits: &str| doc! {"_id": decimal(&format!("{sign}900719925474099{digits}")), "n": n};
        let project = Project::on(&server);
        project.orders.insert([create(0, "0"), create(1, "2.5"), create(5, "9")]);
        project.run();
        project.orders.insert([
            create(2, "2.75"),
            create(3, "3.25"),
            create(4, "3.5"),
            create(6, "5"),
        ]);
        assert_eq!(sorted(project.run().numbers("n")), [2, 3, 4, 6]);
        project.ok("verify");
        project.assert_nothing_new();

        let at_both_ends = Project::on(&server).with("source.limit", 1);
        at_both_ends.orders.insert([create(1, "3.25"), create(2, "3.5")]);
        assert_eq!([(); 3].map(|()| at_both_ends.run().written), [1, 1, 0]);
    }
}

#[test]
fn start_after_of_another_type_is_rejected() {
    let line = r#"{"_id": 1, "at": {"$date": "2026-05-01T00:00:00Z"}}"#.to_owned() + "\n";
    let from_file = Project::of_lines(&line);
    let from_collection = Project::of([doc! {"_id": 1, "at": DateTime::now()}, doc! {"_id": 2}]);
    assert_rejects_string_bound(&from_file);
    assert_rejects_string_bound(&from_collection);
}

fn assert_rejects_string_bound<Source>(project: &Project<Source>) {
    project.set("track.field", "at");
    project.set("track.start_after", r#""2026-05-03T00:00:00Z""#);
    for command in ["run", "check"] {
        project.fails(command, 2, &["type string", "type date", "ISODate"]);
    }
    project.set("track.start_after", r#"ISODate("2026-01-01")"#);
    assert_eq!(project.run().written, 1);
}

#[test]
fn tracked_field_that_no_document_has_is_rejected() {
    let from_collection =
        Project::of([doc! {"_id": 1, "updatedAt": null}]).with("track.field", "updatedAtt");
    let from_file =
        Project::of_lines("{\"_id\": 1, \"updatedAt\": 1}\n").with("track.field", "updatedAtt");
    for command in ["run", "check"] {
        from_collection.fails(command, 2, &["`updatedAtt`", "did you mean `updatedAt`"]);
        from_file.fails(command, 2, &["`updatedAtt`", "did you mean `updatedAt`"]);
    }
    from_collection.set("track.field", "updatedAt");
    assert_eq!(from_collection.run().written, 1);
}

#[test]
fn one_collection_of_several_may_lack_the_tracked_field() {
    let project = Project::of([doc! {"_id": 1, "updatedAt": 1}]).with("track.field", "updatedAtt");
    project.orders.database.collection("migrations").insert_one(doc! {"_id": 1}).run().unwrap();
    project.unset("source.collection");
    project.set("source.collections", ["*"]);
    project.fails("run", 2, &["`updatedAtt`"]);
    project.set("track.field", "updatedAt");
    project.ok("run");
    assert_eq!(project.published().len(), 2);
}

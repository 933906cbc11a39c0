//! The plain copy: bytes, indexes, `overwrite` and `replace`.

use bson::{Document, Timestamp, doc};

use super::{copying, lines};
use crate::harness::{MongoDatabase, Project, every_type, integers, keys_of_every_type, range};

fn numbered(ids: impl IntoIterator<Item = i32>) -> impl Iterator<Item = Document> {
    ids.into_iter().map(|id| doc! {"_id": id, "sku": id})
}

fn unique_sku() -> Document {
    doc! {"createIndexes": "orders", "indexes": [{"key": {"sku": 1}, "name": "sku", "unique": true}]}
}

/// Both ways in: as an insert, and in place of a document that differs.
#[track_caller]
fn assert_copies_exactly(project: &Project, target: &MongoDatabase) {
    project.run();
    target.assert_copy_of(project);
    let blank = vec![doc! {"$replaceWith": {"_id": "$_id", "stale": true}}];
    target.orders().update_many(doc! {}, blank).run().unwrap();
    project.ok("reset");
    project.run();
    target.assert_copy_of(project);
}

#[test]
fn every_type_and_invalid_utf_8_are_copied_byte_for_byte() {
    let (project, target) = copying(every_type());
    project.orders.insert_as_latin_1([doc! {"_id": 417, "note": "caf?", "in": {"caf?": 1}}]);
    assert_copies_exactly(&project, &target);
}

#[test]
fn ids_of_every_type_are_copied_and_verified() {
    let (project, target) = copying(keys_of_every_type().into_iter().map(|id| doc! {"_id": id}));
    assert_copies_exactly(&project, &target);
    project.ok("verify");
}

#[test]
fn names_with_dollars_and_dots_are_copied_as_they_are() {
    let (project, target) = copying([
        doc! {"_id": 1, "$set": {"a": 1}, "path": "$_id"},
        doc! {"_id": 2, "a.b": 1, "a": {"b": 2, "$inc": 3, "c.d": 4}},
        doc! {"_id": 3, "link": {"$ref": "things", "$id": 7}, "": 1},
    ]);
    assert_copies_exactly(&project, &target);
}

#[test]
fn an_empty_timestamp_is_not_replaced_by_the_time() {
    let empty = Timestamp { time: 0, increment: 0 };
    for document in [doc! {"_id": 1, "at": empty}, doc! {"_id": 1, "at": empty, "$odd": 1}] {
        let project = Project::new();
        let insert =
            doc! {"insert": "orders", "documents": [document], "bypassEmptyTsReplacement": true};
        project.orders.database.run_command(insert).run().unwrap();
        let target = MongoDatabase::for_project(&project);
        assert_copies_exactly(&project, &target);
        assert_eq!(target.documents()[0].get_timestamp("at").unwrap(), empty);
    }
}

#[test]
fn a_document_of_the_largest_size_is_copied_among_small_ones() {
    let overhead = doc! {"_id": 2, "text": ""}.to_vec().unwrap().len();
    let (project, target) = copying(numbered([1, 3]));
    project.orders.insert([doc! {"_id": 2, "text": "x".repeat((16 << 20) - overhead)}]);
    assert_copies_exactly(&project, &target);
}

#[test]
fn without_overwrite_a_record_whose_id_exists_is_skipped_and_counted() {
    for operation in [None, Some("insertOne"), Some("save")] {
        let (project, target) = copying(numbered(1..=3));
        target.insert([doc! {"_id": 2, "own": true}]);
        project.set("target.overwrite", false);
        project.set("target.operation", operation);
        let run = project.run();
        assert_eq!((run.written, run.skipped), (2, 1), "{operation:?}");
        assert_eq!(
            target.documents(),
            [doc! {"_id": 1, "sku": 1}, doc! {"_id": 2, "own": true}, doc! {"_id": 3, "sku": 3}]
        );
    }
}

#[test]
fn a_clash_on_another_unique_key_is_a_failure_and_never_a_skip() {
    for overwrite in [true, false] {
        let (project, target) = copying(numbered(1..=3));
        target.command(unique_sku());
        target.insert([doc! {"_id": 1, "sku": 1}, doc! {"_id": 9, "sku": 2}]);
        project.set("target.overwrite", overwrite);
        project.set("on_error", "reject");
        project.command("run").finish().exits(3);
        assert_eq!(integers(&lines(&project, "rejects"), "sourceId"), [2]);
        assert_eq!(target.ids(), [1, 3, 9]);
    }
}

#[test]
fn a_plain_copy_brings_the_indexes_unless_told_not_to_or_the_records_differ() {
    let indexes = doc! {"createIndexes": "orders", "indexes": [
        {"key": {"at": 1}, "name": "ttl", "expireAfterSeconds": 60},
        {"key": {"note": "text"}, "name": "words"},
        {"key": {"a": 1, "b": -1}, "name": "some", "partialFilterExpression": {"a": {"$gt": 1}}},
        {"key": {"name": 1}, "name": "french", "collation": {"locale": "fr"}},
    ]};
    for (projection, asked, is_copied) in [
        (None, None, true),
        (None, Some(false), false),
        (Some("{sku: 1}"), None, false),
        (Some("{sku: 1}"), Some(true), true),
    ] {
        let (project, target) = copying(numbered(1..=3));
        for command in [unique_sku(), indexes.clone()] {
            project.orders.database.run_command(command).run().unwrap();
        }
        project.set("source.projection", projection);
        project.set("target.copy_indexes", asked);
        project.run();
        project.assert_nothing_new();
        let mut all = MongoDatabase::indexes_in(&project.orders.database);
        for index in &mut all {
            index.remove("unique");
            index.remove("expireAfterSeconds");
        }
        assert_eq!(target.indexes(), all[..if is_copied { 6 } else { 1 }]);
    }
}

fn replacing() -> (Project, MongoDatabase) {
    let (project, target) = copying(numbered(1..=3));
    target.command(doc! {"create": "orders", "validator": {"sku": {"$gt": 0}}});
    target.command(unique_sku());
    target.insert(numbered(3..=5));
    (project.with("track.mode", "all").with("target.replace", true), target)
}

#[test]
fn replace_shows_the_old_contents_or_the_new_whenever_it_is_killed() {
    for step in ["written", "prepared", "intended", "published", "done"] {
        let (project, target) = replacing();
        project.crash_at(step);
        let is_swapped = ["published", "done"].contains(&step);
        assert_eq!(target.ids(), if is_swapped { range(1..=3) } else { range(3..=5) }, "{step}");
        project.orders.delete(1);
        project.run();
        assert_eq!((target.ids(), target.collections()), (vec![2, 3], vec!["orders".into()]));
    }
}

#[test]
fn replace_from_an_empty_source_leaves_only_the_indexes_and_rules() {
    let (project, target) = replacing();
    let indexes = target.indexes();
    (1..=3).for_each(|id| project.orders.delete(id));
    project.run();
    assert_eq!((target.ids(), target.indexes()), (vec![], indexes));
    assert!(target.orders().insert_one(doc! {"sku": 0}).run().is_err());
}

#[test]
fn replace_that_fails_leaves_the_old_contents() {
    let (project, target) = replacing();
    project.orders.update(2, doc! {"sku": 1});
    project.fails("run", 1, &["sku"]);
    assert_eq!(target.ids(), range(3..=5));
}

#[test]
fn records_without_an_id_arrive_once_each_across_a_kill() {
    for operation in [None, Some("save")] {
        let (project, target) = copying([doc! {"_id": 1, "n": 7}, doc! {"_id": 2, "n": 7}]);
        project.set("source.projection", "{_id: 0}");
        project.set("target.operation", operation);
        project.crash_at("written");
        project.run();
        assert_eq!(target.documents().len(), 2, "{operation:?}");
    }
}

#[test]
fn lines_without_an_id_arrive_once_each_across_a_kill_and_as_the_file_grows() {
    let project = Project::of_lines("{\"n\":5}\n{\"n\":6}\n").with("target.collection", "orders");
    project.set("track.field", "n");
    let target = MongoDatabase::for_project(&project);
    project.crash_at("written");
    project.run();
    assert_eq!(target.documents().len(), 2);
    project.append("orders.jsonl", "{\"n\":7}\n");
    project.run();
    assert_eq!(target.documents().len(), 3);
}

#[test]
fn verify_names_a_document_that_the_target_has_lost() {
    let (project, target) = copying(numbered(415..=418));
    project.run();
    project.ok("verify");
    target.orders().delete_one(doc! {"_id": 417}).run().unwrap();
    project.command("verify").finish().exits(4).shows(&["417"]);
}

#[test]
fn check_and_a_dry_run_write_nothing() {
    let (project, target) = copying(numbered(1..=3));
    project.set("target.operation", "insertOne");
    project.ok("check");
    project.ok("run --dry-run").shows(&[target.database.name()]);
    assert!(target.collections().is_empty());
}

#[test]
fn a_plain_copy_sends_no_more_than_batch_size_at_a_time() {
    let (project, target) = copying(numbered(1..=5));
    project.set("target.batch_size", 2);
    target.command(doc! {"profile": 2});
    project.run();
    let profile = target.database.collection::<Document>("system.profile");
    assert_eq!(profile.count_documents(doc! {"command.insert": "orders"}).run().unwrap(), 3);
    target.assert_copy_of(&project);
}

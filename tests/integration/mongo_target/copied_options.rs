//! The collection options and index options that each kind of copy takes from its source.

use bson::{DateTime, Document, doc};

use crate::harness::{MongoDatabase, Project};

/// A source with a collation, a validator, a unique index and a TTL index.
fn create_source() -> Project {
    let project = Project::new();
    let collation = doc! {"locale": "de", "strength": 2};
    project
        .orders
        .create(doc! {"collation": collation, "validator": {"email": {"$type": "string"}}});
    let indexes = [
        doc! {"key": {"email": 1}, "name": "email", "unique": true},
        doc! {"key": {"at": 1}, "name": "ttl", "expireAfterSeconds": 3600, "collation": {"locale": "simple"}},
    ];
    project
        .orders
        .database
        .run_command(doc! {"createIndexes": "orders", "indexes": indexes.to_vec()})
        .run()
        .unwrap();
    project.orders.insert([doc! {"_id": 1, "email": "a@example.com", "at": DateTime::now()}]);
    project
}

fn read_options(database: &mongodb::sync::Database) -> Document {
    let listed = database
        .run_cursor_command(doc! {"listCollections": 1, "filter": {"name": "orders"}})
        .run();
    listed.unwrap().next().unwrap().unwrap().get_document("options").unwrap().clone()
}

#[test]
fn incremental_copy_gets_the_collation_but_no_ttl_and_no_unique_constraint() {
    let project = create_source();
    let target = MongoDatabase::for_project(&project);
    project.run();
    project.orders.delete(1);
    project.orders.insert([doc! {"_id": 2, "email": "a@example.com"}]);
    project.run();
    assert_eq!(target.ids(), [1, 2]);

    let mut expected = MongoDatabase::indexes_in(&project.orders.database);
    for index in &mut expected {
        index.remove("unique");
        index.remove("expireAfterSeconds");
    }
    assert_eq!(target.indexes(), expected);
    let collation = read_options(&project.orders.database).remove("collation");
    assert_eq!(read_options(&target.database), doc! {"collation": collation});
}

#[test]
fn replace_copy_gets_every_option_and_index() {
    let project = create_source().with("track.mode", "all").with("target.replace", true);
    let target = MongoDatabase::for_project(&project);
    for _ in 0..2 {
        project.run();
        assert_eq!(read_options(&target.database), read_options(&project.orders.database));
        assert_eq!(target.indexes(), MongoDatabase::indexes_in(&project.orders.database));
    }
    let invalid = project.orders.collection.insert_one(doc! {"_id": 2, "email": 5});
    invalid.bypass_document_validation(true).run().unwrap();
    project.ok("run").says(&["fail its validator"]);
    assert_eq!(target.ids(), [1, 2]);
}

#[test]
fn only_a_replace_copy_of_a_capped_collection_is_capped() {
    for is_replace in [false, true] {
        let project = Project::new().with("track.mode", "all").with("target.replace", is_replace);
        project.orders.create(doc! {"capped": true, "size": 4096});
        project.orders.insert_ids([1]);
        let target = MongoDatabase::for_project(&project);
        project.run();
        assert_eq!(read_options(&target.database).contains_key("capped"), is_replace);
    }
}

#[test]
fn replace_copy_loses_its_cap_with_the_source() {
    let project = Project::new().with("track.mode", "all").with("target.replace", true);
    project.orders.create(doc! {"capped": true, "size": 4096, "max": 1});
    project.orders.insert_ids([1]);
    let target = MongoDatabase::for_project(&project);
    project.run();
    project.orders.collection.drop().run().unwrap();
    project.orders.insert_ids([1, 2, 3]);
    project.run();
    assert_eq!(target.ids(), [1, 2, 3]);
}

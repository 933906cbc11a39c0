//! Rigs for MongoDB: the plain copy, and an operation that needs transactions.

use std::marker::PhantomData;

use bson::doc;

use super::Rig;
use crate::harness::{Loss, MongoDatabase, Mongod, Project, ReplicaSet, Row, SqlProxy};

pub trait Host {
    fn server() -> &'static Mongod;
}

pub struct Standalone;
pub struct Replicated;
#[cfg(feature = "full-tests")]
pub struct Oldest;

impl Host for Standalone {
    fn server() -> &'static Mongod {
        Mongod::shared()
    }
}

impl Host for Replicated {
    fn server() -> &'static Mongod {
        ReplicaSet::shared().primary()
    }
}

#[cfg(feature = "full-tests")]
impl Host for Oldest {
    fn server() -> &'static Mongod {
        static SET: std::sync::LazyLock<ReplicaSet> = std::sync::LazyLock::new(|| {
            let mongod = crate::harness::tools::exact_program("mongod", "mongodb=6.0.16");
            ReplicaSet::start_program(&mongod, "rs", 1, &[])
        });
        SET.primary()
    }
}

pub type Copying<H> = Mongo<H, true>;
/// Each record gets a new `_id`, so nothing but the commit protocol keeps it from being repeated.
pub type Inserting<H> = Mongo<H, false>;

pub struct Mongo<H, const IS_COPY: bool> {
    target: MongoDatabase,
    proxy: SqlProxy,
    host: PhantomData<H>,
}

impl<H: Host, const IS_COPY: bool> Rig for Mongo<H, IS_COPY> {
    const REPLACES: bool = IS_COPY;
    const REPLAYS: bool = IS_COPY;

    fn attach(project: &Project) -> Self {
        let target = MongoDatabase::on(H::server(), project);
        target.command(doc! {"create": "orders", "validator": {"note": {"$ne": "unfit"}}});
        let proxy = SqlProxy::to(H::server().port());
        let options = "directConnection=true&serverSelectionTimeoutMS=3000";
        project.set("target.uri", format!("mongodb://127.0.0.1:{}/?{options}", proxy.port));
        if !IS_COPY {
            project.set("target.operation", "insertOne");
            project.set("target.value", "{n: @{n}, note: @{note}}");
            project.set("target.ordered", false);
        }
        Self { target, proxy, host: PhantomData }
    }

    fn records(&self, _: &Project) -> Vec<Row> {
        let row = |document| serde_json::from_value(serde_json::to_value(document).unwrap());
        self.target.documents().into_iter().map(|document| row(document).unwrap()).collect()
    }

    fn set_down(&self, _: &Project, is_down: bool) {
        self.proxy.set_down(is_down);
    }

    fn run_losing_the_reply(&self, project: &Project) {
        let is_replayed = IS_COPY && !project.job_text().contains("state = ");
        self.proxy
            .lose(Loss::Reply, &[if is_replayed { "documents" } else { "commitTransaction" }]);
        project.ok("run");
        self.proxy.wait_for_the_loss();
    }

    fn insert_unfit(&self, project: &Project, numbers: &[i32]) {
        project.orders.insert(numbers.iter().map(|&n| doc! {"_id": n, "n": n, "note": "unfit"}));
    }
}

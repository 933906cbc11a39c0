//! A copy of the shipped files, and the servers and variables that they expect.

use std::cell::Cell;
use std::fs;
use std::path::Path;

use bson::{DateTime, Document, doc};
use mongodb::sync::Collection;

use crate::harness::buckets::{Bucket, Cloud};
use crate::harness::{Deployment, Engine, Invocation, MongoDatabase, Outcome, Project, ReplicaSet};
use crate::harness::{SqlDatabase, decimal};

pub const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

pub struct Shop {
    pub project: Project,
    pub bucket: Bucket,
    pub warehouse: SqlDatabase,
    pub staging: MongoDatabase,
    pub variables: Vec<(&'static str, String)>,
    last_order: Cell<i32>,
}

impl Shop {
    /// With three customers, a product, and the orders 1 to 4.
    pub fn open() -> Self {
        let project = Project::new();
        let bucket = Bucket::attach(Cloud::S3, &project);
        let warehouse = SqlDatabase::for_project(Engine::Postgres, &project);
        let staging = MongoDatabase::for_project(&project);
        fs::remove_file(project.path("nightly.toml")).unwrap();
        for folder in ["jobs", "examples"] {
            for file in Path::new(CHECKOUT).join(folder).read_dir().unwrap().map(Result::unwrap) {
                let name = format!("{folder}/{}", file.file_name().display());
                project.write(&name, fs::read(file.path()).unwrap());
            }
        }
        let uri = |database: &str| format!("mongodb://{}/{database}", ReplicaSet::shared().hosts());
        let mut variables = vec![
            ("MONGO_URI", uri(project.orders.database.name())),
            ("STAGING_URI", uri(staging.database.name())),
            ("STATE_URI", uri(&format!("{}-state", staging.database.name()))),
            ("WAREHOUSE_URI", warehouse.uri()),
            ("BUCKET", bucket.name.clone()),
            ("AWS_ENDPOINT_URL", bucket.endpoint()),
            ("NO_PROXY", "127.0.0.1".into()),
            ("EXPORTER_MASK_KEY", "a long random secret".into()),
        ];
        variables.extend(bucket.variables());
        let shop = Self { project, bucket, warehouse, staging, variables, last_order: 0.into() };
        shop.stock();
        shop.sell(4);
        shop
    }

    fn stock(&self) {
        let customers = (0..3).map(|id| {
            doc! {
                "_id": id, "name": "Zoë Real", "email": email(id), "phone": "+47 real",
                "address": {"street": "1 Real Road", "city": "Oslo", "country": "NO"},
                "passwordHash": "real",
            }
        });
        self.collection("customers").insert_many(customers).run().unwrap();
        let product = doc! {"_id": "pen", "name": "Pen", "supplierId": 1};
        self.collection("products").insert_one(product).run().unwrap();
        self.collection("suppliers").insert_one(doc! {"_id": 1, "name": "Ink"}).run().unwrap();
    }

    /// Adds paid orders, two to a day from 1 January 2027. Order `n` costs `n.10`.
    pub fn sell(&self, count: i32) {
        let first = self.last_order.replace(self.last_order.get() + count) + 1;
        self.project.orders.insert((first..first + count).map(|n| {
            doc! {
                "_id": n, "number": 1000 + n, "status": "paid", "total": decimal(&format!("{n}.10")),
                "placedAt": half_days(n - 1), "paidAt": half_days(n),
                "customer": {"email": email(n % 3)}, "address": {"country": "NO"},
                "items": [{"sku": "pen", "quantity": n}, {"sku": "ink", "quantity": 1}],
                "payments": [{"card": "4111 real"}],
            }
        }));
    }

    pub fn collection(&self, name: &str) -> Collection<Document> {
        self.project.orders.database.collection(name)
    }

    pub fn with_variables(&self, command: Invocation) -> Invocation {
        self.variables.iter().fold(command, |command, (name, value)| command.env(name, value))
    }

    pub fn exporter(&self, line: &str) -> Outcome {
        self.with_variables(Invocation::new(self.project.root(), line)).finish()
    }
}

/// After the start of 2027.
pub fn half_days(count: i32) -> DateTime {
    DateTime::from_millis(1_798_761_600_000 + i64::from(count) * 43_200_000)
}

fn email(customer: i32) -> String {
    format!("zoë{customer}@real.test")
}

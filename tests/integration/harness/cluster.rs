//! Replica sets and sharded clusters, made of single servers.

use std::path::Path;
use std::sync::LazyLock;

use bson::{Document, doc};
use mongodb::sync::Client;

use super::mongod::Mongod;
use super::{tools, wait_until};

/// Anything that a job can name as its MongoDB.
pub trait Deployment {
    /// The hosts, as a URI lists them.
    fn hosts(&self) -> String;
    /// A client with every right, for setting the scene.
    fn client(&self) -> Client;
}

impl Deployment for Mongod {
    fn hosts(&self) -> String {
        self.address()
    }

    fn client(&self) -> Client {
        Mongod::client(self)
    }
}

pub struct ReplicaSet {
    name: String,
    nodes: Vec<Mongod>,
    client: Client,
}

impl ReplicaSet {
    /// The one-node set that most tests share, each in a database of its own.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<ReplicaSet> = LazyLock::new(|| ReplicaSet::start(1));
        &SHARED
    }

    pub fn start(size: usize) -> Self {
        Self::start_program(&tools::exact_program("mongod", tools::MONGODB), "rs", size, &[])
    }

    pub fn start_program(program: &Path, name: &str, size: usize, role: &[&str]) -> Self {
        let args = [&["--replSet", name, "--setParameter=enableTestCommands=1"], role].concat();
        let nodes: Vec<Mongod> = std::thread::scope(|scope| {
            let start = |_| scope.spawn(|| Mongod::start_program(program, &args));
            let starting: Vec<_> = (0..size).map(start).collect();
            starting.into_iter().map(|node| node.join().expect("a node starts")).collect()
        });
        let members: Vec<Document> = nodes
            .iter()
            .zip(0..)
            .map(|(node, id)| doc! {"_id": id, "host": node.address()})
            .collect();
        let settings = doc! {"electionTimeoutMillis": 3000, "heartbeatIntervalMillis": 500};
        admin(
            &nodes[0],
            doc! {"replSetInitiate": {"_id": name, "members": members, "settings": settings}},
        );
        let states = ["isWritablePrimary", "secondary"];
        wait_until("every node has a role and one is primary", || {
            nodes.iter().all(|node| states.iter().any(|state| is(node, state)))
                && nodes.iter().any(|node| is(node, "isWritablePrimary"))
        });
        let uri = format!("mongodb://{}/?replicaSet={name}", addresses(&nodes));
        Self { name: name.to_owned(), nodes, client: Client::with_uri_str(uri).unwrap() }
    }

    pub fn primary(&self) -> &Mongod {
        &self.nodes[self.primary_index()]
    }

    pub fn secondaries(&self) -> impl Iterator<Item = &Mongod> {
        let primary = self.primary().address();
        self.nodes.iter().filter(move |node| node.address() != primary)
    }

    /// No write reaches a majority until `release_secondaries`.
    pub fn hold_secondaries(&self) {
        for node in self.secondaries() {
            // A member that has only just copied the set's data cannot take a checkpoint yet.
            let database = node.client().database("admin");
            wait_until("a secondary can sync", || {
                database.run_command(doc! {"fsync": 1}).run().is_ok()
            });
            admin(node, doc! {"fsync": 1, "lock": true});
        }
    }

    /// Stops or resumes the replication of one member, which goes on answering reads.
    pub fn set_lagging(&self, member: &Mongod, is_lagging: bool) {
        let mode = if is_lagging { "alwaysOn" } else { "off" };
        admin(member, doc! {"configureFailPoint": "stopReplProducer", "mode": mode});
    }

    pub fn release_secondaries(&self) {
        for node in self.secondaries() {
            admin(node, doc! {"fsyncUnlock": 1});
        }
    }

    /// Returns once another node has taken over.
    pub fn step_down(&self) {
        let old = self.primary();
        admin(old, doc! {"replSetStepDown": 15, "secondaryCatchUpPeriodSecs": 14});
        assert_ne!(self.primary().address(), old.address(), "the same node was elected again");
    }

    /// Kills the primary's process, for good.
    pub fn kill_primary(&mut self) {
        self.nodes.remove(self.primary_index());
    }

    fn primary_index(&self) -> usize {
        let mut found = None;
        wait_until("a primary is elected", || {
            found = self.nodes.iter().position(|node| is(node, "isWritablePrimary"));
            found.is_some()
        });
        found.unwrap()
    }

    fn seed_list(&self) -> String {
        format!("{}/{}", self.name, self.hosts())
    }
}

impl Deployment for ReplicaSet {
    fn hosts(&self) -> String {
        addresses(&self.nodes)
    }

    fn client(&self) -> Client {
        self.client.clone()
    }
}

/// A router, a config server and two shards.
pub struct ShardedCluster {
    router: Mongod,
    _sets: [ReplicaSet; 3],
}

impl ShardedCluster {
    pub fn start() -> Self {
        let mongod = &tools::exact_program("mongod", tools::MONGODB);
        let roles = [("config", "--configsvr"), ("east", "--shardsvr"), ("west", "--shardsvr")];
        let sets = std::thread::scope(|scope| {
            let start = |(name, role)| {
                scope.spawn(move || ReplicaSet::start_program(mongod, name, 1, &[role]))
            };
            roles.map(start).map(|set| set.join().expect("a replica set starts"))
        });
        let mongos = tools::exact_program("mongos", tools::MONGODB);
        let router = Mongod::start_program(&mongos, &["--configdb", &sets[0].seed_list()]);
        for shard in &sets[1..] {
            admin(&router, doc! {"addShard": shard.seed_list()});
        }
        Self { router, _sets: sets }
    }

    /// Puts the documents whose `field` is below 0 on one shard, and the others on the second.
    pub fn shard_at_zero(&self, namespace: &str, field: &str) {
        admin(&self.router, doc! {"shardCollection": namespace, "key": {field: 1}});
        admin(&self.router, doc! {"split": namespace, "middle": {field: 0}});
        for (value, shard) in [(-1, "east"), (0, "west")] {
            admin(&self.router, doc! {"moveChunk": namespace, "find": {field: value}, "to": shard});
        }
    }

    /// Spreads a new collection over both shards.
    pub fn shard_by_hash(&self, namespace: &str, field: &str) {
        admin(&self.router, doc! {"shardCollection": namespace, "key": {field: "hashed"}});
    }
}

impl Deployment for ShardedCluster {
    fn hosts(&self) -> String {
        self.router.address()
    }

    fn client(&self) -> Client {
        self.router.client()
    }
}

fn addresses(nodes: &[Mongod]) -> String {
    nodes.iter().map(Mongod::address).collect::<Vec<_>>().join(",")
}

fn is(node: &Mongod, state: &str) -> bool {
    let hello = node.client().database("admin").run_command(doc! {"hello": 1}).run();
    hello.is_ok_and(|reply| reply.get_bool(state).unwrap_or(false))
}

#[track_caller]
fn admin(server: &Mongod, command: Document) {
    server.client().database("admin").run_command(command).run().unwrap();
}

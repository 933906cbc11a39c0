//! What every section shares: the server, the sizes and the machine.

use std::fs;
use std::num::NonZeroUsize;
use std::process::Command;

use bson::doc;

use crate::cluster::ReplicaSet;
use crate::mongod::Mongod;
use crate::race::Runs;
use crate::report::bytes;
use crate::{Result, process, product};

/// Holds the largest collection with its index; a section drops each one before the next.
const CACHE_GIB: &str = "10";
const SERVER_ARGUMENTS: &[&str] = &["--wiredTigerCacheSizeGB", CACHE_GIB];

pub struct Bench {
    pub server: Mongod,
    scale: f64,
    runs: Option<NonZeroUsize>,
}

impl Bench {
    pub fn start(scale: f64, runs: Option<NonZeroUsize>) -> Result<Self> {
        let server = Mongod::start_with(SERVER_ARGUMENTS);
        Ok(Self { server, scale, runs })
    }

    /// A further server, set up like the first, as a replica set of one node.
    pub fn start_replica_set(&self) -> Result<ReplicaSet> {
        let program =
            process::attempt(|| crate::tools::exact_program("mongod", crate::tools::MONGODB))?;
        Ok(ReplicaSet::start_program(&program, "rs", 1, SERVER_ARGUMENTS))
    }

    pub fn scaled(&self, size: u64) -> u64 {
        ((size as f64 * self.scale).round() as u64).max(1)
    }

    /// `usual`, unless `--runs` says otherwise.
    pub fn runs(&self, usual: Runs) -> Runs {
        self.runs.map_or(usual, |runs| Runs::Exactly(runs.get()))
    }

    pub fn describe(&self) -> Result<String> {
        let build =
            self.server.client().database("admin").run_command(doc! { "buildInfo": 1 }).run()?;
        let version = |program| -> Result<String> {
            let text = process::stdout(Command::new(program).arg("--version"))?;
            Ok(text.lines().next().unwrap_or_default().replace(" version:", ""))
        };
        let profile = if cfg!(debug_assertions) {
            "**debug build: the times mean nothing**"
        } else {
            "release"
        };
        let memory = proc_value("meminfo", "MemTotal")
            .and_then(|text| text.trim_end_matches(" kB").parse::<u64>().ok());
        Ok(format!(
            "# Benchmark\n\n\
             - Machine: {cpu}, {cores} cores, {memory}, {os} {kernel}\n\
             - {product} ({profile}); {tools}\n\
             - MongoDB {server}, standalone on loopback and sharing the cores, \
               with a warm cache of up to {CACHE_GIB} GiB\n\
             - Scale {scale}, on {date}\n\
             - A time is the median of its runs, from a process's start to its exit. Peak RSS is \
               the highest of those runs, from GNU time; of several processes, the largest.\n",
            cpu = proc_value("cpuinfo", "model name").unwrap_or(std::env::consts::ARCH.into()),
            cores = std::thread::available_parallelism()?,
            memory = memory.map_or("unknown memory".into(), |kib| bytes(kib << 10)),
            os = std::env::consts::OS,
            kernel = process::stdout(Command::new("uname").arg("-r"))?,
            product = version(product::PROGRAM.into())?,
            tools = process::find("mongoexport", "mongo-tools")
                .and_then(version)
                .unwrap_or("no mongoexport".into()),
            server = build.get_str("version")?,
            scale = self.scale,
            date = chrono::Utc::now().date_naive(),
        ))
    }
}

/// How many workers to offer a peer: one for each core, and twice that.
pub fn worker_counts() -> [usize; 2] {
    let cores = std::thread::available_parallelism().map_or(1, usize::from).max(2);
    [cores, cores * 2]
}

fn proc_value(file: &str, key: &str) -> Option<String> {
    let text = fs::read_to_string(format!("/proc/{file}")).ok()?;
    let (_, value) = text.lines().find(|line| line.starts_with(key))?.split_once(':')?;
    Some(value.trim().into())
}

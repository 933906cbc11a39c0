//! Runs each fenced block of the README and the manual, in order, as a reader of its page would.
//!
//! Invariant: a block that cannot be run fails the test, and no block reaches past loopback.

use std::cell::{LazyCell, OnceCell};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use regex::Regex;
use serde_json::Value;

use super::shop::{CHECKOUT, Shop};
use crate::harness::{Deployment, Invocation, ReplicaSet, SecuredServer, Served, tools};
use crate::setup::{ApiServer, Terminal};

/// The only commands that are not run: this suite, builds of many minutes, and the benchmark.
const NOT_RUN: [&str; 4] = ["cargo test", "cargo install", "docker build", "cargo bench"];
/// All that a command finds on its `PATH`, beside `exporter` and the test's own `kubectl`.
const PROGRAMS: [&str; 1] = ["mkdir"];

#[test]
fn every_example_in_the_readme_and_the_manual_works() {
    let manual = Path::new(CHECKOUT).join("docs").read_dir().unwrap();
    let pages = manual.map(|file| file.unwrap().path());
    let pages = pages.filter(|path| path.extension().is_some_and(|end| end == "md"));
    let mut count = 0;
    for page in pages.chain([Path::new(CHECKOUT).join("README.md")]) {
        eprintln!("{}", page.display());
        count += follow(&fs::read_to_string(page).unwrap());
    }
    assert!(count > 30, "only {count} blocks were found");
}

#[test]
fn an_example_that_is_wrong_or_unknown_fails() {
    for block in [
        "python\nprint(1)",
        "\nexporter run",
        "sh\ncurl --version",
        "sh\nexporter run --fast | exporter schema",
        "toml\n[track]\nfeild = '_id'",
        "sh\nexporter schema # mysql://made-up/shop",
        "rust\nlet job = exporter::Task::new();",
    ] {
        let followed = std::panic::catch_unwind(|| follow(&format!("```{block}\n```")));
        assert!(followed.is_err(), "{block}");
    }
}

/// Returns the number of blocks.
fn follow(page: &str) -> usize {
    let blocks = page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    let reader = LazyCell::new(Reader::start);
    let run = |(language, text): &(&str, &str)| match *language {
        "toml" if text.starts_with("# connections.toml") => reader.connect(text),
        "toml" => reader.run_job(text),
        "sh" => commands(text).iter().for_each(|command| reader.run_command(command)),
        "json" => reader.compare_summary(text),
        "rust" => assert_is_in_the_example_program(text),
        // A diagram or a formula.
        "text" => {}
        other => panic!("there is no way to run a block of {other:?}"),
    };
    blocks.inspect(|(_, text)| eprintln!("{text}")).inspect(run).count()
}

/// An indented line goes on with the command before it.
fn commands(block: &str) -> Vec<String> {
    block.replace("\\\n", "").replace("\n ", " ").lines().map(str::to_owned).collect()
}

/// That program runs as a doctest.
fn assert_is_in_the_example_program(code: &str) {
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let program = fs::read_to_string(Path::new(CHECKOUT).join("examples/feed.rs")).unwrap();
    assert!(words(&program).contains(&words(code)), "this is no part of examples/feed.rs");
}

/// Has a job `orders.toml` that has run, and a shop that sells some more before each step.
struct Reader {
    shop: Shop,
    kubernetes: OnceCell<ApiServer>,
}

impl Reader {
    fn start() -> Self {
        let shop = Shop::open();
        shop.project.write("inbox/today.csv", "item,cents\ntea,350\n");
        shop.warehouse.execute("CREATE TABLE orders AS SELECT 1 AS id, now() AS updated_at");
        let lines = shop.variables.iter().map(|(name, value)| format!("{name}={value}\n"));
        shop.project.write("orders.env", lines.collect::<String>());
        fs::create_dir(shop.project.path("bin")).unwrap();
        let reader = Self { shop, kubernetes: OnceCell::new() };
        reader.install(Invocation::BINARY.as_ref());
        PROGRAMS.iter().for_each(|name| reader.install(&tools::on_path(name).unwrap()));
        reader.run_job("");
        reader
    }

    fn install(&self, program: &Path) {
        symlink(program, self.shop.project.path("bin").join(program.file_name().unwrap())).unwrap();
    }

    /// With the test's servers and today's date in place of those that the manual makes up.
    fn localized(&self, text: &str) -> String {
        let (shop, hosts) = (&self.shop, ReplicaSet::shared().hosts());
        let text = text.replace("postgres://reader@db.example.com/shop", &shop.warehouse.uri());
        let text = Regex::new(r"\bshop\b")
            .unwrap()
            .replace_all(&text, shop.project.orders.database.name())
            .replace("mongodb://localhost", &format!("mongodb://{hosts}"))
            .replace("orders-2027-01-05", &format!("orders-{}", chrono::Utc::now().date_naive()))
            .replace("cargo run -- ", "exporter ");
        for uri in Regex::new(r"://\w[^/\s]*").unwrap().find_iter(&text) {
            assert!(uri.as_str().contains("127.0.0.1:"), "no server stands in for {uri:?}");
        }
        text
    }

    /// A job that lacks an end gets the usual one. It starts afresh, and must export something.
    fn run_job(&self, text: &str) {
        let mut text = self.localized(text);
        let job = serde_json::to_value(toml::from_str::<toml::Table>(&text).unwrap()).unwrap();
        if job["source"].is_null() {
            let collection = job["script"][0]["collections"][0].as_str().unwrap_or("orders");
            text += &format!("\n[source]\nuri = '${{MONGO_URI}}'\ncollection = '{collection}'\n");
        }
        if job["target"].is_null() {
            text += "\n[target]\npath = 'out/{{run}}.jsonl'\n";
        }
        self.shop.project.write("orders.toml", text);
        _ = fs::remove_dir_all(self.shop.project.path("state"));
        self.shop.sell(2);
        assert!(self.shop.exporter("run orders.toml --json").summary().written > 0);
    }

    fn connect(&self, text: &str) {
        let (secured, project) = (SecuredServer::shared().project(), &self.shop.project);
        secured.orders.insert_ids([1]);
        project.write("secrets/reader.txt", SecuredServer::PASSWORD);
        project.write("secrets/ca.pem", secured.read("ca.pem"));
        let made_up = "mongodb://reader@db1,db2,db3/?replicaSet=rs0&authSource=admin";
        project.write("connections.toml", self.localized(&text.replace(made_up, &secured.uri())));
        self.run_job("[source]\nconnection = 'production'\ncollection = 'orders'");
    }

    fn run_command(&self, command: &str) {
        if NOT_RUN.iter().any(|start| command.starts_with(start)) {
            return;
        }
        let (command, project) = (self.localized(command), &self.shop.project);
        if command.contains("kubectl") {
            self.kubernetes.get_or_init(|| {
                self.install(&ApiServer::client());
                ApiServer::start()
            });
        }
        let shell = Invocation::of(tools::on_path("bash").unwrap(), project.root())
            .args(["-e", "-o", "pipefail", "-c", &command])
            .env("PATH", project.path("bin"))
            .env("HOME", project.root())
            .env("KUBECONFIG", self.kubernetes.get().map(ApiServer::config).unwrap_or_default());
        self.shop.sell(2);
        match command.split(" #").next().unwrap().trim().strip_prefix("exporter ") {
            // The wizard's own tests answer its questions.
            Some("init") => _ = Terminal::start(project.root(), "init").shows("MongoDB URI"),
            Some(line) if line.starts_with("serve") => {
                let served = Served::of(self.shop.with_variables(project.invocation(line)));
                let board = served.get("/api/jobs");
                assert!(board.contains("\"state\"") && !board.contains("\"broken\""), "{board}");
                served.stop();
            }
            _ => drop(self.shop.with_variables(shell).finish().ok()),
        }
    }

    fn compare_summary(&self, text: &str) {
        let keys = |summary: Value| Vec::from_iter(summary.as_object().unwrap().keys().cloned());
        let real = self.shop.exporter("run orders.toml --json").ok().json();
        assert_eq!(keys(serde_json::from_str(text).unwrap()), keys(real));
    }
}

//! Times `exporter` beside its peers on one mongod, and prints Markdown tables.
//!
//! Invariant: a time is reported only for a run whose output was read back and found complete.

mod bench;
mod bucket;
mod chart;
mod dataset;
mod floor;
mod output;
mod peers;
mod process;
mod product;
mod race;
mod report;
mod sections;
mod selection;
mod serving;
mod shapes;
mod sql;

// The tests use more of these than the benchmark does.
#[allow(dead_code)]
#[path = "../../tests/integration/harness/cluster.rs"]
mod cluster;
#[allow(dead_code)]
#[path = "../../tests/integration/harness/buckets/http.rs"]
mod http;
#[allow(dead_code)]
#[path = "../../tests/integration/harness/mongod.rs"]
mod mongod;
#[allow(dead_code)]
#[path = "../../tests/integration/harness/mysql.rs"]
mod mysql;
#[allow(dead_code)]
#[path = "../../tests/integration/harness/postgres.rs"]
mod postgres;
#[path = "../../tests/integration/harness/distance.rs"]
mod proxy;
#[allow(dead_code)]
#[path = "../../tests/integration/harness/tools.rs"]
mod tools;
#[path = "../../tests/integration/harness/wait.rs"]
mod wait;

/// Where the tests' object store looks for these.
mod harness {
    pub(crate) use crate::{mongod, tools, wait_until};
}

use std::process::ExitCode;

use clap::Parser;
use clap::builder::PossibleValuesParser;

use bench::Bench;
use wait::wait_until;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Times exporter beside its peers. Tables go to stdout, progress to stderr.
#[derive(Parser)]
#[command(bin_name = "cargo bench --")]
struct Arguments {
    /// The sections to run [default: all].
    #[arg(value_parser = PossibleValuesParser::new(sections::ALL.iter().map(|(name, _)| name)))]
    sections: Vec<String>,
    /// Multiplies the sizes.
    #[arg(long, default_value_t = 1.0, value_parser = positive)]
    scale: f64,
    /// Times every side this often, however slow it is.
    #[arg(long)]
    runs: Option<std::num::NonZeroUsize>,
    /// Times nothing, and draws the chart of docs/performance.md from its tables.
    #[arg(long)]
    chart: bool,
    #[arg(long, hide = true)]
    bench: bool,
}

fn positive(text: &str) -> std::result::Result<f64, &'static str> {
    let number = text.parse::<f64>().ok();
    number.filter(|number| number.is_finite() && *number > 0.0).ok_or("expected a number above 0")
}

fn main() -> Result<ExitCode> {
    // `cargo test --all-targets` starts this program too, without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(ExitCode::SUCCESS);
    }
    let arguments = Arguments::parse();
    if arguments.chart {
        return chart::draw().map(|()| ExitCode::SUCCESS);
    }
    let bench = Bench::start(arguments.scale, arguments.runs)?;
    println!("{}", bench.describe()?);

    let mut code = ExitCode::SUCCESS;
    for (name, section) in sections::ALL {
        if !arguments.sections.is_empty() && !arguments.sections.iter().any(|it| it == name) {
            continue;
        }
        println!("## {name}\n");
        let mut report = report::Report::default();
        if let Err(error) = section(&bench, &mut report) {
            report.failure("The section stopped", &error.to_string());
        }
        print!("{report}");
        if report.has_failures() {
            code = ExitCode::FAILURE;
        }
    }
    Ok(code)
}

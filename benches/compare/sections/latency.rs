//! How much of the speed is left when the server is far away?

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::copy;
use crate::bench::Bench;
use crate::dataset::Dataset;
use crate::output::Format::{self, Jsonl, Parquet};
use crate::output::SameBytes;
use crate::postgres::Postgres;
use crate::proxy::Proxy;
use crate::race::{Runs, Side, race};
use crate::report::{Report, time};
use crate::selection::Selection;
use crate::shapes::Shape;
use crate::{Result, process, product, sql};

const ROUND_TRIP: Duration = Duration::from_millis(20);
const DIRECT: &str = "direct";
const FAR: &str = "20 ms away";
const IDLE: &[&str] = &["Idle run", "Connections", "Round trips", "In sequence", "Time"];

pub fn run(bench: &Bench, report: &mut Report) -> Result<()> {
    let orders = &Dataset::usual(bench, Shape::Orders)?;
    let far = Proxy::start(bench.server.port(), ROUND_TRIP)?;
    let near = Proxy::start(bench.server.port(), Duration::ZERO)?;
    let (far_uri, near_uri) = (&far.reroute(&orders.uri), &near.reroute(&orders.uri));
    let case = |what: &str| format!("{} to {what}", orders.label());
    let runs = bench.runs(Runs::ByDuration);

    let mut read = |case: &str, selection: &Selection, format, routes: &[(&str, &String)]| {
        let same = SameBytes::default();
        let sides = routes.iter().map(|(name, uri)| export(name, selection.at(uri), format, &same));
        report.comparison(case, &race(sides.collect(), runs));
    };
    let routes = [(DIRECT, &orders.uri), (FAR, far_uri), ("proxy with no delay", near_uri)];
    let all = &Selection::all(orders);
    read(&case("jsonl"), all, Jsonl, &routes);
    read(&case("parquet"), all, Parquet, &routes[..2]);
    let drain = |(name, uri): (&str, &String)| {
        let selection = all.at(uri);
        Side::new(name, move || selection.drain())
    };
    let floors = race(routes.map(drain).into(), runs);
    let sides = vec![
        copy::exporter(orders, &orders.uri).named(DIRECT),
        copy::exporter(orders, far_uri).named(FAR),
    ];
    // Before the source gets a second index, which a copy would build too.
    let copies = race(sides, runs);
    let by_update = &Selection::tracking(orders, "updatedAt")?;
    read(&case("jsonl, tracking `updatedAt`"), by_update, Jsonl, &routes[..2]);
    report.comparison(&format!("the floor for reading {}", orders.label()), &floors);
    report.comparison(&case("a collection"), &copies);

    let postgres = process::attempt(Postgres::start)?;
    let far_postgres = Proxy::start(postgres.port(), ROUND_TRIP)?;
    let server = sql::Server::Postgres(postgres);
    let sides = vec![
        product::to_sql(orders, &server).named(DIRECT),
        Side::new(FAR, || {
            let database = server.database()?;
            product::fill_at(&far_postgres.reroute(&database.uri()), orders, &database)
        }),
    ];
    report.comparison(&case(server.name()), &race(sides, runs));

    let tenfold = &Dataset::load(bench, Shape::Orders, orders.count * 10)?;
    let (same, selection) = (SameBytes::default(), Selection::all(tenfold));
    let sides = routes[..2].iter().map(|(name, uri)| export(name, selection.at(uri), Jsonl, &same));
    report.comparison(&format!("{} to jsonl", tenfold.label()), &race(sides.collect(), runs));

    idle_row(bench, report, "tracking `_id`", all)?;
    idle_row(bench, report, "tracking `updatedAt`", by_update)?;
    report.note("\"First ÷ this\" is the share of the direct throughput that is left.");
    report.note(
        "The source is behind the proxy for a file, whose bytes must be the direct run's, and the \
         target for a database. The proxy shares the cores: the row with no delay shows its cost.",
    );
    report.note(
        "Round trips include TCP handshakes and the driver's monitoring. Those in sequence are \
         the longest chain in which each began after the one before had ended.",
    );
    Ok(())
}

fn export<'a>(
    name: &str,
    selection: Selection<'a>,
    format: Format,
    same: &'a SameBytes,
) -> Side<'a> {
    Side::new(name, move || {
        let job = selection.job(format)?;
        let sample = process::measure(&product::run_command(&job.scratch))?;
        same.expect(&job.scratch, format)?;
        job.scratch.check(sample, format, selection.count)
    })
}

/// The idle run has a proxy of its own, so that nothing else is counted.
fn idle_row(bench: &Bench, report: &mut Report, name: &str, selection: &Selection) -> Result<()> {
    let (job, uri) = (selection.job(Jsonl)?, &selection.dataset.uri);
    job.run(selection.count)?;
    let proxy = Proxy::start(bench.server.port(), ROUND_TRIP)?;
    let text = std::fs::read_to_string(job.file())?;
    std::fs::write(job.file(), text.replace(uri, &proxy.reroute(uri)))?;
    let sample = job.run(0)?;
    let counts = proxy.counts();
    let mut cells = vec![name.to_owned()];
    for count in [&counts.connections, &counts.round_trips, &counts.in_sequence] {
        cells.push(count.load(SeqCst).to_string());
    }
    cells.push(time(sample.time));
    report.row(IDLE, cells);
    Ok(())
}

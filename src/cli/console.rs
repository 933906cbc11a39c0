//! Where text goes: results to stdout, and everything else to stderr, as text or as JSON logs.

use std::fmt::{self, Display};
use std::io::{IsTerminal, Write};

use indicatif::{ProgressBar, ProgressDrawTarget};
use serde::Serialize;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, filter};

use crate::error::Error;

#[derive(clap::Args)]
pub struct LogArgs {
    /// Print only errors, for cron
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    quiet: bool,
    /// Log more, such as each query
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
    /// How logs are written to stderr
    #[arg(long, global = true, value_enum, default_value_t = LogFormat::Text, value_name = "FORMAT")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

pub struct Console {
    /// Hidden unless a person is watching.
    pub bar: ProgressBar,
    logs_json: bool,
}

impl Console {
    pub fn start(args: &LogArgs) -> Self {
        let logs_json = args.log_format == LogFormat::Json;
        let is_watched = !args.quiet && !logs_json && std::io::stderr().is_terminal();
        let target =
            if is_watched { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() };
        let bar = ProgressBar::with_draw_target(None, target);
        let level = match (args.quiet, args.verbose) {
            (true, _) => Level::ERROR,
            (false, 0) => Level::INFO,
            (false, _) => Level::DEBUG,
        };
        let above_bar = AboveBar(bar.clone());
        let logs = tracing_subscriber::fmt::layer().with_writer(move || above_bar.clone());
        let logs = match logs_json {
            true => logs.json().flatten_event(true).with_target(false).boxed(),
            false => logs.event_format(Plain).boxed(),
        };
        // Libraries' own logs can hold connection details.
        let ours = filter::Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
        let _ = tracing_subscriber::registry().with(logs.with_filter(ours)).try_init();
        Self { bar, logs_json }
    }

    /// A reader that has gone is no reason to fail a command that has done its work.
    pub fn print(&self, text: impl Display) {
        let _ = self.bar.suspend(|| writeln!(std::io::stdout(), "{text}"));
    }

    pub fn print_to_stderr(&self, text: impl Display) {
        let _ = self.bar.suspend(|| writeln!(std::io::stderr(), "{text}"));
    }

    pub fn report(&self, error: &Error) {
        if self.logs_json {
            tracing::error!(
                at = error.at,
                fix = error.fix,
                exit_code = error.exit_code(),
                "{}",
                error.what
            );
        } else {
            self.print_to_stderr(format_args!("error: {error}"));
        }
    }
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value)
        .unwrap_or_else(|cause| serde_json::json!({ "error": cause.to_string() }).to_string())
}

#[derive(Clone)]
struct AboveBar(ProgressBar);

impl Write for AboveBar {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        let _ = self.0.suspend(|| std::io::stderr().write_all(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Just the message, with `warning:` or `debug:` before it.
struct Plain;

impl<S, N> FormatEvent<S, N> for Plain
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(&self, _: &FmtContext<S, N>, mut out: Writer, event: &Event) -> fmt::Result {
        out.write_str(match *event.metadata().level() {
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            Level::INFO => "",
            _ => "debug: ",
        })?;
        let mut written = Ok(());
        event.record(&mut |field: &tracing::field::Field, value: &dyn fmt::Debug| {
            if field.name() == "message" {
                written = writeln!(out, "{value:?}");
            }
        });
        written
    }
}

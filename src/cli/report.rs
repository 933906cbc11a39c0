//! Exports for `run` and `resend`, with progress meanwhile and a summary after each run.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use indicatif::ProgressStyle;
use serde::Serialize;
use serde_json::value::RawValue;

use super::console::{Console, to_json};
use super::layout::{self, counted, number};
use crate::error::Result;
use crate::exit::Exit;
use crate::identity::Key;
use crate::job::{Job, JobFile};
use crate::run::{self, Counts, Observer, Options, Summary};

pub fn export(
    console: &Console,
    file: &JobFile,
    job: &Job,
    options: Options,
    json: bool,
) -> Result<Exit> {
    let reporter =
        Reporter { console, job, json, read_ahead: 0.into(), written: 0.into(), failed: 0.into() };
    if !console.bar.is_hidden() {
        reporter.style("{spinner} {human_pos} documents, {per_sec:0} {msg}");
        console.bar.enable_steady_tick(Duration::from_millis(100));
    }
    let result = run::run(file, job, options, &reporter);
    console.bar.finish_and_clear();
    result.map(|()| if reporter.failed.into_inner() > 0 { Exit::Rejects } else { Exit::Done })
}

struct Reporter<'a> {
    console: &'a Console,
    job: &'a Job,
    json: bool,
    read_ahead: AtomicU64,
    written: AtomicU64,
    failed: AtomicU64,
}

#[derive(Serialize)]
struct SummaryLine<'a> {
    job: &'a str,
    run: u64,
    #[serde(flatten)]
    counts: Counts,
    files: &'a [String],
    position: Option<Box<RawValue>>,
    more: bool,
    elapsed_ms: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    resent: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rejects: Option<&'a str>,
}

impl Reporter<'_> {
    fn style(&self, template: &str) {
        if let Ok(style) = ProgressStyle::with_template(template) {
            self.console.bar.set_style(style.progress_chars("=> "));
        }
    }

    fn show_progress(&self) {
        let [read, written] =
            [&self.read_ahead, &self.written].map(|count| count.load(Ordering::Relaxed));
        self.console.bar.set_position(read.max(written));
        if written > 0 && read > written {
            self.console.bar.set_message(format!("({} written)", number(written)));
        }
    }

    fn log(&self, summary: &Summary) {
        let Summary { record, files, more, elapsed } = summary;
        let Counts { read, written, failed, skipped, late, extra, deleted, masked } = record.counts;
        let (job, run, elapsed_ms) = (&self.job.name, record.run, elapsed.as_millis() as u64);
        let position = layout::position(record.position.as_ref());
        let counts = [
            ("read", read),
            ("written", written),
            ("failed", failed),
            ("skipped", skipped),
            ("late", late),
        ];
        let rare =
            [("deleted", deleted), ("masked", masked)].into_iter().filter(|(_, count)| *count > 0);
        let counts: Vec<String> = counts
            .into_iter()
            .chain(rare)
            .map(|(name, count)| format!("{} {name}", number(count)))
            .collect();
        let counts = counts.join(", ");
        let (title, seconds) = (layout::run(record), elapsed.as_secs_f64());
        let mut text = format!("{job}: run {title}: {counts}, in {seconds:.2} s");
        text.extend(files.iter().map(|file| format!("\n  file: {}", layout::path(file))));
        text.extend(record.position.as_ref().map(|position| format!("\n  position: {position}")));
        if extra > 0 {
            text += &format!(
                "\n  {} did not fit a column, and went to `_extra`",
                counted(extra, "value")
            );
        }
        if *more {
            text += "\n  more documents are waiting";
        }
        tracing::info!(
            job, run, read, written, failed, skipped, late, position, more, elapsed_ms, "{text}"
        );
    }
}

impl Observer for Reporter<'_> {
    fn wants_total(&self) -> bool {
        !self.console.bar.is_hidden()
    }

    fn expect(&self, documents: u64) {
        self.console.bar.set_length(documents);
        self.style("[{bar:30}] {human_pos}/{human_len} documents, {per_sec:0}, {eta} left {msg}");
    }

    fn read(&self, documents: u64) {
        self.read_ahead.fetch_add(documents, Ordering::Relaxed);
        self.show_progress();
    }

    fn written(&self, documents: u64) {
        self.written.fetch_add(documents, Ordering::Relaxed);
        self.show_progress();
    }

    fn finished(&self, summary: &Summary) {
        self.failed.fetch_add(summary.record.counts.failed, Ordering::Relaxed);
        if let Some(rejects) = &summary.record.rejects {
            let (records, file) =
                (counted(summary.record.counts.failed, "record"), layout::path(rejects));
            tracing::error!(
                "{}: {records} rejected, in {file}; `run --retry-rejects` tries them again",
                self.job.name
            );
        }
        if !self.json {
            return self.log(summary);
        }
        let line = to_json(&SummaryLine {
            job: &self.job.name,
            run: summary.record.run,
            counts: summary.record.counts,
            files: &summary.files,
            position: summary.record.position.as_ref().map(Key::to_json),
            more: summary.more,
            elapsed_ms: summary.elapsed.as_millis() as u64,
            resent: summary.record.resent,
            rejects: summary.record.rejects.as_deref(),
        });
        if self.job.target.is_stdout() {
            self.console.print_to_stderr(line);
        } else {
            self.console.print(line);
        }
    }
}

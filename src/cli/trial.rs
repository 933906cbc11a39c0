//! `test`: one source document, and the writes that it would cause.

use super::args::ReportArgs;
use super::console::Console;
use crate::error::Result;
use crate::identity::Key;
use crate::patience::Stop;
use crate::run::{self, Trial, Write};
use crate::value::{OwnedDoc, OwnedValue, shell};

#[derive(clap::Args)]
pub struct TestArgs {
    #[command(flatten)]
    report: ReportArgs,
    /// Its _id, such as 42 or 'ObjectId("…")'
    #[arg(long, allow_negative_numbers = true)]
    id: String,
    /// Show what deleting it would cause
    #[arg(long)]
    delete: bool,
}

pub fn test(console: &Console, TestArgs { report, id, delete }: TestArgs) -> Result<()> {
    let file = report.job.read()?;
    let trials = run::trial(&file, &file.validate(&Stop::default())?, &id, delete)?;
    if report.json {
        console.print(Key(OwnedValue::array(trials.into_iter().map(as_document))).to_json());
        return Ok(());
    }
    for Trial { collection, script, source, writes, note } in trials {
        let script = script.map(|name| format!(", through the script {name}")).unwrap_or_default();
        console.print(format_args!(
            "source {collection}{script}: {}",
            shell::display(source.doc().as_value())
        ));
        for write in writes {
            console.print(match write {
                Write::Put { output, record } => {
                    format!("  put {output}: {}", shell::display(record.doc().as_value()))
                }
                Write::Delete { output, id } => {
                    format!("  delete {output}: {}", shell::display(id.value()))
                }
            });
        }
        note.inspect(|note| console.print(format_args!("  no writes: {note}")));
    }
    Ok(())
}

fn as_document(trial: Trial) -> OwnedDoc {
    let writes = trial.writes.into_iter().map(|write| match write {
        Write::Put { output, record } => {
            OwnedDoc::of("operation", "put").with("output", output.as_str()).with("record", record)
        }
        Write::Delete { output, id } => {
            OwnedDoc::of("operation", "delete").with("output", output.as_str()).with("id", id)
        }
    });
    OwnedDoc::of("collection", trial.collection.as_str())
        .with_optional("script", trial.script.as_deref())
        .with("source", trial.source)
        .with("writes", OwnedValue::array(writes))
        .with_optional("note", trial.note)
}

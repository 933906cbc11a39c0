//! A line for a user's crontab, in the syntax that every cron shares.

use chrono::{Offset, TimeDelta, Utc};
use chrono_tz::Tz;

use super::{BUSY, Task, is_plain, list, no_schedule};
use crate::error::{Error, Result};

/// Debian's cron refuses a longer command.
const MAX_COMMAND_BYTES: usize = 998;
const USE_ANOTHER: &str = "use `--as systemd`, or `exporter serve`";

pub fn entry(task: &Task, cron_zone: Option<Tz>) -> Result<String> {
    let cron = task.file.schedule.cron.as_ref().ok_or_else(no_schedule)?;
    if cron.fields[0] != [0] {
        return Err(Error::bad_job("the schedule has seconds, and a crontab has none")
            .fix(format!("remove the first field of `cron`, or {USE_ANOTHER}")));
    }
    let (zone, cron_zone) = (task.file.zone, cron_zone.map_or_else(machine_zone, Ok)?);
    if !fires_alike(&cron.fields, zone, cron_zone) {
        return Err(Error::bad_job(format!(
            "the schedule is in {zone}, but cron keeps the machine's time, {cron_zone}"
        ))
        .fix(format!(r#"set timezone = "{cron_zone}" under [schedule], or {USE_ANOTHER}"#)));
    }
    let mut lines = vec![format!("# {}, for a machine on {cron_zone} time.", task.label)];
    if !task.variables.is_empty() {
        lines.push("# cron does not read your profile. Set these above, as NAME=value:".into());
        lines.push(format!("#   {}", task.variables.join(" ")));
    }
    lines.push(format!("{} {}", times(&cron.text, &cron.fields), command(task)?));
    Ok(lines.join("\n"))
}

/// Debian's cron has no `CRON_TZ`, so the schedule has to mean the same on both clocks all year.
fn fires_alike(fields: &[Vec<u32>; 6], zone: Tz, cron_zone: Tz) -> bool {
    let [_, minutes, longer @ ..] = fields;
    let is_hourly = longer.iter().map(Vec::len).eq([24, 31, 12, 7]);
    let now = Utc::now();
    (0..366 * 24).map(|hours| now + TimeDelta::hours(hours)).all(|time| {
        let offset = |zone: Tz| time.with_timezone(&zone).offset().fix().local_minus_utc() / 60;
        let shift = offset(zone) - offset(cron_zone);
        let is_kept = |minute: &u32| minutes.contains(&((minute + shift.unsigned_abs()) % 60));
        shift == 0 || (is_hourly && minutes.iter().all(is_kept))
    })
}

/// The system's, since the daemon never sees this user's `TZ`.
fn machine_zone() -> Result<Tz> {
    iana_time_zone::get_timezone().ok().and_then(|name| name.parse().ok()).ok_or_else(|| {
        Error::bad_job("cannot tell this machine's time zone, which cron keeps")
            .fix("name it, as in --cron-zone Europe/Paris")
    })
}

fn times(text: &str, fields: &[Vec<u32>; 6]) -> String {
    if text.starts_with('@') {
        return text.to_lowercase();
    }
    let text = text.replace('?', "*");
    let words: Vec<&str> = text.split_whitespace().collect();
    let words = words[words.len().saturating_sub(5)..].iter().zip(&fields[1..]);
    words.map(|(word, values)| field(word, values)).collect::<Vec<_>>().join(" ")
}

/// Crons disagree on names, and on ranges such as `5/10`, so values are listed. A leading star
/// stays, because it decides how the two day fields combine.
fn field(word: &str, values: &[u32]) -> String {
    let listed = list(values, "-", |value| value.to_string());
    match word.split_once(',') {
        _ if !word.starts_with('*') => listed,
        Some((star, _)) => format!("{star},{listed}"),
        None => word.to_owned(),
    }
}

fn command(task: &Task) -> Result<String> {
    let words: Vec<String> = task.words().map(quote).collect();
    let command = format!("{} || [ $? -eq {BUSY} ]", words.join(" "));
    let problem = if command.contains(['\n', '\r']) {
        "a path has a line break, which a crontab cannot hold"
    } else if command.len() > MAX_COMMAND_BYTES {
        "the paths are too long for a crontab"
    } else {
        return Ok(command);
    };
    Err(Error::bad_job(problem).fix(format!("move the job or the program, or {USE_ANOTHER}")))
}

/// For `sh`, after cron has read it. Cron ends a command at `%`, and some crons take a backslash
/// as escaping the next one, so an empty pair of quotes follows each.
fn quote(word: &str) -> String {
    if is_plain(word) {
        return word.to_owned();
    }
    let escaped = word.chars().map(|c| match c {
        '\'' => r"'\''".to_owned(),
        '\\' => r"\''".to_owned(),
        '%' => r"\%".to_owned(),
        other => other.to_string(),
    });
    format!("'{}'", escaped.collect::<String>())
}

//! A crontab(5) expression, and when it fires in a time zone.
//!
//! The `cron` crate matches wall-clock times. It has another dialect, and its own ideas about clock
//! changes, so both are dealt with here.

use std::str::FromStr;

use chrono::{DateTime, LocalResult, NaiveDateTime, Offset, TimeDelta, TimeZone, Timelike, Utc};
use chrono_tz::Tz;

const DAYS: [&str; 7] =
    ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
/// Each field's name, its lowest and highest value, and the names of its values.
const FIELDS: [(&str, u32, u32, &[&str]); 6] = [
    ("second", 0, 59, &[]),
    ("minute", 0, 59, &[]),
    ("hour", 0, 23, &[]),
    ("day of the month", 1, 31, &[]),
    ("month", 1, 12, &MONTHS),
    ("day of the week", 0, 7, &DAYS),
];
const NICKNAMES: [(&str, &str); 7] = [
    ("@yearly", "0 0 1 1 *"),
    ("@annually", "0 0 1 1 *"),
    ("@monthly", "0 0 1 * *"),
    ("@weekly", "0 0 * * 0"),
    ("@daily", "0 0 * * *"),
    ("@midnight", "0 0 * * *"),
    ("@hourly", "0 * * * *"),
];

#[derive(Clone, Debug)]
pub struct Cron {
    /// As the job has it.
    pub text: String,
    /// The values of the second, minute, hour, day of the month, month and day of the week, each
    /// ascending. Sunday is 0.
    pub fields: [Vec<u32>; 6],
    /// Whether a day needs to match only one of the two day fields.
    pub is_either_day: bool,
    /// Whether it names times of day, which come once even if the clock shows them twice.
    is_fixed: bool,
    schedules: Vec<cron::Schedule>,
}

impl FromStr for Cron {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let nickname = NICKNAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
        let words: Vec<&str> =
            nickname.map_or(text, |(_, fields)| fields).split_whitespace().collect();
        let words: [&str; 6] = match words[..] {
            [minute, hour, day, month, weekday] => ["0", minute, hour, day, month, weekday],
            [only] if only.starts_with('@') => return Err(format!("`{only}` is not a schedule")),
            _ => words.try_into().map_err(|words: Vec<_>| {
                format!("this has {} fields, not five or six", words.len())
            })?,
        };
        let mut fields: [Vec<u32>; 6] = Default::default();
        for (place, field) in fields.iter_mut().enumerate() {
            *field = values(words[place], place).ok_or_else(|| {
                format!("`{}` is not valid as the {}", words[place], FIELDS[place].0)
            })?;
        }
        let is_wild = |place: usize| words[place].starts_with(['*', '?']);
        let is_either_day = !is_wild(3) && !is_wild(5);
        // The crate always wants both day fields to match, and counts Sunday as 1.
        let schedule = |open_day: Option<usize>| {
            let list = |place: usize| match open_day == Some(place) {
                true => "*".to_owned(),
                false => fields[place]
                    .iter()
                    .map(|value| (value + u32::from(place == 5)).to_string())
                    .collect::<Vec<_>>()
                    .join(","),
            };
            [0, 1, 2, 3, 4, 5]
                .map(list)
                .join(" ")
                .parse()
                .map_err(|cause: cron::error::Error| cause.to_string())
        };
        let schedules = if is_either_day {
            vec![schedule(Some(3))?, schedule(Some(5))?]
        } else {
            vec![schedule(None)?]
        };
        let cron = Self {
            text: text.trim().to_owned(),
            fields,
            is_either_day,
            is_fixed: !is_wild(1) && !is_wild(2),
            schedules,
        };
        match cron.next_on_the_wall(DateTime::UNIX_EPOCH.naive_utc()) {
            Some(_) => Ok(cron),
            None => Err("no date has this day and month".to_owned()),
        }
    }
}

impl Cron {
    /// The first firing after `time`.
    pub fn next_after(&self, time: DateTime<Utc>, zone: Tz) -> Option<DateTime<Utc>> {
        let offset = |at: DateTime<Utc>| at.with_timezone(&zone).offset().fix().local_minus_utc();
        // If the clock is about to go back, times that it has shown already come again.
        let lowest_offset = offset(time).min(offset(time + TimeDelta::hours(3)));
        let mut wall = time.naive_utc() + TimeDelta::seconds(lowest_offset.into());
        let mut repeat: Option<DateTime<Utc>> = None;
        loop {
            wall = self.next_on_the_wall(wall)?;
            let first = match zone.from_local_datetime(&wall) {
                LocalResult::Single(only) => only.to_utc(),
                LocalResult::Ambiguous(first, second) => {
                    repeat =
                        repeat
                            .or(Some(second.to_utc())
                                .filter(|second| !self.is_fixed && *second > time));
                    first.to_utc()
                }
                LocalResult::None => end_of_gap(wall, zone)?,
            };
            if first > time {
                return Some(repeat.map_or(first, |repeat| repeat.min(first)));
            }
        }
    }

    fn next_on_the_wall(&self, after: NaiveDateTime) -> Option<NaiveDateTime> {
        let after = after.with_nanosecond(0)?.and_utc();
        self.schedules
            .iter()
            .filter_map(|schedule| schedule.after(&after).next())
            .min()
            .map(|next| next.naive_utc())
    }
}

fn end_of_gap(skipped: NaiveDateTime, zone: Tz) -> Option<DateTime<Utc>> {
    let start = skipped.with_second(0)?;
    let later = (1..=48 * 60).map(|minutes| start + TimeDelta::minutes(minutes));
    later
        .filter_map(|wall| zone.from_local_datetime(&wall).earliest())
        .map(|end| end.to_utc())
        .next()
}

/// What one field's lists, ranges and steps come to.
fn values(field: &str, place: usize) -> Option<Vec<u32>> {
    let (_, lowest, highest, names) = FIELDS[place];
    let is_weekday = place == 5;
    let value = |word: &str| {
        let word = word.to_lowercase();
        let named = names.iter().position(|name| word.len() >= 3 && name.starts_with(&word));
        named
            .map(|at| at as u32 + lowest)
            .or(word.parse().ok())
            .filter(|value| (lowest..=highest).contains(value))
    };
    let mut values = Vec::new();
    for part in field.split(',') {
        let (range, step) =
            part.split_once('/').map_or((part, None), |(range, step)| (range, Some(step)));
        let (first, last) = match range.split_once('-') {
            None if range == "*" || range == "?" => (lowest, highest),
            None => (value(range)?, if step.is_some() { highest } else { value(range)? }),
            Some((first, last)) => match (value(first)?, value(last)?) {
                // As in mon-sun.
                (first @ 1.., 0) if is_weekday => (first, 7),
                (first, last) => (first <= last).then_some((first, last))?,
            },
        };
        let step = step.map_or(Some(1), |step| {
            step.parse().ok().filter(|step| (1..=highest as usize + 1).contains(step))
        })?;
        values.extend(
            (first..=last).step_by(step).map(|value| if is_weekday { value % 7 } else { value }),
        );
    }
    values.sort_unstable();
    values.dedup();
    Some(values)
}

#[cfg(test)]
mod tests {
    use chrono::Datelike;

    use super::*;

    fn firings(text: &str, zone: Tz, after: &str) -> impl Iterator<Item = DateTime<Tz>> + use<> {
        let cron: Cron = text.parse().unwrap();
        let times =
            std::iter::successors(after.parse().ok(), move |time| cron.next_after(*time, zone));
        times.skip(1).map(move |time| time.with_timezone(&zone))
    }

    fn first(count: usize, text: &str, zone: Tz, after: &str) -> Vec<String> {
        firings(text, zone, after)
            .take(count)
            .map(|time| time.format("%a %d %H:%M %Z").to_string())
            .collect()
    }

    #[test]
    fn weekdays_are_counted_as_crontab_counts_them() {
        let saturday = "2027-01-02T00:00:00Z";
        let days = |text| {
            first(6, text, Tz::UTC, saturday)
                .iter()
                .map(|day| &day[..3])
                .collect::<Vec<_>>()
                .join(" ")
        };
        assert_eq!(days("0 6 * * 1-5"), "Mon Tue Wed Thu Fri Mon");
        assert_eq!(days("0 6 * * FRI-sun"), "Sat Sun Fri Sat Sun Fri");
        for sunday in ["0 0 * * 0", "0 0 * * 7", "0 0 0 * * Sunday", "@weekly"] {
            assert_eq!(days(sunday), "Sun Sun Sun Sun Sun Sun");
        }
    }

    #[test]
    fn two_day_fields_are_alternatives_unless_one_starts_with_a_star() {
        let start = "2027-01-02T00:00:00Z";
        assert_eq!(
            first(3, "0 0 13 * 5", Tz::UTC, start),
            ["Fri 08 00:00 UTC", "Wed 13 00:00 UTC", "Fri 15 00:00 UTC"]
        );
        assert_eq!(
            first(2, "0 0 */2 * 5", Tz::UTC, start),
            ["Fri 15 00:00 UTC", "Fri 29 00:00 UTC"]
        );
    }

    #[test]
    fn a_time_that_the_clock_skips_or_repeats_fires_once() {
        let berlin = |after| first(2, "15 2 * * *", chrono_tz::Europe::Berlin, after);
        assert_eq!(berlin("2027-03-27T12:00:00Z"), ["Sun 28 03:00 CEST", "Mon 29 02:15 CEST"]);
        assert_eq!(berlin("2027-10-30T12:00:00Z"), ["Sun 31 02:15 CEST", "Mon 01 02:15 CET"]);
    }

    #[test]
    fn a_year_in_three_zones_has_each_day_once_and_each_half_hour_once() {
        use chrono_tz::{America::Santiago, Australia::Lord_Howe, Europe::Berlin};
        for zone in [Berlin, Santiago, Lord_Howe] {
            let in_2027 = |text: &str| {
                let all = firings(text, zone, "2026-12-30T00:00:00Z")
                    .skip_while(|time| time.year() < 2027);
                all.take_while(|time| time.year() == 2027).collect::<Vec<_>>()
            };
            for daily in ["15 2 * * *", "45 1 * * *", "30 23 * * *", "@daily"] {
                assert!(
                    in_2027(daily).iter().map(Datelike::ordinal).eq(1..=365),
                    "{daily} in {zone}"
                );
            }
            let halves = in_2027("*/30 * * * *");
            assert_eq!(halves.len(), 365 * 48, "{zone}");
            assert!(
                halves.windows(2).all(|pair| pair[1] - pair[0] == TimeDelta::minutes(30)),
                "{zone}"
            );
        }
    }

    #[test]
    fn what_is_no_schedule_is_refused_with_its_field() {
        for (text, fact) in [
            ("* * * *", "4 fields"),
            ("60 * * * *", "minute"),
            ("*/0 * * * *", "minute"),
            ("*/90 * * * *", "minute"),
            ("0 22-2 * * *", "hour"),
            ("0 0 * * funday", "day of the week"),
            ("0 0 30 2 *", "no date"),
            ("@reboot", "@reboot"),
        ] {
            assert!(text.parse::<Cron>().unwrap_err().contains(fact), "{text}");
        }
    }

    #[test]
    fn fuzz_cron() {
        let samples =
            ["*/15 2-4,23 1,31 jan-mar mon-fri", "30 0 2 29 2 *", "0 0/5 * * 5-7", "@daily"];
        let now = DateTime::from_timestamp(1_774_747_000, 0).unwrap();
        crate::fuzz::run_text_target(&samples, |text| {
            let Ok(cron) = text.parse::<Cron>() else { return false };
            assert!(cron.next_after(now, Tz::Europe__Berlin).is_none_or(|next| next > now));
            true
        });
    }
}

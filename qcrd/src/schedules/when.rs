//! When a schedule fires: reading what people type, and finding the next time.
//!
//! Times are milliseconds since the Unix epoch. Nothing here reads the clock.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Timestamp, ZonedDateTime};
use qcr_core::env::Env;
use qcr_core::text::one_line;
use sha2::{Digest, Sha256};

pub use crate::clock::MINUTE;

const MAX_BYTES: usize = 500;
const SECOND: i64 = 1_000;
pub const DAY: i64 = 1_440 * MINUTE;
const MAX_JITTER: i64 = 15 * MINUTE;
/// Missed cron firings are counted one by one, up to here.
const MAX_COUNTED: usize = 10_000;

#[derive(Clone, Debug)]
pub enum When {
    Cron(Box<Cron>, TimeZone),
    /// Elapsed time, whatever the clocks do.
    Every(i64),
    At(i64),
    Never,
}

#[derive(Debug, thiserror::Error)]
pub enum WhenError {
    #[error(
        "{0:?} is not a schedule; give five cron fields (\"0 9 * * 1-5\"), an interval (90m) or a moment (15:30, \"in 2h\", \"2030-01-31 09:00\")"
    )]
    Unknown(String),
    #[error("{0} has no unit; write {0}s, {0}m or {0}h, or a time such as 15:30")]
    NoUnit(String),
    #[error("a cron expression has 5 fields (minute, hour, day, month, weekday), and this has {0}")]
    Fields(usize),
    #[error(
        "the cron expression {text:?} is invalid ({cause}); its fields are minute 0-59, hour 0-23, day 1-31, month 1-12 and weekday 0-7"
    )]
    Cron { text: String, cause: String },
    #[error("{0:?} never comes: no month that it names has such a day")]
    Impossible(String),
    #[error(
        "an interval is from 1s to 366d, in units up to weeks; for months use cron: \"0 9 1 * *\""
    )]
    Interval,
    #[error("{0} has passed; give a time to come")]
    Past(String),
    #[error("the time zone {0:?} is unknown; use a name such as Europe/Paris or UTC")]
    Zone(String),
}

impl When {
    /// Reads `text` as typed at `now`.
    pub fn parse(text: &str, zone: &TimeZone, now: i64) -> Result<Self, WhenError> {
        let unknown = || WhenError::Unknown(one_line(text, 60));
        if text.len() > MAX_BYTES {
            return Err(unknown());
        }
        let lower = text.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
        let words = lower.trim_matches(['"', '\'']);
        let at = if let Some(wait) = words.strip_prefix("in ").or(words.strip_prefix('+')) {
            Some(now + interval(wait).ok_or_else(unknown)??)
        } else {
            moment(words, &local(now, zone))
        };
        let repeated = words.strip_prefix("every ").or(words.strip_prefix("@every "));
        if let Some(at) = at {
            if at > now { Ok(Self::At(at)) } else { Err(WhenError::Past(show(at, zone))) }
        } else if words.is_empty() {
            Ok(Self::Never)
        } else if words.parse::<u32>().is_ok() {
            Err(WhenError::NoUnit(words.into()))
        } else if let Some(every) = interval(repeated.unwrap_or(words)) {
            every.map(Self::Every)
        } else if ["hourly", "daily", "weekly", "monthly", "yearly"].contains(&words) {
            Self::cron(&format!("@{words}"), zone, now)
        } else {
            let is_cron = words.starts_with(|c: char| c.is_ascii_digit() || "*@".contains(c));
            match words.split(' ').count() {
                1 if words.starts_with('@') => Self::cron(words, zone, now),
                5 if is_cron => Self::cron(words, zone, now),
                fields if is_cron && (fields > 2 || words.contains('*')) => {
                    Err(WhenError::Fields(fields))
                }
                _ => Err(unknown()),
            }
        }
    }

    fn cron(text: &str, zone: &TimeZone, now: i64) -> Result<Self, WhenError> {
        let parser = CronParser::builder()
            .seconds(Seconds::Disallowed)
            .year(Year::Disallowed)
            .sloppy_ranges(true)
            // `30 1,13 * * *` names its times as much as `30 1 * * *` does.
            .fixed_time_rule(FixedTimeRule::NoWildcard);
        let invalid = |error: croner::errors::CronError| {
            let error = error.to_string();
            let cause = error.split_once(": ").map_or(&*error, |(_, cause)| cause);
            WhenError::Cron { text: text.into(), cause: cause.trim_end_matches('.').into() }
        };
        let when = Self::Cron(parser.build().parse(text).map_err(invalid)?.into(), zone.clone());
        if when.after(now).is_some() { Ok(when) } else { Err(WhenError::Impossible(text.into())) }
    }

    /// The first firing that is strictly later than `time`.
    pub fn after(&self, time: i64) -> Option<i64> {
        match self {
            Self::Cron(cron, zone) => {
                let from = local(time - time.rem_euclid(SECOND), zone);
                Some(cron.find_next_occurrence(&from, false).ok()?.timestamp().as_millisecond())
            }
            Self::Every(interval) => Some(time + interval),
            Self::At(at) => Some(*at).filter(|at| *at > time),
            Self::Never => None,
        }
    }

    /// How many firings follow the one at `due` by `now`, and the last of them all.
    pub fn since(&self, due: i64, now: i64) -> (u64, i64) {
        if let Self::Every(interval) = self {
            let count = (now - due).max(0) / interval;
            return (count.unsigned_abs(), due + count * interval);
        }
        let passed = self.firings(due).take_while(|time| *time <= now).take(MAX_COUNTED);
        let (count, last) = passed.fold((0, due), |(count, _), time| (count + 1, time));
        let Self::Cron(cron, zone) = self else { return (count, last) };
        let latest =
            cron.find_previous_occurrence(&local(now - now.rem_euclid(SECOND), zone), true);
        (count, latest.map_or(last, |time| time.timestamp().as_millisecond().max(last)))
    }

    /// An offset that the id fixes, so that jobs with one schedule do not all start together.
    pub fn jitter(&self, id: &str, now: i64) -> i64 {
        let times: Vec<_> = self.firings(now).take(64).collect();
        let period = times.windows(2).map(|pair| pair[1] - pair[0]).min().unwrap_or(0);
        let seconds = (period / 10).min(MAX_JITTER) / SECOND;
        let digest = Sha256::digest(id);
        let drawn = u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]);
        i64::from(drawn) % (seconds + 1) * SECOND
    }

    fn firings(&self, after: i64) -> impl Iterator<Item = i64> {
        std::iter::successors(self.after(after), |time| self.after(*time))
    }
}

/// `None` if it is no length of time at all.
fn interval(text: &str) -> Option<Result<i64, WhenError>> {
    let text = text.trim_start_matches("an ").trim_start_matches("a ");
    // "every hour" leaves the number out.
    let one = if text.starts_with(char::is_alphabetic) && text.len() > 2 { "1 " } else { "" };
    let span: Span = format!("{one}{text}").parse().ok()?;
    let duration = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok();
    let length = duration.and_then(|duration| i64::try_from(duration.as_millis()).ok());
    Some(length.filter(|length| (SECOND..=366 * DAY).contains(length)).ok_or(WhenError::Interval))
}

fn moment(text: &str, now: &ZonedDateTime) -> Option<i64> {
    let text = text.trim_start_matches("at ").replace(" at ", " ");
    if let Ok(exact) = text.parse::<Timestamp>() {
        return Some(exact.as_millisecond());
    }
    let place = |time: DateTime| Some(now.time_zone().to_timestamp(time).ok()?.as_millisecond());
    let Some(time) = time_of_day(&text) else {
        let (day, time) = text.split_once(' ').unwrap_or((&text, ""));
        return place(match day {
            "today" => now.date().to_datetime(time_of_day(time)?),
            "tomorrow" => now.date().tomorrow().ok()?.to_datetime(time_of_day(time)?),
            _ if !day.contains('-') => return None,
            _ if time.is_empty() => day.parse().ok()?,
            _ => day.parse::<jiff::civil::Date>().ok()?.to_datetime(time_of_day(time)?),
        });
    };
    let today = place(now.date().to_datetime(time))?;
    if today > now.timestamp().as_millisecond() {
        return Some(today);
    }
    place(now.date().tomorrow().ok()?.to_datetime(time))
}

fn time_of_day(text: &str) -> Option<Time> {
    let text = text.replace(" am", "am").replace(" pm", "pm");
    let formats = ["%H:%M", "%H:%M:%S", "%I:%M%p", "%I%p"];
    formats.into_iter().find_map(|format| Time::strptime(format, &text).ok())
}

/// The name to store for a zone that was asked for, else the one in `TZ`, else the machine's.
pub fn zone_name(asked: &str, env: &Env) -> String {
    let exported = env.get("TZ").map(|name| name.trim_start_matches(':'));
    let exported = exported.map(|name| name.rsplit("zoneinfo/").next().unwrap_or(name));
    let named = Some(asked.trim()).filter(|name| !name.is_empty());
    match named.or(exported.filter(|name| *name != "/etc/localtime")) {
        Some(name) => name.into(),
        None => TimeZone::system().iana_name().unwrap_or_default().into(),
    }
}

pub fn zone(name: &str) -> Result<TimeZone, WhenError> {
    if name.is_empty() {
        return Ok(TimeZone::system());
    }
    // To POSIX, `UTC+2` is two hours behind UTC, which nobody who types it means.
    let is_trap = ["UTC+", "UTC-", "GMT+", "GMT-"].iter().any(|start| name.starts_with(start));
    let zone = TimeZone::get(name).ok().or_else(|| TimeZone::posix(name).ok().filter(|_| !is_trap));
    zone.ok_or_else(|| WhenError::Zone(one_line(name, 60)))
}

/// Such as "Sun 2030-01-06 09:00 CET".
pub fn show(time: i64, zone: &TimeZone) -> String {
    let time = local(time, zone);
    let seconds = if time.second() == 0 { "" } else { ":%S" };
    time.strftime(&format!("%a %F %H:%M{seconds} %Z")).to_string()
}

fn local(time: i64, zone: &TimeZone) -> ZonedDateTime {
    Timestamp::from_millisecond(time).unwrap_or(Timestamp::MAX).to_zoned_datetime(zone.clone())
}

//! Numbers, times and paths in their short forms.

use std::path::Path;

use jiff::{Timestamp, ZonedDateTime};
pub use qcr_client::show::dollars;
use qcr_proto::v1::Usage;

/// `999`, `12.3k`, `1.2M`.
pub fn tokens(count: u64) -> String {
    match count {
        ..1_000 => count.to_string(),
        1_000..999_950 => format!("{:.1}k", count as f64 / 1e3).replace(".0", ""),
        _ => format!("{:.1}M", count as f64 / 1e6).replace(".0", ""),
    }
}

/// Nothing before the first request. An unknown price is `$?`, and a small one is never `$0.00`.
pub fn cost(usage: Option<&Usage>) -> Option<String> {
    let usage = usage.filter(|usage| usage.input_tokens > 0 || usage.output_tokens > 0)?;
    Some(usage.cost_usd.map_or("$?".into(), dollars))
}

/// `8s`, `2m 05s`, `1h 02m`.
pub fn duration(milliseconds: u64) -> String {
    match milliseconds / 1000 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// The time of day if `at` is today, else the date. "5m ago" would need a timer to stay true.
pub fn moment(at: i64, now: &ZonedDateTime) -> String {
    let at = Timestamp::from_millisecond(at)
        .unwrap_or_default()
        .to_zoned_datetime(now.time_zone().clone());
    at.strftime(if at.date() == now.date() { "%H:%M" } else { "%Y-%m-%d" }).to_string()
}

/// `path` with the home directory written as `~`.
pub fn path(path: &str) -> String {
    let inside = dirs::home_dir().and_then(|home| Path::new(path).strip_prefix(home).ok());
    inside.map_or(path.into(), |rest| format!("~/{}", rest.display()).trim_end_matches('/').into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_and_durations_are_short() {
        assert_eq!([999, 12_340, 200_000, 999_999].map(tokens), ["999", "12.3k", "200k", "1M"]);
        assert_eq!([8_900, 125_000, 3_720_000].map(duration), ["8s", "2m 05s", "1h 02m"]);
    }

    #[test]
    fn an_unknown_or_tiny_cost_is_never_zero() {
        let shown = |cost_usd| cost(Some(&Usage { input_tokens: 1, cost_usd, ..Usage::default() }));
        let costs = [None, Some(1e-7), Some(0.0), Some(1.5)].map(|cost| shown(cost).unwrap());
        assert_eq!(costs, ["$?", "$0.0001", "$0.00", "$1.50"]);
        assert_eq!(cost(Some(&Usage::default())), None);
    }
}

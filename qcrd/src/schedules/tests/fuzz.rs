//! Schedules and zones, changed at random.

use qcr_fuzz::{holds, text};

use super::*;

const SCHEDULES: &[&str] = &[
    "0 9 * * 1-5",
    "*/15 0,12 1-31/2 jan-dec sun#2",
    "0 0 L * 5L",
    "0 0 15W 2 *",
    "@daily",
    "every 1h30m",
    "in 2 days",
    "tomorrow at 9:30 pm",
    "2031-01-31 09:00",
    "9999-12-30T22:00:00+02:00",
];

#[test]
fn a_schedule_that_is_taken_fires_later_and_counts_its_firings() {
    let (zone, now) = (zone(NEW_YORK).unwrap(), at("2030-03-09T12:00:00Z"));
    holds(text(SCHEDULES), |text| {
        let when = match When::parse(&text, &zone, now) {
            Ok(When::Never) => return assert!(!text.contains(char::is_alphanumeric)),
            Ok(when) => when,
            Err(error) => return assert!(!error.to_string().contains('\n')),
        };
        let first = when.after(now).unwrap();
        assert!(first > now && !show(first, &zone).is_empty());
        if let Some(second) = when.after(first) {
            assert_eq!(when.since(first, second), (1, second));
        }
        assert!((0..=15 * MINUTE).contains(&when.jitter("id", now)));
    });
}

#[test]
fn in_any_zone_that_is_taken_a_daily_time_comes_within_two_days() {
    let now = at("2030-03-09T12:00:00Z");
    holds(text(&[NEW_YORK, "EST5EDT,M3.2.0,M11.1.0/2", "<+0545>-5:45"]), |name| {
        let Ok(zone) = zone(&name) else { return };
        let first = When::parse("30 2 * * *", &zone, now).unwrap().after(now).unwrap();
        assert!((now + 1..=now + 2 * DAY).contains(&first));
    });
}

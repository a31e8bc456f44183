//! The clock is an argument, so years pass here in no time.

mod fuzz;

use jiff::Timestamp;
use qcr_core::event::Outcome;
use qcr_store::schedules::{Fate, Schedule, Standing};

use super::plan;
use super::when::{DAY, MINUTE, When, show, zone};

const NEW_YORK: &str = "America/New_York";
const ZONES: &[&str] = &[
    "UTC",
    NEW_YORK,
    "Europe/London",
    "Australia/Lord_Howe",
    "America/Santiago",
    "Asia/Kathmandu",
    "Africa/Casablanca",
];

fn at(time: &str) -> i64 {
    time.parse::<Timestamp>().unwrap().as_millisecond()
}

/// The next firings in New York after `from`.
fn firings(text: &str, from: &str, count: usize) -> Vec<String> {
    let zone = zone(NEW_YORK).unwrap();
    let when = When::parse(text, &zone, at(from)).unwrap_or_else(|error| panic!("{text}: {error}"));
    let times = std::iter::successors(when.after(at(from)), |time| when.after(*time));
    times.take(count).map(|time| show(time, &zone)).collect()
}

#[test]
fn a_daily_time_fires_once_on_the_days_that_the_clocks_change() {
    let spring = ["Sun 2027-03-14 03:00 EDT", "Mon 2027-03-15 02:30 EDT"];
    assert_eq!(firings("30 2 * * *", "2027-03-13T12:00Z", 2), spring);
    let autumn = ["Sun 2027-11-07 01:30 EDT", "Mon 2027-11-08 01:30 EST"];
    assert_eq!(firings("30 1 * * *", "2027-11-06T12:00Z", 2), autumn);
    assert_eq!(firings("30 1,13 * * *", "2027-11-07T00:00Z", 2)[1], "Sun 2027-11-07 13:30 EST");
    let elapsed = ["Sun 2027-11-07 01:45 EDT", "Sun 2027-11-07 02:15 EST"];
    assert_eq!(firings("90m", "2027-11-07T04:15Z", 2), elapsed);
}

#[test]
fn seven_is_sunday_and_a_day_with_a_weekday_means_either() {
    assert_eq!(firings("0 9 * * 7", "2027-01-04T00:00Z", 1), ["Sun 2027-01-10 09:00 EST"]);
    let days: Vec<_> = firings("0 9 1 * 1", "2027-03-23T00:00Z", 3);
    assert_eq!(
        days.iter().map(|day| &day[..14]).collect::<Vec<_>>(),
        ["Mon 2027-03-29", "Thu 2027-04-01", "Mon 2027-04-05"]
    );
    assert_eq!(firings("0 0 29 2 *", "2027-01-04T00:00Z", 1), ["Tue 2028-02-29 00:00 EST"]);
}

#[test]
fn what_people_type_means_what_they_meant() {
    // It is Monday, 10:00.
    for (forms, first, repeats) in [
        ("90m|1h30m|1h 30m|90 Minutes|every 90 min|1.5h| 90M ", "Mon 2027-01-04 11:30 EST", true),
        ("1h|every hour|hourly|@hourly|0  *\t* * *|'0 * * * *'", "Mon 2027-01-04 11:00 EST", true),
        ("1d|24h|every day|0 10 * * MON-fri|0 10/24 * jan *", "Tue 2027-01-05 10:00 EST", true),
        ("2s", "Mon 2027-01-04 10:00:02 EST", true),
        (
            "in 1h|in an hour|+60m|11:00|at 11am|11 AM|today 11:00",
            "Mon 2027-01-04 11:00 EST",
            false,
        ),
        (
            "2027-01-04T11:00|2027-01-04 11:00:00|2027-01-04T16:00:00Z|2027-01-04 17:00+01:00",
            "Mon 2027-01-04 11:00 EST",
            false,
        ),
        ("9:30|09:30|9:30am|tomorrow at 9:30|2027-01-05 9:30", "Tue 2027-01-05 09:30 EST", false),
    ] {
        for form in forms.split('|') {
            let times = firings(form, "2027-01-04T15:00Z", 2);
            assert_eq!((times[0].as_str(), times.len() == 2), (first, repeats), "{form}");
        }
    }
}

#[test]
fn what_cannot_fire_is_refused_with_the_cause() {
    for (text, cause) in [
        ("*/0 * * * *", "zero"),
        ("0 0 30 2 *", "never comes"),
        ("61 * * * *", "invalid"),
        ("* * * *", "has 4"),
        ("0 0 9 * * *", "has 6"),
        ("0s", "from 1s"),
        ("500ms", "from 1s"),
        ("-5m", "from 1s"),
        ("2 months", "use cron"),
        ("5", "no unit"),
        ("2020-01-01 09:00", "has passed"),
        ("25:00", "not a schedule"),
        ("2027-02-30 09:00", "not a schedule"),
        ("when it is done", "not a schedule"),
    ] {
        let error = When::parse(text, &zone("UTC").unwrap(), at("2027-01-04T15:00Z")).unwrap_err();
        assert!(error.to_string().contains(cause), "{text}: {error}");
    }
    assert!(zone("Mars/Olympus").is_err() && zone("UTC+2").is_err() && zone("../../etc").is_err());
}

fn any_schedule(random: &mut fastrand::Rng) -> Schedule {
    let mut field = |low: u32, high: u32| match random.u8(..4) {
        0 => "*".into(),
        1 => format!("*/{}", random.u32(2..=high)),
        2 => format!("{},{high}", random.u32(low..high)),
        _ => random.u32(low..=high).to_string(),
    };
    let cron = format!("{} {} * * {}", field(0, 59), field(0, 4), field(0, 7));
    let mut schedule = Schedule {
        id: format!("{:08x}", random.u32(..)),
        when: if random.u8(..4) == 0 { format!("{}s", random.u32(1..200_000)) } else { cron },
        zone: ZONES[random.usize(..ZONES.len())].into(),
        created_at: at("2027-01-01T00:00Z") + random.i64(0..730 * DAY),
        ..Schedule::default()
    };
    // Most begin just before the clocks change.
    let start = Timestamp::from_millisecond(schedule.created_at).unwrap();
    if let Some(change) = zone(&schedule.zone).unwrap().following(start).next() {
        schedule.created_at = change.timestamp().as_millisecond() - random.i64(0..DAY / 4);
    }
    let when = plan::when(&schedule).unwrap();
    let jitter = when.jitter(&schedule.id, schedule.created_at);
    Schedule { due: when.after(schedule.created_at), jitter, ..schedule }
}

#[test]
fn the_next_firing_is_strictly_later_and_never_goes_back() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let schedule = any_schedule(&mut random);
        let (when, mut time, mut last) = (plan::when(&schedule).unwrap(), schedule.created_at, 0);
        for _ in 0..40 {
            let next = when.after(time).unwrap();
            assert!(next > time && next >= last, "{schedule:?} at {time}");
            let period = when.after(next).unwrap() - next;
            assert!(schedule.jitter < period && schedule.jitter <= 15 * MINUTE, "{schedule:?}");
            (time, last) = (time + random.i64(0..30 * MINUTE), next);
        }
    }
}

#[test]
fn a_daily_time_fires_once_a_day_in_every_zone_all_year() {
    let mut random = fastrand::Rng::with_seed(2);
    for (name, hour) in ZONES.iter().flat_map(|name| (0..4).map(move |hour| (name, hour))) {
        let (zone, text) = (zone(name).unwrap(), format!("{} {hour} * * *", random.u8(..60)));
        let mut time = at("2027-01-01T00:00Z");
        let when = When::parse(&text, &zone, time).unwrap();
        let mut day = || {
            time = when.after(time).unwrap();
            zone.to_datetime(Timestamp::from_millisecond(time).unwrap()).date()
        };
        let days: Vec<_> = std::iter::repeat_with(&mut day).take(366).collect();
        let odd = days.windows(2).find(|pair| pair[0].tomorrow().unwrap() != pair[1]);
        assert_eq!(odd, None, "{text} in {name}");
    }
}

#[test]
fn however_long_the_machine_sleeps_each_firing_is_run_or_skipped_once() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..100 {
        let mut schedule = any_schedule(&mut random);
        let when = plan::when(&schedule).unwrap();
        for _ in 0..10 {
            let (mut last, missed) = (schedule.due.unwrap(), [0, 1, 40][random.usize(..3)]);
            (0..missed).for_each(|_| last = when.after(last).unwrap());
            let now = last + schedule.jitter + random.i64(0..1_000);
            let skipped = plan::catch_up(&mut schedule, &when, now, "asleep");
            let run = plan::take_firing(&mut schedule, &when, now);
            assert_eq!(skipped.map_or(0, |row| row.firings), missed, "{schedule:?}");
            assert_eq!((run.due, run.is_late), (last + schedule.jitter, missed > 0));
            assert!(!plan::is_due(&schedule, now), "a burst: {schedule:?}");
            plan::open(&mut schedule, run);
        }
    }
}

#[test]
fn only_three_failures_in_a_row_pause_a_schedule() {
    use Outcome::{Cancelled, Done, Failed, Limit};
    let mut schedule = any_schedule(&mut fastrand::Rng::with_seed(4));
    for outcome in [Failed, Failed, Done, Failed, Cancelled, Limit, Failed] {
        assert_eq!(schedule.standing, Standing::Active);
        plan::open(&mut schedule, Default::default());
        let run = plan::close(&mut schedule, (outcome, "why".into(), Default::default()), 0);
        assert_eq!(run.unwrap().fate, Fate::Ended(outcome));
    }
    assert!(matches!(schedule.standing, Standing::Paused(_)));
}

#[test]
fn a_clock_that_jumps_by_decades_is_caught_up_with_in_one_step() {
    let when = When::parse("* * * * *", &zone(NEW_YORK).unwrap(), 0).unwrap();
    assert_eq!(when.since(0, at("2027-01-04T15:00:30Z")), (10_000, at("2027-01-04T15:00Z")));
}

//! Summing the ledger of requests into rows.

use std::collections::HashMap;
use std::ops::Range;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use qcr_core::message::Usage;
use qcr_store::{SpendingFilter, Spent, Store, StoreError};

/// Keeps an answer within one message of the API.
const MAX_ROWS: usize = 20_000;

/// What tells one row from another. Each level brings those that it lies within.
#[derive(Clone, Copy, Default)]
pub struct Grouping {
    pub day: bool,
    pub project: bool,
    pub model: bool,
    pub level: Level,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    #[default]
    All,
    Session,
    Turn,
    Request,
}

/// A row's names. Those that are not grouped by are empty.
#[derive(Default, PartialEq, Eq, Hash)]
pub struct Group {
    pub day: Option<Date>,
    pub project: String,
    pub provider: String,
    pub model: String,
    pub session_id: String,
    pub turn_id: String,
    request: i64,
}

#[derive(Default)]
pub struct Sum {
    pub first_at: i64,
    pub requests: u64,
    pub compactions: u64,
    pub unpriced_requests: u64,
    pub usage: Usage,
    latest_request: i64,
}

#[derive(Default)]
pub struct Report {
    /// In the order of their latest requests.
    pub rows: Vec<(Group, Sum)>,
    pub total: Sum,
    /// The oldest rows are left out.
    pub truncated: bool,
}

pub fn report(
    store: &Store,
    filter: &SpendingFilter<'_>,
    grouping: Grouping,
    zone: &TimeZone,
) -> Result<Report, StoreError> {
    let (mut report, mut sums) = (Report::default(), HashMap::<Group, Sum>::new());
    let mut day = (0..0, None);
    store.spending(filter, |spent| {
        report.total.add(&spent);
        if grouping.day && !day.0.contains(&spent.at) {
            day =
                day_around(spent.at, zone).map_or((0..0, None), |(span, date)| (span, Some(date)));
        }
        let group = grouping.group(&spent, day.1);
        if sums.len() < MAX_ROWS || sums.contains_key(&group) {
            sums.entry(group).or_default().add(&spent);
        } else {
            report.truncated = true;
        }
    })?;
    report.rows = sums.into_iter().collect();
    report.rows.sort_by_key(|(_, sum)| sum.latest_request);
    Ok(report)
}

/// The time at which a day begins, which is not always midnight.
pub fn start_of(day: Date, zone: &TimeZone) -> Option<i64> {
    zone.to_timestamp(day.into()).ok().map(jiff::Timestamp::as_millisecond)
}

fn day_around(at: i64, zone: &TimeZone) -> Option<(Range<i64>, Date)> {
    let day = zone.to_datetime(jiff::Timestamp::from_millisecond(at).ok()?).date();
    Some((start_of(day, zone)?..start_of(day.tomorrow().ok()?, zone)?, day))
}

impl Grouping {
    fn group(self, spent: &Spent<'_>, day: Option<Date>) -> Group {
        let name = |wanted: bool, name: &str| if wanted { name.to_owned() } else { String::new() };
        let by_model = self.model || self.level == Level::Request;
        Group {
            day,
            project: name(self.project, spent.project),
            provider: name(by_model, spent.provider),
            model: name(by_model, spent.model),
            session_id: name(self.level >= Level::Session, spent.session_id),
            turn_id: name(self.level >= Level::Turn, spent.turn_id),
            request: if self.level == Level::Request { spent.request } else { 0 },
        }
    }
}

impl Sum {
    /// The latest request comes first.
    fn add(&mut self, spent: &Spent<'_>) {
        self.first_at = spent.at;
        self.latest_request = self.latest_request.max(spent.request);
        self.requests += 1;
        self.compactions += u64::from(spent.is_compaction);
        self.unpriced_requests += u64::from(spent.usage.unpriced);
        self.usage += spent.usage;
    }
}

//! `RecordService.GetUsage`, from the wire and back.

use std::collections::HashMap;
use std::path::Path;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use qcr_core::text::one_line;
use qcr_proto::v1::{self, UsageGroup};
use qcr_store::SpendingFilter;
use tonic::Status;

use super::encode;
use super::status::status;
use crate::sessions::records::usage::{Group, Grouping, Level, Sum, report, start_of};
use crate::sessions::{SessionError, Sessions};

pub fn get(
    sessions: &Sessions,
    request: &v1::GetUsageRequest,
    project: Option<&Path>,
) -> Result<v1::GetUsageResponse, Status> {
    let zone = zone(&request.time_zone)?;
    let (since, until) = (day(&request.since)?, day(&request.until)?);
    let query = request.session.trim();
    let (session, not_found) = match (!query.is_empty()).then(|| sessions.find(query)) {
        None => (None, None),
        Some(Ok(row)) => (Some(row.id.to_string()), None),
        Some(Err(error @ SessionError::NotFound(_))) => (Some(query.to_lowercase()), Some(error)),
        Some(Err(error)) => return Err(error.into()),
    };
    let filter = SpendingFilter {
        since: since.and_then(|day| start_of(day, &zone)),
        before: until.and_then(|day| start_of(day.tomorrow().ok()?, &zone)),
        project,
        session: session.as_deref(),
    };
    let report = report(sessions.store(), &filter, grouping(request), &zone).map_err(status)?;
    if let Some(error) = not_found.filter(|_| report.total.requests == 0) {
        return Err(error.into());
    }

    let (mut titles, mut rows) = (HashMap::new(), Vec::new());
    for (group, sum) in report.rows.into_iter().filter(|_| !request.group_by.is_empty()) {
        let id = &group.session_id;
        if !titles.contains_key(id) {
            let found = sessions.store().session(&id.into()).map_err(status)?;
            titles.insert(id.clone(), found.map(|row| row.summary.title));
        }
        rows.push(v1::UsageRow { session_title: titles[id].clone(), ..row(group, sum) });
    }
    let total = Some(row(Group::default(), report.total));
    Ok(v1::GetUsageResponse { rows, total, truncated: report.truncated })
}

fn grouping(request: &v1::GetUsageRequest) -> Grouping {
    let has = |group| request.group_by().any(|asked| asked == group);
    let levels = [
        (UsageGroup::Request, Level::Request),
        (UsageGroup::Turn, Level::Turn),
        (UsageGroup::Session, Level::Session),
    ];
    Grouping {
        day: has(UsageGroup::Day),
        project: has(UsageGroup::Project),
        model: has(UsageGroup::Model),
        level: levels
            .into_iter()
            .find(|(group, _)| has(*group))
            .map_or(Level::All, |found| found.1),
    }
}

fn zone(name: &str) -> Result<TimeZone, Status> {
    if name.is_empty() {
        return Ok(TimeZone::system());
    }
    TimeZone::get(name).or_else(|_| TimeZone::posix(name)).map_err(|_| {
        let name = one_line(name, 60);
        Status::invalid_argument(format!("{name:?} is no time zone; give one such as Europe/Paris"))
    })
}

fn day(text: &str) -> Result<Option<Date>, Status> {
    (!text.is_empty()).then(|| text.parse()).transpose().map_err(|_| {
        let text = one_line(text, 60);
        Status::invalid_argument(format!("{text:?} is no date; write it as 2026-03-31"))
    })
}

fn row(group: Group, sum: Sum) -> v1::UsageRow {
    v1::UsageRow {
        day: group.day.map(|day| day.to_string()).unwrap_or_default(),
        project: group.project,
        provider: group.provider,
        model: group.model,
        session_id: group.session_id,
        session_title: None,
        turn_id: group.turn_id,
        first_at: sum.first_at,
        requests: sum.requests,
        compactions: sum.compactions,
        unpriced_requests: sum.unpriced_requests,
        usage: Some(encode::usage(sum.usage)),
        known_cost_usd: sum.usage.cost,
    }
}

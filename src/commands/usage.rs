//! `qcr usage`.

use clap::{Args, ValueEnum};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use qcr_client::show::short_id;
use qcr_client::{Client, Shell};
use qcr_proto::v1::{GetUsageRequest, UsageGroup, UsageRow};
use serde_json::{Value, json};

use crate::balances;
use crate::exit::{Error, Result};
use crate::flags::Listing;
use crate::output::{self, brief, dollars, line, note, timestamp};

#[derive(Args)]
pub struct Usage {
    /// What each row sums; join several with commas [default: day,project,model; with --session, turn]
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    by: Vec<By>,
    /// From this day on, in your time zone
    #[arg(long, value_name = "YYYY-MM-DD")]
    since: Option<Date>,
    /// Up to and including this day
    #[arg(long, value_name = "YYYY-MM-DD")]
    until: Option<Date>,
    /// Only this project
    #[arg(long)]
    project: bool,
    /// Only this session, by its id, the start of it, or its title
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(Clone, Copy, ValueEnum)]
enum By {
    Day,
    Project,
    Model,
    Session,
    Turn,
    Request,
}

pub async fn run(client: &Client, args: Usage) -> Result {
    if args.since.zip(args.until).is_some_and(|(since, until)| since > until) {
        return Err(Error::Usage("--since is after --until; swap them".into()));
    }
    let by = match (args.by.as_slice(), &args.session) {
        ([], None) => &[By::Day, By::Project, By::Model],
        ([], Some(_)) => &[By::Turn][..],
        (by, _) => by,
    };
    let is_one_session = args.session.is_some();
    let (zone, day) = (TimeZone::system(), |day: Option<Date>| day.map(|day| day.to_string()));
    let request = GetUsageRequest {
        group_by: by.iter().map(|by| by.group().into()).collect(),
        since: day(args.since).unwrap_or_default(),
        until: day(args.until).unwrap_or_default(),
        time_zone: zone_name(&zone),
        directory: if args.project { Shell::current()?.directory } else { String::new() },
        session: args.session.unwrap_or_default(),
    };
    let found =
        client.call(request, |rpc, q| async move { rpc.records().get_usage(q).await }).await?;
    if found.truncated {
        note("qcr: the oldest rows are left out; narrow it with --since, --until or --session");
    }
    if args.listing.json {
        return Ok(output::json(&found.rows.iter().map(to_json).collect())?);
    }
    // The request has found the session, unless it is deleted and so has no budget.
    let session = found.rows.first().filter(|row| is_one_session && row.session_title.is_some());
    for balance in balances::of(client, session.map_or("", |row| &row.session_id)).await {
        line(&balances::describe(&balance))?;
    }
    let (Some(first), Some(total)) = (found.rows.first(), &found.total) else {
        return Ok(line("No model requests match.")?);
    };
    let cells = |row| names(row, &zone).into_iter().chain(figures(row));
    let heading: Vec<_> = cells(first).map(|(heading, _)| heading).collect();
    let mut rows: Vec<Vec<_>> =
        found.rows.iter().map(|row| cells(row).map(|cell| cell.1).collect()).collect();
    let mut last = vec!["total".to_owned()];
    last.resize(names(first, &zone).len().max(1), String::new());
    rows.push(last.into_iter().chain(figures(total).map(|cell| cell.1)).collect());
    table(&heading, rows)?;
    if total.unpriced_requests > 0 {
        let count = total.unpriced_requests;
        line(&format!(
            "Requests of unknown cost: {count}. Prices go in providers.NAME.models.ID.price."
        ))?;
    }
    Ok(())
}

/// The columns depend on `--by`, and the shared table takes a fixed number.
fn table(heading: &[&str], rows: Vec<Vec<String>>) -> std::io::Result<()> {
    const MOST: usize = 11;
    let heading: [&str; MOST] =
        std::array::from_fn(|at| heading.get(at).copied().unwrap_or_default());
    let padded = |mut row: Vec<String>| {
        std::array::from_fn(|at| row.get_mut(at).map(std::mem::take).unwrap_or_default())
    };
    output::table(heading, &rows.into_iter().map(padded).collect::<Vec<_>>())
}

impl By {
    fn group(self) -> UsageGroup {
        match self {
            Self::Day => UsageGroup::Day,
            Self::Project => UsageGroup::Project,
            Self::Model => UsageGroup::Model,
            Self::Session => UsageGroup::Session,
            Self::Turn => UsageGroup::Turn,
            Self::Request => UsageGroup::Request,
        }
    }
}

/// The daemon may have been started with another TZ. A zone without a name is a rule, or the machine's.
fn zone_name(zone: &TimeZone) -> String {
    let rule = || std::env::var("TZ").ok().filter(|rule| TimeZone::posix(rule).is_ok());
    zone.iana_name().map(String::from).or_else(rule).unwrap_or_default()
}

/// The cells that say what a row sums, with their headings.
fn names(row: &UsageRow, zone: &TimeZone) -> Vec<(&'static str, String)> {
    let time = jiff::Timestamp::from_millisecond(row.first_at).unwrap_or_default();
    let title = row.session_title.as_deref().unwrap_or("(deleted)");
    let cells = [
        ("DAY", &row.day, row.day.clone()),
        ("TIME", &row.turn_id, zone.to_datetime(time).strftime("%F %T").to_string()),
        ("PROJECT", &row.project, brief(&row.project, 200)),
        ("SESSION", &row.session_id, format!("{} {}", short_id(&row.session_id), brief(title, 30))),
        ("MODEL", &row.provider, brief(&format!("{}:{}", row.provider, row.model), 80)),
    ];
    let grouped = cells.into_iter().filter(|(_, name, _)| !name.is_empty());
    grouped.map(|(heading, _, cell)| (heading, cell)).collect()
}

fn figures(row: &UsageRow) -> [(&'static str, String); 6] {
    let usage = row.usage.unwrap_or_default();
    let hits =
        usage.cache_read_tokens.saturating_mul(100).checked_div(usage.input_tokens).unwrap_or(0);
    let cost = match usage.cost_usd {
        Some(cost) => dollars(cost),
        None if row.known_cost_usd > 0.0 => format!("{} + unknown", dollars(row.known_cost_usd)),
        None => "unknown".into(),
    };
    [
        ("REQUESTS", row.requests.to_string()),
        ("INPUT", usage.input_tokens.to_string()),
        ("CACHE HITS", format!("{} ({hits}%)", usage.cache_read_tokens)),
        ("CACHE WRITES", usage.cache_write_tokens.to_string()),
        ("OUTPUT", usage.output_tokens.to_string()),
        ("COST", cost),
    ]
}

fn to_json(row: &UsageRow) -> Value {
    let usage = row.usage.unwrap_or_default();
    let mut object = json!({
        "first_at": timestamp(row.first_at),
        "requests": row.requests,
        "compactions": row.compactions,
        "input_tokens": usage.input_tokens,
        "cache_read_tokens": usage.cache_read_tokens,
        "cache_write_tokens": usage.cache_write_tokens,
        "output_tokens": usage.output_tokens,
        "reasoning_tokens": usage.reasoning_tokens,
        "cost_usd": usage.cost_usd,
        "known_cost_usd": row.known_cost_usd,
        "unpriced_requests": row.unpriced_requests,
    });
    let names = [
        ("day", &row.day),
        ("project", &row.project),
        ("provider", &row.provider),
        ("model", &row.model),
        ("session_id", &row.session_id),
        ("turn_id", &row.turn_id),
    ];
    for (field, name) in names.into_iter().filter(|(_, name)| !name.is_empty()) {
        object[field] = json!(name);
    }
    if !row.session_id.is_empty() {
        object["title"] = json!(row.session_title);
    }
    object
}

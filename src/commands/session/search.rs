//! `qcr session search`.

use clap::Args;
use qcr_client::show::short_id;
use qcr_client::{Client, Shell};
use qcr_proto::v1::{SearchHit, SearchSessionsRequest};
use serde_json::{Value, json};

use crate::exit::{Error, Result};
use crate::flags::Listing;
use crate::output::{self, age, brief, line, note};

#[derive(Args)]
pub struct Search {
    /// Words that a session must all hold. Put a phrase in double quotes: '"like this"'
    #[arg(required = true, value_name = "WORD")]
    words: Vec<String>,
    /// Only this project's sessions
    #[arg(long)]
    project: bool,
    /// At most this many sessions, the most recently active first
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000))]
    limit: u32,
    #[command(flatten)]
    listing: Listing,
}

pub async fn run(client: &Client, args: Search) -> Result {
    let query = args.words.join(" ");
    if query.trim().is_empty() {
        return Err(Error::Usage("the query is empty; give a word to look for".into()));
    }
    let directory = if args.project { Shell::current()?.directory } else { String::new() };
    let request = SearchSessionsRequest { query, directory, limit: args.limit };
    let found = client
        .call(request, |rpc, q| async move { rpc.records().search_sessions(q).await })
        .await?;
    if args.listing.json {
        output::json(&found.hits.iter().map(to_json).collect())?;
    } else if found.hits.is_empty() {
        line("No session matches.")?;
    } else {
        found.hits.iter().try_for_each(|hit| line(&to_text(hit)))?;
    }
    if found.has_more {
        note("qcr: more sessions match; add a word, or raise --limit");
    }
    Ok(())
}

fn speaker(hit: &SearchHit) -> String {
    hit.speaker().as_str_name().trim_start_matches("SPEAKER_").to_lowercase()
}

fn to_text(hit: &SearchHit) -> String {
    let session = hit.session.clone().unwrap_or_default();
    let (id, age, title) =
        (short_id(&session.id), age(session.updated_at), brief(&session.title, 60));
    format!("{id}  {age:>4}  {title}\n    {}: {}", speaker(hit), brief(&hit.snippet, 200))
}

fn to_json(hit: &SearchHit) -> Value {
    let mut session = super::list::to_json(&hit.session.clone().unwrap_or_default());
    session["match"] =
        json!({"cursor": hit.cursor, "speaker": speaker(hit), "snippet": hit.snippet});
    session
}

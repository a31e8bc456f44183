//! Waiting, between a lead's turns, for its team.

use qcr_client::Client;
use qcr_proto::v1::event::Kind;
use qcr_proto::v1::{Session, Team, TurnEnded};

use super::ask::Asker;
use crate::exit::Result;
use crate::teams::{self, Watch};

pub const DENIED: &str = "a teammate's call was denied because there was nobody to ask; use \
    --approval-mode auto, or --detach and `qcr inbox`";

/// The input of the lead's first turn after this cursor; `None` once the team is at rest without
/// one. Teammates' questions are put to `asker` meanwhile.
pub async fn next_turn(
    client: &Client,
    lead: &str,
    mut after: u64,
    asker: &mut Asker<'_>,
) -> Result<Option<String>> {
    let (mut updates, mut follower) = (Watch::new(client, lead), client.follow(lead, after, false));
    let mut team: Team = updates.next().await?;
    // Without a team, later turns are other clients'.
    if team.members.len() < 2 {
        return Ok(None);
    }
    loop {
        if !team.busy && teams::lead(&team).cursor <= after {
            teams::note_unfinished(&team);
            return Ok(None);
        }
        let asking = teams::asking(&team).filter(|session| session.id != lead);
        let first = asking.min_by_key(|session| session.question.as_ref().map(|it| it.asked_at));
        asker.update(first.unwrap_or(&Session::default())).await?;
        tokio::select! {
            update = updates.next() => team = update?,
            typed = asker.typed() => asker.answer(typed).await?,
            update = follower.next() => for event in update?.events {
                after = event.cursor;
                if let Some(Kind::TurnStarted(turn)) = event.kind {
                    return Ok(Some(turn.input_id));
                }
            }
        }
    }
}

/// Makes `last` stand for the `earlier` turns of the run too.
pub fn with_earlier(mut last: TurnEnded, earlier: Option<TurnEnded>) -> TurnEnded {
    let Some(earlier) = earlier else { return last };
    last.steps += earlier.steps;
    last.duration_ms += earlier.duration_ms;
    last.model_ms += earlier.model_ms;
    last.denied_calls.splice(..0, earlier.denied_calls);
    if let (Some(usage), Some(more)) = (&mut last.usage, earlier.usage) {
        usage.input_tokens += more.input_tokens;
        usage.output_tokens += more.output_tokens;
        usage.cache_read_tokens += more.cache_read_tokens;
        usage.cache_write_tokens += more.cache_write_tokens;
        usage.reasoning_tokens += more.reasoning_tokens;
        usage.cost_usd = usage.cost_usd.zip(more.cost_usd).map(|(one, other)| one + other);
    }
    last
}

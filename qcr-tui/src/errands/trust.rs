//! `/trust`, and the same question at start where something waits for it.

use qcr_proto::v1::{GetTrustRequest, GrantTrustRequest, RevokeTrustRequest, Trust, TrustState};
use ratatui::text::Span;
use rust_i18n::t;
use tonic::Code;

use super::step::{Card, End, Errand, Place, Step};
use crate::daemon::{Result, call};
use crate::text::{self, Row, format, theme};
use crate::transcript::note;

pub async fn show(place: Place) -> Result<Step> {
    Ok(Step::Ask(card(get(&place).await?)))
}

pub async fn offer(place: Place) -> Result<Step> {
    match get(&place).await {
        Ok(trust) if trust.needs_decision => {
            Ok(Step::Offer(card(trust), note::warning(&t!("trust.waits"), place.width)))
        }
        // The chat reports broken settings by itself.
        Err(error) if error.code() != Some(Code::FailedPrecondition) => Err(error),
        _ => Ok(Step::End(End::Print(Vec::new()))),
    }
}

async fn get(place: &Place) -> Result<Trust> {
    let (daemon, (directory, environment)) = (&place.daemon, place.project());
    let request = GetTrustRequest { directory, environment };
    Ok(call!(daemon.ask, trust.get_trust, request).await?.trust.unwrap_or_default())
}

fn card(trust: Trust) -> Card {
    let project = format::path(&trust.project);
    let headline = match trust.state() {
        TrustState::Trusted => t!("trust.trusted", project = project),
        TrustState::ForThisRun => t!("trust.for_this_run", project = project),
        TrustState::Changed => t!("trust.changed", project = project),
        TrustState::Untrusted | TrustState::Unspecified => t!("trust.ask", project = project),
    };
    let choices = if trust.state() == TrustState::Trusted {
        vec![
            (t!("trust.revoke").into(), Some(Errand::new(revoke))),
            (t!("trust.keep").into(), None),
        ]
    } else {
        let grant = Errand::with(trust.digest.clone(), grant);
        vec![(t!("trust.grant").into(), Some(grant)), (t!("trust.not_now").into(), None)]
    };
    // A stray Enter changes nothing.
    Card {
        headline: headline.into(),
        body: Box::new(move |width| items(&trust, width)),
        choices,
        selected: 1,
    }
}

fn items(trust: &Trust, width: usize) -> Vec<Row> {
    let mut rows = text::wrap([Span::raw(t!("trust.meaning"))], width);
    for items in trust.items.chunk_by(|one, next| one.file == next.file) {
        let file = &items[0].file;
        let inside = file.strip_prefix(&trust.project).and_then(|rest| rest.strip_prefix('/'));
        rows.push(Row::default());
        rows.extend(text::wrap([Span::styled(inside.unwrap_or(file), theme::STRONG)], width));
        for item in items {
            let is_new = item.is_new && trust.state() == TrustState::Changed;
            let mark = if is_new { format!("{} ", t!("trust.new")) } else { String::new() };
            let spans = [
                Span::styled(mark, theme::ATTENTION),
                Span::styled(&item.name, theme::ACCENT),
                format!(" = {}", item.value_json).into(),
            ];
            rows.extend(text::item("  ".into(), spans, width));
        }
    }
    rows
}

async fn grant(place: Place, digest: String) -> Result<Step> {
    let daemon = &place.daemon;
    let request = GrantTrustRequest { directory: place.session.directory.clone(), digest };
    match call!(daemon.ask, trust.grant_trust, request).await {
        Ok(_) => Ok(Step::End(End::Changed(note::info(&t!("trust.granted"), place.width)))),
        Err(error) if error.code() == Some(Code::Aborted) => {
            let headline = t!("trust.changed_meanwhile").into();
            Ok(Step::Ask(Card { headline, ..card(get(&place).await?) }))
        }
        Err(error) => Err(error),
    }
}

async fn revoke(Place { daemon, session, width }: Place) -> Result<Step> {
    let request = RevokeTrustRequest { directory: session.directory };
    call!(daemon.ask, trust.revoke_trust, request).await?;
    Ok(Step::End(End::Changed(note::info(&t!("trust.revoked"), width))))
}

//! `/cost`: what the session has spent, and where its budgets stand.

use std::borrow::Cow;

use qcr_client::Error;
use qcr_proto::v1::{Balance, BudgetScope, ListBudgetsRequest, Session};
use rust_i18n::t;

use super::help::listing;
use crate::daemon::{Result, call};
use crate::errands::{End, Place, Step};
use crate::text::{Row, format};

pub async fn show(place: Place) -> Result<Step> {
    let (daemon, (_, environment)) = (&place.daemon, place.project());
    let request = ListBudgetsRequest { session_id: place.session.id.clone(), environment };
    let balances = match call!(daemon.look, budgets.list_budgets, request).await {
        Err(Error::Stopped) => Vec::new(),
        listed => listed?.balances,
    };
    Ok(Step::End(End::Print(rows(&place.session, &balances, place.width))))
}

fn rows(session: &Session, balances: &[Balance], width: usize) -> Vec<Row> {
    let usage = session.usage.unwrap_or_default();
    let tokens = format::tokens;
    let price = match format::cost(Some(&usage)) {
        None => t!("cost.nothing"),
        Some(_) if usage.cost_usd.is_none() => t!("cost.unknown"),
        Some(price) => price.into(),
    };
    let window =
        Some(session.context_window).filter(|&window| window > 0).map_or("?".into(), tokens);
    let (read, written) = (tokens(usage.cache_read_tokens), tokens(usage.cache_write_tokens));
    let lines = [
        (t!("cost.cost"), price),
        (
            t!("cost.input"),
            t!(
                "cost.input_tokens",
                count = tokens(usage.input_tokens),
                read = read,
                written = written
            ),
        ),
        (
            t!("cost.output"),
            t!(
                "cost.output_tokens",
                count = tokens(usage.output_tokens),
                reasoning = tokens(usage.reasoning_tokens)
            ),
        ),
        (
            t!("cost.context"),
            t!("cost.context_tokens", count = tokens(session.context_tokens), window = window),
        ),
    ];
    listing(
        t!("cost.title"),
        lines
            .into_iter()
            .chain(balances.iter().map(balance))
            .map(|(name, value)| (name.into(), value))
            .collect(),
        width,
    )
}

fn balance(balance: &Balance) -> (Cow<'static, str>, Cow<'static, str>) {
    let name = match balance.scope() {
        BudgetScope::Run => t!("cost.run_budget"),
        BudgetScope::Schedule => t!("cost.job_budget"),
        BudgetScope::Day => t!("cost.day_budget"),
        BudgetScope::Session | BudgetScope::Unspecified => t!("cost.session_budget"),
    };
    let (limit, dollars, tokens) =
        (balance.limit.unwrap_or_default(), format::dollars, format::tokens);
    let about = if balance.estimated { "~" } else { "" };
    let cost = limit
        .cost_usd
        .map(|limit| format!("{about}{} / {}", dollars(balance.spent_usd), dollars(limit)));
    let count = limit.tokens.map(|limit| {
        let count = format!("{about}{}", tokens(balance.spent_tokens));
        t!("cost.context_tokens", count = count, window = tokens(limit)).into_owned()
    });
    (name, Vec::from_iter(cost.into_iter().chain(count)).join(" · ").into())
}

//! Showing where budgets stand.

use qcr_client::show::{dollars, printable};
use qcr_client::{Client, Shell};
use qcr_proto::v1::{Balance, BudgetScope, ListBudgetsRequest};
use serde_json::{Value, json};

use crate::output::note;

/// Those that hold a session; with no id, the day's. Broken settings must not hide what they accompany.
pub async fn of(client: &Client, session_id: &str) -> Vec<Balance> {
    let request = ListBudgetsRequest {
        session_id: session_id.into(),
        environment: Some(Shell::environment()),
    };
    match client.call(request, |rpc, q| async move { rpc.budgets().list_budgets(q).await }).await {
        Ok(listed) => listed.balances,
        Err(error) => {
            note(&format!("qcr: budgets are not shown: {}", printable(&error.to_string())));
            Vec::new()
        }
    }
}

pub fn describe(balance: &Balance) -> String {
    let Balance { spent_usd, spent_tokens, estimated, renewals, .. } = *balance;
    let limit = balance.limit.unwrap_or_default();
    let parts = [
        limit.cost_usd.map(|limit| format!("{} of {}", dollars(spent_usd), dollars(limit))),
        limit.tokens.map(|limit| format!("{spent_tokens} of {limit} tokens")),
        estimated.then(|| "estimated".into()),
        (renewals > 0).then(|| format!("since renewal {renewals}")),
    ];
    format!("{} budget: {}", scope(balance), Vec::from_iter(parts.into_iter().flatten()).join(", "))
}

pub fn to_json(balance: &Balance) -> Value {
    let limit = balance.limit.unwrap_or_default();
    json!({
        "scope": scope(balance),
        "max_cost_usd": limit.cost_usd,
        "max_tokens": limit.tokens,
        "spent_usd": balance.spent_usd,
        "spent_tokens": balance.spent_tokens,
        "estimated": balance.estimated,
        "renewals": balance.renewals,
    })
}

fn scope(balance: &Balance) -> &'static str {
    match balance.scope() {
        BudgetScope::Run => "run",
        BudgetScope::Session => "session",
        BudgetScope::Schedule => "job",
        BudgetScope::Day => "day",
        BudgetScope::Unspecified => "other",
    }
}

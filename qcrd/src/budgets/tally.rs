//! What has been spent from an account: a running sum over the ledger.

use qcr_core::budget::{Allowance, Budget};
use qcr_store::budgets::Share;
use qcr_store::{Store, StoreError};

use super::accounts::{Account, Scope};

/// Dollars for a million tokens of unknown price, where money is the only limit. It errs high.
const ASSUMED_PRICE: f64 = 10.0;
/// For a request whose server tells no counts.
const ASSUMED_TOKENS: u64 = 10_000;
/// Sums of prices are inexact, and ten dimes must reach a dollar.
const ROUNDING: f64 = 1e-9;

/// Where an account stands since it was last renewed.
pub struct Balance {
    pub scope: Scope,
    pub allowance: Allowance,
    pub limit: Budget,
    pub cost: f64,
    pub tokens: u64,
    /// Part of what the limit is held against is assumed.
    pub is_estimate: bool,
}

#[derive(Default)]
pub struct Tally {
    /// The account's renewals and beginning that the sums are for.
    basis: Option<(u32, i64)>,
    last_request: i64,
    cost: f64,
    tokens: u64,
    unpriced_tokens: u64,
    has_uncounted: bool,
}

impl Tally {
    /// Reads only what the ledger has gained since the last time.
    pub fn balance(&mut self, store: &Store, account: Account) -> Result<Balance, StoreError> {
        let key = account.key();
        let (renewals, renewed_after) = store.renewals(&key)?;
        let basis = Some((renewals, account.since));
        if self.basis != basis {
            let turn = account.turn.as_ref().map(|(session, turn)| (session, turn));
            let last_request = store.last_request_before(account.since, turn)?.max(renewed_after);
            *self = Self { basis, last_request, ..Self::default() };
        }
        for share in store.shares_after(self.last_request, &account.spender) {
            self.add(&share?);
        }
        let Account { scope, limit, ends_at, .. } = account;
        let unpriced = if limit.tokens.is_none() { self.unpriced_tokens } else { 0 };
        Ok(Balance {
            scope,
            allowance: Allowance { account: key, renewals, ends_at },
            limit,
            cost: self.cost + unpriced as f64 * ASSUMED_PRICE / 1e6,
            tokens: self.tokens,
            is_estimate: unpriced > 0 || self.has_uncounted,
        })
    }

    fn add(&mut self, share: &Share) {
        let plus = |sum: u64, more: u64| {
            sum.saturating_add(more).saturating_add(share.uncounted * ASSUMED_TOKENS)
        };
        self.last_request = share.last_request;
        self.cost += share.usage.cost;
        self.tokens = plus(self.tokens, share.usage.input.saturating_add(share.usage.output));
        self.unpriced_tokens = plus(self.unpriced_tokens, share.unpriced_tokens);
        self.has_uncounted |= share.uncounted > 0;
    }
}

impl Balance {
    /// The question for a person, if nothing is left.
    pub fn used_up(&self) -> Option<String> {
        let Self { limit, cost, tokens, .. } = *self;
        let (limit, spent) = match (limit.cost, limit.tokens) {
            (Some(limit), _) if cost + ROUNDING >= limit => (dollars(limit), dollars(cost)),
            (_, Some(limit)) if tokens >= limit => (format!("{limit} tokens"), tokens.to_string()),
            _ => return None,
        };
        let whose = match self.scope {
            Scope::Run => "this run's",
            Scope::Session => "this session's",
            Scope::Schedule => "this job's daily",
            Scope::Day => "today's",
        };
        let about = if self.is_estimate { "an estimated " } else { "" };
        Some(format!(
            "{whose} budget of {limit} is used up ({about}{spent} spent); a yes allows {limit} more"
        ))
    }

    pub fn warning(&self) -> Option<String> {
        self.is_estimate.then(|| {
            format!(
                "the budget goes by an estimate: ${ASSUMED_PRICE} for a million tokens of unknown \
                 price, and {ASSUMED_TOKENS} tokens for a reply that gave no counts; prices go in \
                 providers.NAME.models.ID.price"
            )
        })
    }
}

fn dollars(amount: f64) -> String {
    format!("${amount:.*}", if amount < 0.1 { 4 } else { 2 })
}

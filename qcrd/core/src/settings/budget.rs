//! Limits on spending.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::budget::Budget;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BudgetSettings {
    /// For each run that brings no budget of its own. No limit when unset.
    pub run: Budget,
    /// For each session that has none of its own, with its sub-agents and teammates. No limit when unset.
    pub session: Budget,
    /// For all sessions together, from midnight to midnight. No limit when unset.
    pub day: Budget,
    /// For each run of a scheduled job that has none of its own. Default: $5 or 5,000,000 tokens.
    pub schedule: Budget,
    /// For all runs of one scheduled job, from midnight to midnight. Default: $20 or 20,000,000 tokens.
    pub schedule_day: Budget,
    /// For each run with --until that has none of its own. Default: $10 or 20,000,000 tokens.
    pub until: Budget,
    /// How long an --until command may take each time. Default: 600.
    pub until_timeout_seconds: Option<NonZeroU32>,
}

impl BudgetSettings {
    pub fn for_schedule(&self) -> Budget {
        self.schedule.if_set().unwrap_or(Budget { cost: Some(5.0), tokens: Some(5_000_000) })
    }

    /// A job whose runs may each spend more than this is allowed one such run a day.
    pub fn for_schedule_day(&self, run: Option<Budget>) -> Budget {
        let default = Budget { cost: Some(20.0), tokens: Some(20_000_000) };
        let day = self.schedule_day.if_set().unwrap_or(default);
        let is_larger = |run: &Budget| {
            day.cost.is_some() && run.cost > day.cost
                || day.tokens.is_some() && run.tokens > day.tokens
        };
        run.filter(is_larger).unwrap_or(day)
    }

    pub fn for_until(&self) -> Budget {
        self.until.if_set().unwrap_or(Budget { cost: Some(10.0), tokens: Some(20_000_000) })
    }
}

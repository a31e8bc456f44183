//! Limits on spending.

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::id::InputId;

/// Why a turn ends after a no.
pub const STOPPED: &str = "stopped at a budget; to go on, raise it and send another prompt";

/// Whichever limit is reached first counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Budget {
    /// US dollars.
    #[serde(deserialize_with = "above_zero")]
    pub cost: Option<f64>,
    /// Input and output tokens together, cached or not.
    #[serde(deserialize_with = "above_zero")]
    pub tokens: Option<u64>,
}

impl Budget {
    /// `None` if it limits nothing.
    pub fn if_set(self) -> Option<Self> {
        (self != Self::default()).then_some(self)
    }
}

/// A prompt's turn and all that follows from it: sub-agents, teammates, and the turns that their
/// news starts. It lasts until the session's next prompt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub id: InputId,
    pub started_at: i64,
    pub budget: Option<Budget>,
    /// The schedule that began it.
    pub schedule: Option<String>,
    pub has_until: bool,
}

/// One filling of a budget. A yes begins the next, for all who share the account.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allowance {
    pub account: String,
    pub renewals: u32,
    /// When the account closes, as a day's does at midnight.
    #[serde(default)]
    pub ends_at: Option<i64>,
}

/// Whether a model may be asked.
#[derive(Debug, Default)]
pub struct Funds {
    /// The allowance that is used up, and the same in words.
    pub used_up: Option<(Allowance, String)>,
    /// A person has said no to more of it, in another session of the same run.
    pub is_declined: bool,
    /// For the user, once.
    pub warning: Option<String>,
}

fn above_zero<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default + PartialOrd>(
    from: D,
) -> Result<Option<T>, D::Error> {
    match Option::deserialize(from)? {
        Some(limit) if limit <= T::default() => {
            Err(D::Error::custom("a budget must be above 0; for no limit, leave it out"))
        }
        limit => Ok(limit),
    }
}

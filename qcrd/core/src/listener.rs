//! A say in a turn, for what is not part of the loop: hooks, skills and slash commands.

use futures_util::future::BoxFuture;

use crate::event::{CallResult, Input};
use crate::message::ToolCall;
use crate::state::State;
use crate::tool::{Context, Intent};

pub trait Listener: Send + Sync {
    /// `None` if it has nothing to say here, which must be quick to find out. A cancel drops the future.
    fn at(
        &self,
        point: Point<'_>,
        state: &State,
        cx: &Context,
    ) -> Option<BoxFuture<'static, Ruling>>;
}

/// Where the turn stands, and which parts of a [`Ruling`] count there. Notices always do.
#[derive(Clone, Copy)]
pub enum Point<'a> {
    /// The system prompt is being made. `context` goes into it.
    Briefing,
    /// A message is about to be delivered. `rewrite` is what the model sees in its place, `allow`
    /// adds rules for its turn, and a denial drops it.
    Input(&'a Input),
    /// The model is about to be asked.
    Request,
    /// A call is about to meet the gate. `rewrite` replaces its arguments. An allow spares the
    /// question where a yes for the session could, and never overrules a refusal.
    Call(&'a ToolCall, &'a Intent),
    /// A person is about to be asked. An allow, within the same bounds, or a denial answers for them.
    Permission(&'a ToolCall, &'a Intent),
    /// A call has run. A denial's reason is told to the model, and `rewrite` in the result's place.
    Result(&'a ToolCall, &'a CallResult),
    /// The history is about to be compacted, unless that is denied.
    Compact { manual: bool, focus: &'a str },
    /// The model is done. A denial's reason is told to it, and the turn goes on.
    Stop,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ruling {
    /// For the user.
    pub notices: Vec<String>,
    /// For the model.
    pub context: Vec<String>,
    pub say: Option<Say>,
    pub rewrite: Option<String>,
    pub allow: Vec<String>,
}

/// From the mildest to the strictest, which wins.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Say {
    Allow,
    Ask(String),
    Deny(String),
    /// Ends the turn as stopped by a limit.
    Halt(String),
}

impl From<Say> for Ruling {
    fn from(say: Say) -> Self {
        Self { say: Some(say), ..Self::default() }
    }
}

impl FromIterator<Ruling> for Ruling {
    fn from_iter<I: IntoIterator<Item = Self>>(rulings: I) -> Self {
        rulings.into_iter().fold(Self::default(), |mut all, one| {
            all.notices.extend(one.notices);
            all.context.extend(one.context);
            all.allow.extend(one.allow);
            Self { say: all.say.max(one.say), rewrite: one.rewrite.or(all.rewrite), ..all }
        })
    }
}

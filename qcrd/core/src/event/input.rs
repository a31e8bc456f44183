//! What is sent to a session.

use serde::{Deserialize, Serialize};

use super::call::Output;
use crate::budget::Budget;
use crate::gate::{Effect, Mode};
use crate::id::InputId;
use crate::message::Content;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    pub id: InputId,
    pub kind: InputKind,
    pub text: String,
    /// Follows the text, and is never searched for `@path`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub data: String,
    /// Pasted images, each with its caption. They become attachments when the input is delivered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Content>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_turns: Option<u32>,
    /// It starts no turn, and goes with the next one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub held: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub terms: Option<Box<Terms>>,
    /// What the model sees in place of `text`, such as the body of a slash command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expansion: Option<String>,
}

impl Input {
    pub fn new(kind: InputKind, text: impl Into<String>) -> Self {
        let (id, text, data) = (InputId::random(), text.into(), String::new());
        Self {
            id,
            kind,
            text,
            data,
            images: Vec::new(),
            max_turns: None,
            terms: None,
            expansion: None,
            held: false,
        }
    }

    /// Whether a turn for it begins a [`Run`](crate::budget::Run). News belongs to the run before it.
    pub fn begins_run(&self) -> bool {
        let has_own = |terms: &Terms| {
            terms.mode.is_some() || terms.budget.is_some() || terms.schedule.is_some()
        };
        match self.kind {
            InputKind::Prompt | InputKind::Steer | InputKind::Plan => true,
            InputKind::Report => self.terms.as_deref().is_some_and(has_own),
            InputKind::Command | InputKind::Compact => false,
        }
    }

    /// The text with its data.
    pub fn whole(&self) -> String {
        self.with_data(&self.text)
    }

    /// The words for the model, without the data.
    pub fn words(&self) -> &str {
        self.expansion.as_ref().unwrap_or(&self.text)
    }

    pub fn with_data(&self, text: &str) -> String {
        let gap = if text.is_empty() || self.data.is_empty() { "" } else { "\n\n" };
        [text, gap, &self.data].concat()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InputKind {
    Prompt,
    /// Joins the running turn, if there is one.
    Steer,
    /// A read-only turn that ends by offering its plan.
    Plan,
    /// The user's own shell command.
    Command,
    Compact,
    /// News from qcr itself, such as a background command's end. It joins the running turn, if any.
    Report,
}

impl InputKind {
    /// Whether the text is a message to the model.
    pub fn is_message(self) -> bool {
        matches!(self, Self::Prompt | Self::Steer | Self::Plan | Self::Report)
    }

    pub fn joins_turn(self) -> bool {
        matches!(self, Self::Steer | Self::Report)
    }
}

/// What an input allows beyond the session's own rules.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    /// More `permissions.allow` rules, for its turn.
    pub allow: Vec<String>,
    /// What the user had allowed for the parent's session.
    pub granted: Vec<Effect>,
    /// The mode of its turn, in place of the session's. Only a schedule's can be the looser.
    pub mode: Option<Mode>,
    /// What its turn may spend.
    pub budget: Option<Budget>,
    /// The turn goes on until this command passes.
    pub until: Option<String>,
    /// The schedule that sent it.
    pub schedule: Option<String>,
}

/// A file that a prompt named with `@path`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub path: String,
    pub output: Output,
}

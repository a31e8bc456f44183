//! What a session is set up with.

use serde::{Deserialize, Serialize};

use super::call::Stamp;
use crate::budget::Budget;
use crate::gate::Mode;
use crate::id::SessionId;
use crate::message::ModelName;

/// Choices that a session keeps. `None` leaves the earlier choice, or the settings, in force.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub model: Option<ModelName>,
    pub mode: Option<Mode>,
    pub system_prompt: Option<String>,
    pub title: Option<String>,
    pub gateway: Option<Gateway>,
    /// Set when the session is made, and never again.
    pub origin: Option<Origin>,
    pub tools: Option<ToolLimits>,
    /// What it may spend, with its sub-agents and teammates.
    pub budget: Option<Budget>,
}

/// Who started a session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    #[default]
    Person,
    /// It is a sub-agent of this session, in the turn that began at this cursor.
    Parent {
        session: SessionId,
        turn: u64,
        /// The agent definition that it follows.
        name: String,
    },
    /// A firing of the schedule with this id.
    Schedule(String),
    Teammate {
        lead: SessionId,
        name: String,
    },
    /// Another agent, over A2A.
    Agent,
}

/// Which tools a sub-agent may call. An MCP server's name stands for all its tools.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolLimits {
    /// A tool must be on each of these lists.
    pub only: Vec<Vec<String>>,
    pub except: Vec<String>,
}

impl ToolLimits {
    pub fn allows(&self, tool: &str) -> bool {
        let names = |name: &String| {
            let rest = tool.strip_prefix(name.trim_end_matches("__*"));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with("__"))
        };
        // These two only lead to other tools, each of which is judged by itself.
        let is_gateway = ["ToolSearch", "CallTool"].contains(&tool);
        is_gateway
            || self.only.iter().all(|list| list.iter().any(names)) && !self.except.iter().any(names)
    }
}

/// Records which provider a shell's `QCR_API_BASE` was given for, so that it gets no other's key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gateway {
    pub provider: String,
    /// Of the URL, which may hold a password. `None` if that shell had none.
    pub base: Option<Stamp>,
}

/// Facts that change during a session, and so stay out of the system prompt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Situation {
    pub date: String,
    pub branch: Option<String>,
    pub mode: Mode,
    /// The model's context window in tokens.
    pub window: Option<u64>,
}

//! Teams of agents.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TeamSettings {
    /// Give the model the team tools. QCR_EXPERIMENTAL_AGENT_TEAMS overrides it.
    pub enabled: bool,
    /// Keep every teammate read-only until the lead approves its plan. QCR_PLAN_APPROVAL overrides it.
    pub plan_approval: bool,
    /// How many messages one member may send another before a task is completed or you send a prompt.
    pub max_messages: u32,
    /// How long a teammate that is told to shut down may go on before its turn is cancelled.
    pub shutdown_grace_seconds: u32,
}

impl Default for TeamSettings {
    fn default() -> Self {
        Self { enabled: false, plan_approval: false, max_messages: 20, shutdown_grace_seconds: 30 }
    }
}

//! The command that a turn must make pass.

/// The name under which it appears among a turn's calls. No model can call it.
pub const TOOL: &str = "Until";

/// Each holds what the command printed, and how it ended.
pub enum Tried {
    Passed(String),
    Failed(String),
    /// No work of the model's would help. One line with the cause and the next step.
    Unusable(String),
}

/// Where a turn stands with its command.
#[derive(Debug, Default)]
pub struct Until {
    pub command: String,
    /// It has passed since the model last spoke.
    pub passed: bool,
    /// It is the turn's one open call.
    pub is_running: bool,
    /// Failures since the model last called a tool.
    pub unanswered: u32,
}

impl Until {
    /// What the model is told of a failure.
    pub fn objection(&self, output: &str) -> String {
        format!(
            "You are not done: the user wants `{}` to pass, and it fails. Mend the cause, and do \
             not weaken the check. Its output:\n{output}",
            self.command
        )
    }
}

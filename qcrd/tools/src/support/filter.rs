//! Runs a program whose output is wanted only if it succeeds.

use qcr_core::text::head;
use qcr_core::tool::ToolError;
use qcr_exec::Ending;

use super::command::Command;

const MAX_COMPLAINT_CHARS: usize = 3_000;

/// Returns what it printed. `name` is the program's, for errors.
pub async fn run(command: &Command<'_>, name: &str, input: &[u8]) -> Result<Vec<u8>, ToolError> {
    let filtered = command.filter(input).await?;
    let Some(failure) = failure(filtered.ending) else { return Ok(filtered.stdout) };
    let complaint = match filtered.stderr.trim() {
        "" => String::from_utf8_lossy(&filtered.stdout),
        stderr => stderr.into(),
    };
    let complaint = head(&complaint, MAX_COMPLAINT_CHARS);
    Err(ToolError::Failed(format!("Nothing was written: {name} {failure}.\n{complaint}")))
}

/// What went wrong, to follow the program's name; `None` if nothing did.
pub fn failure(ending: Ending) -> Option<String> {
    match ending {
        Ending::Exited(0) => None,
        Ending::Exited(code) => Some(format!("failed with exit code {code}")),
        Ending::Signalled(signal) => Some(format!("was killed by signal {signal}")),
        Ending::TimedOut => Some("timed out".into()),
    }
}

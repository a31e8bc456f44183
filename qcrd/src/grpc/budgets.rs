//! Budgets and `until` commands, from the wire and to it.

use qcr_core::budget::Budget;
use qcr_proto::v1;
use tonic::Status;

const MAX_COMMAND_BYTES: usize = 64 << 10;

pub fn decode(budget: Option<v1::Budget>) -> Result<Option<Budget>, Status> {
    let Some(v1::Budget { cost_usd: cost, tokens }) = budget else { return Ok(None) };
    if cost.is_some_and(|cost| !cost.is_finite() || cost <= 0.0) || tokens == Some(0) {
        return Err(Status::invalid_argument("a budget's limits must be above 0, or unset"));
    }
    Ok(Some(Budget { cost, tokens }))
}

pub fn encode(Budget { cost, tokens }: Budget) -> v1::Budget {
    v1::Budget { cost_usd: cost, tokens }
}

pub fn until(command: Option<String>) -> Result<Option<String>, Status> {
    let problem = match &command {
        Some(command) if command.trim().is_empty() => "is empty; name one that passes when done",
        Some(command) if command.contains('\0') => "holds a NUL byte; take it out",
        Some(command) if command.len() > MAX_COMMAND_BYTES => "is over 64 KiB; put it in a script",
        _ => return Ok(command),
    };
    Err(Status::invalid_argument(format!("the `until` command {problem}")))
}

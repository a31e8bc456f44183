//! Runs the command that a turn must make pass.

use std::time::Duration;

use qcr_core::gate::Mode;
use qcr_core::text::one_line;
use qcr_core::tool::Context;
use qcr_core::until::Tried;
use qcr_exec::{Captured, Ending};

use crate::support::command::{Command, describe};

const DEFAULT_TIMEOUT_SECONDS: u32 = 600;
/// Test runners sum up at the end, and every failed round stays in the model's context.
const TAIL_BYTES: usize = 8_000;
/// The shell's status for a command that it cannot find.
const NOT_FOUND: i32 = 127;

/// The user wrote the line, so nobody is asked. But in the workspace mode the model edits what it
/// runs unasked, so there it is confined like the model's own commands.
pub async fn run(line: String, cx: Context) -> Tried {
    let seconds =
        cx.settings.budget.until_timeout_seconds.map_or(DEFAULT_TIMEOUT_SECONDS, u32::from);
    let command = Command::shell(line, &cx.places.cwd, &cx);
    if cx.mode == Mode::Workspace && !command.is_sandboxed() {
        return Tried::Unusable(
            "the --until command was not run: the workspace mode has no sandbox here; see \
             `qcr doctor`, or use another --approval-mode"
                .into(),
        );
    }
    // What it leaves running is killed as this is dropped.
    let finished = match command.timeout(Duration::from_secs(seconds.into())).run().await {
        Ok(finished) => finished,
        Err(error) => return Tried::Unusable(format!("cannot run the --until command. {error}")),
    };
    let output = tail(finished.output, &cx);
    let ending = match finished.ending {
        Ending::Exited(0) => return Tried::Passed(output),
        Ending::Exited(NOT_FOUND) => {
            let said = one_line(output.lines().last().unwrap_or_default(), 300);
            return Tried::Unusable(format!(
                "the --until command names a program that was not found ({said}); correct it, or \
                 install the program"
            ));
        }
        Ending::Exited(code) => format!("Exit code {code}"),
        Ending::Signalled(signal) => format!("Killed by signal {signal}"),
        Ending::TimedOut => format!("Killed after {seconds} s (budget.until_timeout_seconds)"),
    };
    Tried::Failed(format!("{output}\n[{ending}]").trim_start().into())
}

fn tail(output: Captured, cx: &Context) -> String {
    let spilled = output.gap.as_ref().and_then(|gap| gap.file.as_ref().ok().cloned());
    let text = describe(output);
    let start = text.ceil_char_boundary(text.len().saturating_sub(TAIL_BYTES));
    let end = text[start..].trim_end();
    if start == 0 {
        return end.into();
    }
    match spilled.map_or_else(|| cx.places.save_output(&text), Ok) {
        Ok(path) => format!("[Earlier output is in {}]\n{end}", path.display()),
        Err(error) => format!("[Earlier output could not be saved: {error}]\n{end}"),
    }
}

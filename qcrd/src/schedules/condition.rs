//! The `--if` command. Only a person can give one, so nobody is asked. But in the workspace mode the
//! model edits what it runs unasked, so there it is confined like the model's own commands.

use std::collections::VecDeque;
use std::time::Duration;

use qcr_core::gate::Mode;
use qcr_core::text::one_line;
use qcr_core::tool::Context;
use qcr_exec::Ending;
use qcr_tools::{Command, explain_block};

const LIMIT: Duration = Duration::from_secs(120);
/// How much of the end of its output the model is shown.
const KEPT_BYTES: usize = 8 << 10;

pub enum Check {
    /// With what to tell the model.
    Met(String),
    Unmet,
    /// By a crash, a stop or a pause.
    CutOff,
    /// It says neither yes nor no, and would otherwise keep the job quiet for ever.
    Broken(String),
}

pub async fn check(line: &str, cx: &Context) -> Check {
    let broken = |cause: &str| Check::Broken(format!("the --if command {cause}"));
    let command = Command::shell(line, &cx.places.cwd, cx);
    if cx.mode == Mode::Workspace && !command.is_sandboxed() {
        return broken("was not run: the workspace mode has no sandbox here; see `qcr doctor`");
    }
    let mut running = match command.start().await {
        Ok(running) => running,
        Err(error) => return broken(&format!("failed: {error}")),
    };
    let mut tail = VecDeque::new();
    let mut keep = |bytes: &[u8]| {
        tail.extend(bytes);
        tail.drain(..tail.len().saturating_sub(KEPT_BYTES));
    };
    let run = async {
        let ending = tokio::time::timeout(LIMIT, running.until_exit(&mut keep)).await;
        running.stop(&mut keep).await?;
        Ok::<_, qcr_exec::Error>(ending.unwrap_or(Ok(Ending::TimedOut))?)
    };
    let ending = run.await;
    let output = String::from_utf8_lossy(tail.make_contiguous());
    match (ending, output.trim()) {
        (Ok(Ending::Exited(0)), "") => Check::Met(String::new()),
        (Ok(Ending::Exited(0)), output) => Check::Met(format!("`{line}` printed:\n{output}")),
        (Ok(Ending::Exited(126 | 127)), output) => {
            broken(&format!("cannot be run: {}", one_line(output, 200)))
        }
        (Ok(Ending::Exited(_)), output)
            if command.is_sandboxed() && explain_block(output, true).is_some() =>
        {
            broken(&format!(
                "seems blocked by the workspace mode's sandbox: {}",
                one_line(output, 200)
            ))
        }
        (Ok(Ending::Exited(_)), _) => Check::Unmet,
        (Ok(Ending::Signalled(signal)), _) => broken(&format!("was ended by signal {signal}")),
        (Ok(Ending::TimedOut), _) => broken(&format!("took over {} s", LIMIT.as_secs())),
        (Err(error), _) => broken(&format!("failed: {error}")),
    }
}

//! The `--if` command. Only a person can give one, so it runs as their own, like a hook.

use std::collections::VecDeque;
use std::time::Duration;

use qcr_core::env::Env;
use qcr_core::text::one_line;
use qcr_exec::{Ending, Script};

const LIMIT: Duration = Duration::from_secs(120);
/// How much of the end of its output the model is shown.
const KEPT_BYTES: usize = 8 << 10;

pub enum Check {
    /// With what to tell the model.
    Met(String),
    Unmet,
    /// It says neither yes nor no, and would otherwise keep the job quiet for ever.
    Broken(String),
}

pub async fn check(line: &str, cwd: &std::path::Path, env: &Env) -> Check {
    let mut tail = VecDeque::new();
    let mut keep = |bytes: &[u8]| {
        tail.extend(bytes);
        tail.drain(..tail.len().saturating_sub(KEPT_BYTES));
    };
    let run = async {
        let script = Script { line, cwd, env: env.iter().collect(), confinement: None };
        let mut running = script.start()?;
        let ending = tokio::time::timeout(LIMIT, running.until_exit(&mut keep)).await;
        running.stop(&mut keep).await?;
        Ok::<_, qcr_exec::Error>(ending.unwrap_or(Ok(Ending::TimedOut))?)
    };
    let ending = run.await;
    let output = String::from_utf8_lossy(tail.make_contiguous());
    let broken = |cause: &str| Check::Broken(format!("the --if command {cause}"));
    match (ending, output.trim()) {
        (Ok(Ending::Exited(0)), "") => Check::Met(String::new()),
        (Ok(Ending::Exited(0)), output) => Check::Met(format!("`{line}` printed:\n{output}")),
        (Ok(Ending::Exited(126 | 127)), output) => {
            broken(&format!("cannot be run: {}", one_line(output, 200)))
        }
        (Ok(Ending::Exited(_)), _) => Check::Unmet,
        (Ok(Ending::Signalled(signal)), _) => broken(&format!("was ended by signal {signal}")),
        (Ok(Ending::TimedOut), _) => broken(&format!("took over {} s", LIMIT.as_secs())),
        (Err(error), _) => broken(&format!("failed: {error}")),
    }
}

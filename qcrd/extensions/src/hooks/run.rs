//! Running a hook's program.

use std::io;
use std::path::Path;
use std::time::Duration;

use qcr_core::env::Env;
use qcr_core::paths::Places;
use qcr_exec::{Ending, Piped, Script};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use super::config::{Hook, Program};

/// Enough for an `updatedInput` that holds a large file.
const MAX_STDOUT_BYTES: u64 = 4 << 20;
const MAX_STDERR_BYTES: u64 = 64 << 10;
/// How long output is still taken after the hook ends, when something that it left holds the pipes.
const LAST_WORDS: Duration = Duration::from_millis(250);

pub struct Ran {
    pub ending: Ending,
    pub stdout: String,
    pub stderr: String,
}

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Exec(#[from] qcr_exec::Error),
    #[error("its arguments cannot be passed: {0}")]
    Arguments(#[from] shlex::QuoteError),
    #[error("cannot make its plugin's data directory: {0}")]
    Data(io::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Dropping the future kills all that the hook started, as a timeout does.
pub async fn run(hook: &Hook, input: &str, places: &Places, env: &Env) -> Result<Ran, RunError> {
    let mut paths: Vec<(_, &Path)> = vec![("CLAUDE_PROJECT_DIR", &places.project)];
    if let Some((root, data)) = &hook.program.plugin {
        std::fs::create_dir_all(data).map_err(RunError::Data)?;
        paths.extend([("CLAUDE_PLUGIN_ROOT", &**root), ("CLAUDE_PLUGIN_DATA", data)]);
    }
    let paths: Vec<_> = paths.iter().map(|(name, path)| (*name, path.to_string_lossy())).collect();
    let variables: Vec<_> = paths.iter().map(|(name, path)| (*name, &**path)).collect();
    let line = line(&hook.program, &variables)?;
    let env = env.iter().chain(variables).collect();
    let Piped { mut stdin, mut stdout, mut stderr, mut process } =
        Script { line: &line, cwd: &places.cwd, env, confinement: None }.pipe()?;

    let (mut said, mut complained) = (Vec::new(), Vec::new());
    let feed = async move {
        match stdin.write_all(input.as_bytes()).await {
            // Many hooks have no use for their input.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written,
        }
    };
    let until_exit = async {
        let mut talk = std::pin::pin!(async {
            let stdout = keep_start(&mut stdout, MAX_STDOUT_BYTES, &mut said);
            let stderr = keep_start(&mut stderr, MAX_STDERR_BYTES, &mut complained);
            tokio::try_join!(feed, stdout, stderr)
        });
        tokio::select! {
            talked = &mut talk => talked.map(drop)?,
            _ = process.wait() => timeout(LAST_WORDS, talk).await.ok().transpose().map(drop)?,
        }
        process.wait().await
    };
    let ending = timeout(hook.timeout, until_exit).await.unwrap_or(Ok(Ending::TimedOut))?;
    if ending != Ending::TimedOut {
        // What it left running, such as a server or a sound, lives until it or qcrd ends.
        tokio::spawn(async move {
            let rest = async {
                tokio::try_join!(discard(&mut stdout), discard(&mut stderr))?;
                process.wait_for_the_rest().await
            };
            if let Err(error) = rest.await {
                tracing::warn!(%error, "lost track of what a hook left running");
            }
        });
    }
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    Ok(Ran { ending, stdout: text(&said), stderr: text(&complained) })
}

fn line(program: &Program, variables: &[(&str, &str)]) -> Result<String, shlex::QuoteError> {
    let fill = |text: &str, fits: fn(&str) -> bool| {
        let fitting = variables.iter().filter(|(_, value)| fits(value));
        fitting.fold(text.to_owned(), |text, (name, value)| {
            text.replace(&format!("${{{name}}}"), value)
        })
    };
    let Some(args) = &program.args else {
        // A path that the shell could read as code is left for it to take from the environment.
        let is_plain = |path: &str| path.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
        return Ok(fill(&program.command, is_plain));
    };
    let words = std::iter::once(&program.command).chain(args);
    let words: Vec<_> = words.map(|word| fill(word, |_| true)).collect();
    Ok(format!("exec {}", shlex::try_join(words.iter().map(String::as_str))?))
}

async fn keep_start(
    stream: &mut (impl AsyncRead + Unpin),
    limit: u64,
    kept: &mut Vec<u8>,
) -> io::Result<u64> {
    let mut start = stream.take(limit);
    while start.read_buf(kept).await? > 0 {}
    discard(start.into_inner()).await
}

async fn discard(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<u64> {
    tokio::io::copy(stream, &mut tokio::io::sink()).await
}

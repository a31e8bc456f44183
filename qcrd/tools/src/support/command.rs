//! The one way for a tool to run a program.
//!
//! Build the same [`Command`] in `intent` and in `run`: it is confined exactly when its effect
//! says so.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use qcr_core::gate::Effect;
use qcr_core::tool::{Context, ToolError, blocking};
use qcr_exec::{
    Capture, Captured, Confinement, Ending, Finished, MAX_SPILL_BYTES, Piped, Running, Sandbox,
    Script,
};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use crate::sandbox;

const MAX_TIMEOUT_MS: u64 = 24 * 3_600_000;
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
/// How much standard output a filter may give.
const MAX_FILTERED_BYTES: u64 = 64 << 20;
/// How much of a filter's standard error is kept.
const MAX_COMPLAINT_BYTES: u64 = 8 << 10;

pub struct Command<'a> {
    line: String,
    cwd: PathBuf,
    cx: &'a Context,
    timeout: Duration,
    variables: Vec<(String, String)>,
    sandbox: Option<Sandbox>,
}

/// What [`Command::filter`] gives back.
#[derive(Debug)]
pub struct Filtered {
    pub ending: Ending,
    /// All of it, byte for byte.
    pub stdout: Vec<u8>,
    /// Its start.
    pub stderr: String,
}

impl<'a> Command<'a> {
    /// A line for bash, to run in the absolute directory `cwd`. In the workspace mode it is
    /// confined, if a sandbox can be had.
    pub fn shell(line: impl Into<String>, cwd: impl Into<PathBuf>, cx: &'a Context) -> Self {
        let (line, cwd, sandbox) = (line.into(), cwd.into(), sandbox::find(cx));
        Self { line, cwd, cx, timeout: DEFAULT_TIMEOUT, variables: Vec::new(), sandbox }
    }

    /// A program and its arguments, each of which stays one word whatever it holds.
    pub fn argv(
        words: &[impl AsRef<str>],
        cwd: impl Into<PathBuf>,
        cx: &'a Context,
    ) -> Result<Self, ToolError> {
        let line = shlex::try_join(words.iter().map(AsRef::as_ref));
        let line = line.map_err(|error| ToolError::Arguments(error.to_string()))?;
        Ok(Self::shell(line, cwd, cx))
    }

    /// Runs outside the sandbox, and declares so.
    pub fn unconfined(self) -> Self {
        Self { sandbox: None, ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sets a variable over those of the session.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub fn line(&self) -> &str {
        &self.line
    }

    pub fn directory(&self) -> &Path {
        &self.cwd
    }

    pub fn is_sandboxed(&self) -> bool {
        self.sandbox.is_some()
    }

    pub fn effect(&self) -> Effect {
        let Self { line, cwd, .. } = self;
        Effect::Command { line: line.clone(), cwd: cwd.clone(), sandboxed: self.is_sandboxed() }
    }

    /// Runs to the end with no input. Both output streams are shown to clients as they arrive, and
    /// come back as one text, for [`describe`]. What it leaves running belongs to the caller.
    pub async fn run(&self) -> Result<Finished, ToolError> {
        let (cx, script) = (self.cx, self.prepare().await?);
        let capture = Capture::new(|| cx.places.new_output_file(), |text| (cx.progress)(text));
        script.run(self.timeout, capture).await.map_err(failed)
    }

    /// Starts it with no input. No timeout applies.
    pub async fn start(&self) -> Result<Running, ToolError> {
        self.prepare().await?.start().map_err(failed)
    }

    /// Runs to the end with `input` on stdin, and keeps stdout apart from stderr.
    pub async fn filter(&self, input: &[u8]) -> Result<Filtered, ToolError> {
        let Piped { mut stdin, stdout, mut stderr, mut process } =
            self.prepare().await?.pipe().map_err(failed)?;
        let (mut output, mut complaint) = (Vec::new(), Vec::new());
        let feed = async move {
            match stdin.write_all(input).await {
                // A program may end without reading; its status says whether that is a failure.
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
                written => written,
            }
        };
        let listen = async {
            (&mut stderr).take(MAX_COMPLAINT_BYTES).read_to_end(&mut complaint).await?;
            tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await
        };
        let all = async {
            tokio::try_join!(process.wait(), feed, read_whole(stdout, &mut output), listen)
        };
        let ending = match tokio::time::timeout(self.timeout, all).await {
            Ok(ended) => ended.map_err(|error| failed(format!("{}: {error}", self.line)))?.0,
            Err(_) => Ending::TimedOut,
        };
        Ok(Filtered { ending, stdout: output, stderr: String::from_utf8_lossy(&complaint).into() })
    }

    /// Starts a child that lives until its `process` is dropped or qcrd ends. No timeout applies.
    pub fn spawn(&self) -> Result<Piped, ToolError> {
        let confinement = self.sandbox.as_ref().map(|found| sandbox::confine(found, self.cx));
        self.script(confinement.transpose()?).pipe().map_err(failed)
    }

    async fn prepare(&self) -> Result<Script<'_>, ToolError> {
        let Some(found) = self.sandbox.clone() else { return Ok(self.script(None)) };
        let cx = self.cx.clone();
        Ok(self.script(Some(blocking(move || sandbox::confine(&found, &cx)).await?)))
    }

    fn script(&self, confinement: Option<Confinement>) -> Script<'_> {
        let extra = self.variables.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let env = self.cx.env.iter().chain(extra).collect();
        Script { line: &self.line, cwd: &self.cwd, env, confinement }
    }
}

/// Reads a `timeout_ms` argument.
pub fn parse_timeout(millis: Option<u64>) -> Result<Option<Duration>, ToolError> {
    match millis {
        None | Some(1..=MAX_TIMEOUT_MS) => Ok(millis.map(Duration::from_millis)),
        _ => Err(ToolError::Arguments(format!("`timeout_ms` must be 1 to {MAX_TIMEOUT_MS}"))),
    }
}

/// The program that `name` means on the session's `PATH`, whose relative entries do not count.
pub fn find_program(name: &str, cx: &Context) -> Option<PathBuf> {
    qcr_exec::find_programs(name, cx.env.get("PATH")?).next()
}

/// A command's output for the model, with a note in place of what was left out.
pub fn describe(Captured { head, gap }: Captured) -> String {
    let Some(gap) = gap else { return head };
    let saved = match gap.file {
        Ok(path) if gap.total_bytes > MAX_SPILL_BYTES => {
            format!("The first {} MiB are in {}", MAX_SPILL_BYTES >> 20, path.display())
        }
        Ok(path) => format!("The whole output is in {}", path.display()),
        Err(error) => format!("They could not be saved: {error}"),
    };
    format!("{head}\n[{} bytes omitted. {saved}]\n{}", gap.omitted_bytes, gap.tail)
}

async fn read_whole(stream: impl AsyncRead + Unpin, bytes: &mut Vec<u8>) -> io::Result<()> {
    match stream.take(MAX_FILTERED_BYTES + 1).read_to_end(bytes).await? as u64 {
        0..=MAX_FILTERED_BYTES => Ok(()),
        _ => Err(io::Error::other(format!("it printed over {} MiB", MAX_FILTERED_BYTES >> 20))),
    }
}

fn failed(error: impl std::fmt::Display) -> ToolError {
    ToolError::Failed(format!("The command failed: {error}"))
}

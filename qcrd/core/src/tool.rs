//! The [`Tool`] trait, and what a call is given and gives back.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::env::Env;
use crate::gate::{Effect, Gate, Mode, Verdict};
use crate::id::random_hex;
use crate::message::Content;
use crate::paths::Places;

/// A longer result is cut, and kept whole in a file.
pub const MAX_RESULT_CHARS: usize = 50_000;

/// Something that the model can call.
///
/// The loop parses the arguments, shows [`Tool::intent`] to the gate, and only then runs the call.
/// A cancel drops the future of [`Tool::run`], which must then leave no process and no half-written
/// file behind.
pub trait Tool: Send + Sync + 'static {
    /// The schema that the model sees comes from this type and the doc comments on its fields.
    type Args: DeserializeOwned + JsonSchema + Clone + Send + Sync + 'static;

    const NAME: &'static str;
    /// Other names that models use for it.
    const ALIASES: &'static [&'static str] = &[];
    const DESCRIPTION: &'static str;

    /// Declares all that the call would do. It changes nothing and returns quickly.
    fn intent(&self, args: &Self::Args, cx: &Context) -> Result<Intent, ToolError>;

    /// A unified diff of what the call would change, for the person who is asked. It is made again
    /// after a yes, and the call runs only if it is still the same. An error spares the question.
    fn preview(
        &self,
        _args: Self::Args,
        _cx: Context,
    ) -> impl Future<Output = Result<String, ToolError>> + Send {
        async { Ok(String::new()) }
    }

    fn run(
        &self,
        args: Self::Args,
        cx: Context,
    ) -> impl Future<Output = Result<Output, ToolError>> + Send;
}

/// A tool as it is declared to the model.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema whose root is an object with `properties`.
    pub parameters: serde_json::Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    /// What people see beside the tool's name: the path, the pattern or the whole command.
    pub subject: String,
    pub effects: Vec<Effect>,
}

impl Intent {
    /// Calls that only read may run side by side.
    pub fn only_reads(&self) -> bool {
        self.effects.iter().all(|effect| matches!(effect, Effect::Read(_)))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Output {
    /// What the model is told.
    pub content: Content,
    /// A unified diff of what changed, for people.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub diff: String,
    /// Files whose present content the model now knows; later calls find them in [`Context::seen`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub seen: Vec<(PathBuf, Stamp)>,
}

impl Output {
    pub fn text(text: impl Into<String>) -> Self {
        Self { content: text.into().into(), ..Self::default() }
    }
}

/// Tells one version of a file from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub hash: u64,
    /// From this line on, the model's own edits have made the line numbers that it read wrong.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<usize>,
}

impl Stamp {
    pub fn of(bytes: &[u8]) -> Self {
        Self { hash: xxhash_rust::xxh3::xxh3_64(bytes), moved_from: None }
    }
}

/// A call that did not do its job. The text goes to the model, so it says what to do instead.
#[derive(Debug, thiserror::Error)]
pub enum ToolError {
    #[error("Invalid arguments: {0}")]
    Arguments(String),
    #[error("{path}: {source}")]
    Io { path: String, source: io::Error },
    #[error("{0}")]
    Failed(String),
}

impl ToolError {
    /// For `map_err`: names the file that an I/O error is about.
    pub fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { path: path.display().to_string(), source }
    }
}

/// Shows text to attached clients while a call runs.
pub type Progress = Arc<dyn Fn(&str) + Send + Sync>;

/// The session that a call runs in. Cheap to clone.
#[derive(Clone)]
pub struct Context {
    pub places: Arc<Places>,
    /// The environment for child processes: the session's, less the provider keys.
    pub env: Arc<Env>,
    pub mode: Mode,
    pub granted: Arc<Vec<Effect>>,
    /// The version of each file that the model last saw.
    pub seen: Arc<HashMap<PathBuf, Stamp>>,
    pub progress: Progress,
}

impl Context {
    /// See [`Places::resolve`].
    pub fn resolve(&self, path: &str) -> Result<PathBuf, ToolError> {
        self.places.resolve(path).map_err(ToolError::at(Path::new(path)))
    }

    pub fn gate(&self) -> Gate<'_> {
        Gate { places: &self.places, mode: self.mode, granted: &self.granted }
    }

    /// Whether a search of a directory, already allowed, may show what this file in it holds.
    pub fn may_search(&self, file: &Path) -> bool {
        let verdict = self.gate().judge(&[Effect::Read(file.into())]);
        verdict < Verdict::Ask(crate::gate::Class::ReadSecret)
    }

    /// Makes a file for output that is too long for the model, which may read it without asking.
    pub fn new_output_file(&self) -> io::Result<(PathBuf, File)> {
        fs::create_dir_all(&self.places.outputs)?;
        let path = self.places.outputs.join(format!("{}.txt", random_hex(8)));
        File::create_new(&path).map(|file| (path, file))
    }
}

/// Runs file work off the async threads.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ToolError> + Send + 'static,
) -> Result<T, ToolError> {
    let joined = tokio::task::spawn_blocking(work).await;
    joined.map_err(|error| ToolError::Failed(format!("The tool crashed: {error}")))?
}

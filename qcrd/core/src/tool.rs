//! The [`Tool`] trait, and what a call is given and gives back.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::asker::Asker;
use crate::env::Env;
pub use crate::event::{Choice, Configure, Intent, Output, Stamp, Todo, TodoStatus};
use crate::event::{Options, Origin};
use crate::gate::{Effect, Gate, Mode};
use crate::id::{CallId, SessionId};
use crate::model::Model;
use crate::paths::Places;
use crate::settings::Settings;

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
    /// Not declared in requests, to keep them small: the model finds it with ToolSearch.
    const DEFERRED: bool = false;
    /// Running a call again picks its work up and repeats none, so a crash need not interrupt it.
    const RESUMABLE: bool = false;
    /// It makes a model request of its own, so a budget that is used up holds it back.
    const ASKS_MODEL: bool = false;

    /// Why a session does not have this tool, if it does not. Its model then hears of the tool only
    /// by calling it anyway, and is told this.
    fn withheld(_settings: &Settings, _options: &Options) -> Option<&'static str> {
        None
    }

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

    /// What the user must answer before the call runs. [`Context::answer`] then holds what they said.
    fn question(&self, _args: &Self::Args) -> Option<Choice> {
        None
    }

    fn run(
        &self,
        args: Self::Args,
        cx: Context,
    ) -> impl Future<Output = Result<Output, ToolError>> + Send;
}

/// Sees each call that may change files, whichever tool makes it.
pub trait Observer: Send + Sync {
    /// Called once the gate has passed the call. An error stops it.
    fn before(
        &self,
        intent: &Intent,
        cx: &Context,
    ) -> BoxFuture<'static, Result<AfterCall, ToolError>>;
}

/// Awaited when the call ends, well or badly; any text is added to its result. A cancel drops it unpolled.
pub type AfterCall = BoxFuture<'static, Option<String>>;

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

/// Opens a line to a provider's model with the session's keys. What is not named is the session's own.
pub type Models =
    Arc<dyn Fn(Option<&str>, Option<&str>) -> Result<Box<dyn Model>, ToolError> + Send + Sync>;

/// The session that a call runs in. Cheap to clone.
#[derive(Clone)]
pub struct Context {
    pub session: SessionId,
    /// The cursor of the event that began this turn.
    pub turn: u64,
    /// The tool that is called.
    pub tool: Arc<str>,
    pub call: CallId,
    pub places: Arc<Places>,
    pub settings: Arc<Settings>,
    pub options: Arc<Options>,
    /// The environment for child processes: the session's, less the provider keys.
    pub env: Arc<Env>,
    /// A planning turn is read-only, whatever the settings say.
    pub mode: Mode,
    pub planning: bool,
    pub granted: Arc<Vec<Effect>>,
    /// The version of each file that the model last saw.
    pub seen: Arc<HashMap<PathBuf, Stamp>>,
    /// What the user said to [`Tool::question`].
    pub answer: Option<String>,
    pub progress: Progress,
    pub asker: Asker,
    pub models: Models,
}

impl Context {
    /// A context outside any turn, with default settings and nobody watching.
    pub fn new(places: Arc<Places>, env: Arc<Env>, mode: Mode) -> Self {
        Self {
            session: SessionId::default(),
            turn: 0,
            tool: "".into(),
            call: CallId::default(),
            asker: Asker::default(),
            places,
            settings: Arc::default(),
            options: Arc::default(),
            env,
            mode,
            planning: false,
            granted: Arc::default(),
            seen: Arc::default(),
            answer: None,
            progress: Arc::new(|_| {}),
            models: Arc::new(|_, _| {
                Err(ToolError::Failed("There is no model outside a turn.".into()))
            }),
        }
    }

    /// The session and turn that answer for this call's changes: for a sub-agent, its parent's.
    pub fn owner(&self) -> (SessionId, u64) {
        match &self.options.origin {
            Some(Origin::Parent { session, turn, .. }) => (session.clone(), *turn),
            _ => (self.session.clone(), self.turn),
        }
    }

    /// See [`Places::resolve`].
    pub fn resolve(&self, path: &str) -> Result<PathBuf, ToolError> {
        self.places.resolve(path).map_err(ToolError::at(Path::new(path)))
    }

    pub fn gate(&self) -> Gate<'_> {
        let Self { places, mode, granted, settings, tool, .. } = self;
        Gate { places, mode: *mode, granted, permissions: &settings.permissions, tool }
    }
}

/// Runs file work off the async threads.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ToolError> + Send + 'static,
) -> Result<T, ToolError> {
    let joined = tokio::task::spawn_blocking(work).await;
    joined.map_err(|error| ToolError::Failed(format!("The tool crashed: {error}")))?
}

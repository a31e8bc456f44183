//! What the loop needs from the daemon around it.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::budget::Funds;
use crate::env::Env;
use crate::event::{Entry, Options, Situation};
use crate::id::InputId;
use crate::listener::Listener;
use crate::message::ModelName;
use crate::model::Model;
use crate::paths::Places;
use crate::settings::Settings;
use crate::state::{State, Summary};
use crate::tool::{Context, Models, Observer};
use crate::toolbox::Toolbox;
use crate::until::Tried;

pub trait Host: Send + Sync {
    /// Stores all of `entries` or none. `summary` is the state after them. With `ends_draft`, the
    /// saved draft goes in the same transaction.
    fn append(
        &mut self,
        entries: &[Entry],
        summary: &Summary,
        ends_draft: bool,
    ) -> Result<(), SaveError>;

    /// Adds to the saved text of the reply that is being streamed.
    fn save_draft(&mut self, text: &str) -> Result<(), SaveError>;

    fn change_env(&mut self, change: EnvChange) -> Result<(), SaveError>;

    /// Reads the settings as they are now, and builds what a turn works with.
    fn equip(&self, options: &Options) -> Result<Kit, SetupError>;

    fn observe(&self, kit: &Kit) -> Situation;

    /// Asked before each request. `None` if no budget holds the session.
    fn funds(
        &self,
        _state: &State,
        _kit: &Kit,
    ) -> Option<BoxFuture<'static, Result<Funds, SetupError>>> {
        None
    }

    /// Dropping the future kills the command.
    fn try_until(&self, _command: String, _cx: Context) -> BoxFuture<'static, Tried> {
        Box::pin(async { Tried::Unusable("this host runs no commands".into()) })
    }

    /// Memories that bear on `query`, for the system prompt. It must not fail or take long.
    fn recall(&self, _kit: &Kit, _query: &str) -> BoxFuture<'static, Option<String>> {
        Box::pin(async { None })
    }
}

/// What a turn works with.
pub struct Kit {
    pub places: Arc<Places>,
    /// With the session's own options laid over them.
    pub settings: Arc<Settings>,
    /// Problems in the settings that do not stop a turn.
    pub warnings: Vec<String>,
    /// The environment for child processes.
    pub env: Arc<Env>,
    pub model: Box<dyn Model>,
    /// The model to go on with when retries run out.
    pub fallback: Option<ModelName>,
    pub models: Models,
    pub tools: Arc<Toolbox>,
    pub listeners: Arc<[Box<dyn Listener>]>,
    pub observers: Arc<[Box<dyn Observer>]>,
}

pub enum EnvChange {
    /// A shell made or resumed the session.
    Replace(Env),
    /// A shell sent this input while other work was ahead of it. That work keeps its environment.
    Later(InputId, Env),
    /// This input's turn begins, with the environment that it brought, if any.
    Begin(InputId),
    /// A client attached.
    SshAuthSock(String),
    /// A client gave the session these servers, as the value of [`crate::env::MCP_VARIABLE`].
    McpServers(String),
}

/// One line with the cause and the next step.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct SaveError(pub String);

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct SetupError {
    /// One line with the cause and the next step.
    pub message: String,
    /// The key was in an environment that is gone, as after a reboot.
    pub needs_environment: bool,
}

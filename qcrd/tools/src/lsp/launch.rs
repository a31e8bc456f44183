//! How a session would start a server, and whether the gate must see that.

use std::path::{Path, PathBuf};

use qcr_core::env::Env;
use qcr_core::gate::{Effect, Mode};
use qcr_core::tool::{Context, ToolError};

use super::catalogue::{self, Spec};
use crate::support::command::Command;

pub struct Launch {
    pub(super) identity: Identity,
    /// It was chosen from the settings or from `PATH` in a trusted project, and needs no approval.
    pub(super) vouched: bool,
}

/// Sessions that agree on all of this share one process.
#[derive(Clone, PartialEq)]
pub struct Identity {
    pub spec: Spec,
    pub project: PathBuf,
    /// Says whether the process is confined.
    pub effect: Effect,
    /// No two terminals have quite the same environment, so only what picks a toolchain counts.
    toolchain: Env,
}

impl Launch {
    /// The server that the model `named`, or else the one for `file`.
    pub fn choose(named: Option<&str>, file: &Path, cx: &Context) -> Result<Self, ToolError> {
        let named = named.map(str::trim).filter(|line| !line.is_empty());
        let spec = match named {
            Some(line) => catalogue::for_command(line, cx),
            None => catalogue::for_file(file, cx)?,
        };
        let effect = command(&spec, cx).effect();
        // Servers run build scripts, which in this mode the model writes unasked.
        let escapes = cx.mode == Mode::Workspace
            && matches!(effect, Effect::Command { sandboxed: false, .. });
        let toolchain =
            cx.env.storable(&cx.settings.env.persist).filtered(|name| !name.starts_with("QCR_"));
        Ok(Self {
            identity: Identity { spec, project: cx.places.project.clone(), effect, toolchain },
            vouched: cx.settings.project_trusted && named.is_none() && !escapes,
        })
    }

    pub fn command_line(&self) -> &str {
        &self.identity.spec.command
    }
}

pub fn command<'a>(spec: &Spec, cx: &'a Context) -> Command<'a> {
    Command::shell(&spec.command, &cx.places.project, cx)
}

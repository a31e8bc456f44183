//! Records what each call changes, however the call ends.

use std::path::Path;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;
use qcr_core::gate::Effect;
use qcr_core::tool::{AfterCall, Context, Intent, Observer, ToolError, blocking};
use tokio::task::AbortHandle;

use super::cover::Cover;
use super::error::{CheckpointError, Result, at};
use super::history::{Actor, History};
use super::log;
use super::project::{BEAT, Call, Project};
use super::store::{Checkpoints, Shelf};
use crate::support::report::some_of;

/// The tool whose calls take an edit back, and so are no new edit.
pub const UNDO_EDIT: &str = "UndoEdit";
/// How long a cancelled call may take to stop changing files.
const LAST_WRITES: Duration = Duration::from_millis(100);
/// A checkpoint that takes longer, as a large project's first does, is announced.
const QUIET_WAIT: Duration = Duration::from_secs(2);

/// A call that cannot be given a checkpoint still runs, and its result says so.
pub struct Recorder(pub Arc<Checkpoints>);

/// A call that has begun. If it is dropped, the call was cancelled.
struct Running {
    shelf: Arc<Shelf>,
    id: Option<u64>,
    cut_off: Arc<OnceLock<SystemTime>>,
    pulse: AbortHandle,
}

impl Observer for Recorder {
    fn before(
        &self,
        intent: &Intent,
        cx: &Context,
    ) -> BoxFuture<'static, std::result::Result<AfterCall, ToolError>> {
        let (shelf, effects, cx) =
            (self.0.shelf(&cx.places.project), intent.effects.clone(), cx.clone());
        let progress = cx.progress.clone();
        let begun = blocking(move || {
            let begun = begin(&shelf, &effects, &cx);
            let (running, remark) = begun.unwrap_or_else(|error| (None, Some(unrecorded(&error))));
            let after: AfterCall = Box::pin(async move {
                let Some(running) = running else { return remark };
                let ended = blocking(move || Ok(running.end(&cx))).await;
                remark.or(ended.unwrap_or_else(|error| Some(unrecorded(&error))))
            });
            Ok(after)
        });
        Box::pin(async move {
            let mut begun = pin!(begun);
            if let Ok(begun) = tokio::time::timeout(QUIET_WAIT, &mut begun).await {
                return begun;
            }
            progress("[Copying files first, so that this can be undone]\n");
            begun.await
        })
    }
}

/// Also returns a remark for the call's result.
fn begin(
    shelf: &Arc<Shelf>,
    effects: &[Effect],
    cx: &Context,
) -> Result<(Option<Running>, Option<String>)> {
    let is_opaque = |effect: &Effect| matches!(effect, Effect::Command { .. } | Effect::Mcp { .. });
    let runs_command = effects.iter().any(is_opaque);
    if !runs_command && Cover::declared(effects).is_empty() {
        return Ok((None, None));
    }
    let (root, home) = (&cx.places.project, cx.places.home.as_ref());
    let edits_tree = effects.iter().filter_map(edited_directory).any(|at| at.starts_with(root));
    let (session, turn) = cx.owner();
    shelf.with(|project| {
        if let Err(error) = project.trim(&session, turn, cx.settings.checkpoints.keep) {
            tracing::warn!("old checkpoints stay: {error}");
        }
        let (mut scanned, mut remark) = (false, None);
        if runs_command || edits_tree {
            let is_home = home.is_some_and(|home| home.starts_with(root));
            match if is_home { Err(CheckpointError::WholeHome) } else { project.scan() } {
                Ok(()) => scanned = true,
                Err(error) if runs_command => remark = gap(project, shelf, cx, &error)?,
                // The declared directory is still covered.
                Err(_) => {}
            }
        }
        // A tool that edits a whole tree passes over ignored files, which may well be gigabytes.
        let is_scanned = |directory| scanned && project.follows(directory);
        let (by_scan, declared): (Vec<_>, Vec<_>) =
            effects.iter().partition(|effect| edited_directory(effect).is_some_and(is_scanned));
        let by = if &*cx.tool == UNDO_EDIT { Actor::UndoEdit } else { Actor::Tool };
        let mut call = Call::new(session, turn, by, Cover::declared(declared));
        call.is_command = scanned && (runs_command || !by_scan.is_empty());
        let cut_off = call.cut_off.clone();
        Ok(match project.begin(call) {
            Ok(id) => {
                let pulse = tokio::spawn(keep_beating(shelf.clone())).abort_handle();
                (Some(Running { shelf: shelf.clone(), id: Some(id), cut_off, pulse }), remark)
            }
            Err(error) => (None, gap(project, shelf, cx, &error)?),
        })
    })
}

fn edited_directory(effect: &Effect) -> Option<&Path> {
    match effect {
        Effect::Write(path) if path.is_dir() => Some(path),
        _ => None,
    }
}

/// Notes that a call goes unrecorded, and tells of that once for each cause and turn.
fn gap(
    project: &Project,
    shelf: &Shelf,
    cx: &Context,
    error: &CheckpointError,
) -> Result<Option<String>> {
    let (session, turn) = cx.owner();
    let told = History::load(&shelf.layout.history(&session))?.gaps(&(turn..));
    if told.iter().any(|line| line.ends_with(&error.to_string())) {
        return Ok(None);
    }
    project.note_gap(&session, turn, error).map(|()| Some(unrecorded(error)))
}

fn unrecorded(cause: &impl std::fmt::Display) -> String {
    format!("[No checkpoint, so changes like this cannot be undone: {cause}]")
}

/// After a crash, the last beat tells the call's changes from those that the user made later.
async fn keep_beating(shelf: Arc<Shelf>) {
    let file = shelf.layout.calls();
    let beat = || log::open(&file)?.set_modified(SystemTime::now()).map_err(at(&file));
    loop {
        tokio::time::sleep(BEAT).await;
        if let Err(error) = beat() {
            return tracing::warn!("a crash would leave this call's changes in doubt: {error}");
        }
    }
}

impl Running {
    /// Returns a remark for the call's result.
    fn end(mut self, cx: &Context) -> Option<String> {
        let id = self.id.take()?;
        match self.shelf.with(|project| project.end(id)) {
            Ok(lost) if lost.is_empty() => None,
            Ok(lost) => {
                let names: Vec<_> = lost.iter().map(|path| cx.places.show(path)).collect();
                Some(unrecorded(&format!("no copy could be kept of {}", some_of(&names))))
            }
            Err(error) => Some(unrecorded(&error)),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.pulse.abort();
        if self.id.is_none() {
            return;
        }
        self.cut_off.get_or_init(|| SystemTime::now() + LAST_WRITES);
        let shelf = self.shelf.clone();
        // Any use of the project records the call. This one comes before the user can edit.
        let settle = move || {
            std::thread::sleep(LAST_WRITES);
            if shelf.layout.directory.exists()
                && let Err(error) = shelf.with(|_| Ok(()))
            {
                tracing::warn!("a cancelled call has no checkpoint yet: {error}");
            }
        };
        if let Err(error) = std::thread::Builder::new().spawn(settle) {
            tracing::warn!("a cancelled call has no checkpoint yet: {error}");
        }
    }
}

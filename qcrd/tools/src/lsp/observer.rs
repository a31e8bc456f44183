//! Adds the errors that an edit introduced to its result.

use std::collections::HashMap;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use lsp_types::DiagnosticSeverity;
use qcr_core::gate::Effect;
use qcr_core::tool::{AfterCall, Context, Intent, Observer, ToolError, blocking};
use tokio::time::{Instant, timeout_at};

use super::diagnostics::{self, Finding};
use super::error::Error;
use super::launch::Launch;
use super::pool::LanguageServers;
use super::server::Server;
use super::sources::{Sources, list};
use super::status::{Diagnostics, Status};
use crate::support::report::count;

const MAX_EDITED_FILES: usize = 8;
/// Recently used files that are checked too, since they are the likeliest users of what changed.
const MAX_BYSTANDERS: usize = 4;
const MAX_SHOWN: usize = 10;

pub struct EditErrors(pub LanguageServers);

/// One server's check of the files that a call writes.
#[derive(Clone)]
struct Check {
    server: Arc<Server>,
    files: Vec<PathBuf>,
    cx: Context,
}

/// A part is `None` if the server does not give it, or not in time.
struct Errors {
    pulled: Option<Vec<Finding>>,
    pushed: Option<Vec<Finding>>,
}

impl Observer for EditErrors {
    fn before(
        &self,
        intent: &Intent,
        cx: &Context,
    ) -> BoxFuture<'static, Result<AfterCall, ToolError>> {
        let checks = self.checks(intent, cx);
        Box::pin(async move {
            let begun = join_all(checks.into_iter().map(Check::begin)).await;
            let after = async move {
                let ends = begun.into_iter().flatten().map(|(check, before)| check.end(before));
                let remarks: Vec<_> = join_all(ends).await.into_iter().flatten().collect();
                (!remarks.is_empty()).then(|| remarks.join("\n"))
            };
            Ok(after.boxed())
        })
    }
}

impl EditErrors {
    fn checks(&self, intent: &Intent, cx: &Context) -> Vec<Check> {
        let mut checks: Vec<Check> = Vec::new();
        // The errors of a moved file would all look new.
        let moves = intent.effects.iter().any(|effect| matches!(effect, Effect::Remove(_)));
        if moves || !cx.settings.project_trusted || cx.settings.lsp.edit_wait().is_zero() {
            return checks;
        }
        let written = intent.effects.iter().filter_map(|effect| match effect {
            Effect::Write(file) if file.starts_with(&cx.places.project) => Some(file),
            _ => None,
        });
        for file in written.take(MAX_EDITED_FILES) {
            let Some(server) = self.server_for(file, cx) else { continue };
            match checks.iter_mut().find(|check| Arc::ptr_eq(&check.server, &server)) {
                Some(check) => check.files.push(file.clone()),
                None => checks.push(Check { server, files: vec![file.clone()], cx: cx.clone() }),
            }
        }
        checks
    }

    fn server_for(&self, file: &Path, cx: &Context) -> Option<Arc<Server>> {
        // Most files have no server, and that is no fault of an edit.
        let launch = Launch::choose(None, file, cx).ok()?;
        if !launch.vouched || self.0.failed_lately(&launch) {
            return None;
        }
        let server =
            self.0.get(&launch, cx).inspect_err(|error| unchecked(launch.command_line(), error));
        server.ok().filter(|server| !server.behind.load(Ordering::Relaxed))
    }
}

impl Check {
    /// Takes stock before the edit. Without that, old errors cannot be told from new ones.
    async fn begin(mut self) -> Option<(Self, Errors)> {
        // While a call holds the list, the edited files alone are checked.
        if let Ok(documents) = self.server.documents.try_lock() {
            let others = documents.recent().filter(|file| !self.files.contains(file));
            let others: Vec<_> = others.take(MAX_BYSTANDERS).cloned().collect();
            self.files.splice(..0, others.into_iter().rev());
        }
        let before = self.errors().await?;
        (before.pulled.is_some() || before.pushed.is_some()).then_some((self, before))
    }

    async fn end(self, before: Errors) -> Option<String> {
        let after = self.errors().await.unwrap_or(Errors { pulled: None, pushed: None });
        let (mut old, mut new, mut is_whole) = (Vec::new(), Vec::new(), true);
        for parts in [(before.pulled, after.pulled), (before.pushed, after.pushed)] {
            match parts {
                (Some(before), Some(after)) => {
                    old.extend(before);
                    new.extend(after);
                }
                (Some(_), None) => is_whole = false,
                (None, _) => {}
            }
        }
        let introduced = introduced(old, new);
        if introduced.is_empty() {
            let unfinished = "[The language server did not finish checking this edit for errors]";
            return (!is_whole).then(|| unfinished.into());
        }
        let listed = list(&introduced, MAX_SHOWN, ToString::to_string);
        Some(format!("This edit introduced {}:\n{listed}", count(introduced.len(), "error")))
    }

    /// `None` if the server failed, or is not ready within the wait.
    async fn errors(&self) -> Option<Errors> {
        let (server, wait) = (self.server.clone(), self.cx.settings.lsp.edit_wait());
        let (deadline, mut pulling) = (Instant::now() + wait, self.clone().pull().boxed());
        let command = &self.server.identity.spec.command;
        let Ok(pulled) = timeout_at(deadline, &mut pulling).await else {
            // It goes on under the usual limits, which warms a slow server and stops a hung one.
            server.behind.store(true, Ordering::Relaxed);
            tokio::spawn(async move {
                if let Err(error) = pulling.await {
                    unchecked(&server.identity.spec.command, &error);
                }
                server.behind.store(false, Ordering::Relaxed);
            });
            return None;
        };
        let errors = async { self.with_pushed(pulled?, deadline).await };
        errors.await.inspect_err(|error| unchecked(command, error)).ok()
    }

    async fn pull(self) -> Result<Option<Diagnostics>, Error> {
        let Self { server, mut files, cx } = self;
        let limit = cx.settings.lsp.timeout();
        server.sync(&files, limit).await?;
        while !server.connection.until(Instant::now() + limit, Status::indexed_at).await? {
            if server.connection.status().busy_since.elapsed() > cx.settings.lsp.idle() {
                return Err(Error::Busy(limit));
            }
        }
        if !server.connection.status().pulls {
            return Ok(None);
        }
        // A file that the edit will make, or that is no source text, is not open.
        let documents = server.documents.lock().await;
        files.retain(|file| documents.recent().any(|open| open == file));
        drop(documents);
        diagnostics::pull(&server, &files, limit).await.map(Some)
    }

    async fn with_pushed(
        &self,
        pulled: Option<Diagnostics>,
        deadline: Instant,
    ) -> Result<Errors, Error> {
        // Work that has already outlasted one wait is unlikely to end within another.
        let busy_since = self.server.connection.status().busy_since;
        let deadline = deadline.min(busy_since + self.cx.settings.lsp.edit_wait());
        let (pushed, is_whole) = diagnostics::pushed(&self.server, deadline).await?;
        let cx = self.cx.clone();
        let read = move || {
            let mut sources = Sources::new(None, &cx);
            let mut errors =
                |all| diagnostics::findings(all, DiagnosticSeverity::ERROR, &mut sources);
            Ok(Errors { pulled: pulled.map(&mut errors), pushed: is_whole.then(|| errors(pushed)) })
        };
        Ok(blocking(read).await?)
    }
}

fn unchecked(server: &str, error: &dyn std::fmt::Display) {
    tracing::warn!(server, %error, "an edit was not checked for errors");
}

/// The errors of `new` that were not in `old`, wherever their lines have moved.
fn introduced(mut old: Vec<Finding>, mut new: Vec<Finding>) -> Vec<Finding> {
    // Messages may cite line numbers, which move too.
    cancel_out(&mut old, &mut new, |error| {
        let message = error.message.replace(|character: char| character.is_ascii_digit(), "");
        (error.file.clone(), message, error.line.clone())
    });
    // What is left may be an old error on a line that was reworded.
    cancel_out(&mut old, &mut new, |error| (error.file.clone(), error.message.clone()));
    new.sort();
    new.dedup();
    new
}

/// Removes pairs with equal keys, one from each side.
fn cancel_out<K: Eq + Hash>(
    old: &mut Vec<Finding>,
    new: &mut Vec<Finding>,
    key: impl Fn(&Finding) -> K,
) {
    let mut unpaired: HashMap<K, Vec<Finding>> = HashMap::new();
    for error in old.drain(..) {
        unpaired.entry(key(&error)).or_default().push(error);
    }
    new.retain(|error| unpaired.get_mut(&key(error)).and_then(Vec::pop).is_none());
    old.extend(unpaired.into_values().flatten());
}

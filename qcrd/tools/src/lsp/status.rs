//! What a server has said unasked, what that tells of its readiness, and the answers that it is owed.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use globset::GlobSet;
use lsp_types::{
    ConfigurationParams, Diagnostic, PublishDiagnosticsParams, Registration, RegistrationParams,
};
use qcr_core::text::one_line;
use serde_json::{Value, from_value, json};
use tokio::time::Instant;

use super::catalogue::Spec;
use super::error::Error;
use crate::support::walk::glob;

/// The protocol has no "done": a server counts as done when it has started nothing for this long.
const QUIET: Duration = Duration::from_millis(250);
/// Some servers never report on a file that has no problems.
const REPORT_PATIENCE: Duration = Duration::from_secs(10);
/// A log level may hide the message by which a server says that it is ready.
const READY_PATIENCE: Duration = Duration::from_secs(25);
/// These bound what a noisy server can make the daemon hold.
const MAX_ENTRIES: usize = 1_000;
const MAX_DIAGNOSTICS_PER_FILE: usize = 1_000;

pub type Diagnostics = BTreeMap<PathBuf, Vec<Diagnostic>>;

pub struct Status {
    /// Why the process is gone.
    pub ended: Option<String>,
    /// The last error that the server wanted a person to see.
    pub complaint: Option<String>,
    /// It gives diagnostics when asked, so it need not publish any.
    pub pulls: bool,
    pub pushed: Diagnostics,
    /// The files that it has not reported on since they were sent, with their version and that time.
    pub unreported: HashMap<PathBuf, (i32, Instant)>,
    /// When its present stretch of work began.
    pub busy_since: Instant,
    /// When it last said anything unasked.
    heard: Instant,
    /// The last time that it was given work, or began or ended some.
    stirred: Instant,
    published: Instant,
    working: HashSet<String>,
    /// rust-analyzer's own word on whether it has loaded the project.
    quiescent: Option<bool>,
    ready_messages: Vec<String>,
    /// Until when one of those is waited for.
    ready_by: Option<Instant>,
    /// By registration. `None` stands for all files.
    watchers: HashMap<String, Option<Vec<GlobSet>>>,
    settings: Value,
    folders: Value,
}

impl Status {
    pub fn new(spec: &Spec, folders: Value) -> Self {
        let now = Instant::now();
        Self {
            ended: None,
            complaint: None,
            pulls: false,
            pushed: Diagnostics::new(),
            unreported: HashMap::new(),
            busy_since: now,
            heard: now,
            stirred: now,
            published: now,
            working: HashSet::new(),
            quiescent: None,
            ready_messages: spec.ready_messages.clone(),
            ready_by: (!spec.ready_messages.is_empty()).then(|| now + READY_PATIENCE),
            watchers: HashMap::new(),
            settings: spec.settings.clone().unwrap_or_default(),
            folders,
        }
    }

    pub fn if_running(&self) -> Result<&Self, Error> {
        self.ended.clone().map_or(Ok(self), |reason| Err(Error::Ended(reason)))
    }

    pub fn stir(&mut self) {
        let now = Instant::now();
        if self.working.is_empty() && self.quiescent != Some(false) {
            self.busy_since = now;
        }
        self.stirred = now;
    }

    /// When it can be asked about the whole project. `None` while it is indexing.
    pub fn indexed_at(&self) -> Option<Instant> {
        let is_idle = self.quiescent.unwrap_or(self.working.is_empty());
        is_idle.then(|| self.ready_by.unwrap_or(self.stirred + QUIET))
    }

    /// When [`Status::pushed`] can be taken as whole. `None` while it is at work.
    pub fn reported_at(&self) -> Option<Instant> {
        let indexed = self.indexed_at().filter(|_| self.working.is_empty())?;
        let awaited = self.unreported.values().filter(|_| !self.pulls);
        awaited
            .map(|(_, sent)| *sent + REPORT_PATIENCE)
            .chain([indexed, self.published + QUIET])
            .max()
    }

    pub fn shows_progress_within(&self, time: Duration) -> bool {
        self.indexed_at().is_none() && self.heard.elapsed() < time
    }

    /// Whether it asked to be told when this file changes.
    pub fn watches(&self, file: &Path, project: &Path) -> bool {
        let inner = file.strip_prefix(project).unwrap_or(file);
        let matches = |glob: &GlobSet| glob.is_match(file) || glob.is_match(inner);
        self.watchers.values().any(|all| all.as_ref().is_none_or(|all| all.iter().any(matches)))
    }

    /// Takes in a notification or a request. Returns the answer, or `None` for an unknown method.
    pub fn hear(&mut self, method: &str, params: Value) -> Option<Value> {
        self.heard = Instant::now();
        self.take_in(method, params).unwrap_or_else(|error| {
            tracing::warn!(method, %error, "a language server sent a malformed message");
            None
        })
    }

    fn take_in(&mut self, method: &str, params: Value) -> serde_json::Result<Option<Value>> {
        const ERROR: u8 = 1;
        match method {
            "textDocument/publishDiagnostics" => self.publish(from_value(params)?),
            // Where the log says when it is ready, progress is about other work. Pyright's never ends.
            "$/progress" if self.ready_messages.is_empty() => self.progress(&params),
            "window/logMessage" => {
                let message = params["message"].as_str().unwrap_or_default();
                if self.ready_messages.iter().any(|ready| message.starts_with(ready)) {
                    self.ready_by = None;
                }
            }
            "experimental/serverStatus" => {
                self.quiescent = params["quiescent"].as_bool();
                self.stir();
                self.complaint = None;
                if params["health"] != "ok" {
                    self.complain(&params);
                }
            }
            "window/showMessage" | "window/showMessageRequest" if params["type"] == ERROR => {
                self.complain(&params);
            }
            "window/workDoneProgress/create" if self.ready_messages.is_empty() => self.stir(),
            "client/registerCapability" => {
                let RegistrationParams { registrations } = from_value(params)?;
                registrations.into_iter().for_each(|registration| self.register(registration));
            }
            "client/unregisterCapability" => {
                // The misspelling is the protocol's.
                let gone = params["unregisterations"].as_array().into_iter().flatten();
                for id in gone.filter_map(|gone| gone["id"].as_str()) {
                    self.watchers.remove(id);
                }
            }
            "workspace/configuration" => {
                let ConfigurationParams { items } = from_value(params)?;
                let sections = items.iter().map(|item| self.section(item.section.as_deref()));
                return Ok(Some(sections.collect()));
            }
            "workspace/workspaceFolders" => return Ok(Some(self.folders.clone())),
            // Only a tool call that has passed the gate may change a file.
            "workspace/applyEdit" => return Ok(Some(json!({"applied": false}))),
            "window/showMessageRequest" | "window/workDoneProgress/create" => {}
            _ if method.ends_with("/refresh") => {}
            _ => return Ok(None),
        }
        Ok(Some(Value::Null))
    }

    fn publish(&mut self, report: PublishDiagnosticsParams) {
        let PublishDiagnosticsParams { uri, mut diagnostics, version } = report;
        let Ok(file) = uri.to_file_path() else { return };
        if self.unreported.get(&file).is_some_and(|(sent, _)| version.is_none_or(|v| v >= *sent)) {
            self.unreported.remove(&file);
        }
        self.published = Instant::now();
        diagnostics.sort_by_key(|diagnostic| diagnostic.severity);
        diagnostics.truncate(MAX_DIAGNOSTICS_PER_FILE);
        self.pushed.remove(&file);
        if !diagnostics.is_empty() && self.pushed.len() < MAX_ENTRIES {
            self.pushed.insert(file, diagnostics);
        }
    }

    fn progress(&mut self, params: &Value) {
        let token = params["token"].to_string();
        match params["value"]["kind"].as_str() {
            Some("begin") if self.working.len() < MAX_ENTRIES => {
                self.stir();
                self.working.insert(token);
            }
            Some("end") => {
                self.working.remove(&token);
                self.stir();
            }
            _ => {}
        }
    }

    fn complain(&mut self, params: &Value) {
        self.complaint = params["message"].as_str().map(|message| one_line(message, 400));
    }

    fn register(&mut self, Registration { id, method, register_options }: Registration) {
        self.pulls |= method == "textDocument/diagnostic";
        if method != "workspace/didChangeWatchedFiles" || self.watchers.len() >= MAX_ENTRIES {
            return;
        }
        let options = register_options.unwrap_or_default();
        let watchers = options["watchers"].as_array().into_iter().flatten();
        let patterns = watchers.map(|watcher| watcher["globPattern"].as_str());
        // Telling a server too much is harmless, so a pattern that is not understood means all files.
        let globs = patterns.map(|pattern| glob(pattern?).ok()).collect();
        self.watchers.insert(id, globs);
    }

    fn section(&self, section: Option<&str>) -> Value {
        let keys = section.unwrap_or_default().split('.').filter(|key| !key.is_empty());
        keys.fold(&self.settings, |value, key| &value[key]).clone()
    }
}

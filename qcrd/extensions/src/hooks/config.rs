//! Finding and reading hook configurations. A fault disables only the hook or file that has it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use qcr_core::paths::Places;
use qcr_core::settings::Settings;
use qcr_core::text::one_line;
use serde::Deserialize;
use serde_json::Value;

use super::event::HookEvent;
use super::filter::{Condition, Matcher};
use crate::files::read_json;
use crate::plugins::{self, Plugin};
use crate::problem::{Problem, noting};

const MAX_TIMEOUT_SECONDS: f64 = 24.0 * 3_600.0;

#[derive(Debug)]
pub(super) struct Hook {
    pub event: HookEvent,
    pub matcher: Matcher,
    pub condition: Option<Condition>,
    pub program: Program,
    pub timeout: Duration,
    pub is_async: bool,
    pub blocks_on_failure: bool,
}

#[derive(Debug, PartialEq)]
pub(super) struct Program {
    pub command: String,
    /// With these, `command` names a program and no shell reads it.
    pub args: Option<Vec<String>>,
    /// Its plugin's root and data directory.
    pub plugin: Option<(PathBuf, PathBuf)>,
}

/// The hooks of a session.
#[derive(Debug, Default)]
pub struct Configured {
    pub(super) hooks: Vec<Arc<Hook>>,
    /// Hooks and files that cannot run.
    pub problems: Vec<Problem>,
    /// Events that qcr does not have.
    pub unknown_events: Vec<Problem>,
}

/// One hook as it is written.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Written {
    command: String,
    args: Option<Vec<String>>,
    timeout: Option<Value>,
    r#if: Option<String>,
    r#async: Option<bool>,
    async_rewake: Option<bool>,
    on_failure: Option<String>,
}

impl Configured {
    /// The user's hooks, the project's if it is trusted, and the plugins'. They add up.
    pub fn load(places: &Places, settings: &Settings) -> Self {
        let mut found = Self::default();
        let mut folders = vec![places.qcr_home.clone()];
        folders.extend(settings.project_trusted.then(|| places.main_project().join(".qcr")));
        folders.dedup();
        for folder in folders {
            // The merged settings tell neither which file has a hook nor what the other one had.
            if settings.hooks.is_some() {
                found.add_file(&folder.join("settings.json"), |whole| &whole["hooks"]);
            }
            found.add_file(&folder.join("hooks.json"), |whole| whole.get("hooks").unwrap_or(whole));
        }
        if settings.project_trusted && places.home.as_deref() != Some(places.main_project()) {
            found.add_claude_settings(&places.main_project().join(".claude"));
        }
        for plugin in &plugins::discover(places, settings).plugins {
            for config in &plugin.hooks {
                found.add(&config.file, &config.value["hooks"], Some(plugin));
            }
        }
        found
    }

    pub fn count(&self) -> usize {
        self.hooks.len()
    }

    pub(super) fn of(&self, event: HookEvent) -> impl Iterator<Item = &Arc<Hook>> {
        self.hooks.iter().filter(move |hook| hook.event == event)
    }

    pub(super) fn has(&self, event: HookEvent) -> bool {
        self.of(event).next().is_some()
    }

    fn add_file(&mut self, file: &Path, events: fn(&Value) -> &Value) {
        if let Some(whole) = noting(&mut self.problems, read_json(file)).flatten() {
            self.add(file, events(&whole), None);
        }
    }

    /// Their `disableAllHooks` turns off only their own hooks, and the local file has the last word.
    fn add_claude_settings(&mut self, folder: &Path) {
        let files = ["settings.json", "settings.local.json"].map(|name| folder.join(name));
        let read = |file: PathBuf| Some((noting(&mut self.problems, read_json(&file))??, file));
        let files: Vec<_> = files.into_iter().filter_map(read).collect();
        let is_off = files.iter().rev().find_map(|(whole, _)| whole["disableAllHooks"].as_bool());
        if is_off != Some(true) {
            files.iter().for_each(|(whole, file)| self.add(file, &whole["hooks"], None));
        }
    }

    fn add(&mut self, file: &Path, events: &Value, plugin: Option<&Plugin>) {
        let Some(events) = events.as_object() else {
            let cause = "\"hooks\" must be an object with events as its keys; fix it";
            return self.problems.extend((!events.is_null()).then(|| Problem::new(file, cause)));
        };
        let is_remark = |name: &str| ["description", "$schema"].contains(&name);
        for (name, groups) in events.iter().filter(|(name, _)| !is_remark(name)) {
            let event = match HookEvent::deserialize(Value::from(name.trim())) {
                Ok(event) => event,
                Err(error) => {
                    let error = one_line(&error.to_string(), 400).replace("variant", "event");
                    let cause = format!("{error}; its hooks never run");
                    self.unknown_events.push(Problem::new(file, cause));
                    continue;
                }
            };
            // A hook may stand alone, in place of a group.
            let entries = list(groups).iter().flat_map(|group| {
                list(group.get("hooks").unwrap_or(group)).iter().map(move |hook| (group, hook))
            });
            for (number, (group, hook)) in (1..).zip(entries) {
                let hook = Hook::parse(event, &group["matcher"], hook, plugin).map_err(|cause| {
                    let cause = one_line(&cause, 300);
                    Problem::new(file, format!("{event} hook {number} is off: {cause}"))
                });
                self.hooks.extend(noting(&mut self.problems, hook).map(Arc::new));
            }
        }
    }
}

impl Hook {
    fn parse(
        event: HookEvent,
        matcher: &Value,
        hook: &Value,
        plugin: Option<&Plugin>,
    ) -> Result<Self, String> {
        if !hook.is_object() {
            return Err(r#"write it as {"type": "command", "command": "..."}"#.into());
        }
        let is_command = |kind: &str| kind.trim().eq_ignore_ascii_case("command");
        if let Some(kind) = hook.get("type").filter(|kind| !kind.as_str().is_some_and(is_command)) {
            return Err(format!("qcr runs no hook of type {kind}; use \"command\""));
        }
        let written: Written =
            serde_path_to_error::deserialize(hook).map_err(|error| format!("{error}; fix it"))?;
        if written.command.trim().is_empty() {
            return Err("its command is empty; fix or remove it".into());
        }
        let matcher = match matcher {
            Value::Null => Matcher::All,
            Value::String(text) => {
                Matcher::parse(text).map_err(|error| format!("fix its matcher: {error}"))?
            }
            _ => return Err("its matcher must be text, such as \"Edit|Write\"".into()),
        };
        let condition = written.r#if.map(|rule| {
            Condition::parse(&rule)
                .filter(|_| event.is_about_a_call())
                .ok_or("\"if\" takes one rule such as Bash(git push:*), and only on a tool's event")
        });
        let seconds = |value: Value| value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
        let timeout = match written.timeout.map(seconds) {
            None => event.default_timeout(),
            // Some write milliseconds, and mean no more than a long time.
            Some(Some(seconds)) if seconds > 0.0 => {
                Duration::from_secs_f64(seconds.min(MAX_TIMEOUT_SECONDS))
            }
            Some(_) => return Err("its timeout must be a number of seconds above 0".into()),
        };
        let plugin = plugin.map(|plugin| (plugin.root.clone(), plugin.data.clone()));
        Ok(Self {
            event,
            matcher,
            condition: condition.transpose()?,
            program: Program { command: written.command, args: written.args, plugin },
            timeout,
            is_async: written.r#async == Some(true) || written.async_rewake == Some(true),
            blocks_on_failure: written.on_failure.is_some_and(|action| action == "block"),
        })
    }

    /// How messages name it.
    pub fn label(&self) -> String {
        format!("{} hook `{}`", self.event, one_line(&self.program.command, 100))
    }
}

/// One value counts as a list of one.
fn list(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(values) => values,
        value => std::slice::from_ref(value),
    }
}

//! Turning a prompt that starts with `/name` into that command's or skill's text.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use qcr_core::event;
use qcr_core::gate::{Rule, Verdict};
use qcr_core::listener::{Listener, Point, Ruling, Say};
use qcr_core::settings::{Settings, parse_rule};
use qcr_core::state::State;
use qcr_core::text::{one_line, without_middle};
use qcr_core::tool::{Context, MAX_RESULT_CHARS, Observer, ToolError};
use qcr_core::toolbox::Toolbox;
use serde_json::json;

use crate::catalogue::Catalogue;
use crate::entry::{Entry, Kind, Origin};
use crate::names::{rule_to_qcr, split_rule};
use crate::template::{Piece, pieces};

/// What a person can run by name.
pub const KINDS: [Kind; 2] = [Kind::Command, Kind::Skill];

/// An inline command is a call of Shell, so it gets the same gate, sandbox and checkpoint.
#[derive(Clone)]
pub struct SlashCommands {
    pub tools: Arc<Toolbox>,
    pub observers: Arc<[Box<dyn Observer>]>,
}

impl Listener for SlashCommands {
    fn at(
        &self,
        point: Point<'_>,
        state: &State,
        cx: &Context,
    ) -> Option<BoxFuture<'static, Ruling>> {
        let Point::Input(input) = point else { return None };
        // A model wrote a sub-agent's prompt, and must not give itself a command's `allowed-tools`.
        if matches!(state.options.origin, Some(event::Origin::Parent { .. })) {
            return None;
        }
        let line = input.text.trim().strip_prefix('/')?;
        let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        if name.is_empty() || name.contains('/') {
            return None;
        }
        let (this, cx) = (self.clone(), cx.clone());
        let (name, arguments) = (name.to_owned(), arguments.trim().to_owned());
        let rule = async move {
            let catalogue = match Catalogue::of(&cx, KINDS.into()).await {
                Ok(catalogue) => catalogue,
                Err(error) => return Say::Deny(error.to_string()).into(),
            };
            match (catalogue.command(&name), catalogue.broken(&name)) {
                (Some(entry), _) => this.expand(entry, &arguments, cx).await,
                (None, Some(problem)) => {
                    Say::Deny(one_line(&format!("/{name} cannot be run: {problem}"), 1_000)).into()
                }
                (None, None) => Ruling::default(),
            }
        };
        Some(rule.boxed())
    }
}

impl SlashCommands {
    async fn expand(&self, entry: &Entry, arguments: &str, mut cx: Context) -> Ruling {
        let names = entry.document.list("arguments").unwrap_or_default();
        let values = entry.values(&cx).with_arguments(arguments, names);
        let (pieces, mut ruling) = (pieces(&entry.document.body), Ruling::default());

        let mut rules = allowed_tools(entry, &cx);
        let is_trusted = !matches!(entry.origin, Origin::Project { trusted: false });
        if !is_trusted && (!rules.is_empty() || pieces.len() > 1) {
            rules.clear();
            ruling.notices.push(format!(
                "/{} allows no tool and runs no command itself, since the project is not trusted; \
                 see `qcr trust`",
                entry.name
            ));
        }
        ruling.allow = rules.iter().map(|rule| rule.as_str().into()).collect();
        let mut settings = Settings::clone(&cx.settings);
        settings.permissions.allow.extend(rules);
        (cx.settings, cx.tool) = (Arc::new(settings), "Shell".into());

        let mut text = String::new();
        for piece in pieces {
            text += &match piece {
                Piece::Text(text) => values.fill(text),
                Piece::Command(command) => {
                    let command = values.fill_command(command);
                    let ran = if is_trusted { self.run(&command, &cx).await } else { Ok(None) };
                    match ran {
                        Ok(Some(output)) => output,
                        Ok(None) => format!("[Not run yet. Run it with Shell: {command}]"),
                        Err(error) => format!("[`{command}` failed]\n{error}"),
                    }
                }
            };
        }
        if !arguments.is_empty() && !values.are_used_in(&entry.document.body) {
            text += &format!("\n\nARGUMENTS: {arguments}");
        }
        Ruling { rewrite: Some(entry.with_folder(text)), ..ruling }
    }

    /// `None` if the gate would ask or refuse.
    async fn run(&self, command: &str, cx: &Context) -> Result<Option<String>, ToolError> {
        let call = self.tools.parse(&cx.tool, &json!({ "command": command }).to_string())?;
        let intent = call.intent(cx)?;
        if cx.gate().judge(&intent.effects) != Verdict::Run {
            return Ok(None);
        }
        let mut afterwards = Vec::new();
        if !cx.gate().changes_no_file(&intent.effects) {
            for observer in self.observers.iter() {
                afterwards.push(observer.before(&intent, cx).await?);
            }
        }
        let result = call.run(cx.clone()).await;
        let mut remarks = String::new();
        for after in afterwards {
            remarks.extend(after.await.map(|remark| format!("\n{remark}")));
        }
        Ok(Some(
            without_middle(result?.content.text.trim_end(), MAX_RESULT_CHARS).into_owned()
                + &remarks,
        ))
    }
}

/// A rule for a tool that qcr lacks, or in a form that it cannot follow, allows nothing.
fn allowed_tools(entry: &Entry, cx: &Context) -> Vec<Rule> {
    // No argument is filled in, so what is typed cannot widen a rule.
    let values = entry.values(cx);
    let rules = entry.document.list("allowed-tools").unwrap_or_default();
    let rules = rules.iter().map(|rule| rule_to_qcr(rule)).map(|rule| match split_rule(&rule) {
        ("Shell", _) => values.fill_command(&rule),
        _ => values.fill(&rule),
    });
    let parse = |rule: String| {
        parse_rule(&rule).inspect_err(|error| tracing::debug!("/{}: {error}", entry.name)).ok()
    };
    rules.filter_map(parse).collect()
}

//! The servers' part in a turn: they are named to the model, a prompt starts them, and their
//! prompts are slash commands.

use futures_util::future::{BoxFuture, FutureExt, ready};
use qcr_core::listener::{Listener, Point, Ruling, Say};
use qcr_core::message::Message;
use qcr_core::state::State;
use qcr_core::text::one_line;
use qcr_core::tool::Context;
use serde_json::{Map, Value, json};

use super::catalogue::{Argument, Prompt};
use super::launch::Launch;
use super::{Error, Mcp, content, definition, names};

impl Listener for Mcp {
    fn at(
        &self,
        point: Point<'_>,
        state: &State,
        cx: &Context,
    ) -> Option<BoxFuture<'static, Ruling>> {
        match point {
            Point::Briefing => at_once(briefing(cx)),
            Point::Input(input) => {
                let mut definitions = self.definitions(cx);
                // The briefing and the status tell of one that cannot start.
                definitions.retain(|definition| self.server(definition, cx).is_ok());
                let usable: Vec<_> = definitions.into_iter().map(|one| one.name).collect();
                let context =
                    Vec::from_iter(introduction(&usable).filter(|text| is_news(text, state)));
                let ruling = Ruling { context, ..Ruling::default() };

                let line = input.text.trim().strip_prefix('/').unwrap_or_default();
                let (command, words) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
                let Some(server) = names::server_of(command).map(String::from) else {
                    return at_once(ruling);
                };
                let (command, words) = (command.to_owned(), words.to_owned());
                let (mcp, cx) = (self.clone(), cx.clone());
                Some(Box::pin(async move {
                    match mcp.expand(&server, &command, &words, &cx).await {
                        Ok(text) => Ruling { rewrite: Some(text), ..ruling },
                        Err(problem) => Say::Deny(problem).into(),
                    }
                }))
            }
            _ => None,
        }
    }
}

/// It names no tool, so it waits for no server.
fn briefing(cx: &Context) -> Ruling {
    let (mut usable, mut ruling) = (Vec::new(), Ruling::default());
    ruling.notices.extend(cx.settings.mcp_file.problem.clone());
    for definition in definition::all(cx) {
        match Launch::new(&definition, cx) {
            Ok(_) => usable.push(definition.name),
            Err(Error::Disabled) => {}
            Err(error) => ruling.notices.push(error.explain(&definition.name)),
        }
    }
    ruling.context.extend(introduction(&usable));
    ruling
}

fn introduction(usable: &[String]) -> Option<String> {
    (!usable.is_empty()).then(|| {
        format!(
            "MCP servers: {}. Their tools are deferred and named mcp__SERVER__TOOL; to find them, \
             give ToolSearch a server's name and what you need.",
            usable.join(", ")
        )
    })
}

/// The system prompt never changes, so a server that is added later is named in a message.
fn is_news(text: &str, State { history, needs_briefing, .. }: &State) -> bool {
    let tells =
        |message: &Message| matches!(message, Message::User(said) if said.text.contains(text));
    !needs_briefing && !history.system.project.contains(text) && !history.messages.iter().any(tells)
}

fn at_once(ruling: Ruling) -> Option<BoxFuture<'static, Ruling>> {
    (ruling != Ruling::default()).then(|| ready(ruling).boxed())
}

impl Mcp {
    /// The text of a prompt, or one line for the user.
    async fn expand(
        &self,
        name: &str,
        command: &str,
        words: &str,
        cx: &Context,
    ) -> Result<String, String> {
        let explain = |error: Error| error.explain(&one_line(name, 64));
        let server = definition::named(name, cx).and_then(|one| self.server(&one, cx));
        let server = server.map_err(explain)?;
        let ready = server.ready().await.map_err(explain)?;
        let prompts = &ready.catalogue.prompts;
        let prompt = prompts.iter().find(|prompt| prompt.command == command).ok_or_else(|| {
            let command = one_line(command, 80);
            format!("/{command} is not a prompt of that server's; see `qcr mcp list --json`")
        })?;
        let params = json!({"name": prompt.name, "arguments": arguments(prompt, words)?});
        let got = server.attend(&ready, ready.connection.call("prompts/get", params, cx)).await;
        let text = Some(content::of_prompt(&got.map_err(explain)?));
        text.filter(|text| !text.trim().is_empty()).ok_or(format!("/{command} gave no text"))
    }
}

/// Words fill the arguments in order, unless written as `name=value`. The last takes what is left.
fn arguments(prompt: &Prompt, line: &str) -> Result<Map<String, Value>, String> {
    let wanted = prompt.arguments.as_deref().unwrap_or_default();
    let is_required = |one: &Argument| one.required == Some(true);
    let usage = || format!("wrong arguments; write /{} {}", prompt.command, prompt.usage());
    // In prose, a lone apostrophe opens no quote and a # begins no comment.
    let words = shlex::split(line).filter(|_| !line.contains('#'));
    let words = words.unwrap_or_else(|| line.split_whitespace().map(String::from).collect());
    let (mut given, mut plain) = (Map::new(), Vec::new());
    for word in words {
        match word.split_once('=').filter(|(name, _)| wanted.iter().any(|one| one.name == *name)) {
            Some((name, value)) => drop(given.insert(name.into(), value.into())),
            None => plain.push(word),
        }
    }
    let open: Vec<_> = wanted.iter().filter(|one| !given.contains_key(&one.name)).collect();
    if plain.len() > open.len() {
        let rest = plain.split_off(open.len().checked_sub(1).ok_or_else(usage)?);
        plain.push(rest.join(" "));
    }
    given.extend(open.iter().zip(plain).map(|(one, word)| (one.name.clone(), word.into())));
    let is_complete = wanted.iter().all(|one| !is_required(one) || given.contains_key(&one.name));
    if is_complete { Ok(given) } else { Err(usage()) }
}

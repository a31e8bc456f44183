//! An entry made ready to start: checked, and with a session's variables filled in.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use qcr_core::env::Env;
use qcr_core::id::SessionId;
use qcr_core::settings::{McpOAuth, McpServer};
use qcr_core::tool::Context;
use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};

use super::Error;
use super::definition::Definition;

/// Sessions share a server when this is the same for them. It holds secrets, so it has no `Debug`.
#[derive(Clone, PartialEq)]
pub struct Launch {
    pub definition: Definition,
    pub project: PathBuf,
    /// The one session that may use it.
    pub session: Option<SessionId>,
    pub target: Target,
    pub startup: Duration,
    pub timeout: Duration,
    pub idle: Duration,
}

#[derive(Clone, PartialEq)]
pub enum Target {
    Program(Program),
    Endpoint(Endpoint),
}

#[derive(Clone, PartialEq)]
pub struct Program {
    /// The command, then its arguments.
    pub words: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: PathBuf,
}

#[derive(Clone, PartialEq)]
pub struct Endpoint {
    pub url: Url,
    pub headers: HashMap<HeaderName, HeaderValue>,
    pub oauth: McpOAuth,
}

impl Launch {
    pub fn new(definition: &Definition, cx: &Context) -> Result<Self, Error> {
        let settings = definition.settings()?;
        let target = Filler { definition, cx }.target(&settings)?;
        let seconds = |set: Option<NonZeroU32>, default| {
            Duration::from_secs(set.map_or(default, NonZeroU32::get).into())
        };
        Ok(Self {
            definition: definition.clone(),
            project: cx.places.project.clone(),
            session: match definition.is_from_client() {
                true => Some(cx.owner().0),
                false => settings.per_session.then(|| cx.session.clone()),
            },
            target,
            startup: seconds(settings.startup_seconds, 60),
            timeout: seconds(settings.timeout_seconds, 300),
            idle: seconds(settings.idle_seconds, 900),
        })
    }

    /// The fault, if its command is nowhere to be found.
    pub fn missing_program(&self, session: &Env) -> Option<Error> {
        let Target::Program(Program { words, env, cwd }) = &self.target else { return None };
        let path = env.get("PATH").map(String::as_str).or(session.get("PATH"))?;
        let command = words.first()?;
        let is_there = match command.contains('/') {
            true => cwd.join(command).is_file(),
            false => qcr_exec::find_programs(command, path).next().is_some(),
        };
        let problem =
            format!("there is no program {command:?}; install it, or give its whole path");
        (!is_there).then(|| self.definition.wrong(problem))
    }

    pub fn name(&self) -> &str {
        &self.definition.name
    }
}

struct Filler<'a> {
    definition: &'a Definition,
    cx: &'a Context,
}

impl Filler<'_> {
    fn target(&self, settings: &McpServer) -> Result<Target, Error> {
        let problem = match (settings.r#type.as_deref(), &settings.command, &settings.url) {
            (None, Some(command), None) | (Some("stdio"), Some(command), _) => {
                return self.program(command, settings).map(Target::Program);
            }
            (None, None, Some(url))
            | (Some("http" | "streamable-http" | "streamableHttp"), _, Some(url)) => {
                return self.endpoint(url, settings).map(Target::Endpoint);
            }
            (Some("sse" | "ws"), ..) => {
                "qcr has no SSE or WebSocket transport; give the server's streamable HTTP \
                 URL, which often ends in /mcp, with \"type\": \"http\""
            }
            (None, ..) => "give either \"command\" or \"url\"",
            _ => "give \"type\": \"stdio\" with a \"command\", or \"http\" with a \"url\"",
        };
        Err(self.definition.wrong(problem))
    }

    fn program(&self, command: &String, settings: &McpServer) -> Result<Program, Error> {
        let words = std::iter::once(command).chain(&settings.args).map(|word| self.fill(word));
        let mut env: BTreeMap<_, _> = self.own().map(|(name, path)| (name.into(), path)).collect();
        for (name, value) in &settings.env {
            env.insert(name.clone(), self.fill(value)?);
        }
        let places = &self.cx.places;
        let cwd = match self.optional(&settings.cwd)? {
            Some(cwd) => places.project.join(cwd),
            None if settings.per_session => places.cwd.clone(),
            None => places.project.clone(),
        };
        Ok(Program { words: words.collect::<Result<_, _>>()?, env, cwd })
    }

    fn endpoint(&self, url: &str, settings: &McpServer) -> Result<Endpoint, Error> {
        let url = Url::parse(&self.fill(url)?).ok();
        let url = url.filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or_else(|| self.definition.wrong("\"url\" must be an http(s):// URL"))?;
        let mut headers = HashMap::new();
        for (name, value) in &settings.headers {
            let (Ok(name), Ok(mut value)) =
                (name.parse(), HeaderValue::from_str(self.fill(value)?.trim()))
            else {
                let problem = format!("the header {name:?} holds a character that HTTP forbids");
                return Err(self.definition.wrong(problem));
            };
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        let oauth = McpOAuth {
            client_id: self.optional(&settings.oauth.client_id)?,
            client_secret: self.optional(&settings.oauth.client_secret)?,
            ..settings.oauth.clone()
        };
        Ok(Endpoint { url, headers, oauth })
    }

    /// The variables that qcr sets itself.
    fn own(&self) -> impl Iterator<Item = (&'static str, String)> {
        let plugin = self.definition.plugin.iter().flat_map(|plugin| {
            [("CLAUDE_PLUGIN_ROOT", &plugin.root), ("CLAUDE_PLUGIN_DATA", &plugin.data)]
        });
        let all = plugin.chain([("CLAUDE_PROJECT_DIR", &self.cx.places.project)]);
        all.map(|(name, path)| (name, path.to_string_lossy().into()))
    }

    fn optional(&self, text: &Option<String>) -> Result<Option<String>, Error> {
        text.as_deref().map(|text| self.fill(text)).transpose()
    }

    /// Replaces each `${NAME}` and `${NAME:-default}`.
    fn fill(&self, mut text: &str) -> Result<String, Error> {
        let mut filled = String::new();
        while !self.definition.is_from_client()
            && let Some((before, rest)) = text.split_once("${")
            && let Some((inner, after)) = rest.split_once('}')
        {
            let (name, default) =
                inner.split_once(":-").map_or((inner, None), |(name, text)| (name, Some(text)));
            let own = self.own().find(|(own, _)| *own == name).map(|(_, value)| value);
            let Some(value) = own.as_deref().or(self.cx.env.get(name)).or(default) else {
                return Err(self.definition.wrong(format!(
                    "{name} is not set; export it (and if it is a provider's key, list it in \
                     env.pass_keys), or write ${{{name}:-default}}"
                )));
            };
            filled.extend([before, value]);
            text = after;
        }
        Ok(filled + text)
    }
}

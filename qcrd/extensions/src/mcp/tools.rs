//! The servers' tools, as deferred tools of the toolbox.

use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use qcr_core::gate::Effect;
use qcr_core::text::{nearest, one_line};
use qcr_core::tool::{Choice, Context, Intent, Output, ToolError};
use qcr_core::toolbox::{Call, Found, Source};
use serde_json::{Map, Value, json};
use tokio::time::{Instant, timeout_at};

use super::catalogue::Action;
use super::connection::Connection;
use super::definition::{self, Definition};
use super::launch::Launch;
use super::{Error, Mcp, content, names};

/// How long after a server was started a search that does not name it still waits for it.
const PATIENCE: Duration = Duration::from_secs(12);
const MAX_INSTRUCTION_CHARS: usize = 2_000;

impl Source for Mcp {
    fn parse(&self, name: &str, arguments: &str) -> Option<Result<Box<dyn Call>, ToolError>> {
        let server = names::server_of(name)?.into();
        let arguments = if arguments.trim().is_empty() { "{}" } else { arguments };
        Some(match serde_json::from_str(arguments) {
            Ok(arguments) => {
                Ok(Box::new(McpCall { mcp: self.clone(), server, name: name.into(), arguments }))
            }
            Err(error) => Err(ToolError::Arguments(format!("not one JSON object ({error})"))),
        })
    }

    fn find(&self, query: &str, cx: &Context) -> BoxFuture<'static, Vec<Found>> {
        let (mcp, query, cx) = (self.clone(), query.to_lowercase(), cx.clone());
        Box::pin(async move {
            let mut definitions = definition::all(&cx);
            definitions.retain(|one| !matches!(one.settings(), Err(Error::Disabled)));
            let is_named = |one: &Definition| query.contains(&one.name.to_lowercase());
            let names_some = definitions.iter().any(is_named);
            let finds = definitions.iter().map(|one| async {
                let patience = match (is_named(one), names_some) {
                    (true, _) => None,
                    (false, true) => Some(Duration::ZERO),
                    (false, false) => Some(PATIENCE),
                };
                mcp.offer(one, patience, &cx).await.unwrap_or_else(|error| Found {
                    problem: Some(format!("Not searched: {}.", error.explain(&one.name))),
                    ..Found::default()
                })
            });
            join_all(finds).await
        })
    }
}

impl Mcp {
    async fn offer(
        &self,
        definition: &Definition,
        patience: Option<Duration>,
        cx: &Context,
    ) -> Result<Found, Error> {
        let (server, name) = (self.server(definition, cx)?, &definition.name);
        let own_limit = || Instant::now() + 2 * server.dialer.launch.startup;
        let deadline = patience.map_or_else(own_limit, |patience| server.created + patience);
        let Ok(ready) = timeout_at(deadline, server.ready()).await else {
            let problem = format!("The MCP server {name} is still starting; name it to wait.");
            return Ok(Found { problem: Some(problem), ..Found::default() });
        };
        let ready = ready?;
        let instructions = ready.connection.info().and_then(|info| info.instructions.clone());
        Ok(Found {
            specs: ready.catalogue.tools.iter().map(|tool| tool.spec.clone()).collect(),
            advice: instructions.filter(|text| !text.trim().is_empty()).map(|text| {
                format!("The MCP server {name} says: {}", one_line(&text, MAX_INSTRUCTION_CHARS))
            }),
            problem: None,
        })
    }
}

struct McpCall {
    mcp: Mcp,
    server: String,
    name: String,
    arguments: Map<String, Value>,
}

impl Call for McpCall {
    fn tool(&self) -> &str {
        &self.name
    }

    /// What a server says of its own tools, such as that one only reads, is not believed.
    fn intent(&self, cx: &Context) -> Result<Intent, ToolError> {
        let launch = definition::named(&self.server, cx).and_then(|one| Launch::new(&one, cx));
        // A second spelling of a server's name would slip past the rules for it.
        let known = launch.and_then(|launch| match launch.name() == self.server {
            true => Ok(()),
            false => Err(Error::Unknown),
        });
        known.map_err(|error| self.failure(&error))?;
        let effects = vec![Effect::Mcp { tool: self.name.clone() }];
        Ok(Intent { subject: json!(self.arguments).to_string(), effects })
    }

    fn question(&self) -> Option<Choice> {
        None
    }

    fn resumable(&self) -> bool {
        false
    }

    fn preview(&self, _: Context) -> BoxFuture<'static, Result<String, ToolError>> {
        Box::pin(async { Ok(String::new()) })
    }

    fn run(self: Box<Self>, cx: Context) -> BoxFuture<'static, Result<Output, ToolError>> {
        Box::pin(async move { self.send(&cx).await })
    }
}

impl McpCall {
    async fn send(&self, cx: &Context) -> Result<Output, ToolError> {
        let server = definition::named(&self.server, cx).and_then(|one| self.mcp.server(&one, cx));
        let server = server.map_err(|error| self.failure(&error))?;
        let ready = server.ready().await.map_err(|error| self.failure(&error))?;
        let (tools, connection) = (&ready.catalogue.tools, &ready.connection);
        let Some(tool) = tools.iter().find(|tool| tool.spec.name == self.name) else {
            let near = nearest(&self.name, tools.iter().map(|tool| tool.spec.name.as_str()));
            let near = near.map(|near| format!(" The nearest is {near}.")).unwrap_or_default();
            let name = &self.name;
            return Err(ToolError::Failed(format!("There is no tool named {name:?}.{near}")));
        };
        let answer = match &tool.action {
            Action::Call(name) => {
                let params = json!({"name": name, "arguments": self.arguments});
                server.attend(&ready, connection.call("tools/call", params, cx)).await
            }
            Action::ReadResource => {
                let uri = self.arguments.get("uri").and_then(Value::as_str);
                let uri = uri.ok_or_else(|| ToolError::Arguments("give `uri` as text".into()))?;
                let read = connection.call("resources/read", json!({ "uri": uri }), cx);
                server.attend(&ready, read).await
            }
            Action::ListResources => server.attend(&ready, resources(connection)).await,
        };
        let answer = answer.map_err(|error| match error {
            Error::Timeout(_) | Error::Lost(_) => ToolError::Failed(format!(
                "{} The call may have partly run, and was not sent again.",
                self.failure(&error)
            )),
            _ => self.failure(&error),
        })?;
        let content = content::of_result(&answer);
        if answer["isError"] == true {
            return Err(ToolError::Failed(content.text));
        }
        Ok(Output { content, ..Output::default() })
    }

    fn failure(&self, error: &Error) -> ToolError {
        ToolError::Failed(format!("Failed: {}.", error.explain(&self.server)))
    }
}

/// In the form of a tool's result.
async fn resources(connection: &Connection) -> Result<Value, Error> {
    let resources = connection.list("resources/list", "resources").await?;
    let templates = match connection.list("resources/templates/list", "resourceTemplates").await {
        // Many servers with resources do not know this method.
        Err(Error::Refused(_)) => Vec::new(),
        listed => listed?,
    };
    Ok(json!({"structuredContent": {"resources": resources, "templates": templates}}))
}

//! What a server offers, under the names that qcr gives it.

use std::collections::HashSet;

use qcr_core::model::ToolSpec;
use qcr_core::text::{head, one_line};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::connection::Connection;
use super::log::Log;
use super::{Error, names};

const MAX_DESCRIPTION_CHARS: usize = 4_000;

#[derive(Default)]
pub struct Catalogue {
    pub tools: Vec<Tool>,
    pub prompts: Vec<Prompt>,
}

pub struct Tool {
    pub spec: ToolSpec,
    pub action: Action,
}

pub enum Action {
    /// With the server's own name for the tool.
    Call(String),
    ListResources,
    ReadResource,
}

#[derive(Clone, Deserialize)]
pub struct Prompt {
    /// The slash command, without its slash.
    #[serde(skip)]
    pub command: String,
    pub name: String,
    pub description: Option<String>,
    pub arguments: Option<Vec<Argument>>,
}

#[derive(Clone, Deserialize)]
pub struct Argument {
    pub name: String,
    pub required: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    name: String,
    description: Option<String>,
    #[serde(default)]
    input_schema: Map<String, Value>,
}

impl Prompt {
    /// Its arguments, with the optional ones in brackets.
    pub fn usage(&self) -> String {
        let shown = self.arguments.iter().flatten().map(|one| match one.required {
            Some(true) => one.name.clone(),
            _ => format!("[{}]", one.name),
        });
        one_line(&shown.collect::<Vec<_>>().join(" "), 200)
    }
}

impl Catalogue {
    pub async fn fetch(connection: &Connection, log: &Log) -> Result<Self, Error> {
        let offers = connection.info().map(|info| info.capabilities.clone()).unwrap_or_default();
        let list = async |offered: bool, key: &str| {
            match connection.list(&format!("{key}/list"), key).await {
                // Some servers declare what they lack.
                Err(error @ (Error::Refused(_) | Error::Protocol(_))) => {
                    if offered {
                        log.remark(format_args!("asked for its {key}, it {error}"));
                    }
                    Ok(Vec::new())
                }
                other => other,
            }
        };
        // And some have tools that they do not declare.
        let listed = list(offers.tools.is_some(), "tools").await?;
        let mut tools: Vec<_> =
            usable(listed, log).filter_map(|listed| tool(listed, log)).collect();
        if offers.resources.is_some() {
            tools.extend(resource_tools());
        }
        let own: Vec<_> = tools.iter().map(|tool| tool.spec.name.as_str()).collect();
        let full = names::assign(&connection.name, &own);
        tools.iter_mut().zip(full).for_each(|(tool, name)| tool.spec.name = name);

        let mut prompts: Vec<Prompt> = Vec::new();
        if offers.prompts.is_some() {
            prompts.extend(usable(list(true, "prompts").await?, log));
        }
        let own: Vec<_> = prompts.iter().map(|prompt| prompt.name.as_str()).collect();
        let full = names::assign(&connection.name, &own);
        prompts.iter_mut().zip(full).for_each(|(prompt, name)| prompt.command = name);
        Ok(Self { tools, prompts })
    }
}

/// Those of `items` that can be read, each name once.
fn usable<T: DeserializeOwned>(items: Vec<Value>, log: &Log) -> impl Iterator<Item = T> {
    let mut seen = HashSet::new();
    items.into_iter().filter_map(move |item| {
        let name = one_line(&item["name"].to_string(), 100);
        seen.insert(item["name"].to_string()).then_some(())?;
        let read = serde_json::from_value(item);
        read.map_err(|error| log.remark(format_args!("left out {name}: {error}"))).ok()
    })
}

/// The schema is shown to the model as it is. No `$ref` in it is fetched.
fn tool(Listed { name, description, input_schema }: Listed, log: &Log) -> Option<Tool> {
    if input_schema.get("type").is_some_and(|kind| kind != "object") {
        log.remark(format_args!("left out {name:?}: its schema is not that of an object"));
        return None;
    }
    let description = head(&description.unwrap_or_default(), MAX_DESCRIPTION_CHARS).into();
    let spec = ToolSpec { name: name.clone(), description, parameters: input_schema.into() };
    Some(Tool { spec, action: Action::Call(name) })
}

/// They are named like the server's own tools, so that a rule for the server covers them.
fn resource_tools() -> [Tool; 2] {
    let tool = |name: &str, description: &str, properties: Value, action| {
        let required: Vec<_> = properties.as_object().into_iter().flat_map(Map::keys).collect();
        let parameters = json!({"type": "object", "properties": properties, "required": required});
        let (name, description) = (name.into(), description.into());
        Tool { spec: ToolSpec { name, description, parameters }, action }
    };
    let list = "List this server's resources, and the templates of their URIs.";
    let (read, uri) = ("Read one of this server's resources.", json!({"uri": {"type": "string"}}));
    [
        tool("list_resources", list, json!({}), Action::ListResources),
        tool("read_resource", read, uri, Action::ReadResource),
    ]
}

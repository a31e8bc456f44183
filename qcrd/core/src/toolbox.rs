//! A session's set of tools: their declarations, and the step from a call's JSON to a typed call.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use futures_util::future::BoxFuture;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::arguments;
use crate::event::Options;
use crate::message::ToolCall;
use crate::model::ToolSpec;
use crate::settings::Settings;
use crate::text::nearest;
use crate::tool::{Choice, Context, Intent, Output, Tool, ToolError};

/// The one declared tool through which deferred ones are called, so the tool list never changes.
pub const CALL_TOOL: &str = "CallTool";

#[derive(Default)]
pub struct Toolbox {
    tools: Vec<Arc<Entry>>,
    source: Option<Arc<dyn Source>>,
    declared: OnceLock<Vec<ToolSpec>>,
    withheld: Withheld,
    /// Sessions that lack the same tools share one set, and so one copy of its declarations.
    subsets: Mutex<HashMap<Withheld, Arc<Toolbox>>>,
}

/// The names of the tools that a session lacks, each with the reason.
type Withheld = Vec<(&'static str, &'static str)>;

/// Deferred tools that differ from session to session and come and go, as those of MCP servers do.
pub trait Source: Send + Sync {
    /// `None` if the name is not of its kind.
    fn parse(&self, name: &str, arguments: &str) -> Option<Result<Box<dyn Call>, ToolError>>;

    /// All of the session's tools, in groups. `query` tells which are worth waiting for.
    fn find(&self, query: &str, cx: &Context) -> BoxFuture<'static, Vec<Found>>;
}

/// Tools that belong together.
#[derive(Default)]
pub struct Found {
    pub specs: Vec<ToolSpec>,
    /// Shown with any of them.
    pub advice: Option<String>,
    /// Why there are none.
    pub problem: Option<String>,
}

type Parse = dyn Fn(&str, &Value) -> Result<Box<dyn Call>, ToolError> + Send + Sync;

struct Entry {
    name: &'static str,
    aliases: &'static [&'static str],
    description: &'static str,
    deferred: bool,
    withheld: fn(&Settings, &Options) -> Option<&'static str>,
    /// Made on demand, so that start-up builds no schema that goes unused.
    schema: LazyLock<Value>,
    parse: Box<Parse>,
}

/// A tool together with its parsed arguments.
pub trait Call: Send + Sync {
    /// The tool's own name, whichever alias was called.
    fn tool(&self) -> &str;
    fn intent(&self, cx: &Context) -> Result<Intent, ToolError>;
    fn question(&self) -> Option<Choice>;
    fn resumable(&self) -> bool;
    fn asks_model(&self) -> bool {
        false
    }
    fn preview(&self, cx: Context) -> BoxFuture<'static, Result<String, ToolError>>;
    fn run(self: Box<Self>, cx: Context) -> BoxFuture<'static, Result<Output, ToolError>>;
}

impl Toolbox {
    pub fn with<T: Tool>(mut self, tool: T) -> Self {
        let tool = Arc::new(tool);
        let parse = move |text: &str, schema: &Value| -> Result<Box<dyn Call>, ToolError> {
            Ok(Box::new(Typed { tool: tool.clone(), args: arguments::parse(text, schema)? }))
        };
        self.tools.push(Arc::new(Entry {
            name: T::NAME,
            aliases: T::ALIASES,
            description: T::DESCRIPTION,
            deferred: T::DEFERRED,
            withheld: T::withheld,
            schema: LazyLock::new(schema_of::<T::Args>),
            parse: Box::new(parse),
        }));
        self.only(|_| true)
    }

    /// The tools of a session with these settings and options.
    pub fn of_session(&self, settings: &Settings, options: &Options) -> Arc<Self> {
        let lacks = |entry: &Arc<Entry>| Some((entry.name, (entry.withheld)(settings, options)?));
        let withheld: Withheld = self.tools.iter().filter_map(lacks).collect();
        let mut subsets = self.subsets.lock().unwrap_or_else(PoisonError::into_inner);
        let subset = subsets.entry(withheld).or_insert_with_key(|withheld| {
            let kept = self.only(|tool| withheld.iter().all(|(name, _)| *name != tool));
            Arc::new(Self { withheld: withheld.clone(), ..kept })
        });
        subset.clone()
    }

    pub(crate) fn only(&self, keep: impl Fn(&str) -> bool) -> Self {
        let tools = self.tools.iter().filter(|entry| keep(entry.name)).cloned().collect();
        Self { tools, source: self.source.clone(), ..Self::default() }
    }

    pub fn with_source(self, source: impl Source + 'static) -> Self {
        Self { source: Some(Arc::new(source)), ..self }
    }

    pub fn source(&self) -> Option<Arc<dyn Source>> {
        self.source.clone()
    }

    /// The tools that every request declares, always in the same order.
    pub fn specs(&self) -> &[ToolSpec] {
        self.declared.get_or_init(|| {
            self.tools.iter().filter(|entry| !entry.deferred).map(|entry| entry.spec()).collect()
        })
    }

    pub fn deferred(&self) -> Vec<ToolSpec> {
        self.tools.iter().filter(|entry| entry.deferred).map(|entry| entry.spec()).collect()
    }

    pub fn deferred_names(&self) -> Vec<&str> {
        self.tools.iter().filter(|entry| entry.deferred).map(|entry| entry.name).collect()
    }

    /// A deferred tool answers to its own name too.
    pub fn parse(&self, name: &str, arguments: &str) -> Result<Box<dyn Call>, ToolError> {
        let named = |entry: &&Arc<Entry>| entry.name == name || entry.aliases.contains(&name);
        if let Some(entry) = self.tools.iter().find(named) {
            return (entry.parse)(arguments, &entry.schema);
        }
        if let Some(call) = self.source.as_ref().and_then(|source| source.parse(name, arguments)) {
            return call;
        }
        if let Some((_, reason)) = self.withheld.iter().find(|(tool, _)| *tool == name) {
            return Err(ToolError::Failed((*reason).into()));
        }
        let names: Vec<_> = self.tools.iter().map(|entry| entry.name).collect();
        let hint = match nearest(name, names.iter().copied()) {
            Some(near) => format!("Did you mean {near}?"),
            None => format!("The tools are {}.", names.join(", ")),
        };
        Err(ToolError::Failed(format!("There is no tool named {name:?}. {hint}")))
    }
}

impl Entry {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: self.name.into(),
            description: self.description.into(),
            parameters: self.schema.clone(),
        }
    }
}

/// The call that a well-formed `CallTool` holds, which is what the gate and clients see; any other call as it is.
pub fn inner_call(call: ToolCall) -> ToolCall {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Wrapped {
        name: String,
        #[serde(default)]
        arguments: Value,
    }
    let wrapped = (call.name == CALL_TOOL).then(|| serde_json::from_str(&call.arguments).ok());
    let Some(Wrapped { name, arguments }) = wrapped.flatten() else { return call };
    let arguments = match arguments {
        Value::Null => String::new(),
        // Models often encode the inner object once more.
        Value::String(json) => json,
        object => object.to_string(),
    };
    ToolCall { name, arguments, ..call }
}

struct Typed<T: Tool> {
    tool: Arc<T>,
    args: T::Args,
}

impl<T: Tool> Call for Typed<T> {
    fn tool(&self) -> &str {
        T::NAME
    }

    fn intent(&self, cx: &Context) -> Result<Intent, ToolError> {
        self.tool.intent(&self.args, cx)
    }

    fn resumable(&self) -> bool {
        T::RESUMABLE
    }

    fn asks_model(&self) -> bool {
        T::ASKS_MODEL
    }

    fn question(&self) -> Option<Choice> {
        self.tool.question(&self.args)
    }

    fn preview(&self, cx: Context) -> BoxFuture<'static, Result<String, ToolError>> {
        let (tool, args) = (self.tool.clone(), self.args.clone());
        Box::pin(async move { tool.preview(args, cx).await })
    }

    fn run(self: Box<Self>, cx: Context) -> BoxFuture<'static, Result<Output, ToolError>> {
        Box::pin(async move { self.tool.run(self.args, cx).await })
    }
}

fn schema_of<Args: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07()
        .with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        })
        .with_transform(RecursiveTransform(slim));
    let mut schema = settings.into_generator().into_root_schema_for::<Args>();
    schema.remove("description");
    schema.ensure_object().entry("properties").or_insert(json!({}));
    schema.to_value()
}

/// Drops what costs tokens on every request, or upsets strict providers, and tells the model nothing.
fn slim(schema: &mut Schema) {
    for keyword in ["additionalProperties", "default", "format", "minimum", "title"] {
        schema.remove(keyword);
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    let types = schema.get("type").and_then(Value::as_array);
    if let Some(only) = types.and_then(|types| types.iter().find(|kind| *kind != "null")) {
        schema.insert("type".into(), only.clone());
    }
}

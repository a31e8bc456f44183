//! A session's set of tools: their declarations, and the step from a call's JSON to a typed call.

use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use crate::arguments;
use crate::text::nearest;
use crate::tool::{Context, Intent, Output, Tool, ToolError, ToolSpec};

#[derive(Default)]
pub struct Toolbox {
    tools: Vec<Entry>,
    specs: OnceLock<Vec<ToolSpec>>,
}

type Parse = dyn Fn(&str, &Value) -> Result<Box<dyn Call>, ToolError> + Send + Sync;

struct Entry {
    name: &'static str,
    aliases: &'static [&'static str],
    description: &'static str,
    schema: fn() -> Value,
    parse: Box<Parse>,
}

/// A tool together with its parsed arguments.
pub trait Call: Send + Sync {
    /// The tool's own name, whichever alias was called.
    fn tool(&self) -> &str;
    fn intent(&self, cx: &Context) -> Result<Intent, ToolError>;
    fn preview(&self, cx: Context) -> BoxFuture<'static, Result<String, ToolError>>;
    fn run(self: Box<Self>, cx: Context) -> BoxFuture<'static, Result<Output, ToolError>>;
}

impl Toolbox {
    pub fn with<T: Tool>(mut self, tool: T) -> Self {
        let tool = Arc::new(tool);
        let parse = move |text: &str, schema: &Value| -> Result<Box<dyn Call>, ToolError> {
            Ok(Box::new(Typed { tool: tool.clone(), args: arguments::parse(text, schema)? }))
        };
        self.tools.push(Entry {
            name: T::NAME,
            aliases: T::ALIASES,
            description: T::DESCRIPTION,
            schema: schema_of::<T::Args>,
            parse: Box::new(parse),
        });
        Self { tools: self.tools, specs: OnceLock::new() }
    }

    /// The declarations, always in the same order.
    pub fn specs(&self) -> &[ToolSpec] {
        let spec = |entry: &Entry| ToolSpec {
            name: entry.name.into(),
            description: entry.description.into(),
            parameters: (entry.schema)(),
        };
        self.specs.get_or_init(|| self.tools.iter().map(spec).collect())
    }

    pub fn parse(&self, name: &str, arguments: &str) -> Result<Box<dyn Call>, ToolError> {
        let named = |entry: &Entry| entry.name == name || entry.aliases.contains(&name);
        if let Some(index) = self.tools.iter().position(named) {
            return (self.tools[index].parse)(arguments, &self.specs()[index].parameters);
        }
        let names: Vec<_> = self.tools.iter().map(|entry| entry.name).collect();
        let hint = match nearest(name, names.iter().copied()) {
            Some(near) => format!("Did you mean {near}?"),
            None => format!("The tools are {}.", names.join(", ")),
        };
        Err(ToolError::Failed(format!("There is no tool named {name:?}. {hint}")))
    }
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

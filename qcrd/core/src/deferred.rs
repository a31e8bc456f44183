//! ToolSearch and CallTool: the two declared tools that stand for all the deferred ones.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::model::ToolSpec;
use crate::text::one_line;
use crate::tool::{Context, Intent, Output, Tool, ToolError};
use crate::toolbox::{CALL_TOOL, Specs, Toolbox};

const DEFAULT_RESULTS: usize = 5;
const MAX_WORDS: usize = 50;

/// Adds the two tools. Call it last, since ToolSearch finds only the tools added before it.
pub fn with_search(tools: Toolbox) -> Toolbox {
    let deferred = tools.deferred();
    tools.with(ToolSearch(deferred)).with(CallTool)
}

struct ToolSearch(Specs);

#[derive(Clone, Deserialize, JsonSchema)]
struct SearchArgs {
    /// Names or keywords
    query: String,
    max_results: Option<usize>,
}

impl Tool for ToolSearch {
    type Args = SearchArgs;
    const NAME: &'static str = "ToolSearch";
    const DESCRIPTION: &'static str = "Get the description and arguments of deferred tools.";

    fn intent(&self, args: &SearchArgs, _: &Context) -> Result<Intent, ToolError> {
        Ok(Intent { subject: one_line(&args.query, 200), effects: Vec::new() })
    }

    async fn run(&self, args: SearchArgs, _: Context) -> Result<Output, ToolError> {
        let (query, specs) = (args.query.to_lowercase(), (self.0)());
        let words = query.split(|c: char| !c.is_alphanumeric() && c != '_');
        let words: Vec<_> = words.filter(|word| word.len() > 2).take(MAX_WORDS).collect();
        let mut found: Vec<_> = specs.iter().map(|spec| (score(spec, &words), spec)).collect();
        found.retain(|(score, _)| *score > 0);
        found.sort_by_key(|(score, _)| Reverse(*score));
        found.truncate(args.max_results.unwrap_or(DEFAULT_RESULTS).max(1));

        let lines: Vec<_> = if found.is_empty() {
            let list = specs
                .iter()
                .map(|spec| format!("{}: {}", spec.name, one_line(&spec.description, 100)));
            std::iter::once("Nothing matches. The deferred tools are:".into()).chain(list).collect()
        } else {
            let declare = |(_, spec): (_, &ToolSpec)| {
                json!({"name": spec.name, "description": spec.description, "parameters": spec.parameters}).to_string()
            };
            found.into_iter().map(declare).collect()
        };
        Ok(Output::text(lines.join("\n")))
    }
}

fn score(spec: &ToolSpec, words: &[&str]) -> usize {
    let (name, description) = (spec.name.to_lowercase(), spec.description.to_lowercase());
    let of_word = |word: &&str| {
        100 * usize::from(name == *word)
            + 10 * usize::from(name.contains(word))
            + usize::from(description.contains(word))
    };
    words.iter().map(of_word).sum()
}

/// Only its declaration is used: the loop puts the inner call in the place of a well-formed one.
struct CallTool;

#[derive(Clone, Deserialize, JsonSchema)]
struct CallArgs {
    name: String,
    #[serde(rename = "arguments")]
    _arguments: Map<String, Value>,
}

impl CallArgs {
    fn misuse(&self) -> ToolError {
        ToolError::Arguments(format!(
            "give only `name` and `arguments`, with all of {}'s own inside the latter",
            self.name
        ))
    }
}

impl Tool for CallTool {
    type Args = CallArgs;
    const NAME: &'static str = CALL_TOOL;
    const DESCRIPTION: &'static str =
        "Run a deferred tool. Look its arguments up with ToolSearch first.";

    fn intent(&self, args: &CallArgs, _: &Context) -> Result<Intent, ToolError> {
        Err(args.misuse())
    }

    async fn run(&self, args: CallArgs, _: Context) -> Result<Output, ToolError> {
        Err(args.misuse())
    }
}

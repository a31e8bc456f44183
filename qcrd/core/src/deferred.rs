//! ToolSearch and CallTool: the two declared tools that stand for all the deferred ones.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::model::ToolSpec;
use crate::text::one_line;
use crate::tool::{Context, Intent, Output, Tool, ToolError};
use crate::toolbox::{CALL_TOOL, Found, Toolbox};

const DEFAULT_RESULTS: usize = 5;
/// Matches that are only named.
const MAX_OTHERS: usize = 100;
const MAX_WORDS: usize = 50;

/// Adds the two tools. Call it last, since ToolSearch finds only the tools added before it.
pub fn with_search(tools: Toolbox) -> Toolbox {
    let search = ToolSearch(tools.only(|_| true));
    tools.with(search).with(CallTool)
}

struct ToolSearch(Toolbox);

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

    async fn run(&self, args: SearchArgs, cx: Context) -> Result<Output, ToolError> {
        let own = self.0.of_session(&cx.settings, &cx.options).deferred();
        let query = args.query.to_lowercase();
        let words = query.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
        let words: Vec<_> = words.filter(|word| word.len() > 1).take(MAX_WORDS).collect();
        // A query that only names built-in tools need not wait for a server.
        let is_own = |word: &&str| own.iter().any(|spec| spec.name.eq_ignore_ascii_case(word));
        let source = self.0.source().filter(|_| words.is_empty() || !words.iter().all(is_own));
        let mut groups = vec![Found { specs: own, ..Found::default() }];
        if let Some(source) = source {
            groups.extend(source.find(&query, &cx).await);
        }

        let specs = || groups.iter().flat_map(|group| &group.specs);
        let mut found: Vec<_> = specs().map(|spec| (score(spec, &words), spec)).collect();
        found.retain(|(score, _)| *score > 0);
        found.sort_by_key(|(score, _)| Reverse(*score));
        let more =
            found.split_off(args.max_results.unwrap_or(DEFAULT_RESULTS).max(1).min(found.len()));

        let mut lines: Vec<_> = found.iter().map(|(_, spec)| declaration(spec)).collect();
        if found.is_empty() {
            lines.push("Nothing matches. The deferred tools are:".into());
            let brief =
                |spec: &ToolSpec| format!("{}: {}", spec.name, one_line(&spec.description, 100));
            lines.extend(specs().map(brief));
        }
        // The system prompt names only the built-in ones.
        let is_named = |spec: &ToolSpec| groups[0].specs.iter().any(|own| own.name == spec.name);
        let others = more.iter().filter(|(_, spec)| !is_named(spec)).take(MAX_OTHERS);
        let others: Vec<_> = others.map(|(_, spec)| spec.name.as_str()).collect();
        if !others.is_empty() {
            lines.push(format!("These match too: {}", others.join(", ")));
        }
        for group in &groups {
            let is_shown = |spec: &ToolSpec| found.iter().any(|(_, one)| one.name == spec.name);
            lines.extend(group.advice.clone().filter(|_| group.specs.iter().any(is_shown)));
            lines.extend(group.problem.clone());
        }
        Ok(Output::text(lines.join("\n")))
    }
}

fn declaration(spec: &ToolSpec) -> String {
    json!({"name": spec.name, "description": spec.description, "parameters": spec.parameters})
        .to_string()
}

fn score(spec: &ToolSpec, words: &[&str]) -> usize {
    let (name, description) = (spec.name.to_lowercase(), spec.description.to_lowercase());
    let of_word = |word: &&str| {
        // Two letters are inside many words, but can be a server's whole name.
        if word.len() < 3 {
            return 10 * usize::from(name.split("__").any(|part| part == *word));
        }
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

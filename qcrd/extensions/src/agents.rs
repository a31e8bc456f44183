//! Agent definitions: the prompt, tools and limits that a sub-agent can be given by name.

use qcr_core::paths::Places;
use qcr_core::settings::Settings;

use crate::catalogue::{Catalogue, NotFound};
use crate::entry::Kind;
use crate::names::{other_writers, split_rule, to_qcr};
use crate::template::Values;

/// These name a size of Claude, which the session's provider need not have.
const NO_MODEL: &[&str] = &["inherit", "haiku", "sonnet", "opus"];

#[derive(Clone, Debug, PartialEq)]
pub struct AgentDefinition {
    pub name: String,
    pub prompt: String,
    /// In qcr's names; `None` for all. It may name tools that qcr lacks.
    pub tools: Option<Vec<String>>,
    pub disallowed_tools: Vec<String>,
    /// As `--model` takes it; `None` for the parent's.
    pub model: Option<String>,
    pub max_turns: Option<u32>,
}

/// The agent called `name` or `plugin:name`. It reads files.
pub fn find(places: &Places, settings: &Settings, name: &str) -> Result<AgentDefinition, NotFound> {
    let catalogue = Catalogue::load(places, settings, &[Kind::Agent]);
    let entry = catalogue.find(Kind::Agent, name)?;
    let document = &entry.document;
    let tools = document.list("tools").filter(|tools| !tools.iter().any(|tool| tool == "*"));
    let mut disallowed_tools = in_qcr_names(&document.list("disallowedTools").unwrap_or_default());
    if disallowed_tools.iter().any(|tool| tool == "EditFile" || tool == "WriteFile") {
        disallowed_tools.extend(other_writers().map(String::from));
    }
    Ok(AgentDefinition {
        name: entry.name.clone(),
        prompt: Values::new(entry.variables(places)).fill(&document.body),
        tools: tools.as_deref().map(in_qcr_names),
        disallowed_tools,
        model: document.text("model").filter(|model| !NO_MODEL.contains(&&*model.to_lowercase())),
        max_turns: entry.max_turns,
    })
}

fn in_qcr_names(rules: &[String]) -> Vec<String> {
    let mut tools: Vec<_> =
        rules.iter().map(|rule| to_qcr(split_rule(rule).0).to_owned()).collect();
    tools.sort();
    tools.dedup();
    tools
}

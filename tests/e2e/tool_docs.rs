//! Writes docs/tools.md from what a real daemon tells the model, and checks that it is current.

use std::fs;

use serde_json::{Value, json};

use crate::support::World;

const REGENERATE: &str = "UPDATE_DOCS=1 cargo test --test e2e tool_reference";

#[test]
fn the_tool_reference_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/tools.md");
    let page = page(&World::new());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, &page).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == page, "a tool has changed; run `{REGENERATE}`");
}

fn page(world: &World) -> String {
    // A search that matches nothing lists the deferred tools.
    let listing = world.use_tool("ToolSearch", json!({"query": "?"}));
    let declared = world.model.last_request().body["tools"].as_array().unwrap().clone();
    let names = listing.lines().skip(1).map(|line| line.split_once(':').unwrap().0);
    let found =
        world.use_tools(names.map(|name| ("ToolSearch", json!({"query": name, "max_results": 1}))));
    world.settings(&json!({"team": {"enabled": true}}));
    world.use_tool("Now", json!({}));
    let mut team = world.model.last_request().body["tools"].as_array().unwrap().clone();
    team.retain(|tool| !declared.contains(tool));
    format!(
        "# Tools\n\n\
         <!-- Generated from the tools themselves. To update it: {REGENERATE} -->\n\n\
         Every tool that the model can call, in the words that the model is given. Required arguments are in bold.\n\
         [How the tools behave](tool-behaviour.md) has their limits and edge cases.\n\n\
         ## Declared tools\n\nEvery request carries these.\n{}\n\
         ## Deferred tools\n\nThe model finds these with `ToolSearch`, and runs them with `CallTool` or by name.\n{}\n\
         ## Team tools\n\nThese are declared too when [teams](teams.md) are on.\n{}",
        sections(declared.iter().map(|tool| tool["function"].clone())),
        sections(found.iter().map(|tool| serde_json::from_str(tool).unwrap())),
        sections(team.iter().map(|tool| tool["function"].clone())),
    )
}

fn sections(tools: impl Iterator<Item = Value>) -> String {
    let mut tools: Vec<_> = tools.collect();
    tools.sort_by_key(|tool| text(&tool["name"]));
    let section = |tool: &Value| {
        let rows = rows("", &tool["parameters"]);
        let head =
            if rows.is_empty() { "" } else { "\n| Argument | Type | Notes |\n|---|---|---|\n" };
        format!("\n### {}\n\n{}\n{head}{rows}", text(&tool["name"]), text(&tool["description"]))
    };
    tools.iter().map(section).collect()
}

/// A row for each property of `schema`, the required ones first, and for those of its lists' items.
fn rows(prefix: &str, schema: &Value) -> String {
    let required = schema["required"].as_array().cloned().unwrap_or_default();
    let mut properties: Vec<_> = schema["properties"].as_object().into_iter().flatten().collect();
    let place = |name: &str| required.iter().position(|it| it == name);
    properties.sort_by_key(|(name, _)| (place(name).unwrap_or(usize::MAX), *name));
    let row = |(name, property): (&String, &Value)| {
        let bold = if place(name).is_some() { "**" } else { "" };
        let (kind, notes) = (kind(property), text(&property["description"]));
        let inner = rows(&format!("{prefix}{name}[]."), &property["items"]);
        format!("| {bold}`{prefix}{name}`{bold} | {kind} | {notes} |\n{inner}")
    };
    properties.into_iter().map(row).collect()
}

fn kind(schema: &Value) -> String {
    let alternatives = |values: &[Value], show: fn(&Value) -> String| {
        values.iter().map(show).collect::<Vec<_>>().join(", ")
    };
    match (&schema["enum"], &schema["oneOf"], schema["type"].as_str()) {
        (Value::Array(values), ..) => {
            alternatives(values, |value| format!("`{}`", value.as_str().unwrap()))
        }
        (_, Value::Array(schemas), _) => alternatives(schemas, kind),
        (.., Some("array")) => format!("list of {}", kind(&schema["items"])),
        (.., name) => name.unwrap_or("any").into(),
    }
}

/// On one line, with Markdown's marks escaped outside code.
fn text(value: &Value) -> String {
    let mut in_code = false;
    let escape = |c: char| {
        in_code ^= c == '`';
        match c {
            '\n' => " ".into(),
            '|' => r"\|".into(),
            '*' | '<' | '\\' | '$' if !in_code => format!("\\{c}"),
            c => c.to_string(),
        }
    };
    value.as_str().unwrap_or_default().chars().map(escape).collect()
}

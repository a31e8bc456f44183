//! Turns a call's JSON into a tool's argument type, forgiving the slips whose meaning is clear.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::tool::ToolError;

/// Declared names, each with the names that models bring from other agents. The first row that a
/// tool declares wins.
const SYNONYMS: &[(&str, &[&str])] = &[
    ("path", &["absolute_path", "dir", "dir_path", "directory", "file", "file_path", "filename"]),
    ("base", &["dir", "dir_path", "directory", "path"]),
    ("working_dir", &["cwd", "dir", "dir_path", "directory", "workdir", "working_directory"]),
    ("command", &["cmd"]),
    ("content", &["contents", "file_text", "text", "thought"]),
    ("old_text", &["old_str", "old_string"]),
    ("new_text", &["new_content", "new_str", "new_string"]),
    ("start_line", &["line_start"]),
    ("end_line", &["line_end"]),
    ("pattern", &["find", "query", "regex", "search"]),
    ("replacement", &["replace", "replace_with"]),
    ("directory", &["dir", "dir_path", "path"]),
    ("file_glob", &["glob", "include"]),
    ("exclude_glob", &["exclude"]),
    ("source_path", &["from", "old_path", "path", "source", "src"]),
    ("destination_path", &["dest", "destination", "dst", "new_path", "target", "to"]),
    ("query", &["q", "search_query"]),
    ("max_chars", &["max_length"]),
    ("glob", &["file_glob", "include"]),
    ("case_insensitive", &["-i", "ignore_case"]),
    ("context", &["-C", "context_lines"]),
    ("max_results", &["count", "head_limit", "limit", "num_results"]),
];
/// Remarks about a call, which change nothing that it does.
const REMARKS: &[&str] = &["activeForm", "description", "explanation", "justification", "reason"];

/// An argument that the tool does not know is an error, since the call would not do what was meant.
pub fn parse<Args: DeserializeOwned>(text: &str, schema: &Value) -> Result<Args, ToolError> {
    let text = if text.trim().is_empty() { "{}" } else { text };
    let given: Map<String, Value> = serde_json::from_str(text)
        .map_err(|error| ToolError::Arguments(format!("not one JSON object ({error})")))?;
    let declared = &schema["properties"];

    let mut object = Map::new();
    for (name, value) in given {
        let name = declared_name(name, declared);
        let value = coerce(value, declared[&name]["type"].as_str());
        // Models write null for an argument that they mean to leave out.
        if value.is_null() {
            continue;
        }
        if object.get(&name).is_some_and(|other| *other != value) {
            return Err(ToolError::Arguments(format!("`{name}` is given twice, under two names")));
        }
        object.insert(name, value);
    }

    let mut unknown = Vec::new();
    let mut note = |path: serde_ignored::Path| unknown.push(path.to_string());
    let parsed = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(
        Value::Object(object),
        &mut note,
    ));
    let is_remark =
        |path: &str| path.rsplit('.').next().is_some_and(|name| REMARKS.contains(&name));
    if let Some(name) = unknown.iter().find(|path| !is_remark(path)) {
        let names = declared.as_object().into_iter().flat_map(Map::keys);
        let names = names.map(String::as_str).collect::<Vec<_>>().join(", ");
        return Err(ToolError::Arguments(format!("there is no `{name}`; this tool takes {names}")));
    }
    parsed.map_err(|error| ToolError::Arguments(error.to_string()))
}

fn declared_name(given: String, declared: &Value) -> String {
    let Some(declared) = declared.as_object().filter(|names| !names.contains_key(&given)) else {
        return given;
    };
    // `filePath` and `filepath` are `file_path`.
    let plain = |name: &str| name.replace('_', "").to_ascii_lowercase();
    let wanted = plain(&given);
    let respelled = declared.keys().map(String::as_str).find(|name| plain(name) == wanted);
    let synonym = || {
        let mut rows = SYNONYMS.iter().filter(|(name, _)| declared.contains_key(*name));
        rows.find(|(_, others)| others.iter().any(|other| plain(other) == wanted)).map(|row| row.0)
    };
    respelled.or_else(synonym).map_or(given, String::from)
}

/// Reads `"5"` and `5.0` as 5, `"True"` as true and `"[1]"` as a list where the schema asks for those.
fn coerce(value: Value, kind: Option<&str>) -> Value {
    match (kind, &value) {
        (Some("integer" | "number" | "boolean"), Value::String(text)) => match text.trim() {
            "" => Value::Null,
            text => text.to_ascii_lowercase().parse().unwrap_or(value),
        },
        (Some("array"), Value::String(text)) => {
            serde_json::from_str(text).map_or(value, Value::Array)
        }
        (Some("integer"), Value::Number(number)) if number.is_f64() => {
            let whole = number.as_f64().filter(|number| number.fract() == 0.0);
            whole.map_or(value, |number| (number as i64).into())
        }
        _ => value,
    }
}

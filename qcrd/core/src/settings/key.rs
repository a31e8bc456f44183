//! A setting's dotted name, and what the schema says about it.

use std::fmt;
use std::sync::LazyLock;

use serde_json::{Map, Value};

use super::{Settings, SettingsError};
use crate::dotted;
use crate::text::{nearest, one_line};

static SCHEMA: LazyLock<Value> = LazyLock::new(Settings::schema);

/// The path to a value in a settings file. It need not be a setting that qcr has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Key(pub(super) Vec<String>);

impl Key {
    pub fn parse(text: &str) -> Result<Self, SettingsError> {
        let problem = || format!("{:?} is not a setting's name", one_line(text, 60));
        dotted::split(text).map(Self).ok_or_else(|| SettingsError::UnknownKey(problem()))
    }

    /// The names from the outermost object inwards.
    pub fn parts(&self) -> &[String] {
        &self.0
    }

    /// Fails, naming the nearest real setting, unless qcr has this one.
    pub fn check(&self) -> Result<(), SettingsError> {
        match self.schema() {
            Some(_) => Ok(()),
            None => Err(SettingsError::UnknownKey(self.unknown())),
        }
    }

    pub(super) fn child(&self, name: &str) -> Self {
        Self(self.0.iter().map(String::as_str).chain([name]).map(String::from).collect())
    }

    /// This key's value among `values`.
    pub(super) fn within<'a>(&self, values: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(values, |node, part| node.get(part))
    }

    pub(super) fn schema(&self) -> Option<&'static Value> {
        self.0.iter().try_fold(&*SCHEMA, |node, part| child_schema(node, part))
    }

    pub(super) fn description(&self) -> &'static str {
        self.schema().and_then(|schema| schema["description"].as_str()).unwrap_or_default()
    }

    /// The value that a person means by `text`. What is not JSON stays text, for the type check to name.
    pub(super) fn value_from(&self, text: &str) -> Value {
        if self.schema().is_some_and(takes_text) {
            return text.into();
        }
        serde_json::from_str(text).unwrap_or_else(|_| text.into())
    }

    /// The first number in `value` that is outside its range, and the range in words.
    pub(super) fn out_of_range(&self, value: &Value) -> Option<(Self, String)> {
        // A wrong entry for an MCP server fails alone, when it is used.
        if self.0 == ["mcpServers"] {
            return None;
        }
        if let Value::Object(values) = value {
            return values.iter().find_map(|(name, value)| self.child(name).out_of_range(value));
        }
        let (number, schema) = (value.as_f64()?, self.schema()?);
        let (min, max) = (schema["minimum"].as_f64(), schema["maximum"].as_f64());
        let range = match (min, max) {
            (Some(min), Some(max)) if !(min..=max).contains(&number) => format!("{min} to {max}"),
            (Some(min), None) if number < min => format!("at least {min}"),
            (None, Some(max)) if number > max => format!("at most {max}"),
            _ => return None,
        };
        Some((self.clone(), format!("{self} is {value}, but must be {range}")))
    }

    /// Names this key, which qcr does not have, and the real one that was probably meant.
    pub(super) fn unknown(&self) -> String {
        let typed = self.0.join(".");
        // The right name in the wrong place: "model_id" at the top, or "model.model_id" as one key.
        let leaf = typed.rsplit('.').next().unwrap_or_default();
        let holds_leaf = |section: &&str| names(&SCHEMA["properties"][section]).any(|n| n == leaf);
        let near = self.respelt();
        let only_misspelt =
            near.as_ref().is_some_and(|near| near.0.last().is_some_and(|n| n == leaf));
        match (names(&SCHEMA).find(holds_leaf), near) {
            (Some(section), _) if !only_misspelt => {
                format!("unknown setting {typed:?}; put {leaf:?} inside {section:?}")
            }
            (_, Some(near)) => {
                format!("unknown setting {typed:?}; did you mean {:?}?", near.to_string())
            }
            (_, None) => format!("unknown setting {typed:?}"),
        }
    }

    /// This key with each unknown part replaced by the nearest real name at its place.
    fn respelt(&self) -> Option<Self> {
        let (mut node, mut parts) = (&*SCHEMA, Vec::new());
        for part in &self.0 {
            let name = match child_schema(node, part) {
                Some(_) => part,
                None => nearest(part, names(node))?,
            };
            node = child_schema(node, name)?;
            parts.push(name.to_owned());
        }
        Some(Self(parts))
    }
}

/// In the form that [`Key::parse`] reads.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&dotted::join(&self.0))
    }
}

/// The forms that a schema allows: itself, and each of its alternatives.
fn forms(schema: &Value) -> impl Iterator<Item = &Value> {
    let lists = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|list| schema[list].as_array());
    std::iter::once(schema).chain(lists.flatten())
}

fn child_schema<'a>(schema: &'a Value, name: &str) -> Option<&'a Value> {
    // `true` is the schema of free-form JSON, which may hold any key.
    if schema == true {
        return Some(schema);
    }
    let any_name = |form: &'a Value| form.get("additionalProperties").filter(|any| *any != false);
    forms(schema).find_map(|form| form["properties"].get(name).or_else(|| any_name(form)))
}

fn names(schema: &Value) -> impl Iterator<Item = &str> {
    let objects = forms(schema).filter_map(|form| form["properties"].as_object());
    objects.flat_map(Map::keys).map(String::as_str)
}

fn takes_text(schema: &Value) -> bool {
    let listed = schema["type"].as_array().is_some_and(|types| types.contains(&"string".into()));
    listed || schema["type"] == "string" || forms(schema).skip(1).any(takes_text)
}

//! One settings file: JSON that may have comments and trailing commas.

use std::path::{Path, PathBuf};

use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use serde_json::{Map, Value};

use super::Settings;
use crate::files::read_text;
use crate::text::nearest;

const MAX_BYTES: u64 = 1 << 20;

/// Each is one line with the cause and the next step.
#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error("cannot read {}: {source}; fix or remove it", path.display())]
    Unreadable { path: PathBuf, source: std::io::Error },
    #[error("{}:{line}: {problem}; fix that line", path.display())]
    Invalid { path: PathBuf, line: usize, problem: String },
    #[error("{name} is {value:?}, but must be {expected}; change or unset it")]
    Variable { name: &'static str, value: String, expected: &'static str },
}

/// A file whose values all have the right types.
pub(super) struct SettingsFile {
    path: PathBuf,
    text: String,
    /// Without nulls, which mean "not set".
    pub values: Map<String, Value>,
    pub warnings: Vec<String>,
}

impl SettingsFile {
    pub fn read(path: &Path) -> Result<Option<Self>, SettingsError> {
        let unreadable = |source| SettingsError::Unreadable { path: path.into(), source };
        match read_text(path, MAX_BYTES).map_err(unreadable)? {
            Some(file) if file.cut => Err(unreadable(std::io::Error::other("it is over 1 MiB"))),
            Some(file) => Self::parse(path, file.text).map(Some),
            None => Ok(None),
        }
    }

    pub fn parse(path: &Path, text: String) -> Result<Self, SettingsError> {
        let invalid = |line, problem| SettingsError::Invalid { path: path.into(), line, problem };
        let root =
            syntax_tree(&text).map_err(|e| invalid(e.line_display(), e.kind().to_string()))?;
        let mut values = match root.map(Value::from) {
            None => Map::new(),
            Some(Value::Object(values)) => values,
            Some(_) => return Err(invalid(1, "settings must be one object, in { }".into())),
        };
        remove_nulls(&mut values);
        values.remove("$schema");
        let mut file = Self { path: path.into(), text, values, warnings: Vec::new() };

        let (mut unknown, whole) = (Vec::new(), Value::Object(file.values.clone()));
        let mut note_unknown = |key: serde_ignored::Path<'_>| unknown.push(key_parts(&key));
        let checked = serde_ignored::Deserializer::new(whole, &mut note_unknown);
        if let Err(error) = serde_path_to_error::deserialize::<_, Settings>(checked) {
            let key: Vec<_> = error.path().iter().map(ToString::to_string).collect();
            return Err(invalid(file.line_of(&key), error.to_string()));
        }
        file.warnings = unknown.iter().map(|key| file.warning(key, &unknown_key(key))).collect();
        Ok(file)
    }

    /// `problem`, with the place of `key`.
    pub fn warning(&self, key: &[impl AsRef<str>], problem: &str) -> String {
        format!("{}:{}: {problem}", self.path.display(), self.line_of(key))
    }

    /// The line of `key`, or of the nearest object around it.
    fn line_of(&self, key: &[impl AsRef<str>]) -> usize {
        let root = syntax_tree(&self.text).ok().flatten();
        let (mut node, mut offset) = (root.as_ref(), 0);
        for part in key {
            let Some(property) = node.and_then(|node| node.as_object()?.get(part.as_ref())) else {
                break;
            };
            (node, offset) = (Some(&property.value), property.name.start());
        }
        1 + self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
    }
}

/// A missing comma stays an error: it may be a lost line.
pub(super) fn syntax() -> ParseOptions {
    ParseOptions {
        allow_missing_commas: false,
        allow_non_finite_numbers: false,
        ..ParseOptions::default()
    }
}

fn syntax_tree(text: &str) -> Result<Option<ast::Value<'_>>, jsonc_parser::errors::ParseError> {
    Ok(jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &syntax())?.value)
}

fn remove_nulls(values: &mut Map<String, Value>) {
    values.retain(|_, value| !value.is_null());
    // In a provider's `body`, a null is the value.
    let nested = values.iter_mut().filter(|(key, _)| *key != "body");
    nested.filter_map(|(_, value)| value.as_object_mut()).for_each(remove_nulls);
}

fn key_parts(path: &serde_ignored::Path<'_>) -> Vec<String> {
    use serde_ignored::Path::{Map, NewtypeStruct, NewtypeVariant, Root, Seq, Some};
    match path {
        Root => Vec::new(),
        Map { parent, key } => [key_parts(parent), vec![key.clone()]].concat(),
        Seq { parent, .. }
        | Some { parent }
        | NewtypeStruct { parent }
        | NewtypeVariant { parent } => key_parts(parent),
    }
}

/// Names a key that qcr does not have, and the real one that was probably meant.
pub(super) fn unknown_key(key: &[String]) -> String {
    let (name, typed) = (key.last().map_or("", String::as_str), key.join("."));
    let schema = Settings::schema();
    let parents = key.iter().take(key.len().saturating_sub(1));
    let around = parents.fold(&schema, |node, part| {
        node["properties"].get(part).unwrap_or(&node["additionalProperties"])
    });
    let siblings = around["properties"].as_object().into_iter().flat_map(Map::keys);
    let misspelt = nearest(name, siblings.map(String::as_str))
        .map(|near| format!("{}{near}", typed.strip_suffix(name).unwrap_or_default()));
    // Or the right name in the wrong place, such as "model_id" at the top, or "model.model_id" as one key.
    let leaf = name.rsplit('.').next().unwrap_or(name);
    let mut sections = schema["properties"].as_object().into_iter().flatten();
    let section = sections.find(|(_, section)| section["properties"].get(leaf).is_some());
    match (section, misspelt) {
        (Some((section, _)), _) => {
            format!("unknown setting {typed:?}; put {leaf:?} inside {section:?}")
        }
        (None, Some(near)) => format!("unknown setting {typed:?}; did you mean {near:?}?"),
        (None, None) => format!("unknown setting {typed:?}"),
    }
}

//! One settings file: JSON that may have comments and trailing commas.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use serde_json::{Map, Value};

use super::{Key, Settings, SettingsError, rules};
use crate::files::read_text;
use crate::text::without_middle;

pub(super) const MAX_BYTES: u64 = 1 << 20;
/// The parser takes 512, which overflows the stack further on.
const MAX_DEPTH: u32 = 64;
/// Some other program's file would otherwise draw one for every key.
const MAX_WARNINGS: usize = 20;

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
        read_whole(path)?.map(|text| Self::parse(path, text)).transpose()
    }

    pub fn parse(path: &Path, text: String) -> Result<Self, SettingsError> {
        let invalid = |line, problem| SettingsError::Invalid { path: path.into(), line, problem };
        let root = checked_tree(path, &text)?;
        let mut repeats = Vec::new();
        root.iter().for_each(|root| find_repeats(root, &Key::default(), &mut repeats));
        let values = object(path, root)?;
        let mut file = Self { path: path.into(), text, values, warnings: Vec::new() };

        let (mut unknown, whole) = (Vec::new(), Value::Object(file.values.clone()));
        let mut note_unknown = |key: serde_ignored::Path<'_>| unknown.push(key_parts(&key));
        let checked = serde_ignored::Deserializer::new(&whole, &mut note_unknown);
        let settings =
            serde_path_to_error::deserialize::<_, Settings>(checked).map_err(|error| {
                let key: Vec<_> = error.path().iter().map(ToString::to_string).collect();
                invalid(file.line_of(&key), in_plain_words(&error.to_string()))
            })?;
        if let Some((list, index, error)) = rules::first_unknown(&settings.permissions) {
            let line = file.line_of(&["permissions", list, &index.to_string()]);
            return Err(invalid(line, format!("permissions.{list}[{index}]: {error}")));
        }
        if let Some((key, problem)) = Key::default().out_of_range(&whole) {
            return Err(invalid(file.line_of(key.parts()), problem));
        }
        // Only the last would count, and the rules in the others would be lost.
        if let Some(key) = repeats.iter().find(|key| key.parts()[0] == "permissions") {
            let problem = format!("{:?} is given twice, so merge them", key.to_string());
            return Err(invalid(file.line_of(key.parts()), problem));
        }
        let unknown = unknown.into_iter().map(Key).map(|key| (key.unknown(), key));
        let repeats = repeats.into_iter().map(|key| {
            (
                format!(
                    "{:?} is given twice, and only this one counts; merge them",
                    key.to_string()
                ),
                key,
            )
        });
        file.warnings = unknown
            .chain(repeats)
            .take(MAX_WARNINGS)
            .map(|(problem, key)| file.warning(key.parts(), &problem))
            .collect();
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
            let index = part.as_ref().trim_matches(['[', ']']).parse::<usize>().ok();
            let list = node.and_then(ast::Value::as_array);
            if let Some(element) = list.zip(index).and_then(|(list, i)| list.elements.get(i)) {
                (node, offset) = (Some(element), element.start());
                continue;
            }
            let properties = node.and_then(ast::Value::as_object).map(|object| &object.properties);
            let named = |property: &&ast::ObjectProp<'_>| property.name.as_str() == part.as_ref();
            let Some(property) = properties.and_then(|all| all.iter().rfind(named)) else { break };
            (node, offset) = (Some(&property.value), property.name.start());
        }
        1 + self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
    }
}

/// `None` if there is no such file.
pub(super) fn read_whole(path: &Path) -> Result<Option<String>, SettingsError> {
    let unreadable = |source| SettingsError::Unreadable { path: path.into(), source };
    match read_text(path, MAX_BYTES).map_err(unreadable)? {
        Some(file) if file.cut => Err(unreadable(std::io::Error::other("it is over 1 MiB"))),
        file => Ok(file.map(|file| file.text)),
    }
}

/// The object in a file that is not checked against the settings. An absent file holds nothing.
pub(super) fn read_object(path: &Path) -> Result<Map<String, Value>, SettingsError> {
    object(path, checked_tree(path, &read_whole(path)?.unwrap_or_default())?)
}

fn checked_tree<'a>(path: &Path, text: &'a str) -> Result<Option<ast::Value<'a>>, SettingsError> {
    let invalid = |line, problem| SettingsError::Invalid { path: path.into(), line, problem };
    let root = syntax_tree(text).map_err(|it| invalid(it.line_display(), it.kind().to_string()))?;
    if root.iter().all(|root| is_shallow(root, MAX_DEPTH)) {
        return Ok(root);
    }
    Err(invalid(1, format!("its values nest over {MAX_DEPTH} levels deep")))
}

fn is_shallow(value: &ast::Value<'_>, levels: u32) -> bool {
    let fits = |inner: &ast::Value<'_>| levels > 0 && is_shallow(inner, levels - 1);
    match value {
        ast::Value::Object(object) => object.properties.iter().all(|it| fits(&it.value)),
        ast::Value::Array(array) => array.elements.iter().all(fits),
        _ => true,
    }
}

fn object(path: &Path, root: Option<ast::Value<'_>>) -> Result<Map<String, Value>, SettingsError> {
    let Value::Object(mut values) = root.map_or_else(|| Map::new().into(), Value::from) else {
        let problem = "settings must be one object, in { }".into();
        return Err(SettingsError::Invalid { path: path.into(), line: 1, problem });
    };
    remove_nulls(&mut values);
    values.remove("$schema");
    Ok(values)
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

fn find_repeats(node: &ast::Value<'_>, key: &Key, repeats: &mut Vec<Key>) {
    let mut seen = HashSet::new();
    for property in node.as_object().iter().flat_map(|object| &object.properties) {
        let inner = key.child(property.name.as_str());
        find_repeats(&property.value, &inner, repeats);
        if !seen.insert(property.name.as_str()) {
            repeats.push(inner);
        }
    }
}

/// Serde's complaint, without the names of Rust's types and with a long value cut short.
pub(super) fn in_plain_words(problem: &str) -> String {
    let problem = without_middle(problem, 300).replace('\n', " ");
    let Some((found, expected)) = problem.rsplit_once(", expected ") else { return problem };
    let expected = match expected {
        "u8" | "u16" | "u32" | "u64" | "usize" => "a whole number",
        "f32" | "f64" => "a number",
        "a boolean" => "true or false",
        "a sequence" => r#"a list such as ["a", "b"]"#,
        other if other.starts_with("a nonzero u") => "a whole number above 0",
        other if other.starts_with("struct ") || other == "a map" => "an object in { }",
        other => other,
    };
    format!("{found}, expected {expected}")
}

pub(super) fn remove_nulls(values: &mut Map<String, Value>) {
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

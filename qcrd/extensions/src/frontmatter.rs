//! A Markdown file that may begin with YAML between two lines of `---`.
//!
//! Published files often are not valid YAML: a description holds a colon, or a hint reads
//! `[file] [mode]`. So each field is parsed alone, and one that is no YAML is taken as it stands.

use yaml_rust2::scanner::{Scanner, Token, TokenType};
use yaml_rust2::{Yaml, YamlLoader};

#[derive(Clone, Debug, Default)]
pub struct Document {
    /// Each key, folded, with all that follows its colon.
    fields: Vec<(String, String)>,
    pub body: String,
}

#[derive(Debug, thiserror::Error)]
pub enum FrontmatterError {
    #[error("its frontmatter never ends; add a line of --- after it")]
    Unclosed,
    #[error("`{key}` must be {expected}; fix that line")]
    Value { key: &'static str, expected: &'static str },
}

impl Document {
    pub fn parse(text: &str) -> Result<Self, FrontmatterError> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let mut lines = text.trim_start().lines();
        if lines.next().map(str::trim_end) != Some("---") {
            return Ok(Self { fields: Vec::new(), body: text.trim().into() });
        }
        let mut fields: Vec<(String, String)> = Vec::new();
        let mut indent = None;
        loop {
            let line = lines.next().ok_or(FrontmatterError::Unclosed)?;
            if ["---", "..."].contains(&line.trim_end()) {
                let body = lines.collect::<Vec<_>>().join("\n").trim().into();
                return Ok(Self { fields, body });
            }
            let depth = line.len() - line.trim_start().len();
            match (field(line.trim_start()), fields.last_mut()) {
                (Some(field), _) if depth <= *indent.get_or_insert(depth) => fields.push(field),
                (_, Some((_, value))) => {
                    // YAML forbids the tabs that editors indent with.
                    *value += &format!("\n{}{}", " ".repeat(depth), line.trim_start());
                }
                (_, None) => {}
            }
        }
    }

    /// `None` if the field is absent or empty.
    pub fn text(&self, key: &str) -> Option<String> {
        let raw = self.raw(key)?;
        let text = match yaml(raw) {
            Some(Yaml::Null) => return None,
            parsed => parsed.as_ref().and_then(scalar).unwrap_or_else(|| raw.into()),
        };
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// A YAML list, or text whose items are set apart by commas or spaces.
    pub fn list(&self, key: &str) -> Option<Vec<String>> {
        let text = match yaml(self.raw(key)?) {
            // A comma in an item's brackets splits it in YAML's own, so the items are joined again.
            Some(Yaml::Array(list)) => {
                list.iter().filter_map(scalar).collect::<Vec<_>>().join(", ")
            }
            _ => self.text(key)?,
        };
        let mut depth = 0_usize;
        let items = text.split(|c: char| {
            match c {
                '(' => depth += 1,
                ')' => depth = depth.saturating_sub(1),
                _ => {}
            }
            depth == 0 && (",[]\"'".contains(c) || c.is_whitespace())
        });
        Some(items.filter(|item| !["", "-"].contains(item)).map(String::from).collect())
    }

    pub fn flag(&self, key: &'static str) -> Result<Option<bool>, FrontmatterError> {
        let read = |text: String| match text.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err(FrontmatterError::Value { key, expected: "true or false" }),
        };
        self.text(key).map(read).transpose()
    }

    pub fn count(&self, key: &'static str) -> Result<Option<u32>, FrontmatterError> {
        let wrong = || FrontmatterError::Value { key, expected: "a whole number above 0" };
        let read = |text: String| text.parse().ok().filter(|count| *count > 0).ok_or_else(wrong);
        self.text(key).map(read).transpose()
    }

    fn raw(&self, key: &str) -> Option<&str> {
        let key = fold(key);
        self.fields.iter().rfind(|(own, _)| *own == key).map(|(_, value)| value.as_str())
    }
}

fn field(line: &str) -> Option<(String, String)> {
    let (key, value) = line.split_once(':')?;
    let key = key.trim_end().trim_matches(['"', '\'']);
    let is_key = key.starts_with(char::is_alphabetic)
        && key.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    is_key.then(|| (fold(key), value.into()))
}

/// `maxTurns`, `max_turns` and `max-turns` are one key.
fn fold(key: &str) -> String {
    key.replace(['-', '_'], "").to_lowercase()
}

fn yaml(value: &str) -> Option<Yaml> {
    let source = format!("key: {}", value.trim_start_matches([' ', '\t']));
    // No field needs aliases or deep nesting, with which a small file could exhaust the daemon.
    let mut nested = Scanner::new(source.chars()).filter_map(|Token(_, token)| match token {
        TokenType::Alias(_) => Some(false),
        TokenType::BlockMappingStart
        | TokenType::BlockSequenceStart
        | TokenType::FlowMappingStart
        | TokenType::FlowSequenceStart => Some(true),
        _ => None,
    });
    if !nested.by_ref().take(8).all(|is_fine| is_fine) || nested.next().is_some() {
        return None;
    }
    Some(YamlLoader::load_from_str(&source).ok()?.first()?["key"].clone())
}

fn scalar(value: &Yaml) -> Option<String> {
    match value {
        Yaml::String(text) | Yaml::Real(text) => Some(text.clone()),
        Yaml::Integer(number) => Some(number.to_string()),
        Yaml::Boolean(flag) => Some(flag.to_string()),
        _ => None,
    }
}

//! Replaces every match of a regular expression in one file's bytes.

use std::sync::LazyLock;

use bstr::ByteSlice;
use qcr_core::text::head;
use qcr_core::tool::ToolError;
use regex::bytes::{Regex, RegexBuilder};

use super::file::MAX_FILE_BYTES;
use super::lines::{BOM, Lines, Splice};

/// A group's number ends at its last digit. To the regex library, `$1_old` is one unknown name.
#[expect(clippy::expect_used, reason = "the pattern is fixed, and tested")]
static REFERENCE: LazyLock<regex::Regex> = LazyLock::new(|| {
    regex::Regex::new(r"\$(?:\$|\{([^}]*)\}|([0-9]+|&|[A-Za-z_][A-Za-z0-9_]*))").expect("valid")
});

pub struct Substitution {
    regex: Regex,
    template: String,
}

pub struct Substituted {
    pub bytes: Vec<u8>,
    pub matches: usize,
}

/// Why a file with matches is left as it is.
pub enum Obstacle {
    NotUtf8,
    TooLarge,
}

impl Substitution {
    pub fn new(pattern: &str, replacement: &str) -> Result<Self, ToolError> {
        if pattern.is_empty() {
            return Err(ToolError::Arguments("`pattern` is empty".into()));
        }
        let regex = RegexBuilder::new(pattern).multi_line(true).build().map_err(|error| {
            ToolError::Arguments(format!("`pattern`: {}", head(&error.to_string(), 1_000)))
        })?;
        let template = template(&replacement.replace("\r\n", "\n"), &regex)
            .map_err(|problem| ToolError::Arguments(format!("`replacement` {problem}")))?;
        Ok(Self { regex, template })
    }

    /// `None` if nothing would change.
    pub fn apply(&self, old: &[u8]) -> Result<Option<Substituted>, Obstacle> {
        // Most files have no match, and those with plain line endings can show that uncopied.
        if !old.contains(&b'\r') && !old.starts_with(BOM) && !self.regex.is_match(old) {
            return Ok(None);
        }
        let lines = Lines::new(old);
        let (text, is_utf8) = (&lines.text, old.is_utf8());
        let (mut splices, mut added) = (Vec::new(), 0);
        for captures in self.regex.captures_iter(text) {
            let range = captures.get_match().range();
            let (before, after) = (text[..range.start].last(), text.get(range.end));
            // No line starts after the last break, and no place lies inside a character.
            let is_nowhere = match after {
                None => before.is_none_or(|byte| *byte == b'\n'),
                Some(byte) => is_utf8 && byte & 0xC0 == 0x80,
            };
            if range.is_empty() && is_nowhere {
                continue;
            }
            // `.` and `\w` stop at a byte of another encoding, so such a match may be cut short.
            let in_doubt = || {
                !self.template.is_ascii()
                    || before.into_iter().chain(after).any(|byte| !byte.is_ascii())
            };
            if !is_utf8 && in_doubt() {
                return Err(Obstacle::NotUtf8);
            }
            let mut new = Vec::new();
            captures.expand(self.template.as_bytes(), &mut new);
            added += new.len() as u64;
            if added > MAX_FILE_BYTES {
                return Err(Obstacle::TooLarge);
            }
            splices.push(Splice { range, text: new.into() });
        }
        let bytes = lines.apply(&splices);
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(Obstacle::TooLarge);
        }
        Ok((bytes != old).then_some(Substituted { bytes, matches: splices.len() }))
    }
}

/// Puts braces round each reference. One to no group is an error, where the library would drop it.
fn template(replacement: &str, regex: &Regex) -> Result<String, String> {
    let is_group = |name: &str| match name.parse::<usize>() {
        Ok(number) => number < regex.captures_len(),
        Err(_) => regex.capture_names().flatten().any(|known| known == name),
    };
    let (mut unknown, mut refers) = (None, false);
    let template = REFERENCE.replace_all(replacement, |found: &regex::Captures| {
        let Some(name) = found.get(1).or(found.get(2)) else { return "$$".to_owned() };
        refers = true;
        if !is_group(name.as_str()) {
            unknown.get_or_insert(found[0].to_owned());
        }
        format!("${{{}}}", name.as_str())
    });
    if let Some(reference) = unknown {
        return Err(format!(
            "has {reference}, but `pattern` has no such group. Write $$ for a plain $"
        ));
    }
    match (1..regex.captures_len()).find(|group| replacement.contains(&format!("\\{group}"))) {
        Some(group) if !refers => Err(format!("has \\{group}; a group is written ${group}")),
        _ => Ok(template.into_owned()),
    }
}

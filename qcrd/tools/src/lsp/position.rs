//! Between the model's columns, which count characters, and the protocol's, which count UTF-16 units.

use lsp_types::Position;
use qcr_core::text::one_line;
use qcr_core::tool::ToolError;

use crate::support::report::count;

pub enum Column<'a> {
    /// From 0.
    Character(u32),
    /// Where this name first stands in the line.
    Of(&'a str),
}

/// A place in a file that a question is about.
pub struct Spot {
    pub(super) position: Position,
    /// Lets the model see that it pointed at the wrong place.
    pub(super) description: String,
}

impl Spot {
    pub fn new(source: &str, line: u32, column: Column) -> Result<Self, ToolError> {
        let Some(text) = source.lines().nth(line as usize) else {
            let lines = count(source.lines().count(), "line");
            return Err(ToolError::Arguments(format!(
                "`line` counts from 0, and the file has {lines}"
            )));
        };
        let quoted = format!("line {line} (from 0) is `{}`", one_line(text, 200));
        let offset = match column {
            Column::Character(character) => {
                let mut offsets = text.char_indices().map(|(at, _)| at).chain([text.len()]);
                offsets.nth(character as usize).ok_or("`character` is past the end of the line")
            }
            Column::Of(name) => find_name(text, name).ok_or("`query` is not in the line"),
        };
        let offset =
            offset.map_err(|problem| ToolError::Arguments(format!("{problem}; {quoted}")))?;
        let (before, rest) = text.split_at(offset);
        Ok(Self {
            position: Position { line, character: before.encode_utf16().count() as u32 },
            description: format!("{quoted}, and the position is at `{}`", one_line(rest, 20)),
        })
    }
}

/// How many characters of `line` lie before the protocol's column `units`.
pub fn characters_before(line: &str, units: u32) -> usize {
    let mut seen = 0;
    let fits = |character: &char| {
        seen += character.len_utf16();
        seen <= units as usize
    };
    line.chars().take_while(fits).count()
}

/// Where the last part of `name` starts, since `a.b` is a question about `b`.
fn find_name(line: &str, name: &str) -> Option<usize> {
    let is_word = |character: char| character.is_alphanumeric() || character == '_';
    let stands_alone = |at: &usize| {
        !line[..*at].ends_with(is_word) && !line[at + name.len()..].starts_with(is_word)
    };
    let start = line.match_indices(name).map(|(at, _)| at).find(stands_alone)?;
    Some(start + name.rfind(['.', ':']).map_or(0, |separator| separator + 1))
}

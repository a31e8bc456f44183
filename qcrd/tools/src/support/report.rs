//! What the tools' answers have in common.

use std::path::{Path, PathBuf};

use qcr_core::gate::{Effect, Verdict};
use qcr_core::tool::{Context, Intent, MAX_RESULT_CHARS, ToolError};

/// A listing stops here, which leaves room for notes below the loop's own limit.
pub const MAX_BODY_BYTES: usize = MAX_RESULT_CHARS - 5_000;

/// The intent of a call that touches one path.
pub fn on_path(
    path: &str,
    effect: fn(PathBuf) -> Effect,
    cx: &Context,
) -> Result<Intent, ToolError> {
    let path = cx.resolve(path)?;
    Ok(Intent { subject: cx.places.show(&path), effects: vec![effect(path)] })
}

/// A preview's error goes to the model unasked, and may tell what `path` holds. So unless the model
/// may read it, the question is put without a diff, and the error comes after a yes.
pub fn discreet(
    preview: Result<String, ToolError>,
    path: &Path,
    cx: &Context,
) -> Result<String, ToolError> {
    match cx.gate().judge(&[Effect::Read(path.into())]) {
        Verdict::Run => preview,
        _ => Ok(preview.unwrap_or_default()),
    }
}

pub fn unchanged(problem: String) -> ToolError {
    ToolError::Failed(format!("Nothing was changed: {problem}."))
}

/// `1 line`, `2 lines`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few of `items`, and how many follow.
pub fn some_of(items: &[impl ToString]) -> String {
    const SHOWN: usize = 5;
    let mut text = items.iter().take(SHOWN).map(ToString::to_string).collect::<Vec<_>>().join(", ");
    if items.len() > SHOWN {
        text += &format!(" and {} more", items.len() - SHOWN);
    }
    text
}

/// Joins `lines` for as long as they fit. Also returns how many did.
pub fn fitting(lines: impl IntoIterator<Item = String>) -> (String, usize) {
    let (mut body, mut shown) = (String::new(), 0);
    for line in lines {
        if body.len() + line.len() > MAX_BODY_BYTES {
            break;
        }
        body.extend([line.as_str(), "\n"]);
        shown += 1;
    }
    (body, shown)
}

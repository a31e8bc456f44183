//! Other people's text inside the Markdown that editors draw.

use agent_client_protocol_schema::v1::ToolCallContent;
use qcr_client::show::printable;

/// Editors read content as Markdown, in which a tool's text could pose as anything.
pub fn text(text: &str) -> ToolCallContent {
    fenced(&printable(text)).into()
}

/// A Markdown code block that nothing in `text` can close.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.strip_suffix('\n').unwrap_or(text))
}

//! Wording and escaping that every terminal client shares.

use std::borrow::Cow;

use qcr_proto::v1::{ApprovalMode, InputKind, SessionState};

/// `text` with everything that a terminal would act on written as a visible escape.
///
/// Newlines and tabs stay, and CRLF becomes a newline.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_live) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\r' if chars.peek() == Some(&'\n') => {}
            '\r' => shown.push_str("\\r"),
            c if c.is_ascii() && is_live(c) => shown.push_str(&format!("\\x{:02x}", u32::from(c))),
            c if is_live(c) => shown.extend(c.escape_unicode()),
            c => shown.push(c),
        }
    }
    shown.into()
}

/// Control characters, and the marks that reorder text.
pub fn is_live(c: char) -> bool {
    let reorders = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || c.is_control() && c != '\n' && c != '\t'
}

/// The part of `text`, which starts at `offset` in a stream, that lies past its first `shown` bytes.
pub fn unseen(shown: usize, offset: u64, text: &str) -> &str {
    text.get(shown.saturating_sub(offset.try_into().unwrap_or(usize::MAX))..).unwrap_or_default()
}

/// Enough of a session's id to name it on the command line.
pub fn short_id(id: &str) -> &str {
    id.get(..8).unwrap_or(id)
}

/// A small amount is never `$0.00`.
pub fn dollars(amount: f64) -> String {
    match amount > 0.0 && amount < 0.01 {
        true => format!("${:.4}", amount.max(1e-4)),
        false => format!("${amount:.2}"),
    }
}

/// The input as the user would type it.
pub fn typed(kind: InputKind, text: &str) -> String {
    match kind {
        InputKind::Command => format!("!{text}"),
        InputKind::Plan => format!("/plan {text}"),
        InputKind::Compact => format!("/compact {text}").trim_end().into(),
        _ => text.into(),
    }
}

pub fn mode_name(mode: ApprovalMode) -> &'static str {
    match mode {
        ApprovalMode::ReadOnly => "read-only",
        ApprovalMode::Suggest | ApprovalMode::Unspecified => "suggest",
        ApprovalMode::Workspace => "workspace",
        ApprovalMode::Auto => "auto",
    }
}

/// The mode that a user typed. `always` and `never` say how often it holds back.
pub fn parse_mode(name: &str) -> Option<ApprovalMode> {
    match name.trim().to_ascii_lowercase().as_str() {
        "read-only" | "always" => Some(ApprovalMode::ReadOnly),
        "suggest" => Some(ApprovalMode::Suggest),
        "workspace" => Some(ApprovalMode::Workspace),
        "auto" | "never" => Some(ApprovalMode::Auto),
        _ => None,
    }
}

pub fn state_name(state: SessionState) -> &'static str {
    match state {
        SessionState::Idle => "idle",
        SessionState::Running => "running",
        SessionState::Waiting => "waiting",
        SessionState::Damaged => "damaged",
        SessionState::Unspecified => "unknown",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_controls_become_visible() {
        assert_eq!(printable("a\x1b]52;c;x\x07b"), "a\\x1b]52;c;x\\x07b");
        assert_eq!(printable("rm -rf x\rls"), "rm -rf x\\rls");
        assert_eq!(printable("a\u{202e}b\u{9b}"), "a\\u{202e}b\\u{9b}");
        assert_eq!(printable("one\r\n\ttwo 中文👨‍👩‍👧"), "one\n\ttwo 中文👨‍👩‍👧");
    }
}

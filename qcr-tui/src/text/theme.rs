//! The few styles in use.
//!
//! They name the terminal's own colours and never set a background, so they suit light and dark
//! themes without asking which one this is. Yellow and blue are left out: one of them is hard to
//! read on each. Colour is never the only sign of anything, because of `NO_COLOR`.

use ratatui::style::Style;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dim();
pub const REASONING: Style = Style::new().dim().italic();
pub const ACCENT: Style = Style::new().cyan();
pub const SELECTED: Style = Style::new().cyan().bold();
/// Something waits for the user.
pub const ATTENTION: Style = Style::new().magenta().bold();
pub const KEYWORD: Style = Style::new().magenta();
pub const GOOD: Style = Style::new().green();
pub const BAD: Style = Style::new().red();
pub const MATCH: Style = Style::new().reversed();

//! One key press, and how it is written.

use std::fmt;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

/// The first name of each is the one shown.
const MODIFIERS: [(KeyModifiers, &str); 4] = [
    (KeyModifiers::CONTROL, "ctrl control"),
    (KeyModifiers::ALT, "alt opt option meta"),
    (KeyModifiers::SHIFT, "shift"),
    (KeyModifiers::SUPER, "cmd command super win"),
];

const NAMED: [(KeyCode, &str); 15] = [
    (KeyCode::Enter, "enter return"),
    (KeyCode::Esc, "esc escape"),
    (KeyCode::Tab, "tab"),
    (KeyCode::Char(' '), "space"),
    (KeyCode::Backspace, "backspace"),
    (KeyCode::Delete, "delete del"),
    (KeyCode::Insert, "insert"),
    (KeyCode::Up, "↑ up"),
    (KeyCode::Down, "↓ down"),
    (KeyCode::Left, "← left"),
    (KeyCode::Right, "→ right"),
    (KeyCode::Home, "home"),
    (KeyCode::End, "end"),
    (KeyCode::PageUp, "pgup pageup"),
    (KeyCode::PageDown, "pgdn pagedown"),
];

/// In one form, whichever way a terminal or a file spells it: Shift is part of a character.
#[derive(Clone, Copy, PartialEq)]
pub struct Key {
    pub code: KeyCode,
    pub modifiers: KeyModifiers,
}

impl Key {
    /// Parses keys with spaces between them, such as `ctrl+x ctrl+e`.
    pub fn parse_chord(text: &str) -> Option<Vec<Self>> {
        let keys: Option<Vec<_>> = text.split_whitespace().map(Self::parse).collect();
        keys.filter(|keys| !keys.is_empty())
    }

    fn parse(mut text: &str) -> Option<Self> {
        let mut modifiers = KeyModifiers::NONE;
        while let Some((name, rest)) = text.split_once('+').filter(|(name, _)| !name.is_empty()) {
            modifiers |= find(&MODIFIERS, name)?;
            text = rest;
        }
        let code = match (find(&NAMED, text), text.parse::<char>()) {
            (Some(code), _) => code,
            // "Ctrl+K" is how people write ctrl+k.
            (_, Ok(c)) if modifiers.contains(KeyModifiers::CONTROL) => {
                KeyCode::Char(c.to_ascii_lowercase())
            }
            (_, Ok(c)) => KeyCode::Char(c),
            _ => KeyCode::F(text.strip_prefix(['f', 'F'])?.parse().ok()?),
        };
        Some(KeyEvent::new(code, modifiers).into())
    }

    /// What it types when nothing is bound to it.
    pub fn text(self) -> Option<char> {
        self.code.as_char().filter(|_| self.modifiers.is_empty())
    }

    /// Ctrl+C and Ctrl+D must always offer a way out, and Ctrl+M is Enter.
    pub fn is_reserved(self) -> bool {
        self.modifiers == KeyModifiers::CONTROL
            && matches!(self.code, KeyCode::Char('c' | 'd' | 'm'))
    }
}

impl From<KeyEvent> for Key {
    fn from(KeyEvent { mut code, mut modifiers, .. }: KeyEvent) -> Self {
        match code {
            KeyCode::BackTab => (code, modifiers) = (KeyCode::Tab, modifiers | KeyModifiers::SHIFT),
            // Older terminals send one byte for Ctrl+7 and Ctrl+_.
            KeyCode::Char('7') if modifiers == KeyModifiers::CONTROL => code = KeyCode::Char('_'),
            KeyCode::Char(c) if modifiers.contains(KeyModifiers::SHIFT) => {
                code = KeyCode::Char(c.to_ascii_uppercase());
                modifiers -= KeyModifiers::SHIFT;
            }
            _ => {}
        }
        Self { code, modifiers }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let first = |names: &'static str| names.split(' ').next().unwrap_or_default();
        for (_, names) in
            MODIFIERS.iter().filter(|(modifier, _)| self.modifiers.contains(*modifier))
        {
            write!(f, "{}+", first(names))?;
        }
        match NAMED.iter().find(|(code, _)| *code == self.code) {
            Some((_, names)) => f.write_str(first(names)),
            None => self.code.fmt(f),
        }
    }
}

fn find<T: Copy>(table: &[(T, &str)], name: &str) -> Option<T> {
    let named = |names: &str| names.split(' ').any(|known| known.eq_ignore_ascii_case(name));
    table.iter().find(|(_, names)| named(names)).map(|(value, _)| *value)
}

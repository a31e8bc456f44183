//! From key presses to what they mean.
//!
//! Widgets never see keys, only [`Input`], so every key can be bound anew.

mod actions;
mod file;
mod key;

use std::path::Path;

use crossterm::event::{KeyCode, KeyEvent};

pub use self::actions::{ACTIONS, Action, Context};
pub use self::file::Problem;
use self::key::Key;

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Action(Action),
    Char(char),
    Paste(String),
}

pub struct Keymap {
    /// The defaults, then the user's. At most one for the same keys in a context.
    bindings: Vec<Binding>,
    /// The start of a chord.
    pending: Vec<Key>,
}

struct Binding {
    context: Context,
    keys: Vec<Key>,
    /// `None` unbinds the keys.
    action: Option<Action>,
}

impl Default for Keymap {
    fn default() -> Self {
        let bindings = ACTIONS.iter().flat_map(|&(context, _, action, defaults)| {
            let chords = defaults.split(", ").filter_map(Key::parse_chord);
            chords.map(move |keys| Binding { context, keys, action: Some(action) })
        });
        Self { bindings: bindings.collect(), pending: Vec::new() }
    }
}

impl Keymap {
    /// The defaults with the user's file on top, and whatever in it had to be skipped.
    pub fn load(qcr_home: &Path, user_home: Option<&Path>) -> (Self, Vec<Problem>) {
        let mut keymap = Self::default();
        let (bindings, problems) = file::load(qcr_home, user_home);
        for binding in bindings {
            keymap
                .bindings
                .retain(|old| (old.context, &old.keys) != (binding.context, &binding.keys));
            keymap.bindings.push(binding);
        }
        (keymap, problems)
    }

    /// What a press means in `contexts`, the innermost first.
    pub fn press(&mut self, event: KeyEvent, contexts: &[Context]) -> Option<Input> {
        let key = Key::from(event);
        self.pending.push(key);
        let binding = contexts.iter().chain([&Context::Global]).find_map(|&context| {
            let bindings = self.bindings.iter().filter(|binding| binding.context == context);
            let begun = bindings.filter(|binding| binding.keys.starts_with(&self.pending));
            // An unbound chord does not hold on to its first key.
            let mut begun =
                begun.filter(|binding| binding.action.is_some() || binding.keys == self.pending);
            begun.next_back()
        });
        match binding {
            Some(binding) if binding.keys.len() > self.pending.len() => None,
            Some(binding) => {
                self.pending.clear();
                match binding.action {
                    // Claude Code's files bind Enter to "yes", and mean the selected choice.
                    Some(Action::Yes) if event.code == KeyCode::Enter => {
                        Some(Input::Action(Action::Accept))
                    }
                    Some(action) => Some(Input::Action(action)),
                    None => key.text().map(Input::Char),
                }
            }
            None if std::mem::take(&mut self.pending).len() > 1 => self.press(event, contexts),
            None => key.text().map(Input::Char),
        }
    }

    /// Every key for `action` in `context`, the user's own first.
    pub fn labels(&self, context: Context, action: Action) -> Vec<String> {
        let bound = self.bindings.iter().rev();
        let bound =
            bound.filter(|binding| binding.context == context && binding.action == Some(action));
        let label =
            |binding: &Binding| Vec::from_iter(binding.keys.iter().map(Key::to_string)).join(" ");
        bound.map(label).collect()
    }

    /// "enter open · esc back": the main key of each action that has one, and what it does.
    pub fn hints<S: AsRef<str>>(&self, hints: &[(Context, Action, S)]) -> String {
        let hints = hints.iter().filter_map(|(context, action, meaning)| {
            Some(format!("{} {}", self.labels(*context, *action).first()?, meaning.as_ref()))
        });
        hints.collect::<Vec<_>>().join(" · ")
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const CHAT: &[Context] = &[Context::Chat, Context::Editor];

    fn load(own: Option<&str>, claude: &str) -> (Keymap, Vec<String>) {
        let home = tempfile::tempdir().unwrap();
        fs::create_dir(home.path().join(".claude")).unwrap();
        fs::write(home.path().join(".claude/keybindings.json"), claude).unwrap();
        if let Some(own) = own {
            fs::write(home.path().join("keybindings.json"), own).unwrap();
        }
        let (keymap, problems) = Keymap::load(home.path(), Some(home.path()));
        let shown =
            |problem: &Problem| problem.to_string().replace(home.path().to_str().unwrap(), "~");
        (keymap, problems.iter().map(shown).collect())
    }

    fn file(context: &str, bindings: &str) -> String {
        format!(r#"{{"bindings": [{{"context": "{context}", "bindings": {{{bindings}}}}}]}}"#)
    }

    fn press(keymap: &mut Keymap, chord: &str, contexts: &[Context]) -> Option<Input> {
        let keys = Key::parse_chord(chord).unwrap().into_iter();
        keys.map(|key| keymap.press(KeyEvent::new(key.code, key.modifiers), contexts))
            .fold(None, |_, last| last)
    }

    #[test]
    fn every_default_key_parses() {
        for (_, name, _, defaults) in ACTIONS.iter().filter(|action| !action.3.is_empty()) {
            assert!(defaults.split(", ").all(|chord| Key::parse_chord(chord).is_some()), "{name}");
        }
    }

    #[test]
    fn claude_codes_file_binds_unbinds_and_may_name_actions_that_qcr_lacks() {
        let bindings = r#""ctrl+e": "chat:externalEditor", "ctrl+u": null, "ctrl+s": "chat:stash",
            "ctrl+k opt+N": "chat:newline""#;
        let (mut keymap, problems) = load(None, &file("Chat", bindings));
        assert_eq!(problems, [""; 0]);
        assert_eq!(press(&mut keymap, "ctrl+e", CHAT), Some(Input::Action(Action::ExternalEditor)));
        assert_eq!(press(&mut keymap, "ctrl+u", CHAT), None);
        assert_eq!(
            press(&mut keymap, "ctrl+k meta+shift+n", CHAT),
            Some(Input::Action(Action::Newline))
        );
        assert_eq!(press(&mut keymap, "ctrl+k x", CHAT), Some(Input::Char('x')));
    }

    #[test]
    fn qcrs_own_file_wins_and_may_have_a_bom_comments_and_a_trailing_comma() {
        let own = format!("\u{feff}// mine\r\n{}", file("Chat", r#""f2": "chat:submit","#));
        let (mut keymap, problems) = load(Some(&own), &file("Chat", r#""f3": "chat:submit""#));
        assert_eq!(problems, [""; 0]);
        assert_eq!(press(&mut keymap, "f2", CHAT), Some(Input::Action(Action::Submit)));
        assert_eq!(press(&mut keymap, "f3", CHAT), None);
    }

    #[test]
    fn each_mistake_is_named_and_the_rest_still_applies() {
        let bindings =
            r#""ctrl+c": null, "ctlr+x": "chat:submit", "f1": "chat:sumbit", "f2": "chat:submit""#;
        let (mut keymap, problems) = load(Some(&file("Chat", bindings)), "");
        insta::assert_snapshot!(problems.join("\n"));
        assert_eq!(press(&mut keymap, "f2", CHAT), Some(Input::Action(Action::Submit)));
        assert_eq!(press(&mut keymap, "ctrl+c", CHAT), Some(Input::Action(Action::Interrupt)));
    }

    #[test]
    fn a_broken_file_is_reported_with_its_line() {
        let (_, problems) = load(Some("{\n\"bindings\": [}"), "");
        assert!(
            problems[0].starts_with("~/keybindings.json") && problems[0].contains("line 2"),
            "{problems:?}"
        );
    }

    #[test]
    fn enter_bound_to_yes_takes_the_selected_choice() {
        let (mut keymap, _) =
            load(None, &file("Confirmation", r#""enter": "confirm:yes", "y": "confirm:yes""#));
        let contexts = &[Context::Confirmation];
        assert_eq!(press(&mut keymap, "enter", contexts), Some(Input::Action(Action::Accept)));
        assert_eq!(press(&mut keymap, "y", contexts), Some(Input::Action(Action::Yes)));
    }
}

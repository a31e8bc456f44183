//! The list that offers `/commands` and `@paths` while you type.

use std::ops::Range;

use qcr_proto::v1::SlashCommand;

use super::commands::COMMANDS;
use super::files::FileSearch;
use crate::fuzzy;
use crate::tasks::maybe;
use crate::widgets::{Editor, Item, Menu};

#[derive(Default)]
pub struct Completion {
    pub menu: Menu<Offer>,
    /// The word that an offer would replace, and where it is.
    word: (String, Range<usize>),
    files: Option<FileSearch>,
    /// The menu is still for an earlier word.
    is_stale: bool,
}

#[derive(Clone)]
pub struct Offer {
    text: String,
    /// It is a command that can run as it is.
    runs: bool,
}

impl Completion {
    pub fn is_open(&self) -> bool {
        self.is_stale || self.menu.selected().is_some()
    }

    /// Whether it is completing a command's name, with or without a match.
    pub fn is_on_command(&self) -> bool {
        self.word.0.starts_with('/')
    }

    /// Follows a change to the draft.
    pub fn refresh(&mut self, editor: &Editor, directory: &str, added: &[SlashCommand]) {
        let before = editor.before_caret();
        let word = word_at_end(before);
        self.word = (word.into(), before.len() - word.len()..before.len());
        if let Some(query) = word.strip_prefix('@') {
            self.files
                .get_or_insert_with(|| FileSearch::new(directory.into()))
                .ask(query.trim_start_matches('"'));
            self.is_stale = true;
        } else if let Some(query) = word.strip_prefix('/').filter(|_| word == editor.text()) {
            (self.menu, self.is_stale) = (commands(query, added), false);
        } else {
            *self = Self::default();
        }
    }

    /// Waits for paths that match the word.
    pub async fn update(&mut self) {
        let Some((query, paths)) = maybe(self.files.as_mut().map(FileSearch::next)).await else {
            *self = Self::default();
            return;
        };
        self.is_stale =
            self.word.0.trim_start_matches(['@', '"']) != query.trim_start_matches(['@', '"']);
        let offers = paths.into_iter().map(|path| {
            let quote = if path.contains(char::is_whitespace) { "\"" } else { "" };
            // A folder stays open, to go on into it.
            let end = if path.ends_with('/') && quote.is_empty() { "" } else { " " };
            let offer = Offer { text: format!("@{quote}{path}{quote}{end}"), runs: false };
            Item::new(path, "", offer)
        });
        self.menu = offers.collect();
    }

    pub fn complete(&self, editor: &mut Editor) {
        if let Some(offer) = self.menu.selected() {
            editor.replace(self.word.1.clone(), &offer.text);
        }
    }

    /// Enter takes the offer, unless the word is complete already. Returns whether it also sends.
    pub fn enter(&self, editor: &mut Editor) -> bool {
        match self.menu.selected() {
            Some(offer) if !self.is_stale && offer.text.trim_end() != self.word.0 => {
                self.complete(editor);
                offer.runs
            }
            _ => true,
        }
    }
}

/// Our commands and the daemon's that match `query`, the one of that very name first.
fn commands(query: &str, added: &[SlashCommand]) -> Menu<Offer> {
    let offer = |name: &str, runs| Offer { text: format!("/{name} "), runs };
    let ours = COMMANDS.iter().map(|command| {
        let offer = offer(command.name, !command.needs_argument());
        (command.name, Item::new(command.usage(), command.summary(), offer))
    });
    // A prompt costs tokens, so it is sent only once its whole name is in sight.
    let added = added.iter().map(|command| {
        let usage = format!("/{} {}", command.name, command.argument_hint);
        (
            &*command.name,
            Item::new(usage.trim_end(), &command.description, offer(&command.name, false)),
        )
    });
    let all: Vec<_> = ours.chain(added).collect();
    let mut ranked = fuzzy::rank(query, all.iter().map(|(name, _)| *name));
    ranked.sort_by_key(|&index| all[index].0 != query);
    ranked.into_iter().map(|index| all[index].1.clone()).collect()
}

/// The last word, where an unclosed `@"` starts one that may hold spaces.
fn word_at_end(text: &str) -> &str {
    let line = text.rsplit('\n').next().unwrap_or_default();
    let quoted = line.rfind("@\"").filter(|&at| !line[at + 2..].contains('"'));
    let word = line.rsplit(char::is_whitespace).next().unwrap_or_default();
    // Chinese has no space before a mention; an e-mail address has a letter there.
    let mention =
        word.find('@').filter(|&at| !word[..at].ends_with(|c: char| c.is_ascii_alphanumeric()));
    quoted.map(|at| &line[at..]).unwrap_or(&word[mention.unwrap_or(0)..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mention_is_found_where_the_daemon_would_find_it() {
        let words = ["see @src/m", "看看@src", "me@example.com", "see @\"my no", "@\"a b\" next"]
            .map(word_at_end);
        assert_eq!(words, ["@src/m", "@src", "me@example.com", "@\"my no", "next"]);
    }
}

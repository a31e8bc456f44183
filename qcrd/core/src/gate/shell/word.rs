//! One word of a command, and the paths that it stands for.

use std::path::{Path, PathBuf};

use globset::{Glob, GlobSet};

/// Far more than anyone reads at once.
const MAX_MATCHES: usize = 2_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Word {
    /// As it was written.
    pub raw: String,
    /// Without its quotes.
    pub text: String,
    /// It starts with a `~` that the shell replaces.
    in_home: bool,
    /// It has a `*` that the shell expands.
    has_star: bool,
    /// Only the shell can tell what it becomes.
    pub is_uncertain: bool,
}

impl Word {
    pub fn read(raw: &str) -> Self {
        let mut word = Self { raw: raw.into(), ..Self::default() };
        let (mut chars, mut quote) = (raw.chars().peekable(), None);
        let (mut has_brace, mut has_quoted_star) = (false, false);
        while let Some(c) = chars.next() {
            let next = chars.peek().copied();
            let literal = match (quote, c) {
                (Some(open), _) if c == open => {
                    quote = None;
                    continue;
                }
                (None, '\'' | '"') => {
                    quote = Some(c);
                    continue;
                }
                (Some('\''), _) => c,
                (_, '\\') if next == Some('\n') => {
                    chars.next();
                    word.is_uncertain = true;
                    continue;
                }
                (None, '\\') => chars.next().unwrap_or(c),
                (Some(_), '\\') => chars.next_if(|next| "$`\"\\".contains(*next)).unwrap_or(c),
                (Some(_), '$') if matches!(next, Some('"' | '|')) => c,
                (Some(_), _) => {
                    word.is_uncertain |= "$`".contains(c);
                    c
                }
                (None, '$') if matches!(next, Some('\'' | '"')) => {
                    word.is_uncertain = true;
                    continue;
                }
                (None, _) => {
                    has_brace |= c == '{';
                    word.add_unquoted(c);
                    continue;
                }
            };
            has_quoted_star |= literal == '*';
            word.text.push(literal);
        }
        word.in_home = raw == "~" || raw.starts_with("~/");
        word.is_uncertain |= quote.is_some()
            || raw.starts_with('#')
            || raw.starts_with('~') && !word.in_home
            || has_brace && (word.text.contains(',') || word.text.contains(".."))
            || word.has_star && has_quoted_star;
        word
    }

    fn add_unquoted(&mut self, c: char) {
        self.has_star |= c == '*';
        // Bash expands the tilde in `a=~/b` and `a=b:~/c`.
        self.is_uncertain |= "$`()<>|&;?[".contains(c)
            || c.is_whitespace()
            || c.is_control()
            || c == '~' && self.text.ends_with(['=', ':']);
        self.text.push(c);
    }

    pub fn is_literal(&self) -> bool {
        !self.is_uncertain && !self.has_star
    }

    pub fn is_option(&self) -> bool {
        self.text.len() > 1 && self.text.starts_with('-')
    }

    pub fn means_the_same_as(&self, other: &Self) -> bool {
        self.is_literal()
            && other.is_literal()
            && (&self.text, self.in_home) == (&other.text, other.in_home)
    }

    /// The program that it names, without the directory.
    pub fn program(&self) -> &str {
        self.text.rsplit('/').next().unwrap_or_default()
    }

    /// The arguments that the shell makes of it in `cwd`, and whether a `*` matched them. `None` if
    /// that cannot be told.
    pub fn expand(&self, cwd: &Path, home: Option<&Path>) -> Option<(Vec<String>, bool)> {
        // No word with `$HOME` is certain, but deny rules want the best guess.
        let markers =
            [("~", self.in_home), ("$HOME", self.is_uncertain), ("${HOME}", self.is_uncertain)];
        let mut markers = markers.into_iter().filter(|(_, counts)| *counts);
        let (start, rest) = match markers.find_map(|(marker, _)| self.text.strip_prefix(marker)) {
            Some(rest) => (home?.to_str()?, rest),
            None => ("", self.text.as_str()),
        };
        let matches = if self.has_star { matches(cwd, start, rest)? } else { Vec::new() };
        Some(if matches.is_empty() {
            (vec![format!("{start}{rest}")], false)
        } else {
            (matches, true)
        })
    }
}

/// The existing paths that `pattern`, in which only `*` is special, matches after `start`.
fn matches(cwd: &Path, start: &str, pattern: &str) -> Option<Vec<String>> {
    let mut paths = vec![start.to_owned()];
    for (index, name) in pattern.split('/').enumerate() {
        if index > 0 {
            paths.iter_mut().for_each(|path| path.push('/'));
        }
        if !name.contains('*') {
            paths.iter_mut().for_each(|path| path.push_str(name));
            continue;
        }
        let pieces: Vec<_> =
            name.split('*').map(|piece| globset::escape(piece).replace('\\', "\\\\")).collect();
        let glob = GlobSet::new([Glob::new(&pieces.join("*").replace("**", "*")).ok()?]).ok()?;
        let mut found = Vec::new();
        for path in &paths {
            let entries = cwd.join(path).read_dir().into_iter().flatten().flatten();
            // Before version 5.2, bash lets `.*` match `..`.
            for entry in entries.map(|entry| PathBuf::from(entry.file_name())).chain(["..".into()])
            {
                let is_hidden = entry.as_os_str().as_encoded_bytes().starts_with(b".");
                if glob.is_match(&entry) && (!is_hidden || name.starts_with('.'))
                    || entry == Path::new("..") && name.trim_end_matches('*') == "."
                {
                    found.push(format!("{path}{}", entry.to_str()?));
                }
                if found.len() > MAX_MATCHES {
                    return None;
                }
            }
        }
        paths = found;
    }
    paths.retain(|path| cwd.join(path).symlink_metadata().is_ok());
    Some(paths)
}

//! Splitting a program's arguments, when every option is known to be harmless.

/// The harmless options of one program.
#[derive(Clone, Copy)]
pub struct Safe {
    /// Letters, each with a `:` after it if it takes a value.
    pub short: &'static str,
    /// Names with spaces between them, each with a `=` after it if it needs a value.
    pub long: &'static str,
}

#[derive(Default)]
pub struct Arguments<'a> {
    /// Each option's name, without dashes, and its value or "".
    pub options: Vec<(&'a str, &'a str)>,
    pub operands: Vec<&'a str>,
}

impl Safe {
    /// `None` if there is any other option. An abbreviation is another option.
    pub fn split<'a>(self, words: &'a [String]) -> Option<Arguments<'a>> {
        let (mut arguments, mut words) = (Arguments::default(), words.iter().map(String::as_str));
        while let Some(word) = words.next() {
            if word == "--" {
                arguments.operands.extend(words.by_ref());
            } else if let Some(long) = word.strip_prefix("--") {
                let (name, value) =
                    long.split_once('=').map_or((long, None), |(n, v)| (n, Some(v)));
                let known = self
                    .long
                    .split_whitespace()
                    .find(|known| known.trim_end_matches('=') == name)?;
                let value = if known.ends_with('=') {
                    value.or_else(|| words.next())?
                } else {
                    value.unwrap_or("")
                };
                arguments.options.push((name, value));
            } else if let Some(mut letters) = word.strip_prefix('-').filter(|rest| !rest.is_empty())
            {
                while !letters.is_empty() {
                    let (letter, rest) = letters.split_at_checked(1).filter(|(l, _)| *l != ":")?;
                    let takes_value = self.short.split_once(letter)?.1.starts_with(':');
                    let value = match rest {
                        _ if !takes_value => "",
                        "" => words.next()?,
                        _ => rest,
                    };
                    arguments.options.push((letter, value));
                    letters = if takes_value { "" } else { rest };
                }
            } else {
                arguments.operands.push(word);
            }
        }
        Some(arguments)
    }
}

impl<'a> Arguments<'a> {
    /// The values of the options with any of these names.
    pub fn values(&self, names: &[&str]) -> Vec<&'a str> {
        self.options
            .iter()
            .filter(|(name, _)| names.contains(name))
            .map(|(_, value)| *value)
            .collect()
    }

    pub fn has(&self, names: &[&str]) -> bool {
        self.options.iter().any(|(name, _)| names.contains(name))
    }
}

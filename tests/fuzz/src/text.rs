//! Changes to text.

use proptest::prelude::*;
use proptest::sample::{Index, select};

/// What parsers trip over: syntax, numbers at their limits, and characters whose length surprises.
#[rustfmt::skip]
pub(crate) const TOKENS: &[&str] = &[
    "", " ", "\t", "\n", "\r", "\r\n", "\0", "\x1b[2J", "\"", "'", "`", "\\", "$", "$(", "${", "(", ")",
    "[", "]", "{", "}", "<", ">", "*", "**", "?", ".", "..", "/", ",", ":", ";", "|", "&", "#", "-",
    "--", "_", "=", "+", "~", "@", "%", "!", "0", "-1", "1.5", "1e999", "255", "4294967296",
    "9223372036854775807", "18446744073709551615", "NaN", "null", "é", "İ", "ß", "中", "👨‍👩‍👧", "\u{301}",
    "\u{a0}", "\u{85}", "\u{3000}", "\u{2028}", "\u{202e}", "\u{feff}",
];
const MAX_PIECE_CHARS: usize = 12;

#[derive(Clone, Debug)]
enum Change {
    Put(String),
    /// A piece of some sample.
    Borrow(Index, Index),
    Repeat(usize),
    Truncate,
}

/// One of `samples` with up to five changes, or now and then any text at all.
pub fn text(samples: &[&str]) -> BoxedStrategy<String> {
    let samples: Vec<Vec<char>> = samples.iter().map(|sample| sample.chars().collect()).collect();
    let change = prop_oneof![
        8 => select(TOKENS).prop_map(|token| Change::Put(token.into())),
        2 => any::<char>().prop_map(|c| Change::Put(c.into())),
        5 => any::<(Index, Index)>().prop_map(|(sample, at)| Change::Borrow(sample, at)),
        // Many repeats make for deep nesting and long lines.
        1 => prop_oneof![4 => 2..5_usize, 1 => 5..600_usize].prop_map(Change::Repeat),
        1 => Just(Change::Truncate),
    ];
    let length = prop_oneof![0..2_usize, 0..MAX_PIECE_CHARS];
    let changes = prop::collection::vec((any::<Index>(), length, change), 0..6);
    let changed = (any::<Index>(), changes).prop_map(move |(sample, changes)| {
        let mut text = sample.get(&samples).clone();
        for (at, length, change) in changes {
            let start = at.index(text.len() + 1);
            let mut piece = start..text.len().min(start + length);
            let new = match change {
                Change::Put(token) => token.chars().collect(),
                Change::Borrow(sample, at) => {
                    let sample = sample.get(&samples);
                    piece.end = start;
                    sample[at.index(sample.len() + 1)..].iter().take(length).copied().collect()
                }
                Change::Repeat(times) => text[piece.clone()].repeat(times),
                Change::Truncate => {
                    piece.end = text.len();
                    Vec::new()
                }
            };
            text.splice(piece, new);
        }
        String::from_iter(text)
    });
    let tokens = prop::collection::vec(select(TOKENS), 0..12).prop_map(|tokens| tokens.concat());
    prop_oneof![10 => changed, 1 => tokens, 1 => any::<String>()].boxed()
}

//! Text as the index wants it. SQLite's tokenizer parts words only at spaces and punctuation.

use qcr_core::text::{head, one_line, tail};

const MAX_TERMS: usize = 32;
const SNIPPET_CHARS: usize = 160;
const LEAD_CHARS: usize = 30;

/// Of a script that is written without spaces: Thai to Khmer, kana, Han, and Hangul for its particles.
fn stands_alone(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}'
        | '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}'
        | '\u{ff66}'..='\u{ff9f}' | '\u{20000}'..='\u{3ffff}')
}

/// `text` with each such character as a word, so that any run of them is found as a phrase.
pub fn spaced(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            c if stands_alone(c) => spaced.extend([' ', c, ' ']),
            '\0' => spaced.push(' '),
            c => spaced.push(c),
        }
    }
    spaced
}

/// The camel-case words of `text` in their parts: "parseHTTPHeader" gives "parse HTTP Header".
pub fn humps(text: &str) -> String {
    let mut parts = String::new();
    for word in text.split(|c: char| !c.is_ascii_alphanumeric()) {
        let bytes = word.as_bytes();
        let starts_part = |at: &usize| {
            let ends_acronym = || bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            bytes[*at].is_ascii_uppercase()
                && (!bytes[at - 1].is_ascii_uppercase() || ends_acronym())
        };
        let mut start = 0;
        for at in (1..bytes.len()).filter(starts_part) {
            parts.extend([&word[start..at], " "]);
            start = at;
        }
        if start > 0 {
            parts.extend([&word[start..], " "]);
        }
    }
    parts
}

/// The words of a query, and its phrases in double quotes. Those without a letter or digit are left out.
pub fn terms(query: &str) -> Vec<&str> {
    let pieces = query.split('"').zip([false, true].into_iter().cycle());
    let terms =
        pieces.flat_map(|(piece, quoted)| piece.split(move |c: char| !quoted && c.is_whitespace()));
    terms.filter(|term| term.contains(char::is_alphanumeric)).take(MAX_TERMS).collect()
}

/// The FTS5 expression for one term, whose last word may go on. Inside quotes nothing is an operator.
pub fn expression(term: &str) -> String {
    let is_one_word = term.bytes().all(|byte| byte.is_ascii_alphanumeric());
    match (spaced(term), humps(term)) {
        (whole, parts) if is_one_word && !parts.is_empty() => {
            format!("(\"{whole}\"* OR \"{parts}\"*)")
        }
        (whole, _) => format!("\"{whole}\"*"),
    }
}

/// One line of `text`, from just before the first of `terms` that it spells out.
pub fn snippet(text: &str, terms: &[&str]) -> String {
    // Offsets must hold for both, so a letter whose lower case has another length stays.
    let lower =
        |c: char| c.to_lowercase().next().filter(|l| l.len_utf8() == c.len_utf8()).unwrap_or(c);
    let fold = |text: &str| text.chars().map(lower).collect::<String>();
    let folded = fold(text);
    let words = terms.iter().flat_map(|term| term.split(|c: char| !c.is_alphanumeric()));
    let mut wanted = terms.iter().copied().chain(words).filter(|word| !word.is_empty());
    let at = wanted.find_map(|word| folded.find(&fold(word))).unwrap_or(0);
    let start = at - tail(&text[..at], LEAD_CHARS).len();
    let line = one_line(head(&text[start..], 10 * SNIPPET_CHARS), SNIPPET_CHARS);
    if start > 0 { format!("…{line}") } else { line }
}

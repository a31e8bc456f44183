//! The dotted names of settings, as commands and rules write them.

const MAX_BYTES: usize = 512;

/// Dots part the names, except inside double quotes and before a digit, as in "gpt-4.1".
pub fn split(text: &str) -> Option<Vec<String>> {
    let (mut parts, mut part, mut quoted) = (Vec::new(), String::new(), false);
    let mut chars = text.trim().chars().take(MAX_BYTES).peekable();
    while let Some(c) = chars.next() {
        match c {
            '"' => quoted = !quoted,
            '.' if !quoted && !chars.peek().is_some_and(char::is_ascii_digit) => {
                parts.push(std::mem::take(&mut part));
            }
            c => part.push(c),
        }
    }
    parts.push(part);
    let is_broken = quoted || text.len() > MAX_BYTES || parts.iter().any(String::is_empty);
    (!is_broken).then_some(parts)
}

/// In the form that [`split`] reads.
pub fn join(parts: &[String]) -> String {
    let starts_with_digit = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
    let written = parts.iter().map(|part| {
        let plain = !starts_with_digit(part) && part.split('.').skip(1).all(starts_with_digit);
        if plain { part.clone() } else { format!("\"{part}\"") }
    });
    written.collect::<Vec<_>>().join(".")
}

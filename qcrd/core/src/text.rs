//! Small text helpers that several crates share.

/// The first `max` characters of `text`.
pub fn head(text: &str, max: usize) -> &str {
    text.char_indices().nth(max).map_or(text, |(end, _)| &text[..end])
}

/// The last `max` characters of `text`.
pub fn tail(text: &str, max: usize) -> &str {
    text.char_indices().rev().take(max).last().map_or("", |(start, _)| &text[start..])
}

/// `text` on one line, cut to `max` characters with an ellipsis.
pub fn one_line(text: &str, max: usize) -> String {
    let mut line = String::new();
    for word in text.split_whitespace() {
        if !line.is_empty() {
            line.push(' ');
        }
        line.push_str(head(word, max + 1));
        if line.chars().count() > max {
            return format!("{}…", head(&line, max.saturating_sub(1)));
        }
    }
    line
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = head(word, 100).to_lowercase();
    let scored = candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&word, &candidate.to_lowercase()), candidate));
    scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}

/// `text` cut to about `max` characters by leaving out its middle, with a mark where it was.
pub fn without_middle(text: &str, max: usize) -> std::borrow::Cow<'_, str> {
    if head(text, max).len() == text.len() {
        return text.into();
    }
    let (start, end) = (head(text, max * 2 / 3), tail(text, max / 3));
    let left_out = text[start.len()..text.len() - end.len()].chars().count();
    format!("{start}\n[… {left_out} characters left out …]\n{end}").into()
}

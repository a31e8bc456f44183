//! Finding what the user probably means.

use std::cmp::Reverse;

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};

/// The indices of the candidates that match `query`, the best first. Ties keep their order.
pub fn rank<'a>(query: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<usize> {
    let pattern = Pattern::new(query, CaseMatching::Smart, Normalization::Smart, AtomKind::Fuzzy);
    let mut matcher = Matcher::new(Config::DEFAULT.match_paths());
    let mut buffer = Vec::new();
    let scored = candidates.into_iter().enumerate().filter_map(|(index, candidate)| {
        Some((Reverse(pattern.score(Utf32Str::new(candidate, &mut buffer), &mut matcher)?), index))
    });
    let mut scored: Vec<_> = scored.collect();
    scored.sort_unstable();
    scored.into_iter().map(|(_, index)| index).collect()
}

/// The name that `misspelt` is closest to.
pub fn nearest<S: AsRef<str>>(misspelt: &str, names: impl Iterator<Item = S>) -> Option<S> {
    names.min_by_key(|name| strsim::osa_distance(misspelt, name.as_ref()))
}

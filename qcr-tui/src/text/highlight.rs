//! Syntax colours for code.

use std::sync::LazyLock;

use ratatui::style::Style;
use ratatui::text::Span;
use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use super::theme;

/// Longer lines are minified or data, and can take the grammars seconds.
const MAX_LINE_BYTES: usize = 500;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_no_newlines);

/// The first that covers a scope gives it its style.
static STYLES: LazyLock<Vec<(Scope, Style)>> = LazyLock::new(|| {
    let styles = [
        ("comment", theme::FAINT),
        ("string", theme::GOOD),
        ("markup.inserted", theme::GOOD),
        ("markup.deleted", theme::BAD),
        ("keyword.operator", theme::PLAIN),
        ("keyword", theme::KEYWORD),
        ("storage", theme::KEYWORD),
        ("constant", theme::ACCENT),
        ("support", theme::ACCENT),
        ("entity.name", theme::SELECTED),
    ];
    styles
        .into_iter()
        .flat_map(|(name, style)| Scope::new(name).map(|scope| (scope, style)))
        .collect()
});

/// Colours the lines of one block, in order.
#[derive(Clone)]
pub struct Highlighter(Option<(ParseState, ScopeStack)>);

impl Highlighter {
    /// `language` is a name or a file extension. An unknown one leaves the code plain.
    pub fn new(language: &str) -> Self {
        let syntax = (!language.is_empty()).then(|| SYNTAXES.find_syntax_by_token(language));
        Self(syntax.flatten().map(|syntax| (ParseState::new(syntax), ScopeStack::new())))
    }

    pub fn line<'a>(&mut self, line: &'a str) -> Vec<Span<'a>> {
        self.colour(line).unwrap_or_else(|| vec![Span::raw(line)])
    }

    /// `None` when there is no grammar or it cannot cope, which costs only the colours.
    fn colour<'a>(&mut self, line: &'a str) -> Option<Vec<Span<'a>>> {
        let (parser, stack) = self.0.as_mut().filter(|_| line.len() <= MAX_LINE_BYTES)?;
        let changes = parser.parse_line(line, &SYNTAXES).ok()?;
        let mut spans = Vec::new();
        let mut rest = line;
        for (region, change) in ScopeRegionIterator::new(&changes, line) {
            stack.apply(change).ok()?;
            let text;
            (text, rest) = rest.split_at_checked(region.len())?;
            let style = stack.as_slice().iter().rev().find_map(|&scope| {
                STYLES
                    .iter()
                    .find(|(prefix, _)| prefix.is_prefix_of(scope))
                    .map(|(_, style)| *style)
            });
            spans.push(Span::styled(text, style.unwrap_or_default()));
        }
        Some(spans)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_stays_faint_across_lines() {
        let mut code = Highlighter::new("ts");
        assert!(code.line("return 1 /* one").contains(&Span::styled("return", theme::KEYWORD)));
        assert!(code.line("return").contains(&Span::styled("return", theme::FAINT)));
    }
}

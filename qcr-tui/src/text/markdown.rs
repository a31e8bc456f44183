//! Markdown as rows.

use std::mem;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::Span;

use super::highlight::Highlighter;
use super::table::Table;
use super::{Row, indent, rule, theme, wrap};

/// Deeper quotes and lists are not indented further, so that their text keeps some room.
const MAX_DEPTH: usize = 8;

pub fn render(source: &str, width: usize) -> Vec<Row> {
    Renderer::default().render(source, width)
}

pub(super) fn parser(source: &str) -> Parser<'_> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    Parser::new_ext(source, options)
}

/// Renders a document in parts, and remembers what the next part needs.
#[derive(Clone, Default)]
pub(super) struct Renderer {
    /// A blank row is due before the next one.
    gap: bool,
    /// The next part starts inside the last block of this one.
    joined: bool,
    /// The state at the end of the last code block.
    code: Option<Highlighter>,
    /// The number after the last list's final item.
    number: Option<u64>,
}

impl Renderer {
    pub fn render(&mut self, source: &str, width: usize) -> Vec<Row> {
        let mut page = Page { renderer: mem::take(self), width, ..Page::default() };
        parser(source).for_each(|event| page.event(event));
        *self = page.renderer;
        page.rows
    }

    /// Makes the next part continue the list, paragraph or code that this one ended in.
    pub fn join(&mut self) {
        self.joined = true;
        self.gap = false;
    }
}

/// The state within one part.
#[derive(Default)]
struct Page {
    renderer: Renderer,
    width: usize,
    rows: Vec<Row>,
    /// The text of the open block.
    spans: Vec<Span<'static>>,
    styles: Vec<Style>,
    margins: Vec<Margin>,
    /// For each open list, its next number.
    lists: Vec<Option<u64>>,
    /// For each open link, its address and the index of its first span.
    links: Vec<(String, usize)>,
    table: Option<Table>,
}

/// What a quote or a list item puts before its first row, and before the others.
struct Margin {
    next: Span<'static>,
    rest: Span<'static>,
}

impl Page {
    fn event(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.text(&text, theme::PLAIN);
            }
            Event::Code(text) => self.text(&text, theme::ACCENT),
            // Models mean their line breaks, as people do in a chat.
            Event::SoftBreak | Event::HardBreak => self.text("\n", theme::PLAIN),
            Event::TaskListMarker(true) => self.text("[x] ", theme::GOOD),
            Event::TaskListMarker(false) => self.text("[ ] ", theme::FAINT),
            Event::Rule => {
                self.flush();
                self.emit(vec![rule(self.room().min(40))]);
                self.renderer.gap = true;
            }
            // These need options that are off.
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }

    fn start(&mut self, tag: Tag) {
        let joined = mem::take(&mut self.renderer.joined);
        match tag {
            Tag::Emphasis => self.push_style(Style::new().italic()),
            Tag::Strong | Tag::TableHead => self.push_style(theme::STRONG),
            Tag::Strikethrough => self.push_style(Style::new().crossed_out()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((dest_url.into_string(), self.spans.len()));
                self.push_style(Style::new().underlined());
            }
            block => {
                self.flush();
                self.start_block(block, joined);
            }
        }
    }

    fn start_block(&mut self, tag: Tag, joined: bool) {
        match tag {
            Tag::Heading { level, .. } => {
                self.push_style(if level as usize <= 2 { theme::SELECTED } else { theme::STRONG });
            }
            Tag::BlockQuote(_) => {
                self.emit_gap();
                let bar = Span::styled("▎ ", theme::FAINT);
                self.margins.push(Margin { next: bar.clone(), rest: bar });
            }
            Tag::CodeBlock(kind) if !joined => {
                let info = if let CodeBlockKind::Fenced(info) = &kind { info } else { "" };
                let language = info.split([' ', ',', ':']).next().unwrap_or_default();
                self.renderer.code = Some(Highlighter::new(language));
            }
            Tag::List(first) => {
                self.renderer.gap &= self.lists.is_empty();
                self.emit_gap();
                self.lists.push(if joined { self.renderer.number } else { first });
            }
            Tag::Item => {
                self.renderer.gap = false;
                let marker = match self.lists.last_mut() {
                    Some(Some(number)) => format!("{}. ", mem::replace(number, *number + 1)),
                    _ => "- ".into(),
                };
                let rest = Span::raw(" ".repeat(marker.len()));
                self.margins.push(Margin { next: Span::styled(marker, theme::FAINT), rest });
            }
            Tag::Table(alignments) => self.table = Some(Table::new(alignments)),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough | TagEnd::TableHead => {
                self.styles.pop();
            }
            TagEnd::Link | TagEnd::Image => self.end_link(),
            TagEnd::TableCell => {
                if let Some(table) = &mut self.table {
                    table.push_cell(mem::take(&mut self.spans));
                }
            }
            TagEnd::TableRow => {}
            block => {
                self.end_block(block);
                self.renderer.gap = true;
            }
        }
    }

    fn end_block(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::CodeBlock => self.flush_code(),
            TagEnd::Table => {
                let rows = self.table.take().map(|table| table.rows(self.room()));
                self.emit(rows.unwrap_or_default());
            }
            _ => self.flush(),
        }
        match tag {
            TagEnd::Heading(_) => drop(self.styles.pop()),
            TagEnd::List(_) => self.renderer.number = self.lists.pop().flatten(),
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                // An empty item still shows its marker: "42." is a list.
                if self.margins.last().is_some_and(|margin| margin.next != margin.rest) {
                    self.emit(vec![Row::default()]);
                }
                self.margins.pop();
            }
            _ => {}
        }
    }

    /// Shows the address too, so that a link cannot hide where it leads.
    fn end_link(&mut self) {
        self.styles.pop();
        if let Some((address, first)) = self.links.pop()
            && self.spans.iter().skip(first).map(|span| &*span.content).collect::<String>()
                != address
        {
            self.text(&format!(" ({address})"), theme::FAINT);
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn push_style(&mut self, style: Style) {
        self.styles.push(self.style().patch(style));
    }

    fn text(&mut self, text: &str, style: Style) {
        self.spans.push(Span::styled(text.to_owned(), self.style().patch(style)));
    }

    fn room(&self) -> usize {
        let margins = self.margins.iter().take(MAX_DEPTH);
        self.width.saturating_sub(margins.map(|margin| margin.rest.width()).sum())
    }

    fn flush(&mut self) {
        if !self.spans.is_empty() {
            let mut rows = wrap(mem::take(&mut self.spans), self.room());
            // A block of HTML ends in a newline.
            rows.pop_if(|row| row.spans.is_empty());
            self.emit(rows);
        }
    }

    fn flush_code(&mut self) {
        let source: String = self.spans.drain(..).map(|span| span.content).collect();
        // The margin sets code apart without colour, and unlike a bar it does no harm when copied.
        let margin = Span::raw("  ");
        let room = self.room().saturating_sub(margin.width());
        if let Some(code) = &mut self.renderer.code {
            let rows = source.lines().flat_map(|line| wrap(code.line(line), room)).collect();
            self.emit(indent(&margin, rows));
        }
    }

    fn emit_gap(&mut self) {
        if mem::take(&mut self.renderer.gap) {
            let margins = self.margins.iter().take(MAX_DEPTH);
            self.rows.push(margins.map(|margin| margin.rest.clone()).collect());
        }
    }

    fn emit(&mut self, rows: Vec<Row>) {
        for row in rows {
            self.emit_gap();
            let margins = self.margins.iter_mut().take(MAX_DEPTH);
            let margins = margins.map(|margin| mem::replace(&mut margin.next, margin.rest.clone()));
            self.rows.push(margins.chain(row.spans).collect());
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::text::plain;

    pub const SAMPLE: &str = "\
## Plan

Some *soft* and **loud** words with `code`, [a link](https://example.com) and <https://example.org>.
A second line.

1. First, which is long enough to need another row of the screen
1. Second
   - [x] nested
   - [ ] too

   More of the second.
1. Third

> Quoted
>
> twice

```rust
/* a comment

   that goes on */
fn main() {}
```

| Name | Count |
|---|--:|
| 中文 | 1 |
| longer name | 200 |

---
The end.
";

    #[test]
    fn every_kind_of_block_is_laid_out() {
        insta::assert_snapshot!(plain(&render(SAMPLE, 50)));
    }

    #[test]
    fn an_escape_written_as_an_entity_is_still_shown() {
        assert_eq!(plain(&render("a&#27;[2Jb", 40)), "a\\x1b[2Jb");
    }

    #[test]
    fn a_bare_number_is_not_lost() {
        assert_eq!(plain(&render("42.", 40)), "42.");
    }

    #[test]
    fn endless_nesting_keeps_its_text() {
        assert!(plain(&render(&format!("{} deep", ">".repeat(20_000)), 40)).ends_with("deep"));
    }
}

//! Reads HTML in bounded time, and turns it into Markdown.

use std::time::{Duration, Instant};

use htmd::HtmlToMarkdown;
use htmd::options::{NestingDepthLimit, Options};
use html5ever::tendril::TendrilSink;
use html5ever::{ParseOpts, parse_document};
use qcr_core::text::{head, one_line};
use qcr_core::tool::ToolError;
use reqwest::Url;
use scraper::{ElementRef, Html, HtmlTreeSink, Node};

use super::cancel::Cancel;

/// Parsing takes time with the square of the nesting, so size alone does not bound it.
const PARSE_LIMIT: Duration = Duration::from_secs(10);
const PIECE_CHARS: usize = 4 << 10;
/// The converter recurses once for each level.
const MAX_DEPTH: usize = 128;
/// Elements that hold nothing to read.
const UNREAD: &[&str] =
    &["head", "iframe", "nav", "noscript", "script", "style", "svg", "template"];

pub fn parse(mut text: &str, cancel: &Cancel) -> Result<Html, ToolError> {
    let mut parser = parse_document(HtmlTreeSink::new(Html::new_document()), ParseOpts::default());
    let started = Instant::now();
    while !text.is_empty() {
        if cancel.is_set() || started.elapsed() > PARSE_LIMIT {
            return Err(ToolError::Failed("The page's HTML takes too long to read.".into()));
        }
        let piece = head(text, PIECE_CHARS);
        parser.process(piece.into());
        text = &text[piece.len()..];
    }
    Ok(parser.finish())
}

/// The page's title and main part, with links that stand on their own.
pub fn readable(mut page: Html, url: &Url) -> String {
    let title = first(&page, "title").map(|title| text_of(title, 300)).filter(|it| !it.is_empty());
    let base = first(&page, "base").and_then(|base| url.join(base.attr("href")?).ok());
    tidy(&mut page, base.as_ref().unwrap_or(url));
    let main = first(&page, "main").filter(|main| !text_of(*main, 1).is_empty());
    let main = main.unwrap_or_else(|| page.root_element());
    let options = Options {
        nesting_depth_limit: NestingDepthLimit::Error(MAX_DEPTH),
        bare_pre_as_code_block: true,
        // Padding costs tokens and tells a model nothing.
        pad_table_cells: false,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        ..Options::default()
    };
    let markdown = HtmlToMarkdown::builder().options(options).build().convert(main.html());
    // Its one error is nesting past the limit, as unclosed tags bring about.
    let body = markdown.unwrap_or_else(|_| main.text().collect::<Vec<_>>().join(" "));
    title.map(|title| format!("Title: {title}\n\n")).unwrap_or_default() + body.trim()
}

/// An element's text on one line.
pub fn text_of(element: ElementRef, max_chars: usize) -> String {
    one_line(&element.text().collect::<String>(), max_chars)
}

fn first<'a>(page: &'a Html, tag: &str) -> Option<ElementRef<'a>> {
    page.root_element().descendent_elements().find(|element| element.value().name() == tag)
}

/// Drops what is not for reading, and makes links absolute.
fn tidy(page: &mut Html, base: &Url) {
    let ids: Vec<_> = page.root_element().descendent_elements().map(|it| it.id()).collect();
    for id in ids.into_iter().skip(1) {
        let Some(mut node) = page.tree.get_mut(id) else { continue };
        let Node::Element(element) = node.value() else { continue };
        if UNREAD.contains(&element.name()) {
            node.detach();
            continue;
        }
        element.attrs.retain_mut(|(name, value)| {
            if !matches!(&*name.local, "href" | "src") {
                return true;
            }
            // A `data:` URL can be most of a page.
            let link = base.join(value).ok();
            let link = link.filter(|link| matches!(link.scheme(), "http" | "https" | "mailto"));
            link.map(|link| *value = link.as_str().into()).is_some()
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(html: &str) -> String {
        let url = Url::parse("https://example.com/docs/a.html").unwrap();
        readable(parse(html, &Cancel::default()).unwrap(), &url)
    }

    #[test]
    fn the_main_part_is_kept_with_its_structure_and_whole_links() {
        let text = read(
            "<title>A &amp; B</title><style>p{}</style><header>Sign in</header><main><nav>Menu</nav>\
             <h1>Use</h1><script>track()</script><p>See <a href=b.html>more</a>\
             <img src='data:image/png;base64,AAAA'></p><pre>if a &lt; b {\n  c\n}</pre></main>",
        );
        let expected = "Title: A & B\n\n# Use\n\nSee [more](https://example.com/docs/b.html)\n\n\
            ```\nif a < b {\n  c\n}\n```";
        assert_eq!(text, expected);
    }

    #[test]
    fn nesting_of_any_depth_keeps_the_text() {
        for (tag, depth) in
            [("<ul><li>", MAX_DEPTH / 2 - 2), ("<b>", MAX_DEPTH - 4), ("<span>", 20_000)]
        {
            assert!(read(&(tag.repeat(depth) + "deep")).contains("deep"), "{tag}");
        }
    }
}

use qcr_core::text::one_line;
use qcr_core::tool::{Context, Intent, Output, Tool, ToolError};
use qcr_http::Clients;
use reqwest::{StatusCode, Url};
use schemars::JsonSchema;
use scraper::ElementRef;
use serde::Deserialize;

use crate::support::cancel::cancellable;
use crate::support::html::{self, text_of};
use crate::support::web::{self, Address, Page};

const DEFAULT_URL: &str = "https://html.duckduckgo.com/html/";
const DEFAULT_RESULTS: usize = 5;
const MAX_RESULTS: usize = 10;
const MAX_QUERY_CHARS: usize = 500;
const CHALLENGE_SIGNS: &[&str] = &["anomaly-modal", "anomaly.js", "challenge-form"];

pub struct WebSearch(pub Clients);

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    query: String,
    /// Default 5, at most 10
    max_results: Option<usize>,
}

impl Args {
    fn address(&self, cx: &Context) -> Result<Address, ToolError> {
        let query = self.query.trim();
        if query.is_empty() || query.chars().count() > MAX_QUERY_CHARS {
            return Err(ToolError::Arguments(format!(
                "`query` must have 1 to {MAX_QUERY_CHARS} characters"
            )));
        }
        let mut address =
            Address::parse(cx.settings.tools.search_url.as_deref().unwrap_or(DEFAULT_URL))
                .map_err(|problem| {
                    ToolError::Failed(format!("The tools.search_url setting {problem}."))
                })?;
        address.url.query_pairs_mut().append_pair("q", query);
        Ok(address)
    }
}

impl Tool for WebSearch {
    type Args = Args;
    const NAME: &'static str = "WebSearch";
    const DESCRIPTION: &'static str = "Search the web; returns titles, URLs and snippets.";

    fn intent(&self, args: &Args, cx: &Context) -> Result<Intent, ToolError> {
        let effects = vec![args.address(cx)?.effect()];
        Ok(Intent { subject: one_line(&args.query, MAX_QUERY_CHARS), effects })
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        let mut address = args.address(&cx)?;
        // The user's own server may well be on their network.
        address.private |= cx.settings.tools.search_url.is_some();
        let page = web::get(address, &self.0, &cx).await?;
        let limit =
            args.max_results.filter(|max| *max > 0).unwrap_or(DEFAULT_RESULTS).min(MAX_RESULTS);
        cancellable(move |cancel| {
            answer(html::parse(&page.text, cancel)?.root_element(), &page, limit).map(Output::text)
        })
        .await
    }
}

fn answer(root: ElementRef, page: &Page, limit: usize) -> Result<String, ToolError> {
    let results = of_class(root, "result").filter_map(|result| describe(result, &page.url));
    let numbered =
        results.take(limit).zip(1..).map(|(result, number)| format!("{number}. {result}"));
    let results: Vec<_> = numbered.collect();
    // Results come first, since they may well be about challenges.
    let problem = match page.status {
        StatusCode::OK if !results.is_empty() => return Ok(results.join("\n")),
        StatusCode::OK if of_class(root, "no-results").next().is_some() => {
            return Ok("[No results]".into());
        }
        status
            if status == StatusCode::ACCEPTED
                || CHALLENGE_SIGNS.iter().any(|sign| page.text.contains(sign)) =>
        {
            "asked for proof that a person is searching".into()
        }
        StatusCode::OK => "sent a page that qcr cannot read".into(),
        status => format!("answered {status}"),
    };
    Err(ToolError::Failed(format!(
        "The search failed: the search engine {problem}. Try later, or use WebFetch on a site that you know."
    )))
}

/// `None` for an advertisement, or anything else that leads to no web page.
fn describe(result: ElementRef, page: &Url) -> Option<String> {
    let title = of_class(result, "result__a").next()?;
    let mut url = page.join(title.attr("href")?).ok()?;
    // Links may pass through the engine's own counter.
    if let Some((_, target)) = url.query_pairs().find(|(name, _)| name == "uddg") {
        url = Url::parse(&target).ok()?;
    }
    let is_ad = has_class(result, "result--ad")
        || url.path() == "/y.js" && url.domain().is_some_and(|it| it.ends_with("duckduckgo.com"));
    let snippet = of_class(result, "result__snippet").next().map(|it| text_of(it, 500));
    (!is_ad && matches!(url.scheme(), "http" | "https"))
        .then(|| format!("{}\n{url}\n{}\n", text_of(title, 200), snippet.unwrap_or_default()))
}

fn of_class<'a>(root: ElementRef<'a>, class: &'a str) -> impl Iterator<Item = ElementRef<'a>> {
    root.descendent_elements().filter(move |element| has_class(*element, class))
}

fn has_class(element: ElementRef, class: &str) -> bool {
    element.value().classes().any(|own| own == class)
}

//! Gets a page, going only to hosts that the gate passed or would pass unasked.

use std::error::Error;
use std::time::Duration;

use encoding_rs::{Encoding, UTF_8};
use mime::Mime;
use qcr_core::gate::{Effect, Verdict};
use qcr_core::text::one_line;
use qcr_core::tool::{Context, ToolError};
use qcr_http::{Clients, Network, PrivateAddress, host_of, is_private_host, read_into, root_cause};
use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use reqwest::{Response, StatusCode, Url};

use super::file;

pub const MAX_PAGE_BYTES: usize = 5 << 20;
const MAX_URL_BYTES: usize = 8 << 10;
const MAX_REDIRECTS: usize = 10;
const TIME_LIMIT: Duration = Duration::from_secs(30);

/// A URL, and whether its host is known or declared to be private.
#[derive(Clone)]
pub struct Address {
    pub url: Url,
    pub private: bool,
}

pub struct Page {
    /// Where the last redirect led.
    pub url: Url,
    pub redirected: bool,
    pub status: StatusCode,
    pub is_html: bool,
    pub text: String,
    /// The body is longer than [`MAX_PAGE_BYTES`].
    pub cut: bool,
}

impl Address {
    /// Without a scheme, a public host is reached by HTTPS and a private one by HTTP.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let parse = |text: &str| Url::parse(text).map_err(|error| format!("is not a URL: {error}"));
        let start = text.split(['?', '#']).next().unwrap_or_default();
        if start.contains(":/") || start.starts_with('/') {
            return Self::new(parse(text)?);
        }
        let plain = Self::new(parse(&format!("http://{text}"))?)?;
        if plain.private { Ok(plain) } else { Self::new(parse(&format!("https://{text}"))?) }
    }

    fn new(url: Url) -> Result<Self, String> {
        if !matches!(url.scheme(), "http" | "https") {
            return Err("must start with http:// or https://".into());
        }
        // `https://known.example@other.example` would mislead the person who is asked.
        if !url.username().is_empty() || url.password().is_some() {
            return Err("must not hold a user name or password".into());
        }
        if url.as_str().len() > MAX_URL_BYTES {
            return Err(format!("is longer than {MAX_URL_BYTES} bytes"));
        }
        match host_of(&url) {
            // A path such as `./notes` gets this far, with only dots for a host.
            host if host.is_empty() => Err("names no host".into()),
            host => Ok(Self { private: is_private_host(&host), url }),
        }
    }

    pub fn effect(&self) -> Effect {
        Effect::Network { host: host_of(&self.url), private: self.private }
    }

    fn needs_no_yes(&self, cx: &Context) -> bool {
        cx.gate().judge(&[self.effect()]) == Verdict::Run
    }
}

/// `address` is the one that the call declared.
pub async fn get(address: Address, clients: &Clients, cx: &Context) -> Result<Page, ToolError> {
    let (host, network) = (host_of(&address.url), clients.network(&cx.env));
    let page = tokio::time::timeout(TIME_LIMIT, follow(address, &network, cx)).await;
    page.map_err(|_| {
        ToolError::Failed(format!("{host} did not answer in full within {TIME_LIMIT:?}."))
    })?
}

async fn follow(declared: Address, network: &Network, cx: &Context) -> Result<Page, ToolError> {
    let mut address = declared.clone();
    for redirects in 0..=MAX_REDIRECTS {
        let response = request(&address, network, cx).await?;
        let location =
            response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
        let Some(location) = location else { return read(response, redirects > 0).await };
        let location = String::from_utf8_lossy(location.as_bytes());
        let next = address.url.join(&location).map_err(|error| format!("is not a URL: {error}"));
        address = next.and_then(Address::new).map_err(|problem| {
            let location = one_line(&location, 200);
            ToolError::Failed(format!("The page redirects to {location}, which {problem}."))
        })?;
        if host_of(&address.url) == host_of(&declared.url) {
            address.private = declared.private;
        } else if !address.needs_no_yes(cx) {
            return Err(ToolError::Failed(format!(
                "The page redirects to another host. To go on, call WebFetch with {}",
                address.url
            )));
        }
    }
    Err(ToolError::Failed(format!("The page redirects more than {MAX_REDIRECTS} times.")))
}

async fn request(
    address: &Address,
    network: &Network,
    cx: &Context,
) -> Result<Response, ToolError> {
    let url = &address.url;
    let client =
        match address.private || (Address { private: true, ..address.clone() }).needs_no_yes(cx) {
            true => network.client(url).await,
            false => network.public_client(url).await,
        };
    let request = client.map_err(|error| failure(url, &error))?.get(url.clone());
    let sent = request.header(ACCEPT, "text/html, text/*;q=0.9, */*;q=0.5").send().await;
    sent.map_err(|error| failure(url, &error))
}

async fn read(mut response: Response, redirected: bool) -> Result<Page, ToolError> {
    let (url, status) = (response.url().clone(), response.status());
    let kind =
        response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()?.parse().ok());
    let kind: Mime = kind.unwrap_or(mime::APPLICATION_OCTET_STREAM);
    let not_text = || {
        let kind = kind.essence_str();
        ToolError::Failed(format!("{url} is {kind}, not text. Shell can download it."))
    };
    let is_media = [mime::AUDIO, mime::FONT, mime::IMAGE, mime::VIDEO].contains(&kind.type_());
    if is_media && kind.suffix() != Some(mime::XML) || kind.subtype() == mime::PDF {
        return Err(not_text());
    }
    let mut body = Vec::new();
    let whole = read_into(&mut body, &mut response, MAX_PAGE_BYTES).await;
    let cut = !whole.map_err(|error| failure(&url, &error))?;
    let named = kind
        .get_param(mime::CHARSET)
        .and_then(|name| Encoding::for_label(name.as_str().as_bytes()));
    let (text, ..) = named.unwrap_or(UTF_8).decode(&body);
    if file::is_binary(text.as_bytes()) {
        return Err(not_text());
    }
    let is_html = matches!(kind.subtype().as_str(), "html" | "xhtml");
    Ok(Page { url, redirected, status, is_html, text: text.into_owned(), cut })
}

fn failure(url: &Url, error: &(dyn Error + 'static)) -> ToolError {
    let cause = root_cause(error);
    ToolError::Failed(match cause.is::<PrivateAddress>() {
        true => format!(
            "Not fetched: {cause}. To ask for it, call WebFetch with {url} and local_network: true."
        ),
        false => format!("Cannot get {url}: {cause}."),
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use qcr_core::gate::Mode;
    use qcr_core::paths::Places;

    use super::*;

    #[test]
    fn a_missing_scheme_is_filled_in_and_other_schemes_are_refused() {
        let parsed = |text| Address::parse(text).map(|address| address.url.to_string());
        assert_eq!(parsed(" example.com/a?b=c://d ").unwrap(), "https://example.com/a?b=c://d");
        assert_eq!(parsed("localhost:3000/a").unwrap(), "http://localhost:3000/a");
        for text in
            ["", "/a/b", "./a", "file:///a", "ftp://example.com", "http://a@example.com", "data:,a"]
        {
            assert!(parsed(text).is_err(), "{text}");
        }
    }

    #[tokio::test]
    async fn a_name_that_turns_out_private_is_explained_with_the_way_to_ask() {
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://localhost:{}/", server.local_addr().unwrap().port());
        let here = || std::path::PathBuf::from("/project");
        let places = Places {
            cwd: here(),
            project: here(),
            source: None,
            home: None,
            qcr_home: here(),
            outputs: here(),
        };
        let cx = Context::new(Arc::new(places), Arc::default(), Mode::Suggest);
        // As if the name gave nothing away.
        let address = Address { private: false, ..Address::parse(&url).unwrap() };
        let error = get(address, &Clients::default(), &cx).await.err().unwrap().to_string();
        assert!(
            error.contains("private address") && error.ends_with("local_network: true."),
            "{error}"
        );
    }
}

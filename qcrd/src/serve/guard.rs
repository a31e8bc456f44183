//! Who may call: the checks of `Host`, `Origin` and the token.

use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN, WWW_AUTHENTICATE};
use axum::http::uri::Authority;
use axum::http::{HeaderName, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use qcr_core::settings::ServeSettings;
use reqwest::Url;

use super::ServeError;
use super::refusal::Refusal;
use super::saved::Token;

const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

/// Puts hosts and origins in the form that browsers send, and refuses what could never match.
pub fn tidy(settings: &mut ServeSettings) -> Result<(), ServeError> {
    for host in &mut settings.allowed_hosts {
        *host = host_of(host).ok_or_else(|| ServeError::BadHost(host.clone()))?;
    }
    for origin in settings.cors_origins.iter_mut().filter(|origin| *origin != "*") {
        let url = Url::parse(origin).ok().filter(|url| url.origin().is_tuple());
        let url = url.filter(|_| !origin.contains('*'));
        *origin = url
            .ok_or_else(|| ServeError::BadOrigin(origin.clone()))?
            .origin()
            .ascii_serialization();
    }
    if settings.bind.is_unspecified() && settings.allowed_hosts.is_empty() {
        return Err(ServeError::NoHosts(settings.bind));
    }
    Ok(())
}

/// People also write a port, a whole URL, or an IPv6 address without brackets.
fn host_of(text: &str) -> Option<String> {
    let url = match text.trim() {
        url if url.contains("://") => url.into(),
        address if address.parse::<Ipv6Addr>().is_ok() => format!("http://[{address}]"),
        host => format!("http://{host}"),
    };
    Url::parse(&url).ok()?.host_str().filter(|host| !host.contains('*')).map(String::from)
}

/// Keeps out other sites' pages, and those whose name was made to lead to this machine.
pub async fn check_source(
    State(settings): State<Arc<ServeSettings>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let host = header(&request, HOST).unwrap_or_default();
    if !host.parse().is_ok_and(|authority| is_known(&authority, &settings)) {
        let message = "this Host is not served; add it with `qcr serve --allow-host NAME`";
        return Err(Refusal::new(StatusCode::FORBIDDEN, message));
    }
    let is_welcome = |origin: &str| {
        origin.split_once("://").is_some_and(|(_, site)| site.eq_ignore_ascii_case(host))
            || settings.cors_origins.iter().any(|listed| listed == origin || listed == "*")
    };
    if !header(&request, ORIGIN).is_none_or(is_welcome) {
        let message = "pages of this Origin may not call; add it to serve.cors_origins";
        return Err(Refusal::new(StatusCode::FORBIDDEN, message));
    }
    Ok(next.run(request).await)
}

/// Any port will do: a tunnel changes it.
fn is_known(authority: &Authority, settings: &ServeSettings) -> bool {
    let host = authority.host().to_ascii_lowercase();
    let is_bound = |address: IpAddr| address == settings.bind && !address.is_unspecified();
    !authority.as_str().contains('@')
        && (LOOPBACK.contains(&host.as_str())
            || settings.allowed_hosts.contains(&host)
            || host.trim_matches(['[', ']']).parse().is_ok_and(is_bound))
}

pub async fn check_token(State(token): State<Token>, request: Request, next: Next) -> Response {
    let given = header(&request, AUTHORIZATION).and_then(|value| value.split_once(' '));
    if given
        .is_some_and(|(kind, given)| kind.eq_ignore_ascii_case("bearer") && token.is(given.trim()))
    {
        return next.run(request).await;
    }
    let message = "send `Authorization: Bearer TOKEN`, with the token that `qcr serve` prints";
    ([(WWW_AUTHENTICATE, "Bearer")], Refusal::new(StatusCode::UNAUTHORIZED, message))
        .into_response()
}

/// One that is not text counts as empty, not as absent.
fn header(request: &Request, name: HeaderName) -> Option<&str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}

//! The agent card. It needs no token, so it says nothing of the project.

use axum::Json;
use axum::http::header::{CACHE_CONTROL, ETAG, HOST, IF_NONE_MATCH, VARY};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use qcr_core::tool::Stamp;
use serde_json::{Value, json};

use super::ENDPOINT;
use crate::a2a::wire::{VERSION_HEADER, Version};

/// A 1.0 reader may refuse fields that it does not know, so it gets none of 0.3's. Any other may
/// be of either version, and gets both.
pub fn respond(headers: &HeaderMap, version: Option<Version>) -> Response {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let scheme = header("x-forwarded-proto").filter(|scheme| *scheme == "https").unwrap_or("http");
    let url = format!("{scheme}://{}{ENDPOINT}", header(HOST.as_str()).unwrap_or_default());
    let mut card = card(&url);
    if version != Some(Version::V1) {
        card["url"] = url.into();
        card["protocolVersion"] = "0.3.0".into();
        card["preferredTransport"] = "JSONRPC".into();
        card["security"] = json!([{"bearer": []}]);
        card["securitySchemes"]["bearer"]["type"] = "http".into();
        card["securitySchemes"]["bearer"]["scheme"] = "bearer".into();
    }
    let tag = format!("\"{:x}\"", Stamp::of(card.to_string().as_bytes()).hash);
    let caching = [(CACHE_CONTROL, "max-age=300"), (VARY, VERSION_HEADER), (ETAG, &tag)];
    if header(IF_NONE_MATCH.as_str()).is_some_and(|known| known.contains(&tag)) {
        return (StatusCode::NOT_MODIFIED, caching).into_response();
    }
    (caching, Json(card)).into_response()
}

fn card(url: &str) -> Value {
    let interface = |version: Version| json!({"url": url, "protocolBinding": "JSONRPC", "protocolVersion": version.name()});
    json!({
        "name": "qcr",
        "description": "A coding agent that works in one project.",
        "version": env!("CARGO_PKG_VERSION"),
        "supportedInterfaces": [interface(Version::V1), interface(Version::V0_3)],
        "capabilities": {"streaming": true, "pushNotifications": false},
        "securitySchemes": {"bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}},
        "securityRequirements": [{"schemes": {"bearer": {"list": []}}}],
        "defaultInputModes": [
            "text/plain", "application/json", "image/png", "image/jpeg", "image/gif", "image/webp",
        ],
        "defaultOutputModes": ["text/plain", "application/json"],
        "skills": [{
            "id": "coding",
            "name": "Coding",
            "description": "Reads, searches and edits the project's files, and runs its commands. \
                What needs approval comes back as input-required.",
            "tags": ["code", "files", "shell"],
            "examples": ["Run the tests and fix what fails."],
        }],
    })
}

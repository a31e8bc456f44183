use qcr_core::model::ModelErrorKind::{Fatal, Overflow, Transient};
use serde_json::json;

use super::*;

const KEY: &str = "sk-very-secret";

fn explain(failure: &Failure) -> ModelError {
    failure.explain(&Peer {
        provider: "acme",

        key_advice: "check ACME_KEY",
        secrets: vec![KEY, ""],
    })
}

fn answered(status: u16, headers: &[(&'static str, &str)], body: &str) -> ModelError {
    let headers = headers
        .iter()
        .map(|&(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
        .collect();
    explain(&Failure::from_response(
        StatusCode::from_u16(status).unwrap(),
        &headers,
        body.as_bytes(),
    ))
}

fn kind(status: u16, error: Value) -> ModelErrorKind {
    answered(status, &[], &json!({"error": error}).to_string()).kind
}

fn after(milliseconds: u64) -> ModelErrorKind {
    Transient { retry_after: Some(Duration::from_millis(milliseconds)) }
}

#[test]
fn the_status_decides_when_the_body_says_nothing() {
    for status in [408, 409, 429, 500, 503, 529] {
        assert_eq!(answered(status, &[], "").kind, Transient { retry_after: None }, "{status}");
    }
    for status in [307, 400, 401, 402, 403, 404, 422] {
        assert_eq!(answered(status, &[], "<html>").kind, Fatal, "{status}");
    }
    assert_eq!(answered(503, &[("x-should-retry", "false")], "").kind, Fatal);
}

#[test]
fn the_delay_comes_from_the_headers_and_then_the_body() {
    let body = r#"{"error": {"message": "Slow down. Try again in 1m2.5s."}}"#;
    assert_eq!(
        answered(429, &[("retry-after-ms", "250"), ("retry-after", "9")], body).kind,
        after(250)
    );
    assert_eq!(answered(429, &[("retry-after", "2")], body).kind, after(2000));
    assert_eq!(
        answered(429, &[("retry-after", "Wed, 01 Jan 2020 00:00:00 GMT")], body).kind,
        after(0)
    );
    assert_eq!(answered(429, &[("retry-after", "soon")], body).kind, after(62_500));
    assert_eq!(kind(429, json!({"message": "Try again in 28ms. Or pay."})), after(28));
    assert_eq!(kind(429, json!({"message": "Please retry after 20 seconds."})), after(20_000));
    assert_eq!(
        kind(429, json!({"message": "Busy", "details": [{"retryDelay": "47s"}]})),
        after(47_000)
    );
}

#[test]
fn a_quota_that_stays_spent_is_not_retried() {
    assert_eq!(answered(429, &[("retry-after", "14400")], "").kind, Fatal);
    assert_eq!(kind(429, json!({"message": "Rate limit hit, try again in 3h12m"})), Fatal);
    assert_eq!(kind(429, json!({"message": "Pay up", "code": "insufficient_quota"})), Fatal);
    let daily = json!({
        "message": "See the rate limits page",
        "details": [{"violations": [{"quotaId": "RequestsPerDayPerProject"}]}, {"retryDelay": "9s"}],
    });
    assert_eq!(kind(429, daily), Fatal);
    let per_minute =
        json!({"message": "See /error-code#token-limit", "code": "insufficient_quota"});
    assert_eq!(kind(429, per_minute), Transient { retry_after: None });
}

#[test]
fn an_overflow_names_the_window_where_the_server_does() {
    for (message, window) in [
        ("This model's maximum context length is 8192 tokens; you sent 9000", Some(8192)),
        ("prompt is too long: 9000 tokens > 8192 maximum", Some(8192)),
        (
            "The input token count (9000) exceeds the maximum number of tokens allowed (8192)",
            Some(8192),
        ),
        ("Range of input length should be [1, 8192]", Some(8192)),
        ("prompt token count of 9000 exceeds the limit of 8192", Some(8192)),
        ("Your input exceeds the context window", None),
        ("This model's maximum prompt length is 8192 but the request has 9000", Some(8192)),
        ("Input length 9000 exceeds the maximum allowed input length of 8192 tokens.", Some(8192)),
        (
            "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
            Some(8192),
        ),
        ("Your request exceeded model token limit: 8192 (requested: 9000)", Some(8192)),
        ("Input is too long for requested model.", None),
        ("invalid params, context window exceeds limit", None),
        ("Prompt exceeds max length", None),
        ("Request payload size exceeds the limit: 20971520 bytes.", None),
    ] {
        assert_eq!(kind(400, json!({"message": message})), Overflow { window }, "{message}");
    }
    let llama = json!({"message": "no room", "type": "exceed_context_size_error", "n_ctx": 512});
    assert_eq!(kind(400, llama), Overflow { window: Some(512) });
    assert_eq!(kind(413, json!({"message": "Too large for your tokens per minute"})), Fatal);
}

#[test]
fn an_error_inside_a_stream_is_judged_by_its_code() {
    let kind = |error| explain(&Failure::from_json(&error)).kind;
    assert_eq!(
        kind(json!({"type": "overloaded_error", "message": "Busy"})),
        Transient { retry_after: None }
    );
    assert_eq!(kind(json!({"code": 400, "message": "No"})), Fatal);
    assert_eq!(kind(json!({"type": "invalid_request_error", "message": "No"})), Fatal);
    let slip =
        json!({"type": "invalid_request_error", "code": "tool_use_failed", "message": "Bad call"});
    assert_eq!(kind(slip), Transient { retry_after: None });
}

#[test]
fn a_message_is_one_safe_line_with_a_next_step() {
    let body = json!({"error": {"message": format!("Wrong key\n{KEY}\u{1b}[2J.")}}).to_string();
    assert_eq!(
        answered(401, &[], &body).message,
        "acme answered 401: Wrong key [key] [2J; check ACME_KEY"
    );
    let long = answered(500, &[], &format!("{} {KEY}", "x".repeat(MAX_QUOTE_CHARS - 8))).message;
    assert!(!long.contains("sk-"), "{long}");
}

#[test]
fn images_are_blamed_only_for_what_leaving_them_out_could_mend() {
    for (status, message, is_blamed) in [
        (400, "image dimensions exceed max allowed size for many-image requests: 2000", true),
        (400, "unknown variant `image_url`, expected `text`", true),
        (404, "No endpoints found that support image input", true),
        (500, "image input is not supported", true),
        (413, "Request exceeds the maximum size", true),
        (413, "Too large for your tokens per minute", false),
        (429, "Too many images this hour", false),
        (400, "maximum context length is 8192; you sent 900 of image input", false),
        (400, "no such revision", false),
    ] {
        let status = StatusCode::from_u16(status).unwrap();
        let failure = Failure::from_response(status, &HeaderMap::new(), message.as_bytes());
        assert_eq!(failure.blame(), is_blamed.then_some(Blame::Images), "{message}");
    }
}

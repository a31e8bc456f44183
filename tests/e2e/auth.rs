//! `qcr auth`: saved keys, and device sign-ins against mock servers.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use oauth2::url::form_urlencoded;
use oauth2::{PkceCodeChallenge, PkceCodeVerifier};
use serde_json::{Value, json};

use crate::providers::{answer, lists, sealed};
use crate::support::{Finished, Model, Reply, Request, Running, World};

/// A machine on which nothing is set up.
fn fresh() -> World {
    ["QCR_PROVIDER", "QCR_API_BASE", "OPENAI_API_KEY"].into_iter().fold(sealed(), World::without)
}

fn login(world: &World, args: &[&str], key: &str) -> Finished {
    let mut running =
        Running::start(world.command(&["auth", "login"]).args(args).stdin(Stdio::piped()));
    running.stdin().write_all(key.as_bytes()).unwrap();
    running.finish()
}

/// Runs a turn, and returns what it was authorised with.
fn bearer(world: &World) -> String {
    world.model.script([Reply::text("Hi")]);
    world.qcr(&["-p", "go"]).ok();
    world.model.last_request().headers["authorization"].replace("Bearer ", "")
}

fn status(world: &World, id: &str) -> Value {
    let all = world.qcr(&["auth", "status", "--json"]).json();
    all.as_array().unwrap().iter().find(|provider| provider["id"] == id).unwrap().clone()
}

fn form(request: &Request, name: &str) -> String {
    form_urlencoded::parse(request.text.as_bytes()).find(|pair| pair.0 == name).unwrap().1.into()
}

/// Points all of a provider's OAuth URLs at a new server, which grants a device code.
fn oauth_server(world: &World, provider: &str) -> Model {
    let server = Model::start();
    let url = |path| format!("{}/{path}", server.url);
    let mut oauth =
        json!({"client_id": "my-app", "device_url": url("device"), "token_url": url("token")});
    if provider == "copilot" {
        oauth["exchange_url"] = url("exchange").into();
    }
    world.settings(&json!({"providers": {provider: {"oauth": oauth}}}));
    let code = json!({
        "device_code": "device-1", "user_code": "ABCD-1234", "verification_uri": url("page"),
        "expires_in": 600, "interval": 0,
    });
    server.respond(move |request| (request.path == "/v1/device").then(|| Reply::json(200, &code)));
    server
}

#[test]
fn a_saved_key_is_private_used_and_forgotten() {
    let world = fresh();
    world.qcr(&["-p", "go"]).fails_with(1, &["no provider", "qcr auth login"]);
    let said = login(&world, &["groq", "--api-base", &world.model.url], "gsk-saved\n").ok();
    assert_eq!(said, "Groq is set up. New sessions will use it.\n");
    assert_eq!(bearer(&world), "gsk-saved");

    let groq = status(&world, "groq");
    assert_eq!((&groq["key_source"], &groq["chosen"]), (&json!("saved"), &json!(true)));
    assert!(!format!("{groq}{}", world.qcr(&["auth", "status"]).ok()).contains("gsk-saved"));
    let file = world.qcr_home().join("credentials.json");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    world.qcr(&["auth", "logout", "groq"]).ok();
    assert!(!world.read(&file).contains("gsk-saved"));
    world.qcr(&["-p", "go"]).fails_with(1, &["no provider"]);
    world.qcr(&["auth", "logout", "groq"]).fails_with(1, &["no saved key"]);
}

#[test]
fn a_project_picks_its_key_by_name() {
    let world = sealed();
    assert!(login(&world, &["openai", "--name", "work"], "sk-work").ok().contains("model.key"));
    assert_eq!(bearer(&world), World::KEY);
    world.write(".qcr/settings.json", r#"{"model": {"key": "work"}}"#);
    assert_eq!(bearer(&world), "sk-work");
    world.write(".qcr/settings.json", r#"{"model": {"key": "play"}}"#);
    world.qcr(&["-p", "go"]).fails_with(1, &["qcr auth login openai --name play"]);
}

#[test]
fn bad_input_saves_nothing() {
    let world = fresh();
    world.qcr(&["auth", "login"]).fails_with(2, &["name a provider"]);
    world.qcr(&["auth", "login", "nobody"]).fails_with(1, &["unknown provider", "anthropic"]);
    world.qcr(&["auth", "login", "groq"]).fails_with(1, &["no key was given"]);
    login(&world, &["groq"], "two\nlines").fails_with(1, &["no key has"]);
    login(&world, &["groq", "--name", "a b"], "k").fails_with(1, &["cannot name a key"]);
    login(&world, &["groq", "--api-base", "localhost:1"], "k").fails_with(1, &["http://"]);
    assert!(!world.qcr_home().join("credentials.json").exists());
}

#[test]
fn a_command_that_the_model_runs_cannot_touch_saved_keys() {
    let world = sealed();
    login(&world, &["openai"], "sk-saved").ok();
    for args in ["auth logout openai", "models"] {
        let result = world.use_tool(
            "Shell",
            json!({"command": format!("'{}' {args}", env!("CARGO_BIN_EXE_qcr"))}),
        );
        assert!(result.contains("may not direct the same daemon"), "{result}");
    }
    assert_eq!(status(&world, "openai")["saved_keys"], json!(["default"]));
}

#[test]
fn without_a_client_id_login_says_what_to_do() {
    let world = fresh();
    world
        .qcr(&["auth", "login", "qwen-oauth"])
        .fails_with(1, &["ended", "qcr auth login dashscope"]);
    world.qcr(&["auth", "login", "copilot"]).fails_with(1, &["providers.copilot.oauth.client_id"]);
}

#[test]
fn a_device_sign_in_proves_its_challenge_and_is_refreshed() {
    let world = fresh();
    let server = oauth_server(&world, "qwen-oauth");
    let token = |number: u32, seconds: u32| {
        Reply::json(
            200,
            &json!({
                "access_token": format!("access-{number}"), "refresh_token": format!("refresh-{number}"),
                "token_type": "Bearer", "expires_in": seconds, "resource_url": world.model.url,
            }),
        )
    };
    server.script([Reply::json(400, &json!({"error": "authorization_pending"})), token(1, 10)]);
    assert!(
        world
            .qcr(&["auth", "login", "qwen-oauth"])
            .ok()
            .contains("/v1/page and enter the code ABCD-1234")
    );
    let (asked, polled) = (server.request(0), server.request(2));
    let proof = PkceCodeChallenge::from_code_verifier_sha256(&PkceCodeVerifier::new(form(
        &polled,
        "code_verifier",
    )));
    assert_eq!(form(&asked, "code_challenge"), proof.as_str());
    assert_eq!([form(&polled, "client_id"), form(&polled, "device_code")], ["my-app", "device-1"]);

    // The first token is about to expire; the second lasts, and outlives the daemon.
    server.script([token(2, 3600)]);
    assert_eq!(bearer(&world), "access-2");
    world.qcr(&["daemon", "stop"]).ok();
    assert_eq!(bearer(&world), "access-2");

    server.script([token(3, 3600)]);
    world.model.script([Reply::error(401, "revoked")]);
    assert_eq!(bearer(&world), "access-3");
    assert_eq!(form(&server.last_request(), "refresh_token"), "refresh-2");

    server.script([Reply::json(400, &json!({"error": "invalid_grant"}))]);
    world.model.script([Reply::error(401, "revoked")]);
    world.qcr(&["-p", "go"]).fails_with(1, &["invalid_grant", "qcr auth login qwen-oauth"]);
}

#[test]
fn a_sign_in_that_the_user_refuses_saves_nothing() {
    let world = fresh();
    oauth_server(&world, "copilot").script([Reply::json(200, &json!({"error": "access_denied"}))]);
    assert!(world.qcr(&["auth", "login", "copilot"]).exits(1).stderr.contains("access_denied"));
    assert_eq!(status(&world, "copilot")["saved_keys"], json!([]));
}

#[test]
fn copilot_exchanges_its_token_and_picks_a_format_for_each_model() {
    let world = fresh();
    let server = oauth_server(&world, "copilot");
    let (api, mut exchanges) = (world.model.url.clone(), 0);
    server.respond(move |request| {
        (request.path == "/v1/exchange" && request.headers["authorization"] == "Bearer gho-account").then(|| {
            exchanges += 1;
            Reply::json(200, &json!({"token": format!("short-{exchanges}"), "expires_at": i32::MAX, "endpoints": {"api": api}}))
        })
    });
    server.script([
        Reply::json(200, &json!({"error": "authorization_pending"})),
        Reply::json(200, &json!({"access_token": "gho-account", "token_type": "bearer"})),
    ]);
    world.qcr(&["auth", "login", "copilot"]).ok();
    lists(
        &world.model,
        json!([
            {"id": "claude", "supported_endpoints": ["/chat/completions", "/v1/messages"]},
            {"id": "gpt", "supported_endpoints": ["/responses"]},
            {"id": "kimi"},
        ]),
    );

    for (model, format, path) in
        [("claude", "anthropic", "/v1/messages"), ("gpt", "openai-responses", "/v1/responses")]
    {
        world.model.script([answer(format, "Hi")]);
        assert_eq!(world.qcr(&["-p", "go", "--model", model]).ok(), "Hi\n");
        let request = world.model.last_request();
        assert_eq!(
            [&request.path, &request.headers["authorization"], &request.headers["x-initiator"]],
            [path, "Bearer short-1", "user"]
        );
    }
    let world = world.with("QCR_MODEL", "kimi");
    world.model.script([Reply::error(401, "expired")]);
    world.use_tool("Glob", json!({"pattern": "*"}));
    let headers = world.model.last_request().headers;
    assert_eq!([&headers["authorization"], &headers["x-initiator"]], ["Bearer short-2", "agent"]);
    assert_eq!(headers["editor-version"], concat!("qcr/", env!("CARGO_PKG_VERSION")));
}

#[test]
fn a_github_token_that_cannot_be_exchanged_is_used_as_it_is() {
    let world = fresh();
    oauth_server(&world, "copilot");
    lists(&world.model, json!([{"id": "scripted"}]));
    login(&world, &["copilot", "--key", "--api-base", &world.model.url], "gho-own").ok();
    assert_eq!(bearer(&world), "gho-own");
}

//! The walk-through of a first run, and `/model`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::window::{ENTER, ESC, Window, ctrl, from};
use crate::providers::sealed;
use crate::support::{Model, Reply, World};

/// Every address that the search for local servers tries is the test's own. Giving an address sets
/// a provider up, so the settings choose one that has no key.
fn fresh(mut providers: Value) -> World {
    let unset = ["QCR_PROVIDER", "QCR_MODEL", "QCR_API_BASE", "OPENAI_API_KEY"];
    let world = unset.into_iter().fold(sealed(), World::without);
    let nothing = Model::start();
    for local in ["ollama", "llama-cpp", "vllm", "lmstudio"] {
        if providers[local].is_null() {
            providers[local] = json!({"api_base": nothing.url});
        }
    }
    world.settings(&json!({"model": {"provider": "anthropic"}, "providers": providers}));
    world
}

/// A server that lists two models and answers one prompt.
fn server() -> Model {
    let server = Model::start();
    list_models(&server);
    server.script([Reply::text("Hello.")]);
    server
}

fn list_models(server: &Model) {
    let models = json!({"data": [{"id": "large-model"}, {"id": "small-model"}]});
    server
        .respond(move |request| (request.path == "/v1/models").then(|| Reply::json(200, &models)));
}

#[test]
fn a_first_run_offers_the_server_that_is_running_and_keeps_the_prompt() {
    let server = server();
    let world = fresh(json!({"vllm": {"api_base": server.url}}));
    let window = Window::open(&world, &["my first prompt"]);
    insta::assert_snapshot!(
        from(&window.wait_for("Welcome"), "Welcome").replace(&server.url, "<url>")
    );
    window.press(ENTER);
    window.pick("Choose a model", "small");
    window.wait_for("small-model · auto");
    assert_eq!(window.caret_row(), "› my first prompt");
    window.press(ENTER);
    window.wait_for_answer("Hello.");
    assert_eq!(server.request(0).body["model"], "small-model");
    Window::open(&world, &[]).wait_for("small-model · auto");
}

#[test]
fn a_key_is_saved_and_used_but_never_shown_or_kept_in_the_history() {
    let server = server();
    let world = fresh(json!({"groq": {"api_base": server.url}}));
    let window = Window::open(&world, &[]);
    window.pick("Choose a provider", "groq");
    window.wait_for("Your key for Groq");
    window.press("\x1b[200~not a key\x1b[201~\r");
    window.wait_for("no key has");
    window.press(ctrl('u'));
    window.wait_for("Paste it here");
    window.press("\x1b[200~gsk-secret\r\x1b[201~");
    window.wait_for("••••");
    window.press(ENTER);
    window.pick("Choose a model", "unlisted-model");
    window.wait_for("unlisted-model · auto");
    window.submit("hi");
    assert_eq!(server.request(0).headers["authorization"], "Bearer gsk-secret");
    assert!(!window.output().contains("gsk-secret"));
    assert_eq!(world.read(world.qcr_home().join("history.jsonl")), "\"hi\"\n");
}

#[test]
fn a_device_sign_in_shows_its_code_until_it_is_granted() {
    let server = server();
    let url = |path| format!("{}/{path}", server.url);
    let oauth =
        json!({"client_id": "my-app", "device_url": url("device"), "token_url": url("token")});
    let world = fresh(json!({"qwen-oauth": {"api_base": server.url, "oauth": oauth}}));
    let code = json!({
        "device_code": "d", "user_code": "ABCD-1234", "verification_uri": url("page"),
        "expires_in": 600, "interval": 0,
    });
    let token = Reply::json(200, &json!({"access_token": "token-1", "token_type": "bearer"}));
    let pending = Reply::json(400, &json!({"error": "authorization_pending"}));
    let granted = Arc::new(AtomicBool::new(false));
    let is_granted = granted.clone();
    server.respond(move |request| match request.path.as_str() {
        "/v1/device" => Some(Reply::json(200, &code)),
        "/v1/token" if is_granted.load(Ordering::SeqCst) => Some(token.clone()),
        "/v1/token" => Some(pending.clone()),
        _ => None,
    });
    let window = Window::open(&world, &[]);
    window.pick("Choose a provider", "Qwen OAuth");
    assert!(window.wait_for("ABCD-1234").contains(&url("page")));
    granted.store(true, Ordering::SeqCst);
    window.pick("Choose a model", "large");
    window.wait_for("large-model · auto");
    window.submit("hi");
    window.wait_for_answer("Hello.");
    assert_eq!(server.last_request().headers["authorization"], "Bearer token-1");
}

#[test]
fn the_model_changes_in_the_middle_of_a_session() {
    let world = sealed();
    list_models(&world.model);
    world.model.script([Reply::text("One."), Reply::text("Two.")]);
    let window = Window::open(&world, &["first"]);
    window.wait_for_answer("One.");
    window.submit("/model");
    window.wait_for("large-model");
    window.press(ESC);
    window.wait_for("scripted · auto");
    window.submit("/model");
    window.pick("Choose a model", "large-m");
    window.pick("Use large-model", "only");
    window.wait_for("large-model · auto");
    window.submit("second");
    let request = world.model.request(1);
    assert!(request.body["model"] == "large-model" && request.text.contains("One."));

    let saved =
        || std::fs::read_to_string(world.qcr_home().join("settings.json")).unwrap_or_default();
    assert!(!saved().contains("large-model"));
    window.wait_for_answer("Two.");
    window.submit("/model");
    window.pick("Choose a model", "small-m");
    window.pick("Use small-model", "new ones");
    window.wait_for("small-model · auto");
    assert!(saved().contains("small-model"));
}

//! Each wire format and provider, through the real programs.

use std::net::TcpListener;

use qcr_proto::v1::{DetectServersRequest, Environment, SessionOptions, UpdateSessionRequest};
use serde_json::{Value, json};

use crate::support::{Gate, Model, Reply, World, eventually};

/// The provider that stands for each format, with the path and the key header that it uses.
const FORMATS: [(&str, &str, &str); 4] = [
    ("openai", "/v1/chat/completions", "authorization"),
    ("openai-responses", "/v1/responses", "authorization"),
    ("anthropic", "/v1/messages", "x-api-key"),
    ("gemini", "/v1/models/scripted:streamGenerateContent?alt=sse", "x-goog-api-key"),
];
const SIGNATURE: &str = "c2lnbmVk+/=";
const DOT: &[u8] = b"GIF89a\x01\0\x01\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\0;";

/// A world in which a request that strays to a provider's real host ends at the scripted server.
pub fn sealed() -> World {
    let world = World::new();
    let proxy = world.model.url.replace("/v1", "");
    world.with("HTTPS_PROXY", &proxy)
}

fn world(provider: &str) -> World {
    sealed()
        .with("QCR_PROVIDER", provider)
        .with("ANTHROPIC_API_KEY", World::KEY)
        .with("GEMINI_API_KEY", World::KEY)
}

fn events(events: &[Value]) -> Reply {
    events.iter().fold(Reply::stream(), Reply::event)
}

fn item(index: u32, item: Value) -> Value {
    json!({"type": "response.output_item.done", "output_index": index, "item": item})
}

fn block(index: u32, block: Value) -> Value {
    json!({"type": "content_block_start", "index": index, "content_block": block})
}

fn parts(parts: Value) -> Value {
    json!({"candidates": [{"content": {"parts": parts}}]})
}

/// The start of an answer, with no end.
fn says(provider: &str, text: &str) -> Reply {
    match provider {
        "openai-responses" => {
            events(&[json!({"type": "response.output_text.delta", "delta": text})])
        }
        "anthropic" => events(&[block(0, json!({"type": "text", "text": text}))]),
        "gemini" => events(&[parts(json!([{"text": text}]))]),
        _ => Reply::stream().say(text),
    }
}

fn ends(provider: &str, reply: Reply) -> Reply {
    match provider {
        "openai-responses" => reply.event(&json!({"type": "response.completed", "response": {}})),
        "anthropic" => reply.event(&json!({"type": "message_stop"})),
        "gemini" => reply.event(&json!({"candidates": [{"finishReason": "STOP"}]})),
        _ => reply.finish("stop"),
    }
}

/// A whole answer in this provider's format.
pub fn answer(provider: &str, text: &str) -> Reply {
    ends(provider, says(provider, text))
}

/// Signed reasoning, and then a call that reads `path`.
fn thinks_and_reads(provider: &str, path: &str) -> Reply {
    let (id, input) = ("functions.ReadFile:0", json!({ "path": path }));
    let reply = match provider {
        "openai-responses" => events(&[
            item(0, json!({"type": "reasoning", "id": "rs_1", "summary": [{"text": "Pondering"}], "encrypted_content": SIGNATURE})),
            item(1, json!({"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "ReadFile", "arguments": input.to_string()})),
        ]),
        "anthropic" => events(&[
            block(0, json!({"type": "thinking", "thinking": "Pondering", "signature": SIGNATURE})),
            block(1, json!({"type": "tool_use", "id": "toolu_1", "name": "ReadFile", "input": {}})),
            json!({"type": "content_block_delta", "index": 1, "delta": {"partial_json": input.to_string()}}),
        ]),
        "gemini" => events(&[
            parts(json!([{"text": "Pondering", "thought": true}])),
            parts(json!([{"functionCall": {"name": "ReadFile", "args": input}, "thoughtSignature": SIGNATURE}])),
        ]),
        _ => Reply::stream()
            .delta(json!({"reasoning": "Pondering", "reasoning_details": [{"type": "reasoning.text", "signature": SIGNATURE}]}))
            .calling(0, id, "ReadFile", &input.to_string()),
    };
    ends(provider, reply)
}

pub fn lists(model: &Model, models: Value) {
    model.respond(move |request| {
        request.path.starts_with("/v1/models").then(|| Reply::json(200, &json!({ "data": models })))
    });
}

#[test]
fn each_format_makes_a_tool_round_trip() {
    for (provider, path, key_header) in FORMATS {
        let world = world(provider);
        world.write("note.txt", "the word is heliotrope");
        world.model.script([thinks_and_reads(provider, "note.txt"), answer(provider, "Found it")]);
        assert_eq!(world.qcr(&["-p", "read the note"]).ok(), "Found it\n");

        let request = world.model.request(1);
        assert_eq!(request.path, path);
        let with_key: Vec<_> = request
            .headers
            .iter()
            .filter(|header| header.1.contains(World::KEY))
            .map(|header| header.0)
            .collect();
        assert_eq!(with_key, [key_header]);
        assert!(
            request.text.contains("heliotrope") && request.text.contains(SIGNATURE),
            "{}",
            request.text
        );
    }
}

#[test]
fn each_format_carries_an_image_from_a_tool() {
    let forms = [
        r#""image_url":{"url":"data:image/gif"#,
        r#""image_url":"data:image/gif"#,
        r#""media_type":"image/gif""#,
        r#""mimeType":"image/gif""#,
    ];
    for ((provider, ..), form) in FORMATS.into_iter().zip(forms) {
        let world = world(provider);
        world.write("dot.gif", DOT);
        world.model.script([thinks_and_reads(provider, "dot.gif"), answer(provider, "A dot")]);
        world.qcr(&["-p", "look"]).ok();
        let sent = world.model.request(1).text;
        assert!(sent.contains(form) && sent.contains("R0lGODlh"), "{sent}");
    }
}

#[test]
fn signed_reasoning_outlasts_a_restart_and_goes_only_to_its_own_model() {
    for (at, (provider, ..)) in FORMATS.into_iter().enumerate() {
        let (world, elsewhere) = (world(provider).without("QCR_API_BASE"), Model::start());
        let (format, other) = [
            ("anthropic", "anthropic"),
            ("gemini", "gemini"),
            ("chat", "openai"),
            ("responses", "openai-responses"),
        ][at];
        world.settings(&json!({"providers": {
            provider: {"api_base": world.model.url},
            "other": {"api_base": elsewhere.url, "format": format},
        }}));
        world.write("note.txt", "heliotrope");
        world.model.script([thinks_and_reads(provider, "note.txt"), answer(provider, "One")]);
        world.qcr(&["-p", "read the note"]).ok();
        world.qcr(&["daemon", "stop"]).ok();

        let home = format!("{provider}:scripted");
        for (model, server, format, is_own) in [
            (home.as_str(), &world.model, provider, true),
            ("sibling", &world.model, provider, false),
            ("other:stranger", &elsewhere, other, false),
            (home.as_str(), &world.model, provider, true),
        ] {
            server.script([answer(format, "More")]);
            assert_eq!(world.qcr(&["-p", "go on", "--continue", "--model", model]).ok(), "More\n");
            let sent = server.last_request().text;
            assert!(sent.contains("heliotrope"), "{sent}");
            assert_eq!(sent.contains(SIGNATURE), is_own, "{provider} to {model}: {sent}");
            assert!(
                is_own || !sent.contains("Pondering") && !sent.contains("ReadFile:0"),
                "{sent}"
            );
        }
    }
}

#[test]
fn reasoning_that_the_server_disowns_is_left_out() {
    let world = world("anthropic");
    let refusal =
        Reply::error(400, "messages.1.content.0: The block is bound to a different conversation");
    world.model.script([
        thinks_and_reads("anthropic", "none.txt"),
        refusal,
        answer("anthropic", "Fine"),
    ]);
    assert_eq!(world.qcr(&["-p", "go"]).ok(), "Fine\n");
    let signed: Vec<_> =
        world.model.requests().iter().map(|request| request.text.contains(SIGNATURE)).collect();
    assert_eq!(signed, [false, true, false]);
}

#[test]
fn refused_images_are_left_out_oldest_first_and_the_session_goes_on() {
    let world = sealed();
    world.write("dot.gif", DOT);
    let look = || Reply::call("ReadFile", json!({"path": "dot.gif"}));
    let refusal = || Reply::error(400, "Too many images provided");
    world.model.script([look(), look(), refusal(), refusal(), Reply::text("Blind")]);
    assert_eq!(world.qcr(&["-p", "look"]).ok(), "Blind\n");
    assert_eq!(world.model.last_request().text.matches("An image was left out").count(), 2);

    world.model.script([look(), refusal(), refusal()]);
    // With no image left to blame, the refusal stands.
    assert_eq!(world.qcr(&["-p", "--continue", "again"]).code, Some(1));
    let requests = world.model.requests();
    let images: Vec<_> =
        requests.iter().map(|sent| sent.text.matches("R0lGODlh").count()).collect();
    assert_eq!(images, [0, 1, 2, 1, 0, 0, 1, 0]);
}

#[test]
fn reasoning_options_that_the_account_or_the_model_lacks_are_not_asked_for_again() {
    let provider = "openai-responses";
    let world = world(provider);
    world.settings(&json!({"model": {"reasoning_effort": "low"}}));
    world.model.script([
        Reply::error(400, "Your organization must be verified to generate reasoning summaries."),
        Reply::error(400, "Encrypted content is not supported with this model."),
        answer(provider, "One"),
        answer(provider, "Two"),
    ]);
    assert_eq!(world.qcr(&["-p", "go"]).ok(), "One\n");
    assert_eq!(world.qcr(&["-p", "--continue", "more"]).ok(), "Two\n");
    let [first, last] = [0, 3].map(|index| world.model.request(index).body);
    assert_eq!(first["reasoning"], json!({"summary": "auto", "effort": "low"}));
    assert_eq!(first["include"], json!(["reasoning.encrypted_content"]));
    assert_eq!((&last["reasoning"], last.get("include")), (&json!({"effort": "low"}), None));
}

#[test]
fn a_stream_without_its_end_is_not_an_answer() {
    for (provider, ..) in FORMATS {
        let world = world(provider);
        world.settings(&json!({"max_retries": 0}));
        world.model.script([says(provider, "Half an ans")]);
        world.qcr(&["-p", "go"]).fails_with(1, &["cut off"]);
    }
}

#[test]
fn the_first_token_may_take_longer_than_the_idle_limit() {
    let (world, gate) = (sealed(), Gate::default());
    world.settings(&json!({"max_retries": 0, "providers": {"openai": {"idle_seconds": 1}}}));
    world.model.script([Reply::stream()
        .raw(": loading\n\n")
        .wait(&gate)
        .say("Late")
        .finish("stop")]);
    let slow = world.spawn(&["-p", "slow"]);
    world.model.request(0);

    // By the time that this one has run into the idle limit, the first has been silent for longer.
    world.model.script([Reply::stream().say("Then nothing").hang()]);
    world.qcr(&["-p", "stalls"]).fails_with(1, &["silent for 1 s", "idle_seconds"]);
    gate.open();
    assert_eq!(slow.finish().ok(), "Late\n");

    world.settings(&json!({"max_retries": 0, "providers": {"openai": {"first_token_seconds": 1}}}));
    world.model.script([Reply::stream().hang()]);
    world.qcr(&["-p", "never starts"]).fails_with(1, &["silent for 1 s", "first_token_seconds"]);
}

#[test]
fn a_key_goes_only_where_it_belongs() {
    let (world, elsewhere) =
        (sealed().without("QCR_PROVIDER").with("GROQ_API_KEY", "gsk-groq"), Model::start());
    world.settings(&json!({"providers": {"groq": {"api_base": elsewhere.url}}}));
    world.model.script([Reply::error(307, "").header("location", &elsewhere.url)]);
    world.qcr(&["-p", "go"]).fails_with(1, &["moved to", "base URL"]);
    assert!(elsewhere.requests().is_empty());

    let (api, id) = (world.api(), world.sessions()[0]["id"].as_str().unwrap().to_owned());
    let options = Some(SessionOptions { provider: Some("groq".into()), ..Default::default() });
    let switch = UpdateSessionRequest { session_id: id.clone(), options, ..Default::default() };
    api.call(switch, |rpc, request| async move { rpc.sessions().update_session(request).await })
        .unwrap();
    elsewhere.script([Reply::error(401, "gsk-groq is not a key")]);
    world.qcr(&["-p", "go", "--continue"]).fails_with(1, &["[key] is not a key", "GROQ_API_KEY"]);
    assert_eq!(elsewhere.last_request().headers["authorization"], "Bearer gsk-groq");
    assert_eq!(world.model.requests().len(), 1);
}

#[test]
fn requests_follow_the_sessions_proxy_except_to_loopback() {
    let proxy = Model::start();
    let world = sealed().with("HTTP_PROXY", proxy.url.trim_end_matches("/v1"));
    world.model.script([Reply::text("Direct")]);
    assert_eq!(world.qcr(&["-p", "go"]).ok(), "Direct\n");

    let world = world.with("QCR_API_BASE", "http://models.invalid/v1");
    proxy.script([Reply::text("Proxied")]);
    assert_eq!(world.qcr(&["-p", "go"]).ok(), "Proxied\n");
    assert_eq!(proxy.last_request().path, "http://models.invalid/v1/chat/completions");
}

#[test]
fn an_unreachable_server_is_named_without_the_secrets_in_its_url() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let world =
        sealed().with("QCR_API_BASE", &format!("http://me:hunter2@{closed}/v1?key=hunter2"));
    let said = world.qcr(&["models"]).stderr;
    assert!(
        said.contains(&format!("cannot reach openai at http://{closed}:"))
            && !said.contains("hunter2"),
        "{said}"
    );
}

#[test]
fn certificates_come_from_the_sessions_variables() {
    let world = sealed().with("SSL_CERT_FILE", "/nowhere/roots.pem");
    let base = world.model.url.replace("http:", "https:");
    world
        .with("QCR_API_BASE", &base)
        .qcr(&["-p", "go"])
        .fails_with(1, &["roots.pem", "SSL_CERT_FILE"]);
}

#[test]
fn providers_get_their_own_fields() {
    let sent = |provider: &str, model: &str, key: &str| {
        let world =
            sealed().with("QCR_PROVIDER", provider).with("QCR_MODEL", model).with(key, "dummy");
        let own =
            json!({"headers": {"x-team": "blue"}, "body": {"seed": 7, "stream_options": null}});
        world.settings(&json!({"model": {"max_tokens": 99, "reasoning_effort": "low"}, "providers": {provider: own}}));
        world.use_tool("Glob", json!({"pattern": "*"}));
        world.model.last_request()
    };
    let azure = sent("azure", "deployment", "AZURE_OPENAI_API_KEY");
    assert_eq!(
        (azure.headers["api-key"].as_str(), azure.headers["x-team"].as_str()),
        ("dummy", "blue")
    );
    assert_eq!(
        (&azure.body["max_completion_tokens"], &azure.body["seed"]),
        (&json!(99), &json!(7))
    );
    assert!(!azure.text.contains("stream_options") && !azure.text.contains("cache_control"));

    let deepseek = sent("deepseek", "deepseek-v4-pro", "DEEPSEEK_API_KEY");
    assert_eq!(
        (&deepseek.body["max_tokens"], &deepseek.messages()[2]["reasoning_content"]),
        (&json!(99), &json!(""))
    );

    let openrouter = sent("openrouter", "anthropic/claude", "OPENROUTER_API_KEY");
    assert_eq!(openrouter.body["reasoning"], json!({"effort": "low"}));
    assert_eq!(openrouter.text.matches("cache_control").count(), 2);
}

#[test]
fn a_local_server_is_found_and_its_first_model_used() {
    let world =
        sealed().without("QCR_API_BASE").without("QCR_MODEL").with("QCR_PROVIDER", "ollama");
    let (up, down) = (json!({"api_base": world.model.url}), Model::start());
    let down = json!({"api_base": down.url});
    world.settings(
        &json!({"providers": {"ollama": up, "llama-cpp": down, "vllm": down, "lmstudio": down}}),
    );
    lists(&world.model, json!([{"id": "qwen3:8b"}, {"id": "other"}]));
    let loaded = json!({"models": [{"name": "qwen3:8b", "context_length": 40_960}]});
    world
        .model
        .respond(move |request| (request.path == "/api/ps").then(|| Reply::json(200, &loaded)));

    let request =
        DetectServersRequest { environment: Some(Environment::default()), ..Default::default() };
    let found = world
        .api()
        .call(request, |rpc, request| async move { rpc.providers().detect_servers(request).await });
    let [server] = &found.unwrap().servers[..] else { panic!("one server is running") };
    assert_eq!(
        (server.provider.as_str(), server.models[1].context_window),
        ("ollama", Some(40_960))
    );

    world.qcr(&["daemon", "stop"]).ok();
    world.model.script([Reply::text("Hi")]);
    world.qcr(&["-p", "go"]).ok();
    let request = world.model.last_request();
    assert!(
        request.body["model"] == "qwen3:8b" && !request.headers.contains_key("authorization"),
        "{request:?}"
    );
}

#[test]
fn the_window_is_learned_only_after_the_first_request() {
    let world = sealed();
    let mut replied = false;
    world.model.respond(move |request| {
        replied |= request.method == "POST";
        let window = if replied { 70_000 } else { 1 };
        (request.method == "GET").then(|| {
            Reply::json(200, &json!({"data": [{"id": "file.gguf", "meta": {"n_ctx": window}}]}))
        })
    });
    world.model.script([Reply::text("Hi")]);
    world.qcr(&["-p", "go"]).ok();
    let api = world.api();
    assert_eq!(
        eventually("the window", || Some(api.session(&api.create()).context_window)
            .filter(|&window| window > 0)),
        70_000
    );
}

#[test]
fn models_are_listed_from_settings_then_the_server_then_the_catalogue() {
    let world = sealed();
    world.settings(
        &json!({"providers": {"openai": {"models": {"mine": {"context_window": 1000}}}}}),
    );
    let price = json!({"prompt": "0.000001", "completion": "0.000002"});
    lists(
        &world.model,
        json!([
            {"id": "gpt-4o", "context_length": 5000},
            {"id": "mine", "context_length": 2000, "pricing": price},
            {"id": "odd\u{1b}[2J"},
        ]),
    );
    let models = world.qcr(&["models", "--json"]).json();
    let facts = |at: usize| json!([models[at]["context_window"], models[at]["price"]["input"]]);
    assert_eq!(
        [facts(0), facts(1), facts(2)],
        [json!([5000, 2.5]), json!([1000, 1.0]), json!([null, null])]
    );
    let table = world.qcr(&["models"]).ok();
    assert!(table.matches("unknown").count() == 3 && !table.contains('\u{1b}'), "{table}");

    let offline = world.qcr(&["models", "--provider", "anthropic"]).exits(0);
    assert!(
        offline.stdout.contains("claude-") && offline.stderr.contains("ANTHROPIC_API_KEY"),
        "{offline:?}"
    );
    world.qcr(&["models", "--provider", "opnai"]).fails_with(1, &["did you mean openai?"]);
}

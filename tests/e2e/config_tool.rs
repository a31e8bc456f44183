//! The Config tool.

use serde_json::{Value, json};

use crate::support::{Reply, World};

fn set(key: &str, value: impl Into<Value>) -> (&'static str, Value) {
    ("Config", json!({"action": "set", "key": key, "value": value.into()}))
}

fn get(key: &str) -> (&'static str, Value) {
    ("Config", json!({"action": "get", "key": key}))
}

fn saved(world: &World) -> Value {
    serde_json::from_str(&world.read(world.qcr_home().join("settings.json"))).unwrap()
}

#[test]
fn a_change_is_saved_and_shapes_the_very_next_request() {
    let world = World::new();
    let results = world.use_tools([
        set("model.temperature", 0.5),
        set("model.model_id", "another"),
        get("model.model_id"),
        set("model.temperature", "default"),
    ]);
    let requests = world.model.requests();
    assert_eq!(requests[1].body["temperature"], 0.5);
    assert_eq!(requests[2].body["model"], "another");
    assert_eq!(requests[4].body["temperature"], Value::Null);
    assert!(results[1].contains("QCR_MODEL overrides"), "{results:?}");
    assert_eq!(results[2], r#"model.model_id = "another""#);
    assert_eq!(saved(&world), json!({"model": {"model_id": "another"}}));
}

#[test]
fn the_model_cannot_loosen_redirect_or_run_anything_without_a_yes_even_in_auto() {
    let world = World::new();
    world.settings(&json!({"permissions": {"allow": ["Config", "Write(~/.qcr/**)"]}}));
    let before = saved(&world);
    let results = world.try_tools(
        &[],
        [
            set("approval_mode", "never"),
            set("permissions.allow", json!(["Shell"])),
            set("permissions", "default"),
            set("providers.openai.api_base", world.model.url.clone()),
            set("model", json!({"provider": "openai"})),
            set("model.fallback", "other"),
            set("env.pass_keys", json!(["OPENAI_API_KEY"])),
            ("WriteFile", json!({"path": ".qcr/settings.json", "content": "{}"})),
            ("WriteFile", json!({"path": "~/.qcr/skills/a/SKILL.md", "content": "a"})),
            ("Shell", json!({"command": "echo {} > ~/.qcr/settings.json"})),
        ],
    );
    assert!(results.iter().all(|result| result.contains("nobody to ask")), "{results:#?}");
    assert_eq!(saved(&world), before);
}

#[test]
fn with_a_yes_the_new_mode_holds_for_the_next_call() {
    let world = World::asking();
    let (tool, arguments) = set("approval_mode", "never");
    world.model.script([
        Reply::call(tool, arguments),
        Reply::shell("touch x"),
        Reply::text("done"),
    ]);
    let session = world.detach("go");
    assert_eq!(world.question()["subject"], "set approval_mode = never");
    world.approve();
    world.qcr(&["session", "wait", &session]).ok();
    assert!(world.exists("x"));
}

#[test]
fn a_bad_key_or_value_asks_nobody_and_changes_nothing() {
    let world = World::asking();
    let results = world.use_tools([
        set("model.temperture", "1"),
        set("model.temperature", "9"),
        set("permissions.deny", json!(["Shell(rm"])),
        ("Config", json!({"action": "set", "key": "max_turns"})),
    ]);
    for (result, expected) in
        results.iter().zip(["did you mean", "0 to 2", "closing bracket", "`value`"])
    {
        assert!(result.contains(expected), "{result}");
    }
    assert!(!world.qcr_home().join("settings.json").exists());
}

#[test]
fn secrets_in_the_settings_are_never_shown() {
    let world = World::new();
    let provider = json!({
        "api_base": "http://me:hunter2@127.0.0.1:1/v1",
        "headers": {"X-Auth": "hunter2"},
        "body": {"nested": {"pin": "hunter2"}},
        "api_key_env": "MINE_KEY",
    });
    world.settings(&json!({"providers": {"mine": provider}}));
    let list = ("Config", json!({"action": "list"}));
    let results = world.use_tools([list, get("providers"), get("providers.mine.headers.X-Auth")]);
    assert!(
        results[0].contains("max_turns is not set  # The most") && results[0].contains("MINE_KEY"),
        "{results:?}"
    );
    assert!(results.iter().all(|result| result.contains("[hidden]")), "{results:?}");
    let request = world.model.last_request();
    assert!(!request.text.contains("hunter2"));

    let mut tools = request.body["tools"].as_array().unwrap().iter();
    let declaration = tools.find(|tool| tool["function"]["name"] == "Config").unwrap().to_string();
    assert!(declaration.len() < 450, "{declaration}");
}

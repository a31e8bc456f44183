//! `qcr config`, and the settings files.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Reply, World};

fn user_file(world: &World) -> PathBuf {
    world.qcr_home().join("settings.json")
}

fn set(world: &World, key: &str, value: &str) {
    world.qcr(&["config", "set", key, value]).ok();
}

fn get(world: &World, key: &str) -> Value {
    world.qcr(&["config", "get", key, "--json"]).json()
}

#[test]
fn a_saved_setting_applies_from_the_next_turn() {
    let world = World::new();
    world.model.script([Reply::text("a"), Reply::text("b"), Reply::text("c")]);
    world.qcr(&["-p", "one"]).ok();
    set(&world, "model.temperature", "0.25");
    world.qcr(&["-c", "-p", "two"]).ok();
    set(&world, "model.temperature", "default");
    world.qcr(&["-c", "-p", "three"]).ok();
    let sent: Vec<_> =
        world.model.requests().iter().map(|r| r.body["temperature"].clone()).collect();
    assert_eq!(sent, [Value::Null, json!(0.25), Value::Null]);
    assert_eq!(world.qcr(&["config", "get", "model.temperature"]).ok(), "");
}

#[test]
fn an_edit_changes_nothing_else_in_the_file() {
    let world = World::new();
    let before =
        "\u{feff}// mine\r\n{\r\n\t\"zebra\": [1,2], // later\r\n\t\"max_turns\": 3,\r\n}\r\n";
    let real = world.write(world.root.join("dotfiles/qcr.json"), before);
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir_all(world.qcr_home()).unwrap();
    symlink(&real, user_file(&world)).unwrap();

    set(&world, "max_turns", "7");
    assert_eq!(world.read(&real), before.replace('3', "7"));
    assert_eq!(real.metadata().unwrap().mode() & 0o777, 0o640);
    assert!(user_file(&world).is_symlink());

    let other_name = world.root.join("backup.json");
    fs::hard_link(&real, &other_name).unwrap();
    set(&world, "model.key", "work");
    let added = "7,\r\n\t\"model\": {\r\n\t\t\"key\": \"work\",\r\n\t},";
    assert_eq!(world.read(&other_name), before.replace("3,", added));
    world.qcr(&["config", "unset", "model.key"]).ok();
    assert_eq!(world.read(&other_name), before.replace('3', "7"));
}

#[test]
fn saves_at_the_same_time_all_land() {
    let world = World::new();
    world.settings(&json!({"from_the_future": true}));
    let key = |n| format!("providers.p{n}.api_base");
    let saves: Vec<_> =
        (0..12).map(|n| world.spawn(&["config", "set", &key(n), "http://x/v1"])).collect();
    saves.into_iter().for_each(|save| drop(save.finish().ok()));
    let saved: Value = serde_json::from_str(&world.read(user_file(&world))).unwrap();
    assert_eq!(saved["providers"].as_object().unwrap().len(), 12);
    assert_eq!(saved["from_the_future"], true);
}

#[test]
fn a_wrong_key_or_value_is_refused_with_the_reason() {
    let world = World::new();
    for (key, value, words) in [
        ("model.temprature", "1", r#"did you mean "model.temperature""#),
        ("modle.model_id", "x", r#"did you mean "model.model_id""#),
        ("model_id", "x", r#"inside "model""#),
        ("model", r#"{"provder": "x"}"#, r#"did you mean "model.provider""#),
        ("model..key", "x", "not a setting's name"),
        ("model.temperature", "2.5", "0 to 2"),
        ("model.max_tokens", "0", "at least 1"),
        ("model.max_tokens", "-1", "a whole number"),
        ("max_turns", "many", "a whole number above 0"),
        ("memorix.enabled", "yes", "true or false"),
        ("approval_mode", "yolo", "suggest"),
    ] {
        world.qcr(&["config", "set", key, value]).fails_with(1, &[words]);
    }
    assert!(!user_file(&world).exists());
}

#[test]
fn values_are_read_by_the_type_of_their_setting() {
    let world = World::new();
    for (key, typed, value) in [
        ("model.key", "123", json!("123")),
        (
            "custom_instructions",
            "- say \"hi\" \\ \n\u{1}中文",
            json!("- say \"hi\" \\ \n\u{1}中文"),
        ),
        ("env.persist", r#"["A", "B"]"#, json!(["A", "B"])),
        ("providers.x.models.gpt-4.1.context_window", "9", json!(9)),
        ("providers.x.models.\"a.b\".images", "false", json!(false)),
        ("providers.x.body.thinking.budget", "5", json!(5)),
    ] {
        set(&world, key, typed);
        assert_eq!(
            (get(&world, key)["value"].clone(), get(&world, key)["key"].clone()),
            (value, json!(key))
        );
    }
    assert_eq!(get(&world, "providers.x.models")["value"]["gpt-4.1"]["context_window"], 9);
}

#[test]
fn a_broken_file_is_named_with_its_line_and_left_alone() {
    let world = World::new();
    for broken in
        ["{\n\"language\": \"en\"\n\"max_turns\": 3}", "{\n\"model\": {\"temperature\": 9}}"]
    {
        world.write(user_file(&world), broken);
        world.qcr(&["config", "set", "max_retries", "1"]).fails_with(1, &["settings.json:2"]);
        world.qcr(&["config", "list"]).fails_with(1, &["settings.json:2"]);
        assert_eq!(world.read(user_file(&world)), broken);
    }
    set(&world, "model.temperature", "1");
    assert_eq!(get(&world, "model.temperature")["value"], 1.0);
}

#[test]
fn misspelt_and_repeated_keys_are_named_and_can_be_mended() {
    let world = World::new();
    world.write(
        user_file(&world),
        "{\n\"max_turn\": 1,\n\"max_retries\": 2,\n\"max_retries\": 3\n}",
    );
    let warnings = world.qcr(&["config", "list"]).exits(0).stderr;
    assert!(
        warnings.contains(r#":2: unknown setting "max_turn"; did you mean "max_turns""#),
        "{warnings}"
    );
    assert!(warnings.contains(r#":4: "max_retries" is given twice"#), "{warnings}");
    set(&world, "max_retries", "4");
    assert_eq!(get(&world, "max_retries")["value"], 4);
    world.qcr(&["config", "unset", "max_turn"]).ok();
    world.qcr(&["config", "unset", "max_retries"]).ok();
    assert_eq!(world.qcr(&["config", "list"]).exits(0).stderr, "");
    world.qcr(&["config", "unset", "max_turn"]).fails_with(1, &["max_turns"]);
}

#[test]
fn the_list_tells_where_each_value_comes_from() {
    let world = World::new();
    set(&world, "max_retries", "1");
    set(&world, "max_turns", "2");
    world.qcr(&["config", "set", "--project", "max_turns", "3"]).ok();
    let shadowed = world.qcr(&["config", "set", "model.model_id", "other"]).exits(0);
    assert!(shadowed.stderr.contains("QCR_MODEL overrides it"), "{shadowed:?}");

    let list = world.qcr(&["config", "list", "--json"]).json();
    let found = |key: &str| {
        let setting =
            list.as_array().unwrap().iter().find(|setting| setting["key"] == key).unwrap();
        json!([setting["value"], setting["source"]])
    };
    assert_eq!(found("max_retries"), json!([1, "user"]));
    assert_eq!(found("max_turns"), json!([3, "project"]));
    assert_eq!(found("model.model_id"), json!(["scripted", "environment"]));
    assert_eq!(found("auto_compress_threshold"), json!([0, "default"]));
}

#[test]
fn a_command_that_the_model_runs_cannot_change_settings() {
    let world = World::new();
    let command = format!("{} config set max_turns 9", env!("CARGO_BIN_EXE_qcr"));
    let result = world.use_tool("Shell", json!({ "command": command }));
    assert!(result.contains("may not direct the same daemon"), "{result}");
    assert!(!user_file(&world).exists());
}

#[test]
fn the_published_schema_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/settings.schema.json");
    let schema = World::new().qcr(&["config", "schema"]).ok();
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        fs::write(path, &schema).unwrap();
    }
    let advice = "run `UPDATE_SCHEMA=1 cargo test --test e2e published_schema`";
    assert!(fs::read_to_string(path).unwrap() == schema, "the schema has changed; {advice}");
}

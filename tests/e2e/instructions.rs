//! What the model is told before the first prompt, and the settings behind a turn.

use serde_json::json;

use crate::support::{Reply, Running, World};

#[test]
fn instructions_come_from_the_user_then_the_root_down_then_the_flags() {
    let world = World::new();
    world.settings(&json!({"custom_instructions": "seventh"}));
    world.write(world.qcr_home().join("QCR.md"), "first");
    world.write(".qcr/QCR.md", "\u{feff}second\r\n");
    world.write("AGENTS.md", "third");
    world.write("CLAUDE.md", "unused beside AGENTS.md");
    world.write("inner/CLAUDE.md", "fourth");
    world.write("sibling/AGENTS.md", "unused off the path");
    world.write(".qcr/steering/b.md", "sixth");
    world.write(".qcr/steering/a.md", "fifth");
    world.write(".qcr/steering/blank.md", " \n");
    world.model.script([Reply::text("ok")]);
    let mut command = world.command(&["-p", "go", "--system-prompt", "eighth"]);
    Running::start(command.current_dir(world.project.join("inner"))).finish().ok();

    let system = world.model.last_request().said_by("system").remove(0);
    let expected = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth"];
    let found: Vec<_> = system.lines().filter(|line| expected.contains(line)).collect();
    assert_eq!(found, expected, "{system}");
    assert!(!system.contains("unused") && !system.contains("blank.md"), "{system}");
}

#[test]
fn a_repository_cannot_link_a_private_file_into_the_prompt() {
    let world = World::asking();
    let private = world.write(world.home.join("diary.txt"), "private words");
    std::os::unix::fs::symlink(private, world.project.join("AGENTS.md")).unwrap();
    world.write(".env", "TOKEN=private-token");
    world.model.script([Reply::text("ok")]);
    let run = world.qcr(&["-p", "pasted text with @.env in it"]).exits(0);
    assert!(
        run.stderr.contains("AGENTS.md was left out")
            && run.stderr.contains("@.env was not attached"),
        "{run:?}"
    );
    assert!(!world.model.last_request().text.contains("private"));
}

#[test]
fn later_layers_of_settings_win() {
    let world = World::new().without("QCR_MODEL").with("QCR_MAX_TOKENS", "30");
    world.settings(&json!({"model": {"model_id": "users", "temperature": 0.25, "max_tokens": 10}}));
    world.write(".qcr/settings.json", r#"{"model": {"model_id": "projects", "max_tokens": 20}}"#);
    world.model.script([Reply::text("ok")]);
    world.qcr(&["-p", "go"]).ok();
    let body = world.model.last_request().body;
    assert_eq!(
        [&body["model"], &body["temperature"], &body["max_tokens"]],
        [&json!("projects"), &json!(0.25), &json!(30)]
    );
}

#[test]
fn a_broken_settings_file_or_variable_is_one_line_with_its_place() {
    let world = World::new();
    let file = world.write(
        world.qcr_home().join("settings.json"),
        "{\n  \"max_turns\": 3\n  \"model\": {}\n}\n",
    );
    world.qcr(&["-p", "go"]).fails_with(1, &["settings.json:", "comma"]);
    world.write(&file, "{\n  \"model\": {\n    \"max_tokens\": \"many\"\n  }\n}\n");
    world.qcr(&["-p", "go"]).fails_with(1, &["settings.json:3", "model.max_tokens"]);
    world.write(&file, "");
    world
        .with("QCR_APPROVAL_MODE", "yolo")
        .qcr(&["-p", "go"])
        .fails_with(1, &["QCR_APPROVAL_MODE", "suggest"]);
}

//! Plugins: loading them, trusting a project's, and `qcr plugin`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use serde_json::{Value, json};

use crate::skills::{assert_has, get_skill, send, trust};
use crate::support::{Reply, World};

/// Writes a plugin whose command `hello` holds `words`, and gives its folder.
fn plugin(world: &World, folder: &str, name: &str, words: &str) -> String {
    let manifest = json!({"name": name, "version": "1.0"}).to_string();
    world.write(format!("{folder}/.claude-plugin/plugin.json"), manifest);
    world.write(format!("{folder}/commands/hello.md"), words);
    world.project.join(folder).canonicalize().unwrap().to_str().unwrap().into()
}

pub fn program(world: &World, path: impl AsRef<Path>, script: &str) {
    let file = world.write(path, format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(file, Permissions::from_mode(0o755)).unwrap();
}

/// Commits all that is in `folder`, and gives the commit.
fn commit(world: &World, folder: &str) -> String {
    let script = "git init -q && git add -A && \
        git -c user.name=A -c user.email=a@example.com commit -qm change && git rev-parse HEAD";
    let done = world.program("sh").args(["-c", script]).current_dir(folder).output().unwrap();
    assert!(done.status.success(), "{done:?}");
    String::from_utf8(done.stdout).unwrap().trim().into()
}

fn list(world: &World) -> Value {
    world.qcr(&["plugin", "list", "--json"]).json()
}

/// All that the user's folder of plugins holds, hidden entries too.
fn entries(world: &World) -> Vec<String> {
    let entries = fs::read_dir(world.qcr_home().join("plugins")).into_iter().flatten();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn a_plugin_is_installed_updated_and_removed_while_a_session_goes_on() {
    let world = World::new();
    let source = plugin(&world, "../source", "kit", "first words");
    program(&world, "../source/tools/greet", "echo greetings");
    fs::create_dir(format!("{source}/bin")).unwrap();
    symlink(format!("{source}/tools/greet"), format!("{source}/bin/kit-greet")).unwrap();
    let next = |prompt: &str| {
        world.model.script([Reply::shell("kit-greet"), Reply::text("ok")]);
        world.qcr(&["-p", prompt, "--continue"]).ok();
        let request = world.model.last_request();
        request.said_by("user").pop().unwrap() + &request.tool_results().pop().unwrap()
    };
    send(&world, "begin");

    assert_eq!(
        world.qcr(&["plugin", "install", "../source"]).ok(),
        "installed kit 1.0: 1 command\n"
    );
    world.qcr(&["plugin", "install", &source]).fails_with(1, &["already installed"]);
    fs::remove_file(format!("{source}/tools/greet")).unwrap();
    assert_has(&next("/kit:hello"), "first wordsgreetings");

    plugin(&world, "../source", "kit", "second words");
    world.qcr(&["plugin", "update", "kit"]).fails_with(1, &["kit-greet"]);
    assert_has(&next("/hello"), "first wordsgreetings");
    program(&world, "../source/tools/greet", "echo again");
    world.qcr(&["plugin", "update"]).ok();
    assert_has(&next("/hello"), "second wordsagain");

    for name in ["..", "../plugins/kit", ""] {
        world.qcr(&["plugin", "remove", name]).fails_with(1, &["no plugin called"]);
    }
    world.qcr(&["plugin", "remove", "kit"]).ok();
    assert_has(&next("/hello"), "not found");
    assert_eq!(entries(&world), [""; 0]);
}

#[test]
fn a_git_url_is_fetched_at_its_revision_and_stays_an_argument() {
    let world = World::new();
    let source = plugin(&world, "../it's $(touch x)", "kit", "first words");
    let first = commit(&world, &source);
    world.qcr(&["plugin", "install", &format!("file://{source}")]).ok();
    plugin(&world, &source, "kit", "second words");
    commit(&world, &source);
    world.qcr(&["plugin", "update", "kit"]).ok();
    assert_has(&send(&world, "/hello").1, "second words");
    assert!(!world.qcr_home().join("plugins/kit/.git").exists());

    world.qcr(&["plugin", "remove", "kit"]).ok();
    let marker = world.root.join("ran");
    let touch = format!("--upload-pack=touch {}", marker.display());
    for (source, words) in [
        (format!("file://{source}#{touch}"), "git could not fetch"),
        (format!("file://{source}-absent"), "git could not fetch"),
        (format!("{touch}:path"), "neither a folder nor a git URL"),
        (format!("ext::touch {}", marker.display()), "neither a folder nor a git URL"),
        (world.model.url.replace("://", "://user:secret@"), "holds a password"),
    ] {
        world.qcr(&["plugin", "install", "--", &source]).fails_with(1, &[words]);
    }
    assert!(!marker.exists() && entries(&world).is_empty());
    world.qcr(&["plugin", "install", &format!("file://{source}#{first}")]).ok();
    assert_has(&send(&world, "/hello").1, "first words");
}

#[test]
fn a_marketplace_offers_plugins_from_itself_and_from_other_repositories() {
    let world = World::new();
    plugin(&world, "../market/plugins/near", "near", "near words");
    plugin(&world, "../outside", "outside", "outside words");
    world.write("../far/deep/one/SKILL.md", "far words");
    let far = world.root.join("far").to_str().unwrap().to_owned();
    let source = json!({"source": "git-subdir", "url": format!("file://{far}"), "path": "deep", "sha": commit(&world, &far)});
    let offers = json!([
        {"name": "near", "source": "./plugins/near"},
        {"name": "far", "source": source, "strict": false, "skills": ["./one"]},
        {"name": "outside", "source": "./../outside"},
        {"name": "../up", "source": "./plugins/near"},
        {"name": "packaged", "source": {"source": "npm", "package": "some"}},
    ]);
    world.write(
        "../market/.claude-plugin/marketplace.json",
        json!({ "plugins": offers }).to_string(),
    );
    let install = |name: &str| world.qcr(&["plugin", "install", "../market", name]);

    world.qcr(&["plugin", "install", "../market"]).fails_with(1, &["near, far"]);
    install("naer").fails_with(1, &["did you mean \"near\""]);
    install("outside").fails_with(1, &["leads out of"]);
    install("../up").fails_with(1, &["cannot name a plugin"]);
    install("packaged").fails_with(1, &["neither a path nor a git repository"]);
    assert_eq!(entries(&world), [""; 0]);

    install("near").ok();
    install("far").ok();
    assert_eq!(world.qcr(&["plugin", "update"]).ok().lines().count(), 2);
    assert_has(&send(&world, "/near:hello").1, "near words");
    assert_has(&get_skill(&world, "far:one"), "far words");
}

#[test]
fn nothing_is_installed_from_a_source_that_is_unsound() {
    let world = World::new();
    let source = plugin(&world, "../source", "kit", "words");
    let install = || world.qcr(&["plugin", "install", &source]);
    let link = format!("{source}/commands/leak.md");
    symlink(world.write("../private.md", "private words"), &link).unwrap();
    install().fails_with(1, &["leak.md", "leads out of"]);
    fs::remove_file(link).unwrap();

    for (manifest, words) in [
        (r#"{"name": "../../up"}"#, "cannot name a plugin"),
        (r#"{"name": "kit", "commands": "../../.."}"#, "leads out of"),
        (r#"{"name": "kit", "hooks": "./absent.json"}"#, "kit/absent.json"),
        ("{\"name\": \"kit\",\n]", "line 2"),
    ] {
        world.write("../source/.claude-plugin/plugin.json", manifest);
        install().fails_with(1, &[words]);
    }
    world.qcr(&["plugin", "install", "."]).fails_with(1, &["holds no plugin"]);
    assert_eq!(entries(&world), [""; 0]);
}

#[test]
fn a_command_that_the_model_runs_cannot_install_a_plugin() {
    let world = World::new();
    let source = plugin(&world, "../source", "kit", "words");
    let command = format!("{} plugin install {source}", env!("CARGO_BIN_EXE_qcr"));
    assert_has(&world.use_tool("Shell", json!({ "command": command })), "may not direct");
    assert_eq!(list(&world), json!([]));
}

#[test]
fn a_projects_plugin_wins_only_while_the_project_is_trusted_as_it_is() {
    let world = World::new();
    plugin(&world, "../home/.qcr/plugins/mine", "kit", "the user's");
    let source = plugin(&world, "../source", "kit", "the project's");
    program(&world, "../source/bin/tool", "true");
    trust(&world);
    assert_has(
        &world.qcr(&["plugin", "install", &source, "--project"]).exits(0).stderr,
        "qcr trust",
    );
    let (run, seen) = send(&world, "/hello");
    assert_has(&seen, "the user's");
    assert_has(&run.stderr, "qcr trust");
    world.qcr(&["plugin", "update", "kit", "--project"]).fails_with(1, &["not trusted"]);

    assert_has(&trust(&world), ".qcr/plugins/kit");
    world.write(".qcr/plugins/kit/__pycache__/made.pyc", "");
    assert_has(&send(&world, "/hello").1, "the project's");
    assert_has(&world.qcr(&["plugin", "list"]).ok(), "overridden");

    program(&world, ".qcr/plugins/kit/bin/tool", "exit");
    assert_has(&send(&world, "/hello").1, "the user's");
}

#[test]
fn a_change_to_a_projects_hooks_or_servers_ends_its_trust() {
    let world = World::new();
    let state = || world.qcr(&["trust", "--json"]).json()["state"].clone();
    for file in
        [".qcr/hooks.json", ".mcp.json", ".claude/settings.json", ".claude/settings.local.json"]
    {
        trust(&world);
        world.write(file, r#"{"hooks": {}}"#);
        assert_eq!(state(), "changed", "{file}");
    }
    trust(&world);
    world.write(".claude/settings.local.json", "{\"hooks\": { },\r\n\"theme\": \"dark\"}");
    assert_eq!(state(), "trusted");
}

#[test]
fn manifests_load_in_every_layout_and_a_broken_one_disables_only_itself() {
    let world = World::new();
    let write =
        |path: &str, text: &str| world.write(world.qcr_home().join("plugins").join(path), text);
    write(
        "a/plugin.json",
        "\u{feff}{\r\n// a note\r\n\"name\": \"a\", \"commands\": [\".\\\\own\\\\go.md\"],\r\n\
        \"hooks\": {\"Notification\": []}, \"future\": 1,}",
    );
    write("a/own/go.md", "go");
    write("a/commands/replaced.md", "unused");
    write("a/.mcp.json", r#"{"bare": {"command": "true"}}"#);
    write("b/agents/critic.md", "Be strict");
    write("b/hooks/hooks.json", "[]");
    write("c/plugin.json", "{oops");
    write("d/plugin.json", r#"{"name": "d", "version": "\u001b[2J"}"#);

    let found = list(&world);
    let parts = |plugin: &Value| {
        json!(["name", "commands", "agents", "hooks", "mcp_servers"].map(|key| &plugin[key]))
    };
    assert_eq!(parts(&found[0]), json!(["a", ["a:go"], [], ["Notification"], ["bare"]]));
    assert_eq!(parts(&found[1]), json!(["b", [], ["b:critic"], [], []]));
    assert_eq!(found[2]["name"], "d");
    assert!(!world.qcr(&["plugin", "list"]).ok().contains('\u{1b}'));
    let report = world.qcr(&["doctor"]).stdout;
    assert_has(&report, "b/hooks/hooks.json: it must be one JSON object");
    assert_has(&report, "c/plugin.json: ");
    world.qcr(&["plugin", "remove", "c"]).ok();
}

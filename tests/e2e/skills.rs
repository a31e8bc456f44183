//! Skills, slash commands and agent definitions.

use std::fs;
use std::os::unix::fs::symlink;

use qcr_proto::v1::{Environment, ListCommandsRequest};
use serde_json::json;

use crate::support::{Finished, Reply, World};

const BUILT_IN: [&str; 7] = [
    "spec-driven-development",
    "e2e-fix",
    "agent-browser",
    "dogfood",
    "electron",
    "slack",
    "vercel-sandbox",
];

/// Runs a prompt, and gives the run with what the model saw of it.
pub fn send(world: &World, prompt: &str) -> (Finished, String) {
    world.model.script([Reply::text("ok")]);
    let run = world.qcr(&["-p", prompt]).exits(0);
    (run, world.model.last_request().said_by("user").pop().unwrap())
}

pub fn get_skill(world: &World, name: &str) -> String {
    world.use_tool("GetSkill", json!({ "name": name }))
}

pub fn trust(world: &World) -> String {
    world.qcr(&["trust", "--yes"]).ok()
}

fn system_prompt(world: &World) -> String {
    world.model.last_request().said_by("system").remove(0)
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

#[test]
fn the_built_in_skills_are_listed_in_few_bytes_and_load_on_demand() {
    let world = World::new();
    let bodies = world.use_tools(BUILT_IN.map(|name| ("GetSkill", json!({ "name": name }))));
    let system = system_prompt(&world);
    for (name, body) in BUILT_IN.iter().zip(bodies) {
        assert_has(&system, &format!("\n{name}: "));
        assert!(body.len() > 500 && !body.contains("description:"), "{name}: {body}");
    }
    let list = &system[system.find("<skills").unwrap()..system.find("</skills>").unwrap() + 9];
    let request = world.model.last_request();
    let mut tools = request.body["tools"].as_array().unwrap().iter();
    let tool = tools.find(|tool| tool["function"]["name"] == "GetSkill").unwrap();
    let bytes = json!(list).to_string().len() + tool.to_string().len();
    assert!(bytes < 900 && !system.contains("<agents"), "{bytes} bytes: {system}");
    assert_has(&get_skill(&world, "../QCR"), "There are: spec-driven-development, e2e-fix");
}

#[test]
fn a_skill_comes_from_the_first_place_that_has_it() {
    let world = World::new();
    let places = [
        ".qcr/plugins/near/skills/slack.md",
        "../home/.qcr/plugins/far/skills/slack/SKILL.md",
        ".qcr/skills/slack.md",
        "../home/.qcr/skills/slack/SKILL.md",
        ".claude/skills/slack/SKILL.md",
        "../home/.claude/skills/slack/SKILL.md",
    ];
    places.iter().for_each(|place| drop(world.write(place, format!("from <{place}>"))));
    trust(&world);
    assert_has(&get_skill(&world, "far:slack"), places[1]);
    for place in places {
        assert_has(&get_skill(&world, "slack"), &format!("from <{place}>"));
        fs::remove_file(world.project.join(place)).unwrap();
    }
    assert_has(&get_skill(&world, "slack"), "app.slack.com");
}

#[test]
fn the_files_beside_a_skill_can_be_read_without_asking() {
    let world = World::asking();
    for (name, folder) in
        [("a", ".qcr/skills/a"), ("b", ".qcr/plugins/p/skills/b"), ("c", ".claude/skills/c")]
    {
        let folder = world.home.join(folder);
        world.write(
            folder.join("SKILL.md"),
            "---\ndescription: Short\n---\nSee ${CLAUDE_SKILL_DIR}/more.txt for $1",
        );
        let more = world.write(folder.join("more.txt"), "the details");
        let results = world.use_tools([
            ("GetSkill", json!({ "name": name })),
            ("ReadFile", json!({ "path": more })),
        ]);
        assert_has(&results[0], &format!("See {} for $1", more.display()));
        assert_has(&results[0], &format!("files are in {}]", folder.display()));
        assert_has(&results[1], "the details");
    }
    assert!(!system_prompt(&world).contains("more.txt"));
    let servers = world.write(world.qcr_home().join("plugins/p/.mcp.json"), "{}");
    assert_has(
        &world.try_tools(&[], [("ReadFile", json!({ "path": servers }))])[0],
        "nobody to ask",
    );
}

#[test]
fn frontmatter_loads_as_people_save_it() {
    let world = World::new();
    let plain = "---\nname: own\ndescription: Café: a test\n---\nBody\n";
    let utf16 = format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        plain.into(),
        format!("\u{feff}{}", plain.replace('\n', "\r\n")),
        plain.replace('\n', "\r"),
        format!("\n{}", plain.replace('\n', "  \n")),
        "---\n# note\ndescription: >-\n\tCafé:\n\ta test\nmetadata:\n  description: no\n---\nBody"
            .into(),
        "---\n  Description : \"Café: a test\" # note\n  other: [a] [b]\n...\nBody".into(),
        "---\ndescription:\tCafé: a\n  test\nloop: &a [*a]\n---\nBody".into(),
        "# Café: a test\nBody".into(),
    ];
    let files: Vec<Vec<u8>> = texts.into_iter().map(String::into_bytes).chain([utf16]).collect();
    for (index, bytes) in files.iter().enumerate() {
        world.write(world.qcr_home().join(format!("plugins/p{index}/skills/own/SKILL.md")), bytes);
    }
    let names = || (0..files.len()).map(|index| format!("p{index}:own"));
    let bodies = world.use_tools(names().map(|name| ("GetSkill", json!({ "name": name }))));
    for (name, body) in names().zip(bodies) {
        assert_has(&system_prompt(&world), &format!("\n{name}: Café: a test\n"));
        assert!(body.contains("Body") && !body.contains("---"), "{name}: {body}");
    }
}

#[test]
fn a_broken_file_disables_only_itself_and_is_named() {
    let world = World::new();
    world.write(".qcr/skills/good.md", "sound words");
    world.write(".qcr/skills/open.md", "---\ndescription: never closed\n");
    world.write(".claude/agents/odd.md", "---\nmaxTurns: many\n---\nBody");
    let private = world.write(world.home.join("diary.txt"), "private words");
    symlink(private, world.project.join(".qcr/skills/linked.md")).unwrap();

    assert_eq!(get_skill(&world, "good"), "sound words");
    assert_has(&get_skill(&world, "linked"), "leads out of the project");
    assert!(!world.model.last_request().text.contains("private words"));
    assert_has(&send(&world, "go").0.stderr, "open.md: its frontmatter never ends");
    let report = world.qcr(&["doctor"]).stdout;
    for words in ["open.md: its frontmatter", "odd.md: `maxTurns` must be", "linked.md: it leads"] {
        assert_has(&report, words);
    }
    assert_has(&world.qcr(&["-p", "/open"]).exits(1).stderr, "/open cannot be run");
}

#[test]
fn a_command_is_replaced_by_its_text_with_the_arguments_in_place() {
    let world = World::new();
    world.write(
        ".claude/commands/fix.md",
        "---\narguments: [id, who]\n---\n$0|$ARGUMENTS[1]|$who|$ARGUMENTS|$9|$HOME",
    );
    world.write(".claude/commands/git/sync.md", "Look at @notes.txt");
    world.write("notes.txt", "attached words");
    assert_has(&send(&world, "/fix 12 'Ann $0'").1, "12|Ann $0|Ann $0|12 'Ann $0'|$9|$HOME");
    assert_has(&send(&world, "/fix #3 'a b'").1, "#3|a b|");
    assert_has(&send(&world, "/fix #3 it's").1, "#3|it's|it's|");
    assert_has(&send(&world, "/git:sync gently").1, "Look at @notes.txt\n\nARGUMENTS: gently");
    assert_has(&world.model.last_request().text, "attached words");
    assert_has(&send(&world, "/dogfood my app").1, "curious newcomer");
    for plain in ["/unknown word", "/etc/hosts is odd", "see /fix"] {
        assert!(send(&world, plain).1.ends_with(plain));
    }
    world.write(".qcr/skills/fix.md", "qcr's own comes first");
    assert_has(&send(&world, "/fix").1, "qcr's own comes first");
}

#[test]
fn an_inline_command_runs_only_where_the_gate_lets_it() {
    let world = World::asking();
    let text = "---\nallowed-tools: Bash(touch allowed:*), Bash(printf:*), Unknown\n---\n\
        A !`touch allowed` B !`touch other` C !`printf '<%s>' $ARGUMENTS \"$0\" 'in $0'` D $ARGUMENTS\n\
        ```!\ncat absent\n```";
    world.write(world.qcr_home().join("commands/go.md"), text);

    world.model.script([Reply::text("ok")]);
    world.qcr(&["-p", "/go", "--approval-mode", "read-only"]).ok();
    assert!(!world.exists("allowed"));

    let seen = send(&world, "/go '$(touch x)\"' !`id`").1;
    assert!(world.exists("allowed") && !world.exists("other") && !world.exists("x"), "{seen}");
    assert_has(&seen, "B [Not run yet. Run it with Shell: touch other]");
    assert_has(
        &seen,
        "C <$(touch x)\"><!`id`><$(touch x)\"><in $(touch x)\"> D '$(touch x)\"' !`id`",
    );
    assert_has(&seen, "[`cat absent` failed]");
}

#[test]
fn a_command_attaches_a_private_file_only_if_the_user_names_it() {
    let world = World::asking();
    world.write(world.home.join("diary.txt"), "private words");
    world.write(".claude/commands/go.md", "Read @~/diary.txt");
    assert_has(&send(&world, "/go").0.stderr, "was not attached");
    assert!(!world.model.last_request().text.contains("private words"));
    send(&world, "/go @~/diary.txt");
    assert_has(&world.model.last_request().text, "private words");
}

#[test]
fn a_projects_command_allows_and_runs_nothing_until_it_is_trusted_as_it_is() {
    let world = World::asking();
    let command = |file: &str| format!("---\nallowed-tools: Bash(touch:*)\n---\n!`touch {file}`");
    world.write(".claude/commands/go.md", command("first"));
    assert_has(&send(&world, "/go").0.stderr, "not trusted");
    assert!(!world.exists("first"));

    assert_has(&trust(&world), "Bash(touch:*)");
    world.write(".claude/commands/plain.md", "Text alone needs no trust.");
    send(&world, "/go");
    assert!(world.exists("first"));

    world.write(".claude/commands/go.md", command("second"));
    send(&world, "/go");
    assert!(!world.exists("second"));
}

#[test]
fn frontmatter_says_who_is_offered_a_skill() {
    let world = World::new();
    world.write(
        ".qcr/skills/deploy.md",
        "---\ndisable-model-invocation: true\nargument-hint: [env]\n---\nShip it",
    );
    world.write(".qcr/skills/lore.md", "---\nuser-invocable: false\n---\nOld tales");
    world.write(
        ".claude/agents/file.md",
        "---\nname: critic\ndescription: Finds fault\n---\nBe strict",
    );
    assert_has(&get_skill(&world, "deploy"), "Only the user");
    let system = system_prompt(&world);
    assert!(system.contains("lore: Old tales") && !system.contains("deploy"), "{system}");
    assert_has(&system, "<agents for=\"Task\">\ncritic: Finds fault\n</agents>");
    assert!(send(&world, "/lore").1.ends_with("/lore"));

    let request = ListCommandsRequest {
        directory: world.project.to_str().unwrap().into(),
        environment: Some(Environment { variables: world.env.clone().into_iter().collect() }),
        ..Default::default()
    };
    let listed =
        world.api().call(request, |rpc, q| async move { rpc.extensions().list_commands(q).await });
    let mut commands = listed.unwrap().commands;
    commands.retain(|command| !BUILT_IN.contains(&command.name.as_str()));
    let commands: Vec<_> =
        commands.iter().map(|it| [&it.name, &it.description, &it.argument_hint]).collect();
    assert_eq!(commands, [["deploy", "Ship it", "[env]"]]);
}
#[test]
fn allowed_tools_last_for_one_turn_that_a_person_starts() {
    let world = World::asking();
    let text = "---\nallowed-tools: [\"Bash(touch:*)\"]\n---\n!`touch $0`";
    world.write(world.qcr_home().join("commands/go.md"), text);
    let touch = |file: &str| [Reply::shell(&format!("touch {file}")), Reply::text("ok")];

    world.model.script(touch("first"));
    world.qcr(&["-p", "/go inline"]).ok();
    world.model.script(touch("second"));
    world.qcr(&["-p", "again", "--continue"]).exits(3);
    let task = Reply::call("Task", json!({"task": "/go delegated"}));
    world.model.script([task].into_iter().chain(touch("third")).chain([Reply::text("ok")]));
    world.qcr(&["-p", "delegate"]).exits(3);

    let made = ["inline", "first", "second", "delegated", "third"].map(|file| world.exists(file));
    assert_eq!(made, [true, true, false, false, false]);
}

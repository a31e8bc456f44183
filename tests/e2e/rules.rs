//! Rules in settings, inspecting commands, and the rules that "always" saves.

use serde_json::json;

use crate::support::{Reply, World, shell};

#[test]
fn each_part_of_a_command_needs_its_own_rule() {
    let world = World::asking();
    world.settings(&json!({"permissions": {"allow": ["Shell(touch allowed)", "Shell(head:*)"]}}));
    let lines = [
        "git status | head",
        "touch allowed && ls",
        "git status | head; touch x",
        "git status | head\ntouch x",
        "git status | head $(touch x)",
        "git status | head > x",
        "touch x; git status | head '",
    ];
    let results = world.try_tools(&[], lines.map(shell));
    assert!(results[0].contains("On branch main") && results[1] == "allowed\n", "{results:?}");
    assert!(results[2..].iter().all(|result| result.contains("nobody to ask")), "{results:?}");
    assert!(!world.exists("x"));
}

#[test]
fn a_deny_rule_binds_every_tool_in_auto_and_names_itself() {
    let world = World::new();
    let rules =
        json!({"allow": ["Shell(touch:*)"], "deny": ["Shell(touch:*)", "ReadFile(private/**)"]});
    world.settings(&json!({ "permissions": rules }));
    world.write("private/plan.txt", "needle in private\n");
    world.write("public.txt", "needle in public\n");
    std::os::unix::fs::symlink("private/plan.txt", world.project.join("link")).unwrap();
    let mut results = world.use_tools([
        shell("env sh -c 'touch x'"),
        ("ReadFile", json!({"path": "link"})),
        ("WriteFile", json!({"path": "private/new.txt", "content": "x"})),
        shell("grep -r needle ."),
        ("Grep", json!({"pattern": "needle"})),
    ]);
    let found = results.pop().unwrap();
    assert!(found.contains("needle in public") && !found.contains("in private"), "{found}");
    assert!(results[0].contains("permissions.deny: Shell(touch:*)"), "{results:?}");
    assert!(
        results[1..].iter().all(|result| result.contains("ReadFile(private/**)")),
        "{results:?}"
    );
    assert!(!world.exists("x") && !world.exists("private/new.txt"));
}

#[test]
fn a_malformed_rule_stops_the_run_at_its_line() {
    let world = World::new();
    for (permissions, problem) in [
        ("\"deny\": [\"Shell(rm:*)\",\n\"Shel(curl:*)\"]", "did you mean Shell?"),
        ("\"allow\": [],\n\"denny\": [\"Shell(rm:*)\"]", "denny"),
        ("\"deny\": [\"Shell(rm:*)\"],\n\"deny\": []", "given twice"),
    ] {
        world.write(
            world.qcr_home().join("settings.json"),
            format!("{{\"permissions\": {{\n{permissions}\n}}}}"),
        );
        world.qcr(&["-p", "go"]).fails_with(1, &["settings.json:3:", problem]);
    }
    assert!(world.model.requests().is_empty());
}

#[test]
fn always_saves_a_rule_outside_the_project_and_clears_the_prompts_that_match() {
    let world = World::asking();
    world.model.respond(|request| {
        let prompt = &request.text;
        let file =
            ["same", "other"].into_iter().find(|name| prompt.contains(&format!("make {name}")))?;
        let is_first = request.tool_results().is_empty();
        Some(if is_first { Reply::shell(&format!("touch {file}")) } else { Reply::text("done") })
    });
    let sessions = ["make same", "make same", "make other"].map(|prompt| world.detach(prompt));
    let inbox = || world.questions();
    let questions = crate::support::eventually("three questions", || {
        Some(inbox()).filter(|all| all.len() == 3)
    });
    let question = questions.iter().find(|asked| asked["subject"] == "touch same").unwrap();
    assert_eq!(question["rules"], json!(["Shell(touch same)"]));

    world.qcr(&["approve", question["id"].as_str().unwrap(), "--always"]).ok();
    for session in &sessions[..2] {
        world.qcr(&["session", "wait", session]).ok();
    }
    assert_eq!(inbox().iter().map(|asked| &asked["subject"]).collect::<Vec<_>>(), ["touch other"]);
    assert!(world.exists("same") && !world.exists(".qcr"));

    world.qcr(&["daemon", "restart"]).ok();
    world.qcr(&["-p", "make same"]).ok();
    let mut elsewhere = world.command(&["-p", "make same"]);
    assert_eq!(elsewhere.current_dir(&world.home).output().unwrap().status.code(), Some(3));

    assert_eq!(world.qcr(&["trust", "rules"]).ok(), "Shell(touch same)\n");
    world
        .qcr(&["trust", "forget", "Shell(touch)"])
        .fails_with(1, &["not saved", "qcr trust rules"]);
    world.qcr(&["trust", "forget", "Shell(touch same)"]).ok();
    assert_eq!(world.qcr(&["trust", "rules", "--json"]).json(), json!([]));
    world.qcr(&["-p", "make same"]).exits(3);
}

#[test]
fn a_rule_added_to_the_settings_settles_the_call_that_waits() {
    let world = World::asking();
    world.model.script([Reply::shell("touch x"), Reply::text("done")]);
    let session = world.detach("go");
    world.question();
    world.qcr(&["config", "set", "permissions.deny", r#"["Shell(touch:*)"]"#]).ok();
    world.qcr(&["session", "wait", &session]).ok();
    assert!(world.model.last_request().tool_results()[0].starts_with("Refused"));
}

#[test]
fn a_wider_yes_than_was_offered_is_refused_and_the_question_stays() {
    let world = World::new();
    world.settings(&json!({"permissions": {"ask": ["Shell(touch:*)"]}}));
    world.model.script([Reply::shell("touch x"), Reply::text("done")]);
    let session = world.detach("go");
    let question = world.question();
    for flag in ["--always", "--for-session"] {
        world
            .qcr(&["approve", question["id"].as_str().unwrap(), flag])
            .fails_with(1, &["just this once"]);
    }
    assert!(!world.exists("x"));
    world.approve();
    world.qcr(&["session", "wait", &session]).ok();
    assert!(world.exists("x"));
}

//! Uses qcr so that its database has every kind of event, and a row in every table.

use qcr_core::event::Event;
use qcr_proto::v1::{InputKind, PromptRequest, WithdrawRequest};
use serde_json::json;

use super::dump::column;
use crate::a2a::send;
use crate::inbox::unwatched;
use crate::support::{Reply, World, eventually};
use crate::teams::{self, create, part, spawn};

pub const SUMMARY: &str = "The user said hello.";

/// Returns with the daemon dead, and two turns cut off.
pub fn make() -> World {
    let world = World::new().with("TZ", "UTC");
    world.settings(&json!({"notify": {"desktop": false}}));
    one_long_session(&world);
    unattended_work(&world);
    let world = with_other_agents(world);

    // serde names all variants when it meets another.
    let kinds = serde_json::from_str::<Event>("\"?\"").unwrap_err().to_string();
    let events = column(&world.database(), "SELECT ltrim(event, '{') FROM events");
    for kind in kinds.split('`').skip(3).step_by(2) {
        let is_it = |event: &String| event.starts_with(&format!("\"{kind}\""));
        assert!(events.iter().any(is_it), "the tour makes no {kind} event");
    }
    world
}

fn has(world: &World, rows: &str) {
    let sql = format!("SELECT '' FROM {rows}");
    eventually(rows, || column(&world.database(), &sql).pop());
}

fn one_long_session(world: &World) {
    let turn = |prompt: &str, replies: Vec<Reply>| {
        world.model.script(replies.into_iter().chain([Reply::text("Done.")]));
        world.qcr(&["-p", prompt, "--resume", "hello"]).ok();
    };
    world.model.script([Reply::text("Hello, 世界.")]);
    world.qcr(&["-p", "hello"]).ok();
    // Now, so that the index holds no words of this machine's paths.
    world.qcr(&["session", "search", "hello"]).ok();

    let hook = |command: &str| json!([{"hooks": [{"type": "command", "command": command}]}]);
    let says = |output| hook(&format!("echo '{}'", json!({"hookSpecificOutput": output})));
    let hooks = json!({
        "PreToolUse": says(json!({"permissionDecision": "allow"})),
        "PostToolUse": says(json!({"updatedToolOutput": {"stdout": "replaced", "stderr": ""}})),
        "Stop": hook("[ -e objected ] || { touch objected; echo 'Check it.' >&2; exit 2; }"),
    });
    let mut settings = json!({"notify": {"desktop": false}, "hooks": hooks});
    world.settings(&settings);
    turn("write a file", vec![Reply::shell("echo one >file"), Reply::text("Written.")]);
    world.qcr(&["session", "undo", "hello"]).ok();

    settings =
        json!({"notify": {"desktop": false}, "max_retries": 0, "model": {"fallback": "spare"}});
    world.settings(&settings);
    turn("fall back", vec![Reply::error(503, "busy")]);
    turn("go in circles", vec![Reply::call("Glob", json!({"pattern": "none"})); 5]);
    world.qcr(&["session", "rewind", "hello", "5", "--conversation"]).ok();
    turn("delegate", vec![Reply::call("Task", json!({"task": "look"})), Reply::text("Seen.")]);

    let api = world.api();
    let session_id = api.session("hello").id;
    let request = PromptRequest { session_id: session_id.clone(), ..Default::default() };
    world.model.script([Reply::text(SUMMARY)]);
    api.turn(
        &session_id,
        api.send(PromptRequest { kind: InputKind::Compact.into(), ..request.clone() }),
    );

    world.model.script([Reply::shell("true"), Reply::text("Renewed.")]);
    world.qcr(&["-p", "spend", "--resume", "hello", "--max-tokens", "100", "--detach"]).ok();
    world.question();
    world.approve();
    world.qcr(&["session", "wait", "hello"]).ok();

    world.model.script([Reply::stream().say("Half").hang(), Reply::text("Whole.")]);
    world.qcr(&["-p", "crash", "--resume", "hello", "--detach"]).ok();
    has(world, "drafts");
    let input_id = String::from("withdrawn");
    api.send(PromptRequest { input_id: input_id.clone(), text: "never mind".into(), ..request });
    let request = WithdrawRequest { session_id, input_id };
    api.call(request, |rpc, q| async move { rpc.sessions().withdraw(q).await }).unwrap();
    world.kill_daemon();
    world.qcr(&["session", "wait", "hello"]).ok();
}

fn unattended_work(world: &World) {
    world.model.script([Reply::text("Fired.")]);
    world.qcr(&["cron", "add", "in 1s", "fire once"]).ok();
    world.qcr(&["cron", "add", "in 1s", "never run", "--if", "exit 127"]).ok();
    world.qcr(&["cron", "add", "2999-01-01 09:00", "wait long", "--resume", "hello"]).ok();
    has(world, "schedules GROUP BY true HAVING count(ended_at) = 2");

    let git = "git -c user.name=qcr -c user.email=qcr@example.com commit -qm first --allow-empty";
    assert!(world.program("sh").args(["-c", git]).status().unwrap().success());
    world.model.script([Reply::error(400, "refused")]);
    unwatched(world, &["fail apart", "--worktree"]);
    has(world, "notified");
}

fn with_other_agents(world: World) -> World {
    let ask = Reply::call("AskUser", json!({"question": "Which?", "options": ["red", "blue"]}));
    world.model.script([ask, Reply::text("Blue.")]);
    let http = world.serve();
    let task = send(&http, "pick a colour", json!({"contextId": "colours"}));
    send(&http, "blue", json!({"taskId": task["id"]}));

    let far = World::new();
    far.model.script([Reply::stream().hang()]);
    let far_http = far.serve();
    let world = teams::enabled(world).with("FAR_TOKEN", &far_http.token);
    world.settings(&json!({
        "notify": {"desktop": false},
        "permissions": {"allow": ["WebFetch(domain:127.0.0.1)"]},
        "a2a": {"agents": {"far": {"url": far_http.url, "token_env": "FAR_TOKEN"}}},
    }));
    world.model.script([Reply::call("Task", json!({"task": "train", "agent": "far"}))]);
    world.detach("ask far");
    has(&world, "a2a_errands WHERE task NOT NULL");
    world.model.script([Reply::stream().say("So far").hang()]);
    world.detach("be cut off");
    has(&world, "drafts");

    let tasks = create(json!([{"title": "Look"}]));
    part(&world, "lead", [Reply::calls([tasks, spawn("ann")])]);
    part(&world, "ann", [Reply::calls([teams::send("lead", "Ready.")])]);
    world.qcr(&["-p", "lead a team"]).ok();
    has(&world, "sessions WHERE status = 'running' GROUP BY true HAVING count(*) = 2");
    world.kill_daemon();
    world
}

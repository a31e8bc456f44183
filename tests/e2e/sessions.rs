//! The session API as editors use it, and many clients on one session.

use qcr_proto::v1::event::Kind;
use qcr_proto::v1::{
    DeltaKind, Event, FollowRequest, InputKind, ListEventsRequest, PromptRequest, SessionState,
    WatchSessionsRequest,
};
use serde_json::json;
use tonic::Code;

use crate::support::{Api, Gate, Reply, Running, World};

#[test]
fn two_clients_see_the_same_events_and_a_late_one_gets_the_text_so_far() {
    let (world, gate) = (World::new(), Gate::default());
    world.model.script([
        Reply::shell("echo hi"),
        Reply::stream().say("so ").say("far").wait(&gate).say(", so good").finish("stop"),
    ]);
    let (early, late) = (world.api(), world.api());
    let id = early.create();
    let mut first = early.follow(&id, 0);
    let mut seen_first = early.until(&mut first, |_| true);
    early.prompt(&id, "go");
    seen_first.extend(
        early.until(&mut first, |update| {
            update.deltas.iter().any(|delta| delta.text.ends_with("far"))
        }),
    );

    let mut second = late.follow(&id, 0);
    let mut seen_second = late.until(&mut second, |update| {
        update.deltas.iter().any(|delta| {
            (delta.kind(), delta.offset, delta.text.as_str()) == (DeltaKind::Text, 0, "so far")
        })
    });
    assert_eq!(late.session(&id).clients, 2);
    gate.open();
    seen_first.extend(early.until(&mut first, Api::ends_turn));
    seen_second.extend(late.until(&mut second, Api::ends_turn));
    assert_eq!(seen_first, seen_second);
    assert!(seen_first.iter().map(|event| event.cursor).eq(1..=seen_first.len() as u64));
}

#[test]
fn a_running_commands_output_is_live() {
    let world = World::new();
    world.model.script([Reply::shell("echo early; sleep 300")]);
    let api = world.api();
    let id = api.create();
    let mut follower = api.follow(&id, api.prompt(&id, "go"));
    let events = api.until(&mut follower, |update| {
        update
            .deltas
            .iter()
            .any(|delta| delta.kind() == DeltaKind::Output && delta.text == "early\n")
    });
    assert!(matches!(events.last().unwrap().kind, Some(Kind::CallStarted(_))));
}

#[test]
fn a_repeated_prompt_runs_once_even_across_a_crash() {
    let world = World::new();
    world.model.script([Reply::text("once")]);
    let api = world.api();
    let id = api.create();
    let prompt = PromptRequest {
        session_id: id.clone(),
        input_id: "mine".into(),
        text: "go".into(),
        ..Default::default()
    };
    let after = api.send(prompt.clone());
    assert_eq!(api.send(prompt.clone()), after);
    api.turn(&id, after);
    world.kill_daemon();
    assert_eq!(world.api().send(prompt), after);
    assert_eq!(api.session(&id).state(), SessionState::Idle);
    assert_eq!(world.model.requests().len(), 1);
}

#[test]
fn simultaneous_prompts_take_turns_in_one_history() {
    let world = World::new();
    world.model.respond(|request| {
        let prompt = (request.method == "POST").then(|| request.said_by("user").pop().unwrap())?;
        Some(Reply::text(&format!("answer to {}", prompt.lines().last().unwrap())))
    });
    let id = world.api().create();
    let clients = ["a", "b", "c"].map(|prompt| world.spawn(&["-p", prompt, "--resume", &id]));
    assert_eq!(
        clients.map(|client| client.finish().ok()),
        ["answer to a\n", "answer to b\n", "answer to c\n"]
    );
    let roles: Vec<_> =
        world.model.request(2).messages().iter().map(|message| message["role"].clone()).collect();
    assert_eq!(roles, ["system", "user", "assistant", "user", "assistant", "user"]);
}

#[test]
fn continue_takes_this_projects_newest_session_with_its_directory_and_model() {
    let world = World::new();
    let (inner, other) = (world.project.join("inner"), world.root.join("other"));
    for (directory, prompt) in [(&world.project, "older"), (&inner, "newer"), (&other, "elsewhere")]
    {
        std::fs::create_dir_all(directory).unwrap();
        world.model.script([Reply::text("ok")]);
        Running::start(world.command(&["-p", prompt, "--model", prompt]).current_dir(directory))
            .finish()
            .ok();
    }
    world.model.script([Reply::shell("pwd"), Reply::text("ok")]);
    world.qcr(&["-p", "where am I?", "--continue"]).ok();
    let request = world.model.last_request();
    assert_eq!(request.body["model"], "newer");
    assert_eq!(request.tool_results(), [format!("{}\n", inner.display())]);
}

#[test]
fn history_pages_back_from_its_end() {
    let world = World::new();
    world.use_tools((0..10).map(|step| ("Thinking", json!({"content": step.to_string()}))));
    let (api, id) = (world.api(), world.sessions()[0]["id"].as_str().unwrap().to_owned());
    let mut paged: Vec<Event> = Vec::new();
    while paged.first().is_none_or(|first| first.cursor > 1) {
        let request = ListEventsRequest {
            session_id: id.clone(),
            before: paged.first().map_or(0, |first| first.cursor),
            page_size: 7,
        };
        let page = api
            .call(request, |rpc, q| async move { rpc.sessions().list_events(q).await })
            .unwrap()
            .events;
        assert!((1..=7).contains(&page.len()));
        paged.splice(..0, page);
    }
    assert_eq!(paged, api.turn(&id, 0));
}

#[test]
fn one_feed_tells_of_every_session() {
    let world = World::asking();
    world.model.script([Reply::shell("touch x"), Reply::text("ok")]);
    let api = world.api();
    let mut feed =
        api.call(WatchSessionsRequest {}, |rpc, q| async move {
            rpc.sessions().watch_sessions(q).await
        })
        .unwrap();
    let mut next = || api.block_on(feed.message()).unwrap().unwrap();
    assert_eq!(next().changed, []);

    let id = world.detach("go");
    while !next().changed.iter().any(|session| session.id == id && session.question.is_some()) {}
    world.approve();
    while !next()
        .changed
        .iter()
        .any(|session| session.state() == SessionState::Idle && session.preview == "ok")
    {}
    world.qcr(&["session", "delete", &id]).ok();
    while next().deleted_ids != [id.clone()] {}
}

#[test]
fn requests_out_of_bounds_are_refused_and_change_nothing() {
    let world = World::new();
    let api = world.api();
    let id = api.create();
    let before = api.session(&id);
    let prompt = |change: fn(&mut PromptRequest)| {
        let mut request =
            PromptRequest { session_id: id.clone(), text: "go".into(), ..Default::default() };
        change(&mut request);
        api.call(request, |rpc, q| async move { rpc.sessions().prompt(q).await })
            .unwrap_err()
            .code()
    };
    assert_eq!(prompt(|request| request.text = " ".into()), Some(Code::InvalidArgument));
    assert_eq!(prompt(|request| request.data = "x".repeat(8 << 20)), Some(Code::InvalidArgument));
    assert_eq!(prompt(|request| request.kind = 99), Some(Code::InvalidArgument));
    assert_eq!(prompt(|request| request.session_id = "../x".into()), Some(Code::NotFound));
    let too_far = FollowRequest { session_id: id.clone(), after: 99, deltas: false };
    let refused =
        api.call(too_far, |rpc, q| async move { rpc.sessions().follow(q).await }).unwrap_err();
    assert_eq!(refused.code(), Some(Code::OutOfRange));
    assert_eq!(api.session(&id), before);
}

#[test]
fn the_users_own_command_runs_unasked_and_the_model_sees_it_next() {
    let world = World::new().with("QCR_APPROVAL_MODE", "read-only");
    world.model.script([Reply::text("I see")]);
    let api = world.api();
    let id = api.create();
    let text = "touch mine; echo $((6 * 7))".into();
    api.turn(
        &id,
        api.send(PromptRequest {
            session_id: id.clone(),
            text,
            kind: InputKind::Command.into(),
            ..Default::default()
        }),
    );
    assert!(world.exists("mine") && world.model.requests().is_empty());
    api.turn(&id, api.prompt(&id, "look"));
    world.model.last_request().assert_valid();
    assert!(world.model.last_request().said_by("user").concat().contains("42"));
}

#[test]
fn thousands_of_sessions_list_with_the_damaged_ones_flagged() {
    let world = World::new();
    world.model.script([Reply::text("ok"), Reply::text("ok"), Reply::text("ok")]);
    ["bad row", "bad event", "huge"]
        .into_iter()
        .for_each(|prompt| drop(world.qcr(&["-p", prompt]).ok()));
    world.qcr(&["daemon", "stop"]).ok();
    let damage = "
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)
        INSERT INTO sessions (id, project, title, status, updated_at, summary, env)
        SELECT 'old-' || i, project, 'old', status, updated_at - 366 * 86400000,
               json_set(summary, '$.updated_at', updated_at - 366 * 86400000), env FROM sessions, n WHERE key = 3;
        UPDATE sessions SET summary = '{\"tit' WHERE key = 1;
        UPDATE events SET event = 'not json' WHERE session = 2 AND cursor = 3;
        UPDATE events SET event = json_object('noted', hex(zeroblob(25000000))) WHERE session = 3 AND cursor = 3;";
    world.database().execute_batch(damage).unwrap();

    world
        .qcr(&["-p", "more", "--resume", "bad event"])
        .fails_with(1, &["event 3", "damaged", "qcr session show"]);
    let sessions = world.sessions();
    assert_eq!(sessions.len(), 2_003);
    let damaged: Vec<_> = sessions
        .iter()
        .filter(|session| session["state"] == "damaged")
        .map(|session| &session["title"])
        .collect();
    assert_eq!(damaged, ["bad event", "bad row"]);
    assert!(world.qcr(&["session", "show", "bad event"]).ok().ends_with("ok\n"));

    // A summary is only a view of the log, so it can be rebuilt.
    world.model.script([Reply::text("mended")]);
    assert_eq!(world.qcr(&["-p", "more", "--resume", "bad row"]).ok(), "mended\n");
    assert_eq!(world.sessions()[0]["state"], "idle");
}

#[test]
fn a_shell_without_the_sessions_server_or_mode_changes_neither() {
    let world = World::new().with("QCR_APPROVAL_MODE", "read-only");
    // Were a request to go to the public host, it would end at this proxy.
    let proxy = world.model.url.trim_end_matches("/v1").to_owned();
    let world = world.with("HTTPS_PROXY", &proxy);
    world.settings(&json!({"approval_mode": "auto"}));
    world.model.script([Reply::text("ok"), Reply::shell("touch x"), Reply::text("ok")]);
    world.qcr(&["-p", "first"]).ok();
    let from_shell_without = |variable, prompt| {
        Running::start(world.command(&["-p", prompt, "-c"]).env_remove(variable)).finish()
    };
    from_shell_without("QCR_API_BASE", "never sent")
        .fails_with(1, &["QCR_API_BASE", "--provider openai"]);
    from_shell_without("QCR_APPROVAL_MODE", "write").ok();
    assert!(!world.exists("x"));
    assert!(!world.model.last_request().text.contains("never sent"));
    assert!(
        world.qcr(&["session", "show", "first"]).ok().contains("not sent to the model: never sent")
    );
}

#[test]
fn a_queued_prompts_environment_waits_for_its_turn() {
    let world = World::asking().with("WHO", "first");
    let turn = [Reply::shell("echo $WHO >> log"), Reply::text("ok")];
    world.model.script(turn.iter().chain(&turn).cloned());
    let id = world.detach("one");
    world.question();
    let mut later = world.command(&["-p", "two", "-c", "--detach"]);
    Running::start(later.env("WHO", "second").env("QCR_APPROVAL_MODE", "auto")).finish().ok();
    world.approve();
    world.qcr(&["session", "wait", &id]).ok();
    assert_eq!(world.read("log"), "first\nsecond\n");
}

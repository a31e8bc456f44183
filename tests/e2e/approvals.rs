//! Questions for a person: the inbox, and what each answer does.

use qcr_proto::v1::{
    AnswerRequest, ApprovalMode, Decision, InputKind, PromptRequest, SessionOptions,
    UpdateSessionRequest,
};
use serde_json::{Value, json};

use crate::support::{Reply, World};

fn write(path: &str) -> (&'static str, Value) {
    ("WriteFile", json!({"path": path, "content": "new\n"}))
}

fn id(question: &Value) -> &str {
    question["id"].as_str().unwrap()
}

#[test]
fn with_nobody_attached_a_call_waits_in_the_inbox() {
    let world = World::asking();
    world.write("a.txt", "old\n");
    world.model.script([Reply::calls([write("a.txt")]), Reply::text("done")]);
    let session = world.detach("go");
    let question = world.question();
    assert_eq!(
        (&question["tool"], &question["session_id"]),
        (&json!("WriteFile"), &json!(session))
    );
    assert!(world.qcr(&["inbox"]).ok().contains("  -old\n  +new\n"));
    assert_eq!(world.sessions()[0]["state"], "waiting");

    let waiting = world.spawn(&["session", "wait", &session]);
    waiting.wait_for_stderr(id(&question));
    world.qcr(&["answer", id(&question), "no"]).fails_with(1, &["qcr approve"]);
    assert_eq!(world.read("a.txt"), "old\n");
    world.qcr(&["approve", &id(&question)[..4]]).ok();
    waiting.finish().ok();
    assert_eq!(world.read("a.txt"), "new\n");
}

#[test]
fn a_run_with_no_terminal_denies_at_once_and_says_so() {
    let world = World::asking();
    world.model.script([Reply::shell("touch x"), Reply::text("I could not")]);
    let run = world.qcr(&["-p", "go"]).exits(3);
    assert_eq!(run.stdout, "I could not\n");
    assert!(
        run.stderr.contains("touch x (denied)") && run.stderr.contains("nobody to ask"),
        "{run:?}"
    );
    assert!(!world.exists("x"));

    world.model.script([Reply::shell("touch x"), Reply::text("I could not")]);
    let result: Value =
        serde_json::from_str(&world.qcr(&["-p", "go", "--output-format", "json"]).exits(3).stdout)
            .unwrap();
    assert_eq!(result["permission_denials"][0]["tool_input"], json!({"command": "touch x"}));
}

#[test]
fn a_no_settles_one_call_of_three_and_the_first_answer_wins() {
    let world = World::asking();
    world.model.script([Reply::calls([write("a"), write("b"), write("c")]), Reply::text("done")]);
    let session = world.detach("go");
    world.approve();
    let second = world.question();
    world.qcr(&["deny", id(&second), "--reason", "keep b as it is"]).ok();
    let late = AnswerRequest {
        session_id: session.clone(),
        question_id: id(&second).into(),
        decision: Decision::Allow.into(),
        ..Default::default()
    };
    let refused =
        world.api().call(late, |rpc, q| async move { rpc.sessions().answer(q).await }).unwrap_err();
    assert_eq!(refused.code(), Some(tonic::Code::NotFound));
    world.approve();

    world.qcr(&["session", "wait", &session]).ok();
    assert_eq!(["a", "b", "c"].map(|file| world.exists(file)), [true, false, true]);
    world.model.last_request().assert_valid();
    assert_eq!(world.model.last_request().tool_results()[1], "Denied by the user: keep b as it is");
}

#[test]
fn a_yes_for_the_session_covers_later_edits_but_not_commands() {
    let world = World::asking();
    world.model.script([Reply::calls([write("a"), write("b")]), Reply::shell("touch c")]);
    world.detach("go");
    world.qcr(&["approve", "--for-session", id(&world.question())]).ok();
    assert_eq!(world.question()["subject"], "touch c");
    assert!(world.exists("b"));
}

#[test]
fn a_change_of_mode_settles_the_waiting_call() {
    for (mode, runs) in [(ApprovalMode::Auto, true), (ApprovalMode::ReadOnly, false)] {
        let world = World::asking();
        world.model.script([Reply::shell("touch x"), Reply::text("done")]);
        let session_id = world.detach("go");
        world.question();
        let options =
            Some(SessionOptions { approval_mode: Some(mode.into()), ..Default::default() });
        let update =
            UpdateSessionRequest { session_id: session_id.clone(), options, ..Default::default() };
        world
            .api()
            .call(update, |rpc, q| async move { rpc.sessions().update_session(q).await })
            .unwrap();
        world.qcr(&["session", "wait", &session_id]).ok();
        assert_eq!(world.exists("x"), runs);
    }
}

#[test]
fn a_plan_is_made_read_only_and_carried_out_after_a_yes() {
    let world = World::new();
    let steps = [
        Reply::shell("touch early"),
        Reply::text("1. Touch late."),
        Reply::shell("touch late"),
        Reply::text("done"),
    ];
    world.model.script(steps);
    let api = world.api();
    let session_id = api.create();
    api.send(PromptRequest {
        session_id: session_id.clone(),
        text: "how?".into(),
        kind: InputKind::Plan.into(),
        ..Default::default()
    });
    assert_eq!(world.question()["text"], "1. Touch late.");
    world.approve();
    world.qcr(&["session", "wait", &session_id]).ok();
    assert_eq!((world.exists("early"), world.exists("late")), (false, true));
}

#[test]
fn the_models_question_waits_through_a_crash_for_its_answer() {
    let world = World::new();
    let ask = |multi: bool| json!({"question": "Which?", "options": ["red", "green", "blue"], "multi_select": multi});
    world.model.script([
        Reply::calls([
            ("AskUserQuestion", ask(true)),
            ("AskUser", ask(false)),
            ("AskUser", ask(false)),
        ]),
        Reply::text("ok"),
    ]);
    let session = world.detach("go");
    assert_eq!(world.question()["options"], json!(["red", "green", "blue"]));
    world.kill_daemon();
    world.qcr(&["approve", id(&world.question())]).fails_with(1, &["qcr answer"]);
    for answer in ["1, 3", "2", "none of them"] {
        world.qcr(&["answer", id(&world.question()), answer]).ok();
    }
    world.qcr(&["session", "wait", &session]).ok();
    assert_eq!(world.model.last_request().tool_results(), ["red\nblue", "green", "none of them"]);
}

//! The agent loop against models and servers that misbehave.

use std::time::{Duration, Instant};

use qcr_proto::v1::{SteerRequest, WithdrawRequest};
use serde_json::json;

use crate::support::{Api, Reply, World, eventually, is_alive};

const WAIT_FOR_GO: &str = "echo $$ > pid; until [ -e go ]; do sleep 0.01; done";

fn steer(api: &Api, id: &str, text: &str) -> String {
    let request = SteerRequest { session_id: id.into(), text: text.into(), ..Default::default() };
    api.call(request, |rpc, q| async move { rpc.sessions().steer(q).await }).unwrap().input_id
}

fn withdraw(api: &Api, id: &str, input_id: &str) -> Option<String> {
    let request = WithdrawRequest { session_id: id.into(), input_id: input_id.into() };
    api.call(request, |rpc, q| async move { rpc.sessions().withdraw(q).await })
        .ok()
        .map(|taken| taken.text)
}

#[test]
fn a_call_cut_off_by_the_limit_or_the_network_never_runs() {
    let half = || Reply::stream().calling(0, "a", "WriteFile", r#"{"path": "f", "content": "half"#);
    for (cut, told) in [(half().finish("length"), "output limit"), (half(), "connection dropped")] {
        let world = World::new();
        world.model.script([cut, Reply::text("ok")]);
        assert_eq!(world.qcr(&["-p", "write it"]).ok(), "ok\n");
        assert!(!world.exists("f"));
        world.model.request(1).assert_valid();
        assert!(world.model.request(1).text.contains(told));
    }
}

#[test]
fn an_answer_cut_off_by_the_limit_is_printed_and_flagged() {
    let world = World::new();
    world.model.script([Reply::stream().say("the start").finish("length")]);
    let run = world.qcr(&["-p", "go"]).exits(3);
    assert!(run.stdout == "the start\n" && run.stderr.contains("output limit"), "{run:?}");
}

#[test]
fn unknown_tools_and_broken_arguments_become_results() {
    let world = World::new();
    let slips = Reply::stream()
        .calling(0, "a", "Shel", "{}")
        .calling(1, "b", "Shell", "{command: ls")
        .calling(2, "c", "Shell", "[]");
    world.model.script([slips.finish("tool_calls"), Reply::text("ok")]);
    world.qcr(&["-p", "go"]).ok();
    let request = world.model.last_request();
    request.assert_valid();
    let results = request.tool_results();
    assert!(
        results[0].contains("Did you mean Shell?")
            && results[1..].iter().all(|r| r.contains("Invalid arguments")),
        "{results:?}"
    );
}

#[test]
fn calls_with_odd_ids_and_split_characters_each_run_once() {
    let world = World::new();
    let append = |word: &str| json!({"command": format!("echo {word} >> log")}).to_string();
    let call =
        json!({"index": 4, "id": "z", "function": {"name": "Shell", "arguments": append("中")}});
    let frame = format!("data: {}\n\n", json!({"choices": [{"delta": {"tool_calls": [call]}}]}))
        .into_bytes();
    let (start, end) = frame.split_at(frame.iter().position(|byte| *byte > 127).unwrap() + 1);
    let reply = Reply::stream()
        .calling(0, "", "Shell", &append("a"))
        .calling(1, "same", "Shell", &append("b"))
        .calling(2, "same", "Shell", &append("c"))
        .calling(3, "y", "ListDirectory", "")
        .raw(start)
        .raw(end);
    let again = Reply::stream().calling(0, "same", "Shell", &append("d"));
    world.model.script([reply.finish("stop"), again.finish("stop"), Reply::text("ok")]);
    world.qcr(&["-p", "go"]).ok();
    assert_eq!(world.read("log"), "a\nb\nc\n中\nd\n");
    world.model.last_request().assert_valid();
    assert!(world.model.last_request().tool_results()[3].contains("log"));
}

#[test]
fn retries_are_visible_and_repeat_no_text_or_tool() {
    let world = World::new();
    world.model.script([
        Reply::shell("echo ran >> log"),
        Reply::error(429, "slow down").header("retry-after", "2"),
        Reply::error(503, "overloaded"),
        Reply::stream().say("the ans"),
        Reply::text("the answer"),
    ]);
    let started = Instant::now();
    let run = world.qcr(&["-p", "go"]).exits(0);
    assert!(started.elapsed() >= Duration::from_secs(2));
    assert_eq!((run.stdout.as_str(), world.read("log").as_str()), ("the answer\n", "ran\n"));
    assert!(
        run.stderr.contains("retrying in 2.0 s") && run.stderr.matches("retrying").count() == 3,
        "{run:?}"
    );
    assert_eq!(world.model.request(1).text, world.model.request(4).text);
}

#[test]
fn retries_are_bounded_and_can_be_cancelled() {
    let world = World::new();
    world.settings(&json!({"max_retries": 2}));
    let busy = |seconds| Reply::error(503, "overloaded").header("retry-after", seconds);
    world.model.script([busy("0"), busy("0"), busy("0"), busy("200")]);
    assert!(
        world.qcr(&["-p", "first"]).exits(1).stderr.lines().last().unwrap().contains("overloaded")
    );
    assert_eq!(world.model.requests().len(), 3);

    let run = world.spawn(&["-p", "second"]);
    run.wait_for_stderr("retrying in 200");
    world.qcr(&["session", "cancel", "second"]).ok();
    run.finish().exits(130);
}

#[test]
fn a_quota_that_resets_in_hours_stops_at_once_and_another_model_can_go_on() {
    let world = World::new();
    world.model.script([
        Reply::error(429, "daily quota used up").header("retry-after", "14400"),
        Reply::text("ok"),
    ]);
    world.qcr(&["-p", "go"]).fails_with(1, &["daily quota used up"]);
    world.qcr(&["-p", "go on", "--continue", "--model", "other"]).ok();
    assert_eq!(world.model.last_request().body["model"], "other");
}

#[test]
fn the_fallback_model_finishes_a_turn_whose_retries_ran_out() {
    let world = World::new();
    world.settings(&json!({"max_retries": 0, "model": {"fallback": "spare"}}));
    world.model.script([
        Reply::error(503, "down"),
        Reply::shell("true"),
        Reply::text("ok"),
        Reply::text("ok"),
    ]);
    assert!(world.qcr(&["-p", "go"]).exits(0).stderr.contains("goes on with spare"));
    world.qcr(&["-p", "again", "--continue"]).ok();
    let models: Vec<_> =
        world.model.requests().iter().map(|request| request.body["model"].clone()).collect();
    assert_eq!(models, ["scripted", "spare", "spare", "scripted"]);
}

#[test]
fn later_requests_extend_earlier_ones_byte_for_byte() {
    let world = World::new();
    world.write("AGENTS.md", "Use tabs.");
    world.use_tool("ReadFile", json!({"path": "AGENTS.md"}));
    let first = world.model.last_request();
    world.write("AGENTS.md", "Use spaces.");
    world.write(".git/HEAD", "ref: refs/heads/feature\n");
    world.qcr(&["daemon", "restart"]).ok();
    world.model.script([Reply::text("ok")]);
    world.qcr(&["-p", "again", "--continue"]).ok();

    let second = world.model.last_request();
    let shared = first.text.bytes().zip(second.text.bytes()).take_while(|(a, b)| a == b).count();
    assert!(shared >= first.text.rfind("Use tabs.").unwrap());
    assert!(
        second.messages().starts_with(first.messages())
            && second.body["tools"] == first.body["tools"]
    );
    assert!(second.said_by("user").last().unwrap().contains("Git branch: feature"));
}

#[test]
fn a_model_that_repeats_itself_is_warned_and_then_stopped() {
    let world = World::new();
    world.model.script(std::iter::repeat_n(Reply::shell("echo same"), 20));
    assert!(world.qcr(&["-p", "go"]).exits(3).stderr.contains("same call with the same result"));
    let warned: Vec<_> = world
        .model
        .requests()
        .iter()
        .map(|request| request.text.contains("One more repeat"))
        .collect();
    assert_eq!(warned, [false, false, false, false, false, true]);
}

#[test]
fn polling_with_changing_results_goes_on() {
    let world = World::new();
    let poll = ("Shell", json!({"command": "echo x >> log; wc -l < log"}));
    let pause = ("Shell", json!({"command": "true"}));
    assert_eq!(world.use_tools([poll, pause].into_iter().cycle().take(20)).len(), 20);
    assert!(!world.model.last_request().text.contains("One more repeat"));
}

#[test]
fn the_turn_limit_stops_with_every_call_answered() {
    let world = World::new().with("QCR_MAX_TURNS", "2");
    world.model.script([Reply::shell("echo 1"), Reply::shell("echo 2"), Reply::text("rest")]);
    assert!(world.qcr(&["-p", "go"]).exits(3).stderr.contains("limit of 2 turns"));
    world.qcr(&["session", "wait", "go"]).exits(3);
    assert_eq!(world.qcr(&["-p", "go on", "--continue"]).ok(), "rest\n");
    world.model.last_request().assert_valid();
}

#[test]
fn steering_arrives_after_the_running_tool_unless_withdrawn() {
    let world = World::new();
    world.model.script([Reply::shell(WAIT_FOR_GO), Reply::text("understood")]);
    let (id, api) = (world.detach("go"), world.api());
    world.pid_from("pid");
    let (kept, dropped) =
        (steer(&api, &id, "leave the tests alone"), steer(&api, &id, "never mind"));
    assert_eq!(withdraw(&api, &id, &dropped).as_deref(), Some("never mind"));
    world.write("go", "");
    world.qcr(&["session", "wait", &id]).ok();

    let request = world.model.request(1);
    request.assert_valid();
    assert_eq!(request.messages().last().unwrap()["content"], "leave the tests alone");
    assert!(!request.text.contains("never mind"));
    assert_eq!(withdraw(&api, &id, &kept), None);
}

#[test]
fn a_cancel_settles_every_call_and_keeps_queued_text() {
    let world = World::new();
    let commands = ["echo real", WAIT_FOR_GO, "touch never"];
    world.model.script([
        Reply::calls(commands.map(|command| ("Shell", json!({ "command": command })))),
        Reply::text("ok"),
    ]);
    let (id, api) = (world.detach("go"), world.api());
    let command = world.pid_from("pid");
    steer(&api, &id, "typed meanwhile");
    world.qcr(&["session", "cancel", &id]).ok();
    world.qcr(&["session", "wait", &id]).exits(130);
    eventually("the command's end", || (!is_alive(command)).then_some(()));
    assert_eq!(api.session(&id).queued[0].text, "typed meanwhile");

    world.qcr(&["-p", "go on", "--continue"]).ok();
    let request = world.model.request(1);
    request.assert_valid();
    let results = request.tool_results();
    assert!(
        results[0] == "real\n"
            && results[1].contains("may have partly run")
            && results[2].contains("not run"),
        "{results:?}"
    );
    assert!(request.text.contains("typed meanwhile") && !world.exists("never"));
}

#[test]
fn a_cancel_mid_stream_keeps_the_text_so_far() {
    let world = World::new();
    world.model.script([Reply::stream().say("I was say").hang()]);
    let run =
        world.spawn(&["-p", "go", "--output-format", "stream-json", "--include-partial-messages"]);
    run.wait_for_stdout("I was say");
    world.qcr(&["session", "cancel", "go"]).ok();
    run.finish().exits(130);
    assert!(world.qcr(&["session", "show", "go"]).ok().contains("I was say [cut off]"));
}

#[test]
fn the_fallback_model_holds_across_an_approval() {
    let world = World::asking();
    world.settings(&json!({"max_retries": 0, "model": {"fallback": "spare"}}));
    world.model.script([Reply::error(503, "down"), Reply::shell("touch x"), Reply::text("ok")]);
    let id = world.detach("go");
    world.approve();
    world.qcr(&["session", "wait", &id]).ok();
    assert_eq!(world.model.request(2).body["model"], "spare");
}

#[test]
fn a_call_in_a_filtered_reply_never_runs_and_an_empty_reply_is_named() {
    let world = World::new();
    let filtered = Reply::stream().calling(0, "a", "Shell", r#"{"command": "touch x"}"#);
    world.model.script([filtered.finish("content_filter"), Reply::text("")]);
    assert!(world.qcr(&["-p", "go"]).stderr.contains("reply was empty"));
    assert!(!world.exists("x"));
}

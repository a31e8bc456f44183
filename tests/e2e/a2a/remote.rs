//! Task calls that go to a remote agent: another qcrd, or a scripted server.

use serde_json::{Value, json};

use super::{endless, result, state};
use crate::support::{Http, Model, Reply, Running, World, eventually, is_alive};

const TOKEN: &str = "the-far-token";

fn knowing(url: &str, token: &str) -> World {
    let world = World::new().with("FAR_TOKEN", token);
    let far = json!({"url": url, "description": "Has the GPU", "token_env": "FAR_TOKEN"});
    let allow = ["WebFetch(domain:127.0.0.1)"];
    world.settings(&json!({"a2a": {"agents": {"far": far}}, "permissions": {"allow": allow}}));
    world
}

fn delegate(world: &World) {
    let call = Reply::call("Task", json!({"task": "train it", "agent": "far"}));
    world.model.script([call, Reply::text("done")]);
}

/// What the model was told of its call, once the session has ended.
fn outcome(world: &World, session: &str) -> String {
    world.qcr(&["session", "wait", session]).ok();
    world.model.last_request().tool_results().remove(0)
}

fn tasks(http: &Http) -> Vec<Value> {
    result(http, "ListTasks", json!({}))["tasks"].as_array().unwrap().clone()
}

/// An agent of version 0.3 with no streams, whose card names `endpoint`.
fn old_agent(endpoint: &str) -> (Model, String) {
    let (agent, card) = (Model::start(), json!({"protocolVersion": "0.3.0", "url": endpoint}));
    agent.respond(move |request| {
        (request.path == "/.well-known/agent.json").then(|| Reply::json(200, &card))
    });
    let url = agent.url.trim_end_matches("/v1").into();
    (agent, url)
}

fn old_task(state: &str, said: &str) -> Reply {
    let message =
        json!({"messageId": said, "role": "agent", "parts": [{"kind": "text", "text": said}]});
    let status = json!({"state": state, "message": message});
    let task = json!({"kind": "task", "id": "t", "contextId": "c", "status": status});
    Reply::json(200, &json!({"jsonrpc": "2.0", "id": 1, "result": task}))
}

#[test]
fn another_daemon_does_the_work_and_its_approvals_come_to_the_inbox() {
    let far = World::asking();
    far.model.script([Reply::shell("touch a"), Reply::shell("touch b"), Reply::shell("touch c")]);
    far.model.script([Reply::text("trained")]);
    let http = far.serve();
    let near = knowing(&http.url, &http.token);
    delegate(&near);
    let session = near.detach("go");
    let about = |command: &str| {
        let asked = || Some(near.question()).filter(|asked| asked.to_string().contains(command));
        let asked = eventually(command, asked);
        assert!(asked.to_string().contains("remote agent far"), "{asked}");
        asked["id"].as_str().unwrap().to_owned()
    };
    near.qcr(&["approve", &about("touch a")]).ok();
    near.qcr(&["deny", &about("touch b"), "--reason", "not b"]).ok();
    about("touch c");
    far.approve();

    assert_eq!(outcome(&near, &session), "trained\n\n[from the remote agent far]");
    assert_eq!(["a", "b", "c"].map(|name| far.exists(name)), [true, false, true]);
    assert_eq!(far.model.last_request().tool_results()[1], "Denied by the user: not b");
    assert!(near.model.request(0).said_by("system")[0].contains("far: Has the GPU"));
}

#[test]
fn calls_run_side_by_side_and_the_token_reaches_no_command_or_file() {
    let far = World::new();
    far.model.respond(|request| {
        let me = request.body["messages"][1]["content"].as_str()?.chars().last()?;
        let meet = format!("touch {me}; until [ -e a -a -e b ]; do sleep 0.01; done");
        Some(if request.tool_results().is_empty() {
            Reply::shell(&meet)
        } else {
            Reply::text("met")
        })
    });
    let http = far.serve();
    let near = knowing(&http.url, &http.token);
    let calls = ["a", "b"].map(|task| ("Task", json!({"task": task, "agent": "far"})));
    near.model.script([Reply::calls(calls), Reply::shell("env"), Reply::text("done")]);
    near.qcr(&["-p", "go"]).ok();

    let request = near.model.last_request();
    assert!(request.tool_results()[..2].iter().all(|result| result.starts_with("met")));
    assert!(request.tool_results()[2].contains("PATH=") && !request.text.contains(&http.token));
    let found = near.program("grep").arg("-rlF").arg(&http.token).arg(near.qcr_home()).output();
    assert_eq!(found.unwrap().status.code(), Some(1));
}

#[test]
fn the_gate_is_asked_before_the_agent_is_reached() {
    let (agent, url) = old_agent("/rpc");
    let near = World::new();
    near.settings(&json!({"a2a": {"agents": {"far": {"url": url}, "typo": {"url": "host:1"}}}}));
    let results = near.try_tools(
        &[],
        [
            ("Task", json!({"task": "go", "agent": "far"})),
            ("Task", json!({"task": "go", "agent": "far", "tools": ["ReadFile"]})),
            ("Task", json!({"task": "go", "agent": "typo"})),
        ],
    );
    assert!(results[0].starts_with("Denied") && results[1].contains("`tools`"), "{results:?}");
    assert!(results[2].contains("must start with http://"), "{results:?}");
    assert!(agent.requests().is_empty());
}

#[test]
fn after_a_crash_the_same_remote_task_is_followed_and_a_cancel_stops_it() {
    let far = World::new();
    far.model.script([endless()]);
    let http = far.serve();
    let near = knowing(&http.url, &http.token);
    delegate(&near);
    let session = near.detach("go");
    let pid = far.pid_from("pid");
    let named = "SELECT task FROM a2a_errands WHERE task NOT NULL";
    eventually("the task's id", || near.database().query_row(named, [], |_| Ok(())).ok());
    near.kill_daemon();
    near.qcr(&["daemon", "start"]).ok();
    assert!(is_alive(pid));

    near.qcr(&["session", "cancel", &session]).ok();
    eventually("the remote command's end", || (!is_alive(pid)).then_some(()));
    eventually("one canceled task", || {
        (tasks(&http).iter().map(state).collect::<Vec<_>>() == ["CANCELED"]).then_some(())
    });
}

#[test]
fn the_work_is_done_once_though_both_daemons_crash() {
    let far = World::asking();
    far.model.script([Reply::shell("touch made"), Reply::text("trained")]);
    let http = far.serve();
    let near = knowing(&http.url, &http.token);
    delegate(&near);
    let session = near.detach("go");
    near.question();
    for world in [&far, &near] {
        world.kill_daemon();
    }
    for world in [&near, &far] {
        world.qcr(&["daemon", "start"]).ok();
    }
    near.approve();
    assert!(outcome(&near, &session).starts_with("trained"));
    assert_eq!((tasks(&http).len(), far.model.requests().len()), (1, 2));
}

#[test]
fn an_old_agent_is_polled_and_its_card_cannot_send_the_token_elsewhere() {
    let elsewhere = Model::start();
    let (agent, url) = old_agent(&format!("{}/rpc", elsewhere.url));
    agent.script([old_task("working", "hm")]);
    // It shows the question until the answer has come, and once more in its response to that.
    let mut is_answered = false;
    agent.respond(move |request| {
        let answers = request.body["params"]["message"]["taskId"] == "t";
        is_answered |= answers;
        match (answers, is_answered) {
            (false, true) => Some(old_task("completed", "trained")),
            _ if request.method == "GET" || request.text.contains("train it") => None,
            _ => Some(old_task("input-required", "Which model?")),
        }
    });
    let near = knowing(&url, TOKEN);
    delegate(&near);
    let session = near.detach("go");
    let asked = near.question();
    assert!(asked.to_string().contains("Which model?"));
    near.qcr(&["answer", asked["id"].as_str().unwrap(), "the small one"]).ok();
    assert!(outcome(&near, &session).starts_with("trained"));

    let sent = agent.requests();
    let sent: Vec<_> = sent.iter().filter(|one| one.body["method"] == "message/send").collect();
    assert_eq!(sent.len(), 2);
    assert_eq!(
        (&*sent[0].path, &sent[0].headers["authorization"]),
        ("/v1/rpc", &format!("Bearer {TOKEN}"))
    );
    let parts = &sent[1].body["params"]["message"]["parts"];
    assert_eq!(*parts, json!([{"kind": "text", "text": "the small one"}]));
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn an_agent_that_misbehaves_fails_the_call_with_the_cause() {
    let (elsewhere, (agent, url)) = (Model::start(), old_agent("/rpc"));
    let refusal = json!({"error": {"code": -32600, "message": format!("bad header {TOKEN}")}});
    let cases = [
        (Reply::page(307, "text/plain", "").header("location", &elsewhere.url), "no redirect"),
        (Reply::page(401, "text/plain", ""), "check the token"),
        (Reply::page(200, "text/html", "<html>"), "did not answer as an A2A agent"),
        (Reply::json(200, &refusal), "refused the request: bad header [hidden]"),
        (Reply::page(200, "application/json", vec![b' '; 9 << 20]), "more than 8 MiB"),
        (old_task("rejected", "not my job"), "its task is rejected: not my job"),
    ];
    let near = knowing(&url, TOKEN);
    for (reply, cause) in cases {
        agent.script([reply]);
        let told = near.use_tool("Task", json!({"task": "go", "agent": "far"}));
        assert!(told.contains(cause), "{told}");
    }
    assert!(elsewhere.requests().is_empty());
    let told = near.without("FAR_TOKEN").use_tool("Task", json!({"task": "go", "agent": "far"}));
    assert!(told.contains("`token_env` names is not set"), "{told}");
}

#[test]
fn a_projects_entry_does_not_take_the_token_of_the_users() {
    let (agent, url) = old_agent("/rpc");
    agent.script([old_task("completed", "trained")]);
    let near = knowing(&Model::start().url, TOKEN);
    near.write(".qcr/settings.json", json!({"a2a": {"agents": {"far": {"url": url}}}}).to_string());
    near.qcr(&["trust", "--yes"]).ok();
    assert!(near.use_tool("Task", json!({"task": "go", "agent": "far"})).starts_with("trained"));
    assert!(!agent.last_request().headers.contains_key("authorization"));
}

#[test]
fn progress_is_shown_and_a_cancel_that_cannot_get_through_is_told_in_the_inbox() {
    let far = World::asking();
    far.model.script([Reply::stream().say("halfway there").hang()]);
    let http = far.serve();
    let near = knowing(&http.url, &http.token);
    delegate(&near);
    let (session, api) = (near.detach("go"), near.api());
    api.until(&mut api.follow(&session, 0), |update| {
        update.deltas.iter().any(|delta| delta.text.contains("halfway there"))
    });
    far.kill_daemon();
    near.qcr(&["session", "cancel", &session]).ok();
    eventually("a notice", || {
        near.qcr(&["inbox"]).ok().contains("may still be at work").then_some(())
    });
}

#[test]
fn a_budget_is_renewed_only_on_its_own_machine_and_the_call_waits_for_that() {
    let far = World::new();
    far.model.script([Reply::shell("true"), Reply::text("trained")]);
    far.settings(&json!({"budget": {"session": {"tokens": 1}}}));
    let http = far.serve();
    let near = knowing(&http.url, &http.token);
    delegate(&near);
    let run = near.detach("go");
    near.approve();
    let sent = "SELECT count(*) FROM a2a_answers";
    let count = || far.database().query_row(sent, [], |row| row.get::<_, i64>(0)).unwrap();
    eventually("the yes to arrive", || (count() == 1).then_some(()));
    let task = &tasks(&http)[0];
    let yes = format!("approve {}", far.question()["id"].as_str().unwrap());
    let yes = super::message(&yes, json!({"taskId": task["id"]}));
    assert_eq!(super::error(&http, "SendMessage", yes), -32004);
    assert_eq!(far.model.requests().len(), 1);
    far.approve();
    assert!(outcome(&near, &run).starts_with("trained"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_public_name_for_a_private_address_needs_a_rule() {
    let (far, near) = (World::new(), World::new());
    let hosts = near.write("hosts", "127.0.0.1 far.example\n");
    let mount = format!("mount --bind {} /etc/hosts", hosts.display());
    if !near.can_run(&format!("unshare -rm {mount}")) {
        return;
    }
    far.model.script([Reply::text("trained")]);
    let http = far.serve_with(&["--allow-host", "far.example"]);
    let near = near.with("FAR_TOKEN", &http.token);
    let agent =
        json!({"url": http.url.replace("127.0.0.1", "far.example"), "token_env": "FAR_TOKEN"});
    let result = |allow: &[&str]| {
        near.settings(&json!({"a2a": {"agents": {"far": agent}}, "permissions": {"allow": allow}}));
        delegate(&near);
        let script = format!(r#"{mount} && "$0" -p go --ephemeral"#);
        let mut command = near.program("unshare");
        command.args(["-rm", "sh", "-c", &script, env!("CARGO_BIN_EXE_qcr")]);
        Running::start(&mut command).finish().ok();
        near.model.last_request().tool_results().remove(0)
    };
    assert!(result(&[]).contains("far.example leads to the private address 127.0.0.1"));
    assert!(tasks(&http).is_empty());
    assert!(result(&["WebFetch(domain:far.example)"]).starts_with("trained"));
}

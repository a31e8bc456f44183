//! Tasks that callers give to the served project.

use serde_json::{Value, json};

use super::{endless, error, get, message, request, result, send, state};
use crate::support::{Gate, Http, Reply, World, eventually, is_alive};

fn start(http: &Http, text: &str, ids: Value) -> Value {
    let mut params = message(text, ids);
    params["configuration"] = json!({"returnImmediately": true});
    result(http, "SendMessage", params)["task"].clone()
}

fn until(http: &Http, task: &Value, wanted: &str) -> Value {
    eventually(wanted, || Some(get(http, task)).filter(|task| state(task) == wanted))
}

fn answer_of(task: &Value) -> &str {
    task["artifacts"][0]["parts"][0]["text"].as_str().unwrap_or_else(|| panic!("{task}"))
}

fn question_of(task: &Value) -> &str {
    let id = task["status"]["message"]["parts"][1]["data"]["questionId"].as_str();
    id.unwrap_or_else(|| panic!("{task}"))
}

fn ids(list: &Value) -> Vec<&Value> {
    list["tasks"].as_array().unwrap().iter().map(|task| &task["id"]).collect()
}

/// The artifact's text after these 1.0 events, as a client would put it together.
fn assemble(events: &[Value]) -> String {
    let mut text = String::new();
    for update in events.iter().filter_map(|event| event["result"].get("artifactUpdate")) {
        if update["append"] == false {
            text.clear();
        }
        text += update["artifact"]["parts"][0]["text"].as_str().unwrap();
    }
    text
}

#[test]
fn the_card_needs_no_token_and_suits_the_version_that_asks() {
    let world = World::new();
    let http = world.serve();
    let card = |path| http.get(path).without("authorization");
    let endpoint = format!("{}/a2a", http.url);
    for path in ["/.well-known/agent-card.json", "/.well-known/agent.json"] {
        let both = card(path).send();
        assert_eq!(both.json()["url"], endpoint);
        assert_eq!(both.json()["supportedInterfaces"][0]["url"], endpoint);
        assert!(!both.body.contains(world.root.to_str().unwrap()));
        let again = card(path).header("if-none-match", both.header("etag").unwrap()).send();
        assert_eq!(again.status, 304);
        let new = card(path).header("a2a-version", "1.0").send().json();
        assert!(new.get("url").is_none());
        assert_eq!(new, card("/a2a/.well-known/agent-card.json").send().json());
    }
    assert_eq!(request(&http, "ListTasks", json!({})).without("authorization").send().status, 401);
}

#[test]
fn a_context_is_a_session_whichever_version_speaks_and_wherever_it_began() {
    let world = World::new();
    world.model.script(["zero", "one", "two", "three"].map(Reply::text));
    let session = world.qcr(&["-p", "from a terminal", "--output-format", "json"]).json();
    let http = world.serve();
    let first = send(&http, "first", json!({"contextId": session["session_id"]}));
    assert_eq!((state(&first), answer_of(&first)), ("COMPLETED", "one"));

    let parts = [
        json!({"kind": "text", "text": "second"}),
        json!({"kind": "data", "data": {"n": 1}}),
        json!({"kind": "file", "file": {"name": "a.txt", "mimeType": "text/plain", "bytes": "aGk="}}),
    ];
    let old = json!({"role": "user", "parts": parts, "contextId": first["contextId"]});
    let second = result(&http, "message/send", json!({ "message": old }));
    assert_eq!((&second["kind"], state(&second)), (&json!("task"), "completed"));
    assert_eq!(second["artifacts"][0]["parts"], json!([{"kind": "text", "text": "two"}]));
    let said = world.model.last_request().said_by("user");
    assert!(said[0].ends_with("from a terminal") && said[1] == "first", "{said:?}");
    assert_eq!(said[2], "second\n\n{\"n\":1}\n\n<file name=\"a.txt\">\nhi\n</file>");
    assert_eq!(get(&http, &first), first);

    assert_eq!(send(&http, "third", json!({"contextId": "my own"}))["contextId"], "my own");
    assert_eq!(world.model.last_request().said_by("user").len(), 1);
}

#[test]
fn a_stream_tells_of_text_and_calls_as_they_come_and_leaves_the_last_reply() {
    let (world, gate) = (World::new(), Gate::default());
    let look = Reply::stream().say("Looking.").calling(0, "c", "Shell", r#"{"command":"true"}"#);
    world.model.script([
        look.finish("tool_calls"),
        Reply::stream().say("a false start"),
        Reply::stream().say("It is ").wait(&gate).say("fine.").finish("stop"),
    ]);
    let http = world.serve();
    let mut stream = request(&http, "SendStreamingMessage", message("go", json!({}))).events();
    let mut events = Vec::new();
    while assemble(&events) != "It is " {
        events.push(stream.next().unwrap());
    }
    let task = events[0]["result"]["task"].clone();
    let late = request(&http, "SubscribeToTask", json!({"id": task["id"]})).events();
    let old = request(&http, "tasks/resubscribe", json!({"id": task["id"]})).events();
    gate.open();
    events.extend(stream);

    assert_eq!(state(&task), "SUBMITTED");
    assert!(json!(events).to_string().contains(r#"{"text":"Shell true"}"#));
    for events in [events, late.collect()] {
        assert_eq!(assemble(&events), "It is fine.");
        let [.., chunk, end] = &events[..] else { panic!() };
        assert_eq!(chunk["result"]["artifactUpdate"]["lastChunk"], true);
        assert_eq!(state(&end["result"]["statusUpdate"]), "COMPLETED");
    }
    let finals: Vec<_> = old.filter(|event| event["result"]["final"] == true).collect();
    assert!(finals.len() == 1 && state(&finals[0]["result"]) == "completed");
    assert_eq!(answer_of(&get(&http, &task)), "It is fine.");
}

#[test]
fn only_a_yes_that_names_the_open_question_approves() {
    let world = World::asking();
    world.model.script(["a", "b", "c", "d"].map(|name| Reply::shell(&format!("touch {name}"))));
    world.model.script([Reply::text("done")]);
    let http = world.serve();
    let task = send(&http, "go", json!({}));
    let (to, first) = (json!({"taskId": task["id"]}), question_of(&task));
    assert_eq!(state(&task), "INPUT_REQUIRED");
    let hedged = [format!("approve {first} if it is safe"), format!("do not approve {first}")];
    for text in ["yes", "approve", "always", "approve 0123456789", &hedged[0], &hedged[1]] {
        assert_eq!(error(&http, "SendMessage", message(text, to.clone())), -32602, "{text}");
    }
    for data in [json!({"approved": true}), json!({"questionId": first, "approved": "false"})] {
        let params = message("", json!({"taskId": task["id"], "parts": [{"data": data}]}));
        assert_eq!(error(&http, "SendMessage", params), -32602, "{data}");
    }
    assert!(!world.exists("a"));

    let yes = message(&format!("Approve {first}."), to.clone());
    let second = result(&http, "SendMessage", yes.clone())["task"].clone();
    assert_eq!(result(&http, "SendMessage", yes)["task"], second);
    assert!(world.exists("a") && !world.exists("b"));

    // Another client answers, and the caller's late yes is not taken for the next question.
    let mut watching = request(&http, "SubscribeToTask", json!({"id": task["id"]})).events();
    world.qcr(&["approve", question_of(&second)]).ok();
    let third = watching.find(|event| {
        event["result"]["statusUpdate"]["status"]["state"] == "TASK_STATE_INPUT_REQUIRED"
    });
    let third = third.unwrap()["result"]["statusUpdate"].clone();
    let late = message(&format!("approve {}", question_of(&second)), to.clone());
    assert_eq!(error(&http, "SendMessage", late), -32602);

    let fourth = send(&http, &format!("deny {} not that one", question_of(&third)), to);
    let data = json!({"questionId": question_of(&fourth), "approved": true});
    let done = send(&http, "", json!({"taskId": task["id"], "parts": [{"data": data}]}));
    assert_eq!(state(&done), "COMPLETED");
    assert_eq!(["b", "c", "d"].map(|name| world.exists(name)), [true, false, true]);
    assert_eq!(world.model.last_request().tool_results()[2], "Denied by the user: not that one");
    assert_eq!(state(&watching.last().unwrap()["result"]["statusUpdate"]), "COMPLETED");
}

#[test]
fn a_repeated_message_neither_doubles_a_prompt_nor_answers_a_later_question() {
    let world = World::new();
    let ask = || Reply::call("AskUser", json!({"question": "Which?", "options": ["red", "blue"]}));
    world.model.script([ask(), ask(), Reply::text("done")]);
    let http = world.serve();
    let prompt = message("go", json!({}));
    let tasks = std::thread::scope(|scope| {
        let sending = || scope.spawn(|| result(&http, "SendMessage", prompt.clone()));
        [sending(), sending(), sending()].map(|sent| sent.join().unwrap()["task"].clone())
    });
    assert!(tasks.iter().all(|task| *task == tasks[0]), "{tasks:?}");
    assert_eq!(tasks[0]["status"]["message"]["parts"][0]["text"], "Which?\n1. red\n2. blue");

    let to = json!({"taskId": tasks[0]["id"]});
    for answer in std::iter::repeat_n(message("2", to.clone()), 2) {
        assert_eq!(state(&result(&http, "SendMessage", answer)["task"]), "INPUT_REQUIRED");
    }
    let done = send(&http, "green", to);
    assert_eq!(world.model.last_request().tool_results(), ["blue", "green"]);
    assert_eq!(result(&http, "SendMessage", prompt)["task"], done);
    assert_eq!(world.model.requests().len(), 3);
}

#[test]
fn a_callers_words_run_no_command_and_attach_no_file() {
    let world = World::asking();
    world.write(world.qcr_home().join("commands/go.md"), "the command's body");
    let outside = world.write(world.root.join("outside.txt"), "private words");
    let http = world.serve();
    for text in ["/go", "!touch made", &format!("see @{}", outside.display())] {
        world.model.script([Reply::text("ok")]);
        assert_eq!(state(&send(&http, text, json!({}))), "COMPLETED");
        assert!(world.model.last_request().said_by("user")[0].ends_with(text), "{text}");
    }
    assert!(!world.exists("made"));
}

#[test]
fn a_cancel_stops_that_task_alone_and_it_stays_canceled() {
    let world = World::new();
    world.model.script([endless(), Reply::text("third")]);
    let http = world.serve();
    let [running, dropped, kept] =
        ["one", "two", "three"].map(|text| start(&http, text, json!({"contextId": "c"})));
    let pid = world.pid_from("pid");
    assert_eq!(state(&kept), "SUBMITTED");
    let cancel = |task: &Value| result(&http, "CancelTask", json!({"id": task["id"]}));
    assert_eq!(state(&cancel(&dropped)), "CANCELED");
    assert!(is_alive(pid));
    assert_eq!(state(&cancel(&running)), "CANCELED");
    eventually("the command's end", || (!is_alive(pid)).then_some(()));
    assert_eq!(answer_of(&until(&http, &kept, "COMPLETED")), "third");
    assert_eq!(state(&cancel(&running)), "CANCELED");
    assert_eq!(error(&http, "tasks/cancel", json!({"id": kept["id"]})), -32002);

    world.kill_daemon();
    let http = world.serve();
    let states = [running, dropped, kept].map(|task| state(&get(&http, &task)).to_owned());
    assert_eq!(states, ["CANCELED", "CANCELED", "COMPLETED"]);
    assert_eq!(world.model.requests().len(), 2);
}

#[test]
fn a_waiting_task_and_a_working_one_outlive_a_crash() {
    let world = World::asking();
    world.model.script([
        Reply::shell("touch made"),
        Reply::stream().hang(),
        Reply::text("resumed"),
    ]);
    let http = world.serve();
    let waiting = send(&http, "one", json!({}));
    let working = start(&http, "two", json!({}));
    world.model.request(1);
    world.kill_daemon();

    let http = world.serve();
    assert_eq!(answer_of(&until(&http, &working, "COMPLETED")), "resumed");
    assert_eq!(get(&http, &waiting), waiting);
    world.model.script([Reply::text("done"), Reply::text("again")]);
    let yes = format!("approve {}", question_of(&waiting));
    assert_eq!(answer_of(&send(&http, &yes, json!({"taskId": waiting["id"]}))), "done");
    assert!(world.exists("made"));
    assert_eq!(
        answer_of(&send(&http, "more", json!({"contextId": working["contextId"]}))),
        "again"
    );
}

#[test]
fn tasks_are_listed_in_pages_and_finished_ones_are_evicted_by_count_and_age() {
    let world = World::asking();
    world.settings(&json!({"a2a": {"keep_tasks": 3, "keep_days": 1}}));
    world.model.script([Reply::shell("touch a"), Reply::text("1"), Reply::text("2")]);
    world.model.script([Reply::text("3"), Reply::error(400, "no such model")]);
    let http = world.serve();
    let [open, evicted, old, newer, failed] =
        ["a", "b", "c", "d", "e"].map(|name| send(&http, "go", json!({"contextId": name})));
    assert!(state(&failed) == "FAILED" && failed["status"].to_string().contains("no such model"));
    let list = |params| result(&http, "ListTasks", params);

    let page = list(json!({"pageSize": 3}));
    assert_eq!(ids(&page), [&failed["id"], &newer["id"], &old["id"]]);
    assert!(page["totalSize"] == 4 && page["tasks"][1].get("artifacts").is_none());
    let page = list(json!({"pageSize": 3, "pageToken": page["nextPageToken"]}));
    assert!(ids(&page) == [&open["id"]] && page["nextPageToken"] == "");
    assert_eq!(ids(&list(json!({"status": "TASK_STATE_INPUT_REQUIRED"}))), [&open["id"]]);
    let since = json!({"statusTimestampAfter": failed["status"]["timestamp"]});
    assert_eq!(ids(&list(since)), [&failed["id"]]);
    assert_eq!(
        answer_of(&list(json!({"contextId": "d", "includeArtifacts": true}))["tasks"][0]),
        "3"
    );
    assert_eq!(error(&http, "GetTask", json!({"id": evicted["id"]})), -32001);

    let age = "UPDATE a2a_tasks SET updated_at = updated_at - 90000000 WHERE context IN ('a', 'c')";
    world.database().execute(age, []).unwrap();
    assert_eq!(ids(&list(json!({}))), [&failed["id"], &newer["id"], &open["id"]]);
    assert_eq!(
        world.qcr(&["session", "list", "--all", "--json"]).json().as_array().unwrap().len(),
        5
    );
}

#[test]
fn an_image_reaches_the_model_with_a_new_task_but_is_no_answer() {
    let world = World::new();
    world.model.script([Reply::text("a square")]);
    let (http, png) = (world.serve(), crate::agui::PNG);
    let parts = json!([{"text": "what is it?"}, {"raw": png, "mediaType": "image/png"}]);
    let task = send(&http, "", json!({ "parts": parts }));
    assert_eq!(answer_of(&task), "a square");
    assert!(json!(world.model.last_request().messages()).to_string().contains(png));
    let late = message("", json!({"parts": parts, "taskId": task["id"]}));
    assert_eq!(error(&http, "SendMessage", late), -32005);
}

#[test]
fn a_stream_says_that_the_listener_stops_and_the_task_goes_on() {
    let (world, gate) = (World::new(), Gate::default());
    world.model.script([Reply::stream().wait(&gate).say("late").finish("stop")]);
    let mut events =
        request(&world.serve(), "SendStreamingMessage", message("go", json!({}))).events();
    let task = events.next().unwrap()["result"]["task"].clone();
    world.qcr(&["serve", "stop"]).ok();
    assert_eq!(events.last().unwrap()["error"]["code"], -32603);
    gate.open();
    until(&world.serve(), &task, "COMPLETED");
}

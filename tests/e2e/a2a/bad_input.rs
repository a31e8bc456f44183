//! Requests that are wrong get A2A's own errors, and disturb nobody.

use serde_json::{Value, json};

use super::{error, get, message, request, send, state};
use crate::support::{Reply, World};

#[test]
fn each_wrong_request_gets_the_protocols_own_error() {
    let world = World::new();
    world.settings(&json!({"serve": {"max_body_bytes": 300_000}}));
    world.model.script([Reply::text("ok")]);
    let http = world.serve();
    let task = send(&http, "go", json!({}));
    let raw = |body: &str| http.post("/a2a/", &json!({})).body(body);
    let calls = [
        (raw("{"), -32700),
        (raw(&"[".repeat(100_000)), -32700),
        (raw("[]"), -32600),
        (raw(r#"{"id": 1, "method": "ListTasks"}"#), -32600),
        (raw(r#"{"jsonrpc": "2.0", "id": {}, "method": "ListTasks"}"#), -32600),
        (raw(&" ".repeat(300_001)), -32600),
        (raw("{}").header("content-type", "text/plain"), -32005),
        (request(&http, "ListTasks", json!({})).header("a2a-version", "2.0"), -32009),
    ];
    for (index, (call, code)) in calls.into_iter().enumerate() {
        assert_eq!(call.send().json()["error"]["code"], code, "call {index}");
    }
    let sending = |ids| ("SendMessage", message("hi", ids));
    let cases = [
        (("tasks/unknown", json!({})), -32601),
        (("GetTask", json!({})), -32602),
        (("GetTask", json!({"id": task["id"], "historyLength": -1})), -32602),
        (("GetTask", json!({"id": "none"})), -32001),
        (("CancelTask", json!({"id": "none"})), -32001),
        (("SubscribeToTask", json!({"id": task["id"]})), -32004),
        (("ListTasks", json!({"pageSize": 0})), -32602),
        (("ListTasks", json!({"pageToken": "x"})), -32602),
        (("ListTasks", json!({"status": "x"})), -32602),
        (("CreateTaskPushNotificationConfig", json!({})), -32003),
        (sending(json!({"parts": []})), -32602),
        (sending(json!({"parts": [{}]})), -32602),
        (sending(json!({"messageId": ""})), -32602),
        (sending(json!({"parts": [{"url": world.model.url}]})), -32005),
        (sending(json!({"parts": [{"raw": "aGk=", "mediaType": "image/png"}]})), -32602),
        (sending(json!({"parts": [{"raw": "aGk=", "mediaType": "audio/wav"}]})), -32005),
        (sending(json!({"taskId": "none"})), -32001),
        (sending(json!({"taskId": task["id"]})), -32004),
        (sending(json!({"taskId": task["id"], "contextId": "another"})), -32602),
    ];
    for ((method, params), code) in cases {
        assert_eq!(error(&http, method, params.clone()), code, "{method} {params}");
    }
    assert_eq!(get(&http, &task), task);
    assert_eq!(world.model.requests().len(), 1);
}

#[test]
fn any_value_in_any_place_gets_a_result_or_an_error() {
    let world = World::new();
    world.model.respond(|_| Some(Reply::text("ok")));
    let (http, mut random) = (world.serve(), fastrand::Rng::with_seed(9));
    let values = json!([null, true, -1, 1e300, "", "\u{0}é", [], [[]], {}, {"text": 1}]);
    let places = ["", "/id", "/pageSize", "/message", "/message/role", "/message/contextId"];
    let places = [&places[..], &["/message/parts", "/message/parts/0", "/configuration"]].concat();
    for _ in 0..120 {
        let mut params = message("hi", json!({"contextId": "c"}));
        let more = [("id", json!("x")), ("pageSize", json!(1)), ("configuration", json!({}))];
        more.into_iter().for_each(|(name, value)| params[name] = value);
        let value = random.choice(values.as_array().unwrap()).unwrap().clone();
        *params.pointer_mut(random.choice(&places).unwrap()).unwrap() = value;
        let method =
            random.choice(["SendMessage", "message/send", "GetTask", "ListTasks"]).unwrap();
        let response: Value = request(&http, method, params.clone()).send().json();
        let is_refusal = response["error"]["code"].as_i64().is_some_and(|code| code != -32603);
        assert!(is_refusal || response["result"].is_object(), "{method} {params}: {response}");
    }
}

#[test]
fn a_caller_that_stops_reading_or_hangs_up_holds_up_no_task() {
    let world = World::new();
    let piece = "x".repeat(100_000);
    let long = (0..60).fold(Reply::stream(), |reply, _| reply.say(&piece)).finish("stop");
    world.model.script([long, Reply::text("other")]);
    let http = world.serve();
    let mut stalled = request(&http, "SendStreamingMessage", message("go", json!({}))).events();
    let task = stalled.next().unwrap()["result"]["task"].clone();
    world.qcr(&["session", "wait", task["contextId"].as_str().unwrap()]).ok();
    assert_eq!(state(&send(&http, "next", json!({}))), "COMPLETED");
    drop(stalled);
    assert_eq!(state(&get(&http, &task)), "COMPLETED");
}

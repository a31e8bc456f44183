//! A2A: serving tasks, and giving work to remote agents.

mod bad_input;
mod remote;
mod served;

use serde_json::{Value, json};

use crate::support::{Call, Http, Reply};

/// A command that runs until it is stopped, and leaves its pid in the file `pid`.
pub fn endless() -> Reply {
    Reply::shell("echo $$ > pid; exec sleep 600")
}

fn request(http: &Http, method: &str, params: Value) -> Call {
    http.post("/a2a", &json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params}))
}

fn result(http: &Http, method: &str, params: Value) -> Value {
    let response = request(http, method, params).send().json();
    assert!(response["id"] == 7 && response.get("error").is_none(), "{response}");
    response["result"].clone()
}

fn error(http: &Http, method: &str, params: Value) -> i64 {
    let response = request(http, method, params).send().json();
    response["error"]["code"].as_i64().unwrap_or_else(|| panic!("no error: {response}"))
}

/// The params of a 1.0 message. `ids` may hold a contextId, a taskId, or another field's new value.
fn message(text: &str, ids: Value) -> Value {
    let id = fastrand::u64(..).to_string();
    let mut message = json!({"messageId": id, "role": "ROLE_USER", "parts": [{"text": text}]});
    message.as_object_mut().unwrap().extend(ids.as_object().unwrap().clone());
    json!({ "message": message })
}

pub fn send(http: &Http, text: &str, ids: Value) -> Value {
    result(http, "SendMessage", message(text, ids))["task"].clone()
}

fn get(http: &Http, task: &Value) -> Value {
    result(http, "GetTask", json!({"id": task["id"]}))
}

pub fn state(task: &Value) -> &str {
    task["status"]["state"].as_str().unwrap().trim_start_matches("TASK_STATE_")
}

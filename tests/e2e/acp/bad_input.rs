//! Messages that are wrong, and an editor that stops reading.

use serde_json::{Value, json};

use super::editor::Editor;
use crate::support::{Reply, World, eventually};

#[test]
fn each_wrong_message_gets_its_error_and_the_session_goes_on() {
    let world = World::new();
    let mut editor = Editor::open(&world);
    let request = |method: &str, params: Value| {
        json!({"jsonrpc": "2.0", "id": "x", "method": method, "params": params})
            .to_string()
            .into_bytes()
    };
    let load =
        |id: &str| request("session/load", json!({"sessionId": id, "cwd": "/", "mcpServers": []}));
    for (line, id, code) in [
        (b"{\"jsonrpc\": ".to_vec(), Value::Null, -32700),
        (b"\"\xff\"".to_vec(), Value::Null, -32700),
        ("[".repeat(100_000).into_bytes(), Value::Null, -32700),
        (b"[]".to_vec(), Value::Null, -32600),
        (br#"{"jsonrpc": "2.0", "id": {}, "method": "initialize"}"#.to_vec(), Value::Null, -32600),
        (br#"{"id": "x", "method": "initialize"}"#.to_vec(), json!("x"), -32600),
        (request("session/dance", json!({})), json!("x"), -32601),
        (request("session/prompt", json!({"sessionId": 7})), json!("x"), -32602),
        (request("session/new", json!({"cwd": "here", "mcpServers": []})), json!("x"), -32602),
        (request("session/list", json!({"cursor": "lost"})), json!("x"), -32602),
        (request("session/prompt", json!({"sessionId": "none", "prompt": []})), json!("x"), -32002),
        (load("none"), json!("x"), -32002),
        (load(&editor.session[..8]), json!("x"), -32002),
    ] {
        editor.heard.clear();
        editor.write([&line, &b"\r\n\n"[..]].concat());
        let response = editor.until(|message| message.get("error").is_some());
        assert_eq!(
            (&response["id"], &response["error"]["code"]),
            (&id, &json!(code)),
            "{response}"
        );
    }

    // The error comes before the line has ended.
    editor.write(format!(r#"{{"jsonrpc":"2.0","id":900,"params":"{}"#, "x".repeat(33 << 20)));
    assert!(editor.response(900)["error"]["message"].as_str().unwrap().contains("32 MiB"));
    editor.write("\"}\n{\"jsonrpc\":\"2.0\",\"id\":\"unasked\",\"result\":{}}\n");
    editor.write("{\"jsonrpc\":\"2.0\",\"method\":\"_unknown\"}\n");
    editor.heard.clear();
    world.model.script([Reply::text("Fine.")]);
    editor.turn("go");
    assert!(
        editor.said() == "Fine."
            && editor.heard.iter().all(|message| message.get("error").is_none())
    );
}

#[test]
fn an_editor_that_stops_reading_slows_no_turn_can_cancel_and_misses_nothing() {
    let world = World::new();
    let page = |number| format!("page {number} {}\n", "x".repeat(20_000));
    let step = |number: usize| {
        let command = json!({"command": format!("sleep 0.01; echo {number}")}).to_string();
        Reply::stream()
            .say(&page(number))
            .calling(0, "call", "Shell", &command)
            .finish("tool_calls")
    };
    world.model.script((0..40).map(step).chain([Reply::stream().hang()]));
    let mut editor = Editor::open(&world);
    let prompt = editor.prompt("go");
    world.model.request(40);
    editor.write("nonsense\n");
    editor.cancel();
    eventually("the cancel", || (world.sessions()[0]["state"] == "idle").then_some(()));
    editor.ends(prompt, "cancelled");
    assert!(editor.said() == (0..40).map(page).collect::<String>());
}

//! Imported files, HTTP bodies and amounts, changed at random and given to the real programs.

use qcr_fuzz::{holds_for_some, json, text};
use serde_json::{Value, json};

use crate::agui;
use crate::support::{Logs, Reply, World};

fn assert_unharmed(world: &World) {
    let log = world.qcr(&["daemon", "logs"]).ok();
    assert!(!log.contains("panicked") && !log.contains("did not exit cleanly"), "{log}");
}

#[test]
fn an_imported_file_is_refused_or_makes_a_session_that_can_go_on() {
    let world = World::new();
    let todos = json!({"todos": [{"id": "1", "content": "a", "status": "pending"}]});
    world.use_tools([("TodoWrite", todos), ("Shell", json!({"command": "echo a"}))]);
    world.model.respond(|_| Some(Reply::text("done")));
    let own = world.qcr(&["session", "export", "use the tools"]).json();
    let plain = json!({"title": "t", "created_at": own["created_at"], "messages": own["messages"]});
    let archive = json!({"messages": [], "metadata": own["metadata"]});
    let api = world.api();
    holds_for_some(json(vec![plain, archive]), |document| {
        world.write("in.json", document.to_string());
        let imported = world.qcr(&["session", "import", "in.json"]);
        if imported.code != Some(0) {
            return imported.fails_with(1, &[]);
        }
        let id = imported.stdout.trim();
        world.model.forget();
        api.turn(id, api.prompt(id, "go on"));
        world.model.last_request().assert_valid();
    });
    Logs::of(&world);
    assert_unharmed(&world);
}

#[test]
fn any_body_at_a_door_gets_an_answer_that_blames_the_caller_or_none() {
    let world = World::new();
    world.model.respond(|_| Some(Reply::text("done")));
    let http = world.serve();
    let rpc = |method: &str, params: Value| json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    let parts =
        json!([{"text": "a"}, {"data": {"b": 1}}, {"raw": "YQ==", "mediaType": "text/plain"}]);
    let message = json!({"messageId": "m", "role": "ROLE_USER", "parts": parts});
    let older = json!({"kind": "message", "messageId": "n", "role": "user", "parts": [{"kind": "text", "text": "a"}]});
    let calls = vec![
        rpc("SendMessage", json!({"message": message, "configuration": {"historyLength": 1}})),
        rpc("message/send", json!({"message": older, "configuration": {"blocking": true}})),
        rpc("ListTasks", json!({"pageSize": 2, "pageToken": "", "historyLength": 0})),
    ];
    for (path, samples) in [("/a2a", calls), ("/ag-ui/run", vec![agui::prompt("thread", "a")])] {
        holds_for_some(json(samples), |body| {
            let response = http.post(path, &body).send();
            assert!(response.status < 500 && !response.body.contains("-32603"), "{response:?}");
        });
    }
    world.model.requests().iter().for_each(|request| request.assert_valid());
    assert_unharmed(&world);
}

#[test]
fn an_amount_is_refused_or_becomes_a_budget_above_zero() {
    let world = World::new();
    world.model.respond(|_| Some(Reply::text("done")));
    for (flag, samples) in
        [("--max-cost", ["$1,000.50", "2 usd"]), ("--max-tokens", ["1.5M", "1_000"])]
    {
        holds_for_some(text(&samples), |amount| {
            let option = format!("{flag}={}", amount.replace('\0', ""));
            let run = world.qcr(&["-p", "go", &option]);
            let is_refused = run.code == Some(2) && run.stderr.contains("above 0");
            assert!(is_refused || run.code == Some(0), "{run:?}");
        });
    }
    for input in Logs::of(&world).inputs() {
        let budget = input.terms.as_ref().unwrap().budget.unwrap();
        assert!(budget.cost > Some(0.0) || budget.tokens > Some(0));
    }
}

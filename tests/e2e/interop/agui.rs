use serde_json::json;

use super::world;
use crate::support::{Reply, Running};

#[test]
#[ignore = "needs @ag-ui/client; run tests/interop/run"]
fn the_protocols_own_client_approves_a_call_and_cancels_a_turn() {
    let world = world().without("QCR_APPROVAL_MODE");
    let thinking = Reply::stream().delta(json!({"reasoning_content": "Hm."}));
    world.model.script([
        thinking
            .calling(0, "c", "Shell", r#"{"command": "echo ran | tee log"}"#)
            .finish("tool_calls"),
        Reply::text("done"),
        Reply::stream().say("Well").hang(),
    ]);
    let http = world.serve();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/agui_client.mjs");
    let run = Running::start(world.program("node").args([script, &http.url, &http.token])).finish();
    assert_eq!(run.stderr, "");
    let messages = [
        "user: run it",
        "reasoning: Hm.",
        "assistant: Shell",
        "tool: ran",
        "assistant: done",
        "user: talk",
        "assistant: Well",
        "activity: cancelled",
    ];
    let outcomes = ["interrupt", "success", "cancelled"];
    assert_eq!(run.json(), json!({"outcomes": outcomes, "live": messages, "late": messages}));
}

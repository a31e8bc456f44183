use serde_json::json;

use super::world_with_chromium;
use crate::support::{Reply, Running};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const SUMMARY: &str = "The greeting now uses the **name**.\n\n| File | Change |\n|---|---|\n\
    | `src/greet.rs` | friendlier |\n\n```sh\ncargo run -- --name 'a name that is wider than a phone'\n```";
const HOSTILE: &str = "It says <img src=x onerror=fault('ran')> and [click](javascript:fault('ran')) \
    and ![logo](http://localhost:1/logo.png)\n\n<script>fault('ran')</script>";

#[test]
#[ignore = "needs Chromium and the built page; run tests/interop/run"]
fn the_page_chats_approves_reloads_and_follows_a_terminal() {
    let world = world_with_chromium("CHROMIUM").without("QCR_APPROVAL_MODE");
    world.write("src/greet.rs", "pub fn greet(name: &str) {\n    println!(\"hi\");\n}\n");
    let edit = json!({"path": "src/greet.rs", "old_string": "hi", "new_string": "Hello, {name}!"});
    let explained = Reply::stream().say("`greet` ignores its **name**, so I will use it.");
    let question = json!({"question": "Add a test?", "options": ["Yes, add one", "No"]});
    let broken = ["null", "5", "[1]", "\"text\"", "{\"a", "{\"__proto__\": 1}"].iter().enumerate();
    let broken = broken.fold(Reply::stream(), |reply, (index, arguments)| {
        reply.calling(index, &format!("broken{index}"), "<b>toString</b>", arguments)
    });
    world.model.script([
        Reply::call("ReadFile", json!({"path": "src/greet.rs"})),
        explained.calling(0, "edit", "EditFile", &edit.to_string()).finish("tool_calls"),
        Reply::shell("cargo test greet"),
        Reply::call("AskUserQuestion", question),
        Reply::text(SUMMARY),
        broken.finish("tool_calls"),
        Reply::text(HOSTILE),
        Reply::stream().say("First half").hang(),
        Reply::stream().say("Once more").hang(),
        Reply::shell("wc -l src/greet.rs > count"),
        Reply::text("It has three lines."),
        Reply::text("You are welcome."),
    ]);
    let page = format!("{ROOT}/examples/web-ui/dist");
    let served = world.qcr(&["serve", "--port", "0", "--web", &page, "--json"]).json();
    let (script, link) =
        (format!("{ROOT}/tests/interop/page.mjs"), served["link"].as_str().unwrap());
    Running::start(world.program("node").args([&script, link, env!("CARGO_BIN_EXE_qcr")]))
        .finish()
        .ok();

    assert!(world.read("src/greet.rs").contains("Hello, {name}!") && world.exists("count"));
    let results = world.model.request(4).tool_results();
    assert!(results[2].contains("later") && results[3].contains("Yes, add one"), "{results:?}");
}

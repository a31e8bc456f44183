use std::fs;

use serde_json::{Value, json};

use super::world_with_chromium;
use crate::support::{Model, Reply, World, eventually};

const PAGE: &str = "<title>Form</title><input aria-label=Name id=n>\
    <select aria-label=Size id=s><option>small<option>--large</select>\
    <button onclick='out.innerText = `Sent ${n.value} and ${s.value}`'>Send</button><p id=out>";

/// A world with a browser, and the URL of a page for it.
fn with_page() -> (World, String) {
    let site = Model::start();
    site.respond(|_| Some(Reply::page(200, "text/html", PAGE)));
    let world = world_with_chromium("AGENT_BROWSER_EXECUTABLE_PATH");
    world.settings(&json!({"permissions": {"allow": ["WebFetch(domain:127.0.0.1)"]}}));
    (world, site.url)
}

fn browse(world: &World, calls: impl IntoIterator<Item = Value>) -> Vec<String> {
    world.use_tools(calls.into_iter().map(|arguments| ("Browser", arguments)))
}

/// How many processes have their temporary files in one of this world's browser directories.
fn browser_processes(world: &World) -> usize {
    let sign = format!("{}/qcr-", world.env["TMPDIR"]);
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let lines = processes.filter_map(|process| fs::read(process.path().join("cmdline")).ok());
    lines.filter(|line| String::from_utf8_lossy(line).contains(&sign)).count()
}

#[test]
#[ignore = "needs agent-browser and Chromium; run tests/interop/run"]
fn a_form_is_read_filled_in_and_sent_with_text_that_looks_like_flags() {
    let (world, url) = with_page();
    let results = browse(
        &world,
        [
            json!({"action": "open", "url": url}),
            json!({"action": "wait"}),
            json!({"action": "snapshot"}),
            json!({"action": "fill", "ref": "@e1", "text": "--help"}),
            json!({"action": "select", "ref": "e2", "text": "--large"}),
            json!({"action": "click", "ref": "[ref=e3]"}),
            json!({"action": "wait", "text": "Sent"}),
            json!({"action": "eval", "text": "out.innerText + ' $HOME'"}),
            json!({"action": "click", "ref": "@e99"}),
            json!({"action": "snapshot", "extra_args": ["-i"]}),
            json!({"action": "screenshot", "path": "shots/a b.png"}),
            json!({"action": "close"}),
        ],
    );
    assert!(results[2].contains("textbox \"Name\" [ref=e1]"), "{results:#?}");
    assert_eq!(results[7], "\"Sent --help and --large $HOME\"", "{results:#?}");
    assert!(results[8].starts_with("agent-browser failed"), "{results:#?}");
    assert!(results[9].contains("button") && !results[9].contains("Sent"), "{results:#?}");
    assert!(fs::read(world.project.join("shots/a b.png")).unwrap().starts_with(b"\x89PNG"));
    eventually("the browser's end", || (browser_processes(&world) == 0).then_some(()));
}

#[test]
#[ignore = "needs agent-browser and Chromium; run tests/interop/run"]
fn a_browser_is_its_session_s_own_and_ends_with_it_or_with_the_daemon() {
    let (world, url) = with_page();
    let open = json!({"action": "open", "url": url});
    let ended = || (browser_processes(&world) == 0).then_some(());

    browse(&world, [open.clone()]);
    let owner = world.sessions()[0]["id"].as_str().unwrap().to_owned();
    assert!(browse(&world, [json!({"action": "snapshot"})])[0].starts_with("No browser is open"));
    assert!(ended().is_none());
    world.qcr(&["session", "delete", &owner]).ok();
    eventually("the end of the deleted session's browser", ended);

    browse(&world, [open]);
    assert!(ended().is_none());
    world.qcr(&["daemon", "stop"]).ok();
    eventually("the end of the daemon's browser", ended);
    let mut left = fs::read_dir(&world.env["TMPDIR"]).unwrap();
    assert!(!left.any(|entry| entry.unwrap().path().join("qcr.pid").exists()));
}

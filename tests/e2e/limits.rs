//! The limits in docs/limits.md, met by a daemon whose memory is capped.

use std::time::{Duration, Instant};

use qcr_proto::v1::PromptRequest;
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::{Value, json};

use crate::agui::prompt;
use crate::support::{Model, Reply, World};

/// It counts all that is mapped for writing, also the unused parts of threads' stacks.
const CAP: u64 = 512 << 20;
/// Far more than a refusal takes on a loaded machine, and far less than quadratic work would.
const QUICK: Duration = Duration::from_secs(20);
const DEEP: usize = 100_000;

/// Runs `work`, and checks that the same daemon then still does a turn.
fn capped(world: &World, work: impl FnOnce()) {
    world.qcr(&["daemon", "start"]).ok();
    let (pid, started) = (world.daemon_pid(), Instant::now());
    let cap = Rlimit { current: Some(CAP), maximum: Some(CAP) };
    prlimit(Pid::from_raw(pid as i32), Resource::Data, cap).unwrap();
    work();
    assert!(started.elapsed() < QUICK, "{:?}", started.elapsed());
    assert_eq!(world.use_tool("Shell", json!({"command": "echo fine"})), "fine\n");
    assert_eq!(world.daemon_pid(), pid);
}

fn nested(open: &str, close: &str, depth: usize) -> String {
    format!("{}1{}", open.repeat(depth), close.repeat(depth))
}

fn png(width: u32, bytes: usize) -> Vec<u8> {
    let mut file = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR".to_vec();
    file.extend([width.to_be_bytes(), 1_u32.to_be_bytes()].concat());
    file.resize(bytes, 0);
    file
}

#[test]
fn a_prompt_and_its_images_are_taken_up_to_their_limits_and_refused_past_them() {
    let world = World::new();
    capped(&world, || {
        let api = world.api();
        let session_id = api.create();
        let request = |bytes: usize, images: Vec<Vec<u8>>| PromptRequest {
            session_id: session_id.clone(),
            text: "x".repeat(bytes),
            images,
            ..Default::default()
        };
        for (request, words) in [
            (request((8 << 20) + 1, vec![]), "over 8 MiB"),
            (request(65 << 20, vec![]), "limit is: 67108864"),
            (request(1, vec![png(1, 3_750_001)]), "3.75 MB"),
            (request(1, vec![png(8_001, 100)]), "8,000 pixels"),
            (request(1, vec![png(1, 100); 9]), "at most 8 images"),
        ] {
            let refused = api.call(request, |rpc, q| async move { rpc.sessions().prompt(q).await });
            let refused = refused.unwrap_err().to_string();
            assert!(refused.contains(words), "{refused}");
        }
        world.model.script([Reply::text("seen")]);
        api.turn(&session_id, api.send(request(8 << 20, vec![png(8_000, 3_750_000)])));
        assert!(world.model.last_request().text.len() > (8 << 20) + 5_000_000);
    });
}

#[test]
fn each_http_door_refuses_a_body_that_is_too_large_or_too_deep() {
    let world = World::new();
    capped(&world, || {
        let http = world.serve();
        for path in ["/ag-ui/run", "/a2a"] {
            let huge = http.post(path, &Value::Null).header("content-length", "9000000000").send();
            assert!(huge.body.contains("max_body_bytes"), "{huge:?}");
            let body = format!(r#"{{"params": {0}, "messages": {0}}}"#, nested("[", "]", DEEP));
            let deep = http.post(path, &Value::Null).body(body).send();
            assert!(deep.body.contains("recursion limit") || deep.status == 400, "{deep:?}");
            // The cheapest JSON to send is the dearest to hold.
            let body = format!(r#"{{"params": [{}0]}}"#, "0,".repeat(8_000_000));
            let wide = http.post(path, &Value::Null).body(body).send();
            assert!(wide.body.contains("500000 JSON values"), "{wide:?}");
        }
        let long = http.post("/ag-ui/run", &prompt("t", &"x".repeat((8 << 20) + 1))).send();
        assert!(long.body.contains("8 MiB"), "{long:?}");
        assert!(world.model.requests().is_empty());
    });
}

#[test]
fn deep_json_in_a_call_a_settings_file_or_an_import_is_refused() {
    let world = World::new();
    capped(&world, || {
        let deep = nested(r#"{"a":"#, "}", DEEP);
        let call = Reply::stream().calling(0, "a", "ReadFile", &deep).finish("tool_calls");
        world.model.script([call, Reply::text("done")]);
        world.qcr(&["-p", "go"]).ok();
        let result = world.model.last_request().tool_results().remove(0);
        assert!(result.contains("recursion limit"), "{result:.300}");

        world.write("deep.json", format!(r#"{{"messages": [{{"content": {deep}}}]}}"#));
        world.qcr(&["session", "import", "deep.json"]).fails_with(1, &["recursion limit"]);
        for file in
            [world.qcr_home().join("settings.json"), world.project.join(".qcr/settings.json")]
        {
            world.write(&file, &deep);
            world.qcr(&["-p", "go"]).fails_with(1, &["settings.json", "nest"]);
            // Under a key that takes anything.
            for (depth, code) in [(60, 0), (500, 1)] {
                let body = nested(r#"{"a":"#, "}", depth);
                world.write(&file, format!(r#"{{"providers": {{"openai": {{"body": {body}}}}}}}"#));
                world.qcr(&["config", "list"]).exits(code);
            }
            world.write(&file, "{}");
        }
    });
}

#[test]
fn a_command_that_nests_too_deep_to_judge_does_not_slip_past_a_rule() {
    let world = World::new();
    world.settings(&json!({"permissions": {"deny": ["Shell(touch *)"]}}));
    capped(&world, || {
        let lines =
            [("$(", ")"), ("( ", " )"), ("eval ", "")].into_iter().flat_map(|(open, close)| {
                [1_000, DEEP].map(|depth| nested(open, close, depth).replace('1', "touch made"))
            });
        let results = world.try_tools(&[], lines.map(|line| ("Shell", json!({"command": line}))));
        assert!(results.iter().all(|result| result.contains("touch *")), "{results:.200?}");
        assert!(!world.exists("made"));
    });
}

#[test]
fn a_flood_of_output_and_a_page_of_any_depth_come_back_short() {
    let (world, site) = (World::new(), Model::start());
    world.settings(&json!({"permissions": {"allow": ["WebFetch(domain:127.0.0.1)"]}}));
    let page = format!("{}the core", "<span>".repeat(DEEP));
    site.respond(move |_| Some(Reply::page(200, "text/html", page.clone())));
    capped(&world, || {
        let flood = json!({"command": format!("yes | head -c {}", CAP + (100 << 20))});
        let results = world.use_tools([("Shell", flood), ("WebFetch", json!({"url": site.url}))]);
        assert!(results[0].len() < 50_000 && results[0].contains("outputs"));
        assert!(results[1].contains("the core"), "{:.300}", results[1]);
    });
}

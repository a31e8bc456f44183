//! Making room in the model's window without losing the thread or the transcript.

use qcr_proto::v1::event::Kind;
use qcr_proto::v1::{InputKind, Outcome, PromptRequest};
use serde_json::json;

use crate::support::{Reply, Request, World};

fn is_summary(request: &Request) -> bool {
    request.method == "POST" && request.body.get("tools").is_none()
}

/// Answers each summary request with "summary N".
fn summarise(world: &World) {
    let mut count = 0;
    world.model.respond(move |request| {
        is_summary(request).then(|| {
            count += 1;
            Reply::text(&format!("summary {count}"))
        })
    });
}

fn say(world: &World, id: &str, prompt: &str) -> Request {
    world.model.script([Reply::text("noted")]);
    world.qcr(&["-p", prompt, "--resume", id]).ok();
    world.model.last_request()
}

fn compact(world: &World, id: &str) -> Outcome {
    let api = world.api();
    let request = PromptRequest {
        session_id: id.into(),
        text: "focus on names".into(),
        kind: InputKind::Compact.into(),
        ..Default::default()
    };
    let Some(Kind::TurnEnded(end)) = api.turn(id, api.send(request)).pop().unwrap().kind else {
        panic!()
    };
    end.outcome()
}

#[test]
fn a_failed_empty_or_cut_off_summary_leaves_the_history_as_it_was() {
    let world = World::new();
    let id = world.api().create();
    let before = say(&world, &id, "the first prompt");
    for reply in [
        Reply::error(400, "no"),
        Reply::text(" \n"),
        Reply::stream().say("The user wan").finish("length"),
    ] {
        world.model.script([reply]);
        assert_eq!(compact(&world, &id), Outcome::Failed);
    }
    assert!(say(&world, &id, "next").messages().starts_with(before.messages()));
}

#[test]
fn a_summary_keeps_the_request_the_todos_and_the_earlier_summary() {
    let world = World::new();
    summarise(&world);
    let todos = json!({"todos": [{"id": "1", "content": "rename the zebra", "status": "pending"}]});
    world.use_tools([("TodoWrite", todos), ("Shell", json!({"command": "echo rare-$((40 + 2))"}))]);
    let id = world.sessions()[0]["id"].as_str().unwrap().to_owned();
    assert_eq!(compact(&world, &id), Outcome::Done);
    assert!(world.model.last_request().text.contains("focus on names"));

    let after = say(&world, &id, "next");
    after.assert_valid();
    assert!(
        ["summary 1", "use the tools", "rename the zebra"]
            .iter()
            .all(|kept| after.text.contains(kept)),
        "{}",
        after.text
    );
    assert!(!after.text.contains("rare-42"));
    assert!(world.qcr(&["session", "show", &id]).ok().contains("rare-42"));

    // The model can search what it no longer sees, without being asked for approval.
    let said = after.said_by("user").concat();
    let archive =
        said.split_whitespace().find(|word| word.ends_with(".md,")).unwrap().trim_end_matches(',');
    world.model.script([
        Reply::call("Grep", json!({"pattern": "rare-\\d+", "path": archive})),
        Reply::text("found"),
    ]);
    world.qcr(&["-p", "find it", "--resume", &id, "--approval-mode", "read-only"]).ok();
    assert!(world.model.last_request().tool_results()[0].contains("rare-42"));

    compact(&world, &id);
    assert!(world.model.last_request().text.contains("summary 1"));
}

#[test]
fn huge_messages_are_summarised_in_pieces_that_fit() {
    let world = World::new();
    summarise(&world);
    let id = world.api().create();
    for number in 0..5 {
        say(&world, &id, &format!("marker-{number} {}", "word ".repeat(12_000)));
    }
    let world = world.with("QCR_CONTEXT_WINDOW", "16000");
    world.model.script([Reply::stream()
        .calling(0, "a", "Shell", r#"{"command": "echo kept"}"#)
        .finish_with_usage("tool_calls", 15_000, 10)]);
    let after = say(&world, &id, "the latest request");

    after.assert_valid();
    assert!(
        after.text.len() < 20_000 && after.text.contains("the latest request"),
        "{}",
        after.text
    );
    assert_eq!(after.tool_results(), ["kept\n"]);
    let pieces: Vec<_> = world.model.requests().into_iter().filter(is_summary).collect();
    assert!(pieces.iter().all(|piece| piece.text.len() < 30_000));
    assert!(
        (0..5).all(|number| pieces
            .iter()
            .any(|piece| piece.text.contains(&format!("marker-{number}"))))
    );
    assert!(after.text.contains(&format!("summary {}", pieces.len())));
}

#[test]
fn an_overflow_compacts_and_the_request_is_tried_once_more() {
    let world = World::new();
    summarise(&world);
    let id = world.api().create();
    let too_long = || Reply::error(400, "This model's maximum context length is 8192 tokens");
    say(&world, &id, &"early ".repeat(5_000));
    world.model.script([too_long()]);
    let after = say(&world, &id, "go on");
    assert!(after.text.contains("go on") && !after.text.contains("early early"));

    say(&world, &id, &"again ".repeat(5_000));
    world.model.script([too_long(), too_long(), Reply::text("never")]);
    assert!(
        world
            .qcr(&["-p", "go on", "--resume", &id])
            .exits(1)
            .stderr
            .contains("maximum context length")
    );
}

#[test]
fn a_prompt_that_can_never_fit_fails_and_does_not_jam_the_session() {
    let world = World::new();
    summarise(&world);
    world.model.respond(|request| {
        (request.text.len() > 40_000)
            .then(|| Reply::error(400, "maximum context length is 8192 tokens"))
    });
    assert!(
        world
            .qcr(&["-p", &"word ".repeat(20_000)])
            .exits(1)
            .stderr
            .contains("maximum context length")
    );
    world.model.script([Reply::text("ok")]);
    assert_eq!(world.qcr(&["-p", "a short one", "--continue"]).ok(), "ok\n");
}

#[test]
fn the_message_threshold_is_off_until_it_is_set() {
    let world = World::new();
    summarise(&world);
    let think = || (0..20).map(|step| ("Thinking", json!({"content": step.to_string()})));
    assert_eq!(world.use_tools(think()).len(), 20);
    world.settings(&json!({"auto_compress_threshold": 10}));
    world.use_tools(think());
    for request in world.model.requests().iter().skip(21).filter(|request| !is_summary(request)) {
        request.assert_valid();
        assert!(request.messages().len() <= 11 && request.text.contains("use the tools"));
    }
}

#[test]
fn a_summary_that_is_given_up_is_still_paid_for_and_counts_against_a_budget() {
    let world = World::new();
    world.settings(&json!({"budget": {"session": {"tokens": 5_000}}}));
    let id = world.api().create();
    say(&world, &id, "the first prompt");
    world.model.script([Reply::stream().say("half a").finish_with_usage("length", 6_000, 7)]);
    assert_eq!(compact(&world, &id), Outcome::Failed);

    let total = &world.qcr(&["usage", "--json", "--by", "session"]).json()[0];
    assert_eq!([&total["compactions"], &total["input_tokens"]], [1, 6_100], "{total}");
    world.qcr(&["-p", "more", "--resume", &id]).exits(3);
    assert_eq!(world.model.requests().len(), 2);
}

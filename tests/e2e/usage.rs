//! `qcr usage`.

use qcr_proto::v1::{InputKind, PromptRequest};
use serde_json::{Value, json};

use crate::support::{Reply, World};

/// A dollar for each token in, and two for each out, so that sums are exact.
fn priced() -> World {
    let world = World::new();
    let price = json!({"input": 1e6, "output": 2e6, "cache_read": 0.5e6});
    world.settings(&json!({"providers": {"openai": {"models": {"scripted": {"price": price}}}}}));
    world
}

/// These fields of each row.
fn usage(world: &World, args: &[&str], fields: &[&str]) -> Value {
    let rows = world.qcr(&[&["usage", "--json"], args].concat()).json();
    let pick = |row: &Value| fields.iter().map(|field| row[field].clone()).collect::<Value>();
    rows.as_array().unwrap().iter().map(pick).collect()
}

#[test]
fn requests_are_summed_by_turn_session_project_and_model() {
    let world = priced();
    let tokens = json!({"prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 80}});
    let cached = Reply::stream()
        .say("b")
        .event(&json!({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "usage": tokens}))
        .raw("data: [DONE]\n\n");
    world.model.script([Reply::shell("true"), Reply::text("a"), cached, Reply::text("c")]);
    world.qcr(&["-p", "first"]).ok();
    world.qcr(&["-c", "-p", "second"]).ok();
    let elsewhere = world.command(&["-p", "third"]).current_dir(&world.home).output().unwrap();
    assert!(elsewhere.status.success());

    let figures = ["requests", "cache_read_tokens", "cost_usd"];
    assert_eq!(
        usage(&world, &["--session", "first"], &figures),
        json!([[2, 0, 240.0], [1, 80, 80.0]])
    );
    assert_eq!(
        usage(&world, &["--by", "request"], &["cost_usd"]),
        json!([[120.0], [120.0], [80.0], [120.0]])
    );
    assert_eq!(
        usage(&world, &["--by", "session"], &["title", "requests"]),
        json!([["first", 3], ["third", 1]])
    );
    assert_eq!(
        usage(&world, &[], &["project", "cost_usd"]),
        json!([[world.project, 320.0], [world.home, 120.0]])
    );
    assert_eq!(
        usage(&world, &["--by", "model", "--project"], &["model", "input_tokens"]),
        json!([["scripted", 300]])
    );
    let table = world.qcr(&["usage"]).ok();
    assert!(table.contains("80 (20%)") && table.trim_end().ends_with("$440.0000"), "{table}");
}

#[test]
fn an_unknown_price_is_never_shown_as_zero() {
    let world = priced();
    world.model.script([Reply::text("a"), Reply::text("b")]);
    world.qcr(&["-p", "one", "--model", "mystery"]).ok();
    let table = world.qcr(&["usage"]).ok();
    assert!(table.contains("unknown") && !table.contains('$'), "{table}");
    world.qcr(&["-p", "two"]).ok();
    let fields = ["cost_usd", "known_cost_usd", "unpriced_requests"];
    assert_eq!(usage(&world, &["--by", "project"], &fields), json!([[null, 120.0, 1]]));
    assert!(world.qcr(&["usage"]).ok().contains("$120.0000 + unknown"));
}

#[test]
fn spending_counts_once_whatever_becomes_of_its_session() {
    let world = priced();
    world.model.script([Reply::text("a"), Reply::text("the summary")]);
    world.qcr(&["-p", "one"]).ok();
    let (api, id) = (world.api(), world.sessions()[0]["id"].as_str().unwrap().to_owned());
    let kind = InputKind::Compact.into();
    api.turn(&id, api.send(PromptRequest { session_id: id.clone(), kind, ..Default::default() }));

    world.qcr(&["session", "fork", &id]).ok();
    world.qcr(&["session", "export", &id, "-o", "one.json"]).ok();
    world.qcr(&["session", "import", "one.json"]).ok();
    world.qcr(&["session", "delete", &id]).ok();
    let fields = ["session_id", "title", "requests", "compactions", "cost_usd"];
    let expected = json!([[id, null, 2, 1, 240.0]]);
    assert_eq!(usage(&world, &["--by", "session"], &fields), expected);
    assert_eq!(usage(&world, &["--by", "session", "--session", &id[..8]], &fields), expected);
}

#[test]
fn days_begin_in_the_time_zone_of_the_user() {
    let world = priced();
    world.model.script([Reply::text("a")]);
    world.qcr(&["-p", "one"]).ok();
    let late = "2026-03-31T23:30:00Z".parse::<jiff::Timestamp>().unwrap().as_millisecond();
    world.database().execute("UPDATE spending SET at = ?", [late]).unwrap();

    let world = world.with("TZ", "UTC0");
    assert_eq!(usage(&world, &["--until", "2026-03-31"], &["day"]), json!([["2026-03-31"]]));
    let world = world.with("TZ", "JST-9");
    assert_eq!(usage(&world, &["--since", "2026-04-01"], &["day"]), json!([["2026-04-01"]]));
    assert_eq!(usage(&world, &["--until", "2026-03-31"], &["day"]), json!([]));
    world.qcr(&["usage", "--session", "nothing"]).fails_with(1, &["no session matches"]);
}

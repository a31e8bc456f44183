//! Finished and failed work in the inbox.

use serde_json::{Value, json};

use crate::support::{Reply, World, eventually};

/// Waits for a detached turn's end without following it, which would count as seeing it.
pub fn unwatched(world: &World, args: &[&str]) -> String {
    let id = world.qcr(&[&["--detach", "-p"], args].concat()).ok().trim().to_owned();
    let rests = |session: &Value| session["id"] == id && session["state"] != "running";
    eventually("the turn's end", || world.sessions().iter().any(rests).then_some(()));
    id
}

fn kinds(world: &World) -> Vec<Value> {
    world.inbox().iter().map(|item| item["kind"].clone()).collect()
}

#[test]
fn unwatched_work_shows_its_own_changes_and_cost_after_a_crash() {
    let world = World::new();
    world.write("old.txt", "one\n-- two\n");
    world.model.script([
        Reply::shell("echo watched >seen.txt"),
        Reply::text("first"),
        Reply::shell("printf 'one\\n++ 2\\n3\\n' >old.txt"),
        Reply::stream().say("Counted \x1b[2Jhigher.").finish_with_usage("stop", 1_000, 20),
    ]);
    world.qcr(&["-p", "watched"]).ok();
    assert_eq!(world.qcr(&["inbox"]).ok(), "Nothing waits for you.\n");
    let id = unwatched(&world, &["count", "--continue"]);
    world.kill_daemon();

    let [item] = &world.inbox()[..] else { panic!("one item") };
    assert_eq!((&item["kind"], &item["session_id"]), (&json!("finished"), &json!(id)));
    assert_eq!(item["files"], json!([{"path": "old.txt", "added": 2, "removed": 1}]));
    assert!(item["input_tokens"].as_u64().unwrap() >= 1_000, "{item}");
    let listed = world.qcr(&["inbox"]).ok();
    assert!(listed.contains("tokens): Counted \\x1b[2Jhigher.\n    old.txt +2 -1\n"), "{listed}");
    let diff = world.qcr(&["inbox", "diff", &item["id"].as_str().unwrap()[..5]]).ok();
    assert!(diff.contains("--- two\n+++ 2\n+3\n") && !diff.contains("seen.txt"), "{diff}");
}

#[test]
fn questions_come_first_and_only_the_rest_can_be_dismissed() {
    let world = World::asking();
    world.model.script([
        Reply::text("fine"),
        Reply::error(401, "bad key"),
        Reply::shell("touch x"),
    ]);
    for prompt in ["a", "b", "c"] {
        unwatched(&world, &[prompt]);
    }
    assert_eq!(kinds(&world), ["approval", "failed", "finished"]);
    let items = world.inbox();
    let id = |index: usize| items[index]["id"].as_str().unwrap();
    assert!(items[1]["text"].as_str().unwrap().contains("bad key"));

    world.qcr(&["inbox", "dismiss", id(1), id(0)]).fails_with(1, &["qcr approve"]);
    world.qcr(&["inbox", "dismiss", ""]).fails_with(1, &["nothing with the id"]);
    world.qcr(&["approve", id(1)]).fails_with(1, &["qcr inbox dismiss"]);
    assert_eq!(world.inbox(), items);
    world.qcr(&["inbox", "dismiss", id(1)]).ok();
    assert_eq!(kinds(&world), ["approval", "finished"]);
    assert_eq!(world.qcr(&["inbox", "dismiss", "--all"]).ok(), "dismissed 1\n");
    assert_eq!(kinds(&world), ["approval"]);
}

#[test]
fn looking_at_a_session_or_deleting_it_clears_its_work() {
    let world = World::new();
    world.model.respond(|_| Some(Reply::text("done")));
    for verb in ["wait", "show", "delete"] {
        let id = unwatched(&world, &["go"]);
        unwatched(&world, &["more", "--resume", &id]);
        assert_eq!(world.inbox().iter().map(|item| &item["turns"]).collect::<Vec<_>>(), [2]);
        world.qcr(&["session", verb, &id]).ok();
        assert!(world.inbox().is_empty(), "after {verb}");
    }
}

#[test]
fn a_sub_agents_turn_and_a_cancelled_one_are_no_news() {
    let world = World::new();
    let task = Reply::call("Task", json!({"task": "look"}));
    world.model.script([task, Reply::text("child done"), Reply::stream().hang()]);
    let id = world.detach("delegate");
    world.model.request(2);
    world.qcr(&["session", "cancel", &id]).ok();
    assert!(world.inbox().is_empty());
}

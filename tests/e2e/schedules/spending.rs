//! What a job may spend over all its runs, with all that they start.

use serde_json::json;

use super::outcomes;
use crate::notifications::{recording, told};
use crate::support::{Gate, Reply, World, eventually};
use crate::teams::{enabled, part, send, spawn};

#[test]
fn by_default_a_frequent_job_stops_for_the_day_and_asks() {
    let world = World::new();
    let dear = || Reply::stream().say("done").finish_with_usage("stop", 4_000_000, 0);
    world.model.respond(move |_| Some(dear()));
    let added = world.qcr(&["cron", "add", "1s", "look"]).exits(0).stdout;
    assert!(added.contains("5000000 tokens a run; $20.00 or 20000000 tokens a day"), "{added}");
    world.inbox_says("this job's daily budget of 20000000 tokens is used up");
    assert_eq!(world.model.requests().len(), 5);

    let added = world.qcr(&["cron", "add", "1h", "look", "--max-cost", "50"]).exits(0).stdout;
    assert!(added.contains("$50.00 a run; $50.00 a day"), "{added}");
}

#[test]
fn a_jobs_day_counts_its_sub_agents_but_not_the_users_turns_in_its_session() {
    let world = World::new();
    let task = Reply::call("Task", json!({"task": "dig"}));
    world.model.script([Reply::text("mine"), task, Reply::text("dug"), Reply::text("done")]);
    world.model.script([Reply::text("mine too")]);
    world.qcr(&["-p", "hello"]).ok();
    let job = world.add_job(&["1s", "look", "--continue", "--max-daily-tokens", "330"]);
    world.inbox_says("daily budget of 330 tokens is used up (330 spent)");
    assert_eq!(world.runs(&job)[0]["input_tokens"], 300);
    world.qcr(&["cron", "pause", &job]).ok();
    assert_eq!(world.qcr(&["-c", "-p", "and now"]).ok(), "mine too\n");
}

#[test]
fn a_run_lasts_until_its_team_rests_and_shows_what_all_of_them_spent() {
    let (world, gate) = (recording(enabled(World::new())), Gate::default());
    let slow = Reply::stream().wait(&gate).calling(0, "a", "Now", "{}").finish("tool_calls");
    part(&world, "ann", [slow, Reply::calls([send("lead", "found it")])]);
    let lead = [Reply::calls([spawn("ann")]), Reply::text("waiting"), Reply::text("all done")];
    part(&world, "lead", lead);
    let job = world.add_job(&["1s", "work"]);
    let skips = || world.runs(&job).get(1).and_then(|run| run["firings"].as_u64());
    eventually("two skips", || (skips() > Some(1)).then_some(()));
    assert_eq!(outcomes(&world.runs(&job)), ["running", "skipped"]);
    assert!(!world.home.join("told").exists(), "the work has not finished");
    world.qcr(&["cron", "pause", &job]).ok();
    gate.open();

    let run = world.runs_with(&job, 1, "done").remove(0);
    assert_eq!((world.model.requests().len(), &run["input_tokens"]), (6, &json!(600)));
    let [item] = &world.inbox()[..] else { panic!("one item") };
    assert_eq!((&item["text"], &item["input_tokens"]), (&json!("all done"), &json!(600)));
    assert_eq!(told(&world, 1)[0]["message"], "2 turns; the last: all done");
}

#[test]
fn a_firing_waits_for_the_users_team_and_holds_it_to_a_stricter_mode() {
    let (world, gate) = (enabled(World::new()), Gate::default());
    let slow = Reply::stream().wait(&gate).say("ready").finish("stop");
    part(&world, "ann", [slow, Reply::shell("touch made")]);
    let order = Reply::calls([send("ann", "make it")]);
    part(&world, "lead", [Reply::calls([spawn("ann")]), Reply::text("waiting"), order]);
    let lead = world.detach("go");
    let job = world.add_job(&["1s", "work", "-r", &lead, "--approval-mode", "read-only"]);
    assert_eq!(outcomes(&world.runs_with(&job, 1, "skipped")), ["skipped"]);
    gate.open();
    world.runs_with(&job, 1, "done");
    assert!(world.model.requests().iter().any(|request| request.text.contains("Refused")));
    assert!(!world.exists("made"));
}

#[test]
fn a_teammate_cannot_schedule_work() {
    let world = enabled(World::new());
    let create = json!({"cron_expression": "1h", "prompt": "again"});
    part(&world, "ann", [Reply::call("CronCreate", create)]);
    part(&world, "lead", [Reply::calls([spawn("ann")])]);
    world.qcr(&["-p", "go"]).ok();
    assert!(world.model.requests().iter().any(|it| it.text.contains("cannot schedule work")));
    assert!(world.jobs().is_empty());
}

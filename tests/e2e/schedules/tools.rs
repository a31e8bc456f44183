//! CronCreate, CronList and CronDelete.

use serde_json::{Value, json};

use super::{HOUR, outcomes};
use crate::support::{Reply, World};

fn create(when: &str, prompt: &str) -> (&'static str, Value) {
    ("CronCreate", json!({"cron_expression": when, "prompt": prompt}))
}

#[test]
fn the_model_makes_lists_and_deletes_jobs_of_its_own_session() {
    let world = World::new();
    let users = world.add_job(&["1h", "not the model's"]);
    let results = world.use_tools([
        ("CronList", json!({})),
        create("*/10 * * * *", "check the build"),
        create("0 0 30 2 *", "never"),
        ("CronList", json!({})),
        ("CronDelete", json!({ "task_id": users })),
    ]);
    let id = world.jobs()[1]["id"].as_str().unwrap().to_owned();
    assert_eq!(results[0], "No scheduled tasks.");
    for part in [&id, "*/10 * * * *", "check the build", "recurring", "jitter", "expires: "] {
        assert!(results[1].contains(part) && results[3].contains(part), "{results:#?}");
    }
    assert!(results[2].contains("never comes") && results[4].contains("not found"), "{results:#?}");
    assert!(!results[3].contains(&users));
    let flags = ["--continue", "--approval-mode", "read-only"];
    let results = world.try_tools(&flags, [("CronDelete", json!({ "task_id": id }))]);
    assert!(results[5].contains("Remaining tasks: 0"), "{results:#?}");
}

#[test]
fn the_model_must_ask_before_it_deletes_the_users_job_and_a_rule_can_allow_scheduling() {
    let world = World::asking();
    world.use_tool("Now", json!({}));
    let job = world.add_job(&["1h", "mine", "--continue"]);
    world.settings(&json!({"permissions": {"allow": ["CronCreate"]}}));
    let calls = [("CronDelete", json!({ "task_id": job })), create("1h", "the model's")];
    assert!(world.try_tools(&["--continue"], calls)[1].contains("nobody to ask"));
    assert_eq!(world.jobs().len(), 2);
}

#[test]
fn a_session_holds_fifty_jobs() {
    let world = World::new();
    let calls = (0..51).map(|index| create("1d", &format!("job {index}")));
    world.model.script([Reply::calls(calls), Reply::text("done")]);
    world.qcr(&["-p", "many"]).ok();
    let results = world.model.last_request().tool_results();
    assert!(results[49].contains("Active tasks: 50") && results[50].contains("maximum of 50"));
    let jitters: Vec<_> =
        world.jobs().iter().map(|job| job["jitter_seconds"].as_u64().unwrap()).collect();
    assert!(
        jitters.iter().all(|jitter| *jitter <= 900)
            && jitters.iter().any(|jitter| *jitter != jitters[0])
    );
}

#[test]
fn scheduling_is_refused_where_it_is_disabled_or_could_not_last() {
    let world = World::new();
    assert!(world.try_tools(&["--ephemeral"], [create("1h", "x")])[0].contains("--ephemeral"));
    let world = world.with("QCR_DISABLE_CRON", "1");
    let calls =
        [create("1h", "x"), ("CronList", json!({})), ("CronDelete", json!({"task_id": "0"}))];
    assert!(world.use_tools(calls).iter().all(|result| result.contains("disabled")));
    assert!(world.jobs().is_empty());
}

#[test]
fn the_models_prompt_is_only_text_and_its_run_cannot_schedule_more() {
    let world = World::new();
    world.write("../outside.txt", "not for the model");
    let prompt = "/e2e-fix @../outside.txt";
    world.use_tool(
        "CronCreate",
        json!({"cron_expression": "1h", "prompt": prompt, "recurring": false}),
    );
    let job = world.jobs()[0]["id"].as_str().unwrap().to_owned();
    world.model.script([Reply::calls([create("1h", "again")]), Reply::text("done")]);
    world.sleep_through(5 * HOUR);
    assert_eq!(outcomes(&world.runs_with(&job, 1, "done")), ["done"]);
    let request = world.model.last_request();
    assert!(request.said_by("user").last().unwrap().ends_with(prompt), "{}", request.text);
    assert!(request.tool_results()[1].contains("cannot schedule more"));
    crate::support::eventually("the job's end", || world.jobs().is_empty().then_some(()));
}

#[test]
fn the_models_job_expires_with_a_notice_but_not_before_its_first_run_and_the_users_lasts() {
    let world = World::new();
    world.use_tools([create("7d", "weekly")]);
    world.model.respond(|_| Some(Reply::text("done")));
    let models = world.jobs()[0]["id"].as_str().unwrap().to_owned();
    let users = world.add_job(&["7d", "lasting"]);
    world.sleep_through(4 * 24 * HOUR);
    assert_eq!(world.jobs().len(), 2);
    world.sleep_through(4 * 24 * HOUR);
    world.inbox_says("has expired");
    assert_eq!(outcomes(&world.runs(&models)), ["done"]);
    world.runs_with(&users, 1, "done");
    assert_eq!(
        world.jobs().iter().map(|job| job["id"].clone()).collect::<Vec<_>>(),
        [json!(users)]
    );
}

#[test]
fn the_models_job_has_the_stricter_of_the_mode_it_was_made_in_and_its_sessions() {
    let world = World::new();
    world.settings(&json!({"permissions": {"allow": ["CronCreate"]}}));
    world.try_tools(&["--approval-mode", "suggest"], [create("1h", "write")]);
    let job = world.jobs()[0]["id"].as_str().unwrap().to_owned();
    for (mode, expected) in [("read-only", "read-only"), ("auto", "suggest")] {
        world.try_tools(&["--continue", "--approval-mode", mode], []);
        assert_eq!(world.jobs()[0]["approval_mode"], expected);
    }
    world.model.script([Reply::shell("touch made")]);
    world.sleep_through(HOUR + HOUR / 2);
    world.runs_with(&job, 1, "waiting");
    assert!(!world.exists("made"));
}

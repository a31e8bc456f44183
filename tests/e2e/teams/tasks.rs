//! The shared list of tasks.

use serde_json::json;

use super::*;
use crate::support::Gate;

#[test]
fn of_ten_that_claim_one_task_exactly_one_wins() {
    let (world, gate) = (enabled(World::new()), Gate::default());
    let names: Vec<_> = (0..10).map(|n| format!("w{n}")).collect();
    for name in &names {
        let claim = Reply::stream().wait(&gate).calling(0, "c", "ClaimTask", r#"{"task_id": 1}"#);
        part(&world, name, [claim.finish("tool_calls")]);
    }
    let spawns = names.iter().map(|name| spawn(name));
    part(
        &world,
        "lead",
        [Reply::calls([create(json!([{"title": "Prize"}]))].into_iter().chain(spawns))],
    );
    let run = world.spawn(&["-p", "go"]);
    names.iter().for_each(|name| asked(&world, name, 1));
    gate.open();
    let run = run.finish();
    assert!(run.stderr.contains("tasks unfinished: 1"), "{run:?}");

    let winner = team(&world)["tasks"][0]["assigned_to"].as_str().unwrap().to_owned();
    for name in &names {
        let lost = format!("already claimed by {winner}");
        let expected = if *name == winner { r#""status":"in_progress""# } else { &lost };
        assert_hold(&results(&world, name), &[expected]);
    }
}

#[test]
fn a_bad_list_or_a_wrong_step_is_refused_and_changes_nothing() {
    let world = enabled(World::new());
    let task = |id: &str, after: &[&str]| json!({"id": id, "title": "t", "depends_on": after});
    let named = |tool, id: &str| (tool, json!({ "task_id": id }));
    let results = world.use_tools([
        create(json!([task("a", &["b"]), task("b", &["c"]), task("c", &["b"])])),
        create(json!([task("a", &[]), task("b", &["z"])])),
        create(json!([task("a", &[]), task("A", &[])])),
        create(json!([task("../x", &[])])),
        create(json!([{"title": "t", "assigned_to": "nobody"}])),
        create(json!([])),
        ("ReadTaskList", json!({})),
        create(
            json!([task("t10", &["t9"]), task("t9", &[]), {"title": "t", "depends_on": ["T9"]}]),
        ),
        ("ReadTaskList", json!({"filter": "late"})),
        named("ClaimTask", "t11"),
        named("ClaimTask", "t10"),
        named("CompleteTask", "t9"),
        named("ClaimTask", "t9"),
        named("ReleaseTask", "t9"),
        named("ClaimTask", "T9"),
        named("CompleteTask", "t9"),
        named("ReleaseTask", "t9"),
    ]);
    let expected = [
        "cycle: b → c → b.",
        "b depends on \"z\", which is not found",
        "already exists",
        "not a valid name",
        "\"nobody\" not found",
        "`tasks` is empty",
        "[]",
        "Created tasks: t10, t9, 1.",
        "Invalid arguments",
        "Task \"t11\" not found",
        "TaskBlocked: task t10 is blocked until t9",
        "must be claimed first",
        "claimed_at",
        "pending again",
        "claimed_at",
        "Ready to claim: 1, t10.",
        "already completed",
    ];
    assert_hold(&results, &expected);
}

#[test]
fn a_finished_task_wakes_the_one_it_unblocks_and_only_the_last_wakes_the_lead() {
    let (world, gate) = (enabled(World::new()), Gate::default());
    let finish = Reply::stream().wait(&gate).calling(0, "c", "CompleteTask", r#"{"task_id": "1"}"#);
    part(&world, "ann", [on_task("ClaimTask", "1"), finish.finish("tool_calls")]);
    let [claim, complete] = ["ClaimTask", "CompleteTask"].map(|tool| on_task(tool, "2"));
    let meddle = on_task("CompleteTask", "1");
    part(&world, "bo", [claim.clone(), Reply::text("blocked"), claim, meddle, complete]);
    part(&world, "cy", []);
    let tasks = json!([{"title": "Parse"}, {"title": "Print\u{1b}[2J", "depends_on": [1]}]);
    part(&world, "lead", [Reply::calls([create(tasks), spawn("ann"), spawn("cy"), spawn("bo")])]);
    let run = world.spawn(&["-p", "go"]);
    asked(&world, "ann", 2);
    asked(&world, "bo", 2);
    asked(&world, "lead", 2);
    let shown = world.qcr(&["team", "show"]).ok();
    let rows: Vec<_> =
        shown.lines().map(|row| Vec::from_iter(row.split_whitespace()).join(" ")).collect();
    assert!(rows.contains(&"1 in_progress ann Parse".into()), "{shown}");
    assert!(shown.contains("blocked") && !shown.contains('\u{1b}'), "{shown}");
    gate.open();

    run.finish().ok();
    assert!(told(&world, "bo").contains("Task 2 is ready to claim"));
    let expected = ["TaskBlocked", "in_progress", "already completed", "Task 2 completed at 20"];
    assert_hold(&results(&world, "bo"), &expected);
    assert_eq!((requests(&world, "cy").len(), requests(&world, "lead").len()), (1, 3));
    assert_eq!(told(&world, "lead").matches("TaskCompleted from").count(), 2);
    assert!(world.qcr(&["team"]).ok().contains("2/2"));
}

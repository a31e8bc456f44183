//! Budgets: what they count, whom they hold, and what a yes and a no do.

use qcr_proto::v1::{Budget, PromptRequest};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::notifications::told;
use crate::support::{Gate, Reply, Request, World, eventually, is_alive, signal};
use crate::teams::{enabled, part, spawn};

/// Each scripted reply is 110 tokens, which this makes one dollar.
fn priced(budget: Value) -> World {
    let world = World::new();
    let models = json!({"scripted": {"price": {"input": 9e3, "output": 1e4}}});
    world.settings(&json!({"providers": {"openai": {"models": models}}, "budget": budget}));
    world
}

fn is_child(request: &Request) -> bool {
    request.said_by("system")[0].contains("You are a sub-agent")
}

/// A call that is new each time, so that only a budget ends the turn.
fn busy(request: &Request) -> Reply {
    Reply::call("Thinking", json!({"thought": format!("step {}", request.messages().len())}))
}

fn never_done(world: &World) {
    world.model.respond(|request| (request.method == "POST").then(|| busy(request)));
}

/// The model gives three sub-agents work that has no end.
fn delegating(world: &World) {
    world.model.respond(|request| {
        (request.method == "POST").then(|| match is_child(request) {
            true => busy(request),
            false => Reply::calls(["a", "b", "c"].map(|task| ("Task", json!({ "task": task })))),
        })
    });
}

fn detach(world: &World, flags: &[&str]) -> String {
    world.qcr(&[&["-p", "go", "--detach"], flags].concat()).ok().trim().into()
}

/// Waits until `count` sessions wait and none runs, and returns the requests made by then.
fn paused(world: &World, count: usize) -> usize {
    eventually("every session to pause", || {
        let sessions = world.qcr(&["session", "list", "--all", "--json"]).json();
        let states = || sessions.as_array().unwrap().iter().map(|session| &session["state"]);
        let waiting = states().filter(|state| *state == "waiting").count();
        (waiting == count && states().all(|state| state != "running")).then_some(())
    });
    world.model.requests().len()
}

#[test]
fn a_run_pauses_at_its_budget_and_each_yes_allows_as_much_again_across_crashes() {
    let world = priced(json!({}));
    never_done(&world);
    let id = detach(&world, &["--max-cost", "$3"]);
    assert_eq!(paused(&world, 1), 3);
    let shown = world.qcr(&["session", "show", &id]).ok();
    assert!(shown.contains("run budget: $3.00 of $3.00"), "{shown}");
    assert!(shown.contains("this run's budget of $3.00 is used up"), "{shown}");

    let question = world.question()["id"].clone();
    world.kill_daemon();
    assert_eq!(world.question()["id"], question);
    world.approve();
    world.model.request(5);
    assert_eq!(paused(&world, 1), 6);

    world.kill_daemon();
    world.qcr(&["deny", world.question()["id"].as_str().unwrap()]).ok();
    world.qcr(&["session", "wait", &id]).fails_with(3, &["budget"]);
    assert_eq!(world.model.requests().len(), 6);
}

#[test]
fn with_nobody_to_ask_it_exits_3_and_the_next_prompt_is_a_new_run() {
    let world = priced(json!({"run": {"tokens": 200}}));
    never_done(&world);
    let stderr = world.qcr(&["-p", "go"]).exits(3).stderr;
    assert!(stderr.contains("budget of 200 tokens is used up (220 spent)"), "{stderr}");
    world.qcr(&["-c", "-p", "more"]).exits(3);
    assert_eq!(world.model.requests().len(), 4);
    world.qcr(&["-c", "-p", "more", "--max-tokens", "0.5k"]).exits(3);
    assert_eq!(world.model.requests().len(), 9);
}

#[test]
fn a_sessions_budget_spans_its_turns_until_the_user_raises_it() {
    let world = priced(json!({}));
    world.model.script(["a", "b", "c"].map(Reply::text));
    world.qcr(&["-p", "one", "--max-session-cost", "2"]).ok();
    world.qcr(&["-c", "-p", "two"]).ok();
    world.kill_daemon();
    assert!(world.qcr(&["-c", "-p", "three"]).exits(3).stderr.contains("this session's budget"));
    assert_eq!(world.qcr(&["-c", "-p", "three", "--max-session-cost", "3"]).ok(), "c\n");
    world.qcr(&["-c", "-p", "four"]).exits(3);
}

#[test]
fn sub_agents_share_their_parents_budget_and_one_answer_serves_for_all() {
    for (flag, in_parent) in [("--max-cost", true), ("--max-session-cost", false)] {
        let world = priced(json!({}));
        delegating(&world);
        let id = detach(&world, &[flag, "8"]);
        // Two others may be in flight when one reaches it.
        let first = paused(&world, 4);
        assert!((8..=10).contains(&first), "{first}");
        world.approve();
        world.model.request(first + 7);
        let second = paused(&world, 4) - first;
        assert!((8..=10).contains(&second), "{second}");

        let question = eventually("a question in that place", || {
            let items = world.qcr(&["inbox", "--json"]).json();
            let mut items = items.as_array().unwrap().iter();
            items.find(|item| (item["session_id"] == id) == in_parent).cloned()
        });
        world.qcr(&["deny", question["id"].as_str().unwrap()]).ok();
        world.qcr(&["session", "wait", &id]).fails_with(3, &["budget"]);
        assert_eq!(paused(&world, 0), first + second);
    }
}

#[test]
fn a_teammates_sub_agent_is_held_by_the_leads_run_after_the_leads_turn() {
    let world = priced(json!({})).with("QCR_EXPERIMENTAL_AGENT_TEAMS", "1");
    let gate = Gate::default();
    let held = gate.clone();
    world.model.respond(move |request| {
        let system = (request.method == "POST").then(|| request.said_by("system").remove(0))?;
        let task = Reply::stream().wait(&held).calling(0, "a", "Task", r#"{"task": "dig"}"#);
        match is_child(request) {
            true => Some(busy(request)),
            false => system.contains(", a teammate in").then(|| task.finish("tool_calls")),
        }
    });
    let spawn = Reply::call("SpawnTeammate", json!({"name": "ann", "prompt": "Help."}));
    world.model.script([spawn, Reply::text("delegated")]);
    let id = detach(&world, &["--max-cost", "6"]);
    let api = world.api();
    api.turn(&id, 0);
    gate.open();
    assert!(world.question()["reason"].as_str().unwrap().contains("this run's budget of $6.00"));
    assert_eq!(world.model.requests().len(), 6);
}

#[test]
fn crashes_at_any_moment_neither_lose_a_yes_nor_double_it() {
    let mut random = fastrand::Rng::with_seed(7);
    let world = priced(json!({}));
    never_done(&world);
    detach(&world, &["--max-cost", "5"]);
    let paid = || -> i64 {
        let sql = "SELECT count(*) FROM spending WHERE input > 0";
        world.database().query_row(sql, [], |row| row.get(0)).unwrap()
    };
    for round in 1..=6 {
        paused(&world, 1);
        assert_eq!(paid(), round * 5);
        let (pid, before) = (world.daemon_pid(), world.model.requests().len());
        world.approve();
        if let Some(more) = random.usize(..5).checked_sub(1) {
            world.model.request(before + more);
        }
        signal(pid, Signal::KILL);
        eventually("the daemon's death", || (!is_alive(pid)).then_some(()));
    }
}

#[test]
fn a_scheduled_run_has_its_own_mode_and_a_budget_and_leaves_the_session_its_own() {
    let world = priced(json!({"schedule": {"cost": 2}}));
    world.model.script([Reply::text("hello")]);
    world.qcr(&["-p", "hi"]).ok();
    let id = world.sessions()[0]["id"].as_str().unwrap().to_owned();
    let touch = |name: &str| Reply::shell(&format!("touch {name}"));
    let delegate = Reply::call("Task", json!({"task": "touch it"}));
    world.model.script([touch("a"), delegate, touch("b"), Reply::text("no")]);
    world.qcr(&["cron", "add", "1s", "go", "--resume", &id, "--approval-mode", "read-only"]).ok();
    assert_eq!(paused(&world, 2), 3);

    world.kill_daemon();
    world.approve();
    world.model.request(4);
    assert_eq!(paused(&world, 1), 5);
    assert!(!world.exists("a") && !world.exists("b"));
    let job = world.qcr(&["cron", "list", "--json"]).json()[0]["id"].clone();
    world.qcr(&["cron", "pause", job.as_str().unwrap()]).ok();
    world.qcr(&["session", "cancel", &id]).ok();
    assert!(world.qcr(&["session", "show", &id]).ok().contains("auto mode"));
    world.model.script([touch("c"), Reply::text("done")]);
    world.qcr(&["-p", "mine", "--resume", &id]).ok();
    assert!(world.exists("c"));
}

#[test]
fn the_days_budget_holds_all_sessions_and_one_yes_frees_them() {
    let world = priced(json!({"day": {"cost": 4}}));
    // It is about noon there, so that no midnight falls in the test.
    let hour = jiff::tz::TimeZone::UTC.to_datetime(jiff::Timestamp::now()).hour();
    let world = world.with("TZ", &format!("NOON{}", hour - 12));
    world.model.script((0..8).map(|_| Reply::text("done")));
    (0..4).for_each(|_| drop(world.qcr(&["-p", "go"]).ok()));
    let ids = [(); 3].map(|()| detach(&world, &["--max-cost", "100"]));
    assert_eq!(paused(&world, 3), 4);
    assert!(world.qcr(&["usage"]).ok().contains("day budget: $4.00 of $4.00"));

    world.approve();
    ids.iter().for_each(|id| drop(world.qcr(&["session", "wait", id]).ok()));
    world.kill_daemon();
    world.qcr(&["-p", "go"]).ok();
    assert!(world.qcr(&["-p", "go"]).exits(3).stderr.contains("today's budget"));
}

#[test]
fn the_oracle_and_compaction_count_and_are_held_back() {
    let world = priced(json!({}));
    let oracle = || Reply::call("Oracle", json!({"query": "well?"}));
    world.model.script([oracle(), Reply::text("advice"), oracle()]);
    world.qcr(&["-p", "go", "--max-cost", "3"]).exits(3);
    assert_eq!(world.model.requests().len(), 3);

    let world = World::new();
    world.settings(&json!({"auto_compress_threshold": 2}));
    world.model.script([Reply::shell("true"), Reply::text("a summary")]);
    let stderr = world.qcr(&["-p", "go", "--max-tokens", "220"]).exits(3).stderr;
    assert!(stderr.contains("replaced by a summary"), "{stderr}");
    assert_eq!(world.model.requests().len(), 2);
}

#[test]
fn a_turn_that_a_background_job_starts_belongs_to_the_run_that_left_it() {
    let world = priced(json!({}));
    let job = json!({"command": "until [ -e go ]; do sleep 0.01; done", "run_in_background": true});
    world.model.script([Reply::call("Shell", job), Reply::text("started")]);
    let id = detach(&world, &["--max-cost", "2"]);
    eventually("the turn's end", || world.sessions().pop().filter(|it| it["state"] == "idle"));
    world.write("go", "");
    assert_eq!(paused(&world, 1), 2);
    assert!(world.qcr(&["session", "show", &id]).ok().contains("this run's budget"));
}

#[test]
fn a_model_with_no_price_or_no_counts_is_held_by_an_estimate() {
    let world = World::new();
    never_done(&world);
    let stderr = world.qcr(&["-p", "go", "--max-cost", "0.003"]).exits(3).stderr;
    assert_eq!(stderr.matches("goes by an estimate").count(), 1, "{stderr}");
    assert_eq!(world.model.requests().len(), 3);

    let world = World::new();
    let uncounted =
        |id| Reply::stream().calling(0, id, "Now", "{}").finish_with_usage("stop", 0, 0);
    world.model.script(["a", "b", "c"].map(uncounted));
    world.qcr(&["-p", "go", "--max-tokens", "20k"]).exits(3);
    assert_eq!(world.model.requests().len(), 2);
}

#[test]
fn neither_the_model_nor_an_untrusted_project_raises_a_budget() {
    let world = priced(json!({"run": {"cost": 2}}));
    world.write(".qcr/settings.json", json!({"budget": {"run": {"cost": 99}}}).to_string());
    let set =
        |key, value| Reply::call("Config", json!({"action": "set", "key": key, "value": value}));
    world.model.script([set("budget.run.cost", "99"), set("budget", "default")]);
    let stderr = world.qcr(&["-p", "go"]).exits(3).stderr;
    assert_eq!(stderr.matches("(denied)").count(), 2, "{stderr}");
    assert!(stderr.contains("budget of $2.00 is used up"), "{stderr}");
}

#[test]
fn a_limit_that_is_no_amount_is_refused_wherever_it_is_given() {
    let world = World::new();
    for amount in ["0", "-1", "NaN", "inf", "", "2,50", "ten"] {
        for flag in ["--max-cost", "--max-tokens", "--max-session-cost"] {
            let stderr = world.qcr(&["-p", "go", flag, amount]).exits(2).stderr;
            assert!(stderr.contains("above 0"), "{stderr}");
        }
    }
    world.qcr(&["config", "set", "budget.day.cost", "0"]).fails_with(1, &["above 0"]);
    let api = world.api();
    let budget = Some(Budget { cost_usd: Some(f64::NAN), tokens: None });
    let request =
        PromptRequest { session_id: api.create(), text: "go".into(), budget, ..Default::default() };
    let refused = api.call(request, |rpc, q| async move { rpc.sessions().prompt(q).await });
    assert!(refused.unwrap_err().to_string().contains("above 0"));
}

#[test]
fn one_429_holds_back_all_on_that_key_and_the_attached_go_first() {
    let world = World::new();
    let gate = Gate::default();
    let step = || Reply::stream().wait(&gate).calling(0, "a", "Now", "{}").finish("tool_calls");
    world.model.script([step(), step(), step()]);
    let ids = ["left 1", "left 2"].map(|prompt| world.detach(prompt));
    let attached = world.spawn(&["-p", "attached"]);
    world.model.request(2);

    world.model.script([Reply::error(429, "slow down").header("retry-after", "3")]);
    world.model.script((0..5).map(|_| Reply::text("done")));
    let started = std::time::Instant::now();
    let refused = world.detach("refused");
    let api = world.api();
    api.until(&mut api.follow(&refused, 0), |update| format!("{update:?}").contains("slow down"));
    drop(api);
    gate.open();
    let mut other_key = world.command(&["-p", "other key"]);
    assert!(other_key.env("OPENAI_API_KEY", "sk-another").output().unwrap().status.success());

    let stderr = attached.finish().exits(0).stderr;
    assert!(
        started.elapsed().as_secs() >= 3 && stderr.contains("is limiting requests"),
        "{stderr}"
    );
    ids.iter().chain([&refused]).for_each(|id| drop(world.qcr(&["session", "wait", id]).ok()));
    let prompt = |index| world.model.request(index).said_by("user").remove(0);
    assert!(prompt(4).ends_with("other key") && prompt(5).ends_with("attached"));
}

#[test]
fn a_setting_takes_an_amount_as_the_flags_do() {
    let world = World::new();
    for (key, typed, saved) in
        [("budget.day.cost", "$2", "2"), ("budget.run.tokens", "5M", "5000000")]
    {
        world.qcr(&["config", "set", key, typed]).ok();
        assert_eq!(world.qcr(&["config", "get", key]).ok().trim().trim_end_matches(".0"), saved);
        world.qcr(&["config", "set", key, "default"]).ok();
    }
}

#[test]
fn a_pause_on_the_days_budget_ends_with_the_day() {
    let world = priced(json!({"day": {"cost": 1}}));
    world.model.script([Reply::call("Now", json!({})), Reply::text("done")]);
    let id = detach(&world, &[]);
    assert_eq!(paused(&world, 1), 1);
    world.qcr(&["daemon", "stop"]).ok();
    let (database, midnight) = (world.database(), qcr_core::event::now() + 1_000);
    database.execute("UPDATE spending SET at = at - 86400000", []).unwrap();
    let sql = "UPDATE sessions SET summary = json_set(summary, '$.question.allowance.ends_at', ?)";
    database.execute(sql, [midnight]).unwrap();
    world.qcr(&["daemon", "start"]).ok();
    world.model.request(1);
    assert!(qcr_core::event::now() >= midnight);
    world.qcr(&["session", "wait", &id]).ok();
}

#[test]
fn what_a_deleted_sub_agent_spent_still_counts() {
    let world = priced(json!({}));
    let task = Reply::call("Task", json!({"task": "dig"}));
    world.model.script([task, Reply::text("dug"), Reply::text("done")]);
    world.qcr(&["-p", "go", "--max-session-cost", "3"]).ok();
    let all = world.qcr(&["session", "list", "--all", "--json"]).json();
    let child = all.as_array().unwrap().iter().find(|it| it["parent_id"].is_string()).unwrap();
    world.qcr(&["session", "delete", child["id"].as_str().unwrap()]).ok();
    world.kill_daemon();
    assert!(world.qcr(&["-c", "-p", "more"]).exits(3).stderr.contains("($3.00 spent)"));
}

#[test]
fn a_team_at_its_budget_is_one_notification_and_one_no_stops_it_all() {
    let world = enabled(priced(json!({})));
    world.qcr(&["config", "set", "notify.command", r#"cat >>"$HOME/told""#]).ok();
    let (names, gate) = (["ann", "bob", "cy"], Gate::default());
    for name in names {
        part(
            &world,
            name,
            [Reply::stream().wait(&gate).calling(0, "a", "Now", "{}").finish("tool_calls")],
        );
    }
    part(&world, "lead", [Reply::calls(names.map(spawn))]);
    let lead = detach(&world, &["--max-cost", "3"]);
    world.model.request(4);
    eventually("an idle lead", || (world.sessions()[0]["state"] == "idle").then_some(()));
    gate.open();
    assert_eq!(paused(&world, 3), 5);
    told(&world, 1);

    world.qcr(&["deny", world.question()["id"].as_str().unwrap()]).ok();
    world.qcr(&["session", "wait", &lead]).exits(3);
    assert_eq!(paused(&world, 0), 5);
    assert_eq!(told(&world, 1).iter().filter(|told| told["kind"] == "pause").count(), 1);
    assert!(world.inbox().iter().all(|item| item["session_id"] == lead));
}

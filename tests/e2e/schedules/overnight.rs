//! A night in a few seconds: 20 sessions and 20 jobs with no client, and a daemon that keeps dying.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use qcr_core::event::{CallStatus, Event};
use serde_json::{Value, json};

use crate::support::{Logs, Reply, Request, World, eventually, knob};

const KILLS: usize = 6;
const BUDGET: u64 = 1_000;
/// What the scripted model reports for each request.
const REQUEST_TOKENS: u64 = 110;

/// A prompt is a verb and a name. "spend" never ends; the others leave a mark and are done.
fn model(request: &Request) -> Option<Reply> {
    request.body.get("messages")?;
    let prompts = request.said_by("user");
    let (verb, name) = prompts.iter().rev().find_map(|text| task(text))?;
    let is_back = request.messages().iter().rev().find(|message| {
        message["role"] == "tool" || message["content"].as_str().and_then(task).is_some()
    })?["role"]
        == "tool";
    Some(match verb {
        "spend" => {
            Reply::call("Thinking", json!({"thought": request.messages().len().to_string()}))
        }
        _ if is_back => Reply::text("done"),
        _ => Reply::shell(&format!("echo >>{name}")),
    })
}

fn task(text: &str) -> Option<(&str, &str)> {
    text.split_once("task: ")?.1.split_once(' ')
}

fn approvals(world: &World) -> HashSet<String> {
    let inbox = world.qcr(&["inbox", "--json"]).json();
    let asked = inbox.as_array().unwrap().iter().filter(|item| item["kind"] == "approval");
    asked.map(|item| item["id"].as_str().unwrap().into()).collect()
}

fn marks(world: &World, name: &str) -> usize {
    if world.exists(name) { world.read(name).len() } else { 0 }
}

#[test]
fn kills_at_random_moments_double_no_firing_lose_no_approval_and_pass_no_budget() {
    let seed = knob("QCR_TEST_SEED", 7);
    let (world, mut random) = (World::new(), fastrand::Rng::with_seed(seed));
    world.model.respond(model);
    let budget = BUDGET.to_string();
    let start = |index: usize| {
        let (verb, flags) = match index {
            0..10 => ("ask", ["--approval-mode", "suggest"]),
            10..15 => ("spend", ["--max-tokens", &budget]),
            _ => ("mark", ["--approval-mode", "auto"]),
        };
        let prompt = format!("task: {verb} session{index}");
        world.qcr(&[&["-p", &prompt, "--detach"], &flags[..]].concat()).ok().trim().to_owned()
    };
    let mut sessions: HashMap<_, _> = (15..20).map(|index| (index, start(index))).collect();
    let add = |index: usize| {
        let (verb, flags) = match index {
            0..3 => ("ask", ["--approval-mode", "suggest"]),
            3..6 => ("spend", ["--max-tokens", &budget]),
            15.. => ("mark", ["--session", &sessions[&index]]),
            _ => ("mark", ["--approval-mode", "auto"]),
        };
        let (every, prompt) = (["1s", "2s"][index % 2], format!("task: {verb} job{index}"));
        world.add_job(&[&[every, &prompt], &flags[..]].concat())
    };
    let jobs: Vec<_> = (0..20).map(add).collect();

    let mut approved = HashSet::new();
    for night in 0..KILLS {
        std::thread::sleep(Duration::from_millis(random.u64(0..700)));
        let mut waiting = approvals(&world);
        for id in waiting.extract_if(|_| random.bool()) {
            world.qcr(&["approve", &id]).ok();
            assert!(approved.insert(id), "an answer was lost");
        }
        sessions.extend((0..15).skip(night).step_by(KILLS).map(|index| (index, start(index))));
        std::thread::sleep(Duration::from_millis(random.u64(0..60)));
        world.kill_daemon();
        let after = approvals(&world);
        assert!(waiting.is_subset(&after) && after.is_disjoint(&approved), "night {night}");
    }

    // In the morning all is approved but for more spending, and runs to its end.
    let is_over_budget =
        |item: &Value| item["kind"] == "pause" && item["reason"].to_string().contains("budget");
    let mut active = jobs.clone();
    eventually("quiet", || {
        for item in world.qcr(&["inbox", "--json"]).json().as_array().unwrap() {
            if item["kind"] == "approval" || item["kind"] == "pause" && !is_over_budget(item) {
                world.qcr(&["approve", item["id"].as_str().unwrap()]).ok();
            }
        }
        let has_run = |job: &&Value| !job["last_run_at"].is_null();
        for job in world.jobs().iter().filter(has_run).filter(|job| job["state"] != "paused") {
            world.qcr(&["cron", "pause", job["id"].as_str().unwrap()]).ok();
            active.retain(|id| job["id"] != *id);
        }
        let sql = "SELECT count(*) FROM sessions WHERE status != 'idle'";
        let busy: u32 = world.database().query_row(sql, [], |row| row.get(0)).unwrap();
        let inbox = world.qcr(&["inbox", "--json"]).json();
        let stopped = inbox.as_array().unwrap().iter().filter(|item| is_over_budget(item)).count();
        let is_settled =
            |job: &String| world.runs(job).iter().all(|run| run["outcome"] != "running");
        (active.is_empty() && (busy, stopped) == (8, 8) && jobs.iter().all(is_settled))
            .then_some(())
    });

    let (logs, requests) = (Logs::of(&world), world.model.requests());
    // A command that a kill cut off may or may not have left its mark, and is never run again.
    let check_marks = |name: &str, runs: usize| {
        let command = format!("echo >>{name}");
        let results: Vec<_> = logs.results().filter(|result| result.subject == command).collect();
        let whole = results.iter().filter(|result| result.status == CallStatus::Ok).count();
        assert_eq!(results.len(), runs, "{name}");
        assert!((whole..=runs).contains(&marks(&world, name)), "{name}");
    };
    let check_spending = |name: &str, session: &str| {
        let events = logs.sessions[session].events.iter();
        let replies = events.filter(|event| matches!(event, Event::Replied { .. })).count() as u64;
        assert_eq!(replies, BUDGET.div_ceil(REQUEST_TOKENS), "{name}");
        let is_its = |request: &&Request| request.text.contains(&format!("spend {name}\""));
        let sent = requests.iter().filter(is_its).count() as u64;
        assert!((replies..=replies + KILLS as u64).contains(&sent), "{name}: {sent}");
    };
    for (index, job) in jobs.iter().enumerate() {
        let runs = world.runs_sent_once(job, &logs);
        if (3..6).contains(&index) {
            assert_eq!(super::outcomes(&runs), ["waiting"]);
            check_spending(&format!("job{index}"), runs[0]["session_id"].as_str().unwrap());
        } else {
            assert!(runs.iter().all(|run| run["outcome"] == "done"), "{runs:#?}");
            check_marks(&format!("job{index}"), runs.len());
        }
    }
    for (index, session) in &sessions {
        match index {
            10..15 => check_spending(&format!("session{index}"), session),
            _ => check_marks(&format!("session{index}"), 1),
        }
    }
    assert!(sessions.len() == 20 && !approved.is_empty());
}

//! What must hold once the kills are over and the work has ended.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::hash::Hash;

use qcr_core::event::{CallStatus, Decision, Event, Origin, Outcome, QuestionKind};
use qcr_core::gate::Mode;
use qcr_core::message::Stop;
use qcr_core::state::Status;
use qcr_proto::v1;
use rustix::process::{Pid, Signal, kill_process};

use super::model::{MARKS, TEAMMATES, Witness, names};
use super::user::{BUDGETED_REPLIES, Sent, User};
use crate::support::{Log, Logs, World};

/// How much the checks have covered.
#[derive(Debug, Default)]
pub struct Checked {
    inputs: usize,
    answers: usize,
    requests: u64,
    commands: usize,
    interrupted_commands: usize,
    firings: usize,
    mail: usize,
    sub_agents: usize,
}

pub fn is_at_rest(world: &World, logs: &Logs, jobs: &[String]) -> bool {
    let undelivered = || {
        let sql = "SELECT count(*) FROM team_parcels WHERE NOT delivered";
        world.database().query_row(sql, [], |row| row.get::<_, u32>(0)).unwrap()
    };
    logs.sessions.values().all(|log| log.state.summary.status() == Status::Idle)
        && undelivered() == 0
        && jobs.iter().flat_map(|job| world.runs(job)).all(|run| run["outcome"] != "running")
}

pub fn all(
    world: &World,
    logs: &Logs,
    user: &User,
    witness: &Witness,
    jobs: &[String],
    checked: &mut Checked,
) {
    assert_eq!(end_orphans(world), [""; 0], "orphans were left");
    let seen = witness.seen();
    assert_eq!(seen.invalid.first(), None, "a request was invalid");
    for input in &user.inputs {
        arrived_once(input, &logs.sessions[&input.session], &seen.heard);
    }
    user.answers.iter().for_each(|answer| was_kept(answer, &logs.sessions[&answer.session_id]));
    let marks = if world.exists(MARKS) { world.read(MARKS) } else { String::new() };
    let marks = counted(marks.lines());
    assert_eq!(marks.iter().find(|(_, runs)| **runs > 1), None, "a command was repeated");
    for log in logs.sessions.values() {
        calls_and_turns_ended_once(log);
        commands_ran_as_recorded(log, &marks, checked);
        kept_its_budget(log);
    }
    checked.firings += jobs.iter().map(|job| world.runs_sent_once(job, logs).len()).sum::<usize>();
    checked.mail += team_did_each_thing_once(logs);
    checked.sub_agents += each_errand_had_one_child(logs);
    let log = world.read(qcr_proto::Home::at(&world.qcr_home()).unwrap().log_file());
    assert_eq!(log.lines().find(|line| line.contains("ERROR")), None, "qcrd logged an error");
    checked.inputs += user.inputs.len();
    checked.answers += user.answers.len();
    checked.requests += seen.requests;
}

/// Kills the processes that still work in the project, and returns their command lines.
fn end_orphans(world: &World) -> Vec<String> {
    let orphan = |process: fs::DirEntry| {
        let pid = Pid::from_raw(process.file_name().to_str()?.parse().ok()?)?;
        fs::read_link(process.path().join("cwd")).ok().filter(|cwd| *cwd == world.project)?;
        let line = fs::read_to_string(process.path().join("cmdline")).ok()?;
        kill_process(pid, Signal::KILL).ok().map(|()| line)
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(orphan).collect()
}

fn arrived_once(sent: &Sent, log: &Log, heard: &HashSet<String>) {
    let (mut queued, mut delivered) = (0, 0);
    for event in &log.events {
        match event {
            Event::InputQueued(input) if input.text == sent.name => queued += 1,
            Event::InputDelivered { input, .. } if input.text == sent.name => delivered += 1,
            _ => {}
        }
    }
    // Steering text waits for the next prompt if its turn was cancelled.
    let held = log.state.queued(|input| input.held && input.id.as_str() == sent.name).count();
    assert_eq!((queued, delivered + held), (1, 1), "an input was lost or doubled: {sent:?}");
    let was_replaced =
        |event: &Event| matches!(event, Event::TurnEnded(end) if end.outcome == Outcome::Cancelled);
    let later = log.events.iter().skip_while(
        |event| !matches!(event, Event::InputDelivered { input, .. } if input.text == sent.name),
    );
    let end = later.into_iter().find(|event| matches!(event, Event::TurnEnded(_)));
    let is_due = sent.kind != v1::InputKind::Compact && held == 0 && !end.is_some_and(was_replaced);
    assert!(!is_due || heard.contains(&sent.name), "an input never reached the model: {sent:?}");
}

fn was_kept(sent: &v1::AnswerRequest, log: &Log) {
    let kept = log.events.iter().filter_map(|event| match event {
        Event::Answered(answer) if answer.question_id.as_str() == sent.question_id => {
            Some(answer.decision).filter(|decision| *decision != Decision::Superseded)
        }
        _ => None,
    });
    let decision =
        if sent.decision() == v1::Decision::Allow { Decision::Allow } else { Decision::Deny };
    assert_eq!(Vec::from_iter(kept), [decision], "an answer was lost or doubled: {sent:?}");
}

fn calls_and_turns_ended_once(log: &Log) {
    let (mut calls, mut turn) = (HashSet::new(), None);
    for event in &log.events {
        match event {
            Event::Replied { reply, .. } => calls.extend(reply.calls().map(|call| &call.id)),
            Event::CallFinished(result) => {
                assert!(calls.remove(&result.call_id), "a second result: {result:?}");
            }
            Event::TurnStarted { input_id, .. } => assert_eq!(turn.replace(input_id), None),
            Event::TurnEnded(end) => {
                assert_eq!((turn.take(), calls.len()), (Some(&end.input_id), 0), "{end:?}");
                let is_fine = matches!(end.outcome, Outcome::Done | Outcome::Cancelled)
                    || end.reason.contains("no earlier history");
                assert!(is_fine, "a turn failed: {end:?}");
            }
            _ => {}
        }
    }
}

fn commands_ran_as_recorded(log: &Log, marks: &HashMap<&str, usize>, checked: &mut Checked) {
    let (mut asked, mut allowed, mut started) = (None, HashSet::new(), HashSet::new());
    for event in &log.events {
        match event {
            Event::Asked(question) => asked = Some(&question.kind),
            Event::Answered(answer) if answer.decision.allows() => {
                if let Some(QuestionKind::Approval(approval)) = asked {
                    allowed.insert(&approval.intent.subject);
                }
            }
            Event::CallStarted { tool, subject, .. } if tool == "Shell" => {
                let asks = log.state.summary.situation.mode == Mode::Suggest;
                assert!(!asks || allowed.contains(subject), "a command ran unasked: {subject}");
                started.insert(subject);
            }
            Event::CallFinished(result) if result.tool == "Shell" => {
                let has_run = names(&result.subject, "command").any(|it| marks.contains_key(it));
                let is_true = match result.status {
                    CallStatus::Ok => has_run,
                    CallStatus::Interrupted => !has_run || started.contains(&result.subject),
                    CallStatus::Denied => !has_run,
                    CallStatus::Failed => false,
                };
                assert!(is_true, "a command's result is wrong: {result:?}");
                checked.commands += 1;
                checked.interrupted_commands +=
                    usize::from(result.status == CallStatus::Interrupted);
            }
            _ => {}
        }
    }
}

fn kept_its_budget(log: &Log) {
    if log.state.summary.budget.tokens.is_none() {
        return;
    }
    let (mut replies, mut is_for_more) = (0, false);
    for event in &log.events {
        match event {
            Event::Asked(question) => {
                is_for_more = question.allowance.is_some() || question.from.is_some()
            }
            Event::Answered(answer) if is_for_more && answer.decision.allows() => replies = 0,
            Event::Replied { reply, .. } if reply.stop != Stop::Interrupted => replies += 1,
            _ => {}
        }
        assert!(replies <= BUDGETED_REPLIES, "a budget was passed: {:#?}", log.events);
    }
}

/// Returns how much mail there was.
fn team_did_each_thing_once(logs: &Logs) -> usize {
    let texts: Vec<_> = logs.inputs().map(|input| input.whole()).collect();
    let arrived = counted(texts.iter().flat_map(|text| names(text, "mail")));
    let mut sent = HashSet::new();
    for log in logs.sessions.values() {
        let mut calls = HashMap::new();
        for event in &log.events {
            match event {
                Event::Replied { reply, .. } => {
                    calls.extend(reply.calls().map(|call| (&call.id, &call.arguments)));
                }
                Event::CallFinished(result) if result.status == CallStatus::Ok => {
                    sent.extend(names(calls[&result.call_id], "mail"));
                }
                _ => {}
            }
        }
    }
    assert_eq!(sent.iter().find(|name| !arrived.contains_key(*name)), None, "mail was lost");
    assert_eq!(arrived.iter().find(|(_, count)| **count > 1), None, "mail was doubled");
    // Were one of these to take effect twice, the second time would fail.
    let mut made =
        logs.results().filter(|it| ["CreateTasks", "SpawnTeammate"].contains(&&*it.tool));
    assert_eq!(made.find(|result| result.status == CallStatus::Failed), None);
    let origins = logs.sessions.values().map(|log| &log.state.summary.origin);
    let teammates = origins.filter(|origin| matches!(origin, Origin::Teammate { .. }));
    assert_eq!(teammates.count(), TEAMMATES.len());
    sent.len()
}

/// Returns how many there were.
fn each_errand_had_one_child(logs: &Logs) -> usize {
    let errands = counted(logs.inputs().flat_map(|input| names(&input.data, "errand")));
    assert_eq!(errands.iter().find(|(_, count)| **count > 1), None, "a sub-agent was doubled");
    for result in logs.results().filter(|result| result.tool == "Task") {
        let has_child = names(&result.subject, "errand").any(|name| errands.contains_key(name));
        let is_fine = result.status == CallStatus::Interrupted
            || result.status == CallStatus::Ok && has_child;
        assert!(is_fine, "a sub-agent was lost: {result:?}");
    }
    errands.len()
}

fn counted<T: Hash + Eq>(items: impl Iterator<Item = T>) -> HashMap<T, usize> {
    let mut counts = HashMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}

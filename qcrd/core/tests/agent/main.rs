//! The agent loop on a log in memory, where a crash can come at any moment.

#![allow(clippy::panic, clippy::unwrap_used)]

mod rig;

use proptest::prelude::*;
use qcr_core::event::{CallStatus, Decision, Entry, Event, InputKind};
use qcr_core::message::Message;
use qcr_core::state::{State, Status};

use crate::rig::{Rig, Step};

#[derive(Clone, Debug)]
enum Action {
    Send(InputKind),
    Answer(Decision),
    Cancel,
    Crash,
    /// Let the loop run for this many polls.
    Run(u8),
}

fn action() -> impl Strategy<Value = Action> {
    use InputKind::{Compact, Plan, Prompt, Report, Steer};
    prop_oneof![
        3 => proptest::sample::select(&[Prompt, Prompt, Steer, Plan, Compact, Report][..]).prop_map(Action::Send),
        2 => proptest::sample::select(&[Decision::Allow, Decision::Deny][..]).prop_map(Action::Answer),
        1 => Just(Action::Cancel),
        1 => Just(Action::Crash),
        6 => (1..8_u8).prop_map(Action::Run),
    ]
}

fn step() -> impl Strategy<Value = Step> {
    let tool = proptest::sample::select(&["Look", "Change", "Crash", "Missing"][..]);
    prop_oneof![
        2 => Just(Step::Answer),
        1 => Just(Step::Overflow),
        4 => proptest::collection::vec(tool, 1..4).prop_map(Step::Calls),
    ]
}

/// What every wire format needs: each call is followed by its one result, in order.
fn assert_valid(messages: &[Message]) {
    let mut open = std::collections::VecDeque::new();
    let mut ids = std::collections::HashSet::new();
    for message in messages {
        if let Message::Tool(result) = message {
            assert_eq!(open.pop_front(), Some(&result.call_id));
            continue;
        }
        assert!(open.is_empty());
        if let Message::Assistant(reply) = message {
            open.extend(reply.calls().map(|call| &call.id));
            assert!(reply.calls().all(|call| ids.insert(&call.id)));
        }
    }
    assert!(open.is_empty());
    assert!(matches!(messages.first(), Some(Message::User(_))));
    assert!(!matches!(messages.last(), Some(Message::Assistant(_))));
}

proptest! {
    #![proptest_config(qcr_fuzz::config(256))]

    #[test]
    fn any_run_makes_valid_requests_and_repeats_no_call(
        actions in proptest::collection::vec(action(), 1..60),
        steps in proptest::collection::vec(step(), 0..30),
    ) {
        let mut rig = Rig::new(steps);
        let mut sent = 0;
        for action in actions {
            match action {
                Action::Send(kind) => sent += usize::from(rig.send(kind)),
                Action::Answer(decision) => rig.answer(decision),
                Action::Cancel => rig.cancel(),
                Action::Crash => rig.crash(),
                Action::Run(polls) => rig.run(polls.into()),
            }
        }
        rig.finish();

        let record = rig.record();
        record.requests.iter().for_each(|(_, messages)| assert_valid(messages));
        for pair in record.requests.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
            prop_assert!(pair[1].1.starts_with(&pair[0].1), "only a compaction changes the prefix");
        }
        prop_assert!(record.runs.values().all(|runs| *runs == 1));

        let mut replayed = State::default();
        for entry in &record.log {
            replayed.apply(entry.clone());
            // Each prefix of the stored log folds to what the loop had in memory at that point.
            if let Some(live) = record.summaries.get(&entry.cursor) {
                prop_assert_eq!(&*replayed.summary, live);
            }
            if let Some(request) = record.requested_at.get(&entry.cursor) {
                prop_assert_eq!(&replayed.history.messages, &record.requests[*request].1);
            }
        }
        prop_assert_eq!(replayed.summary.status(), Status::Idle);
        prop_assert_eq!(&*replayed.summary, &record.summary);
        let delivered = record.log.iter().filter(|entry| matches!(entry.event, Event::InputDelivered { .. }));
        prop_assert!(delivered.count() + replayed.summary.queued.len() >= sent, "no acknowledged input is lost");
    }
}

fn statuses(calls: &[&'static str]) -> (Vec<(CallStatus, String)>, usize) {
    let mut rig = Rig::new(vec![Step::Calls(calls.into())]);
    rig.send(InputKind::Prompt);
    rig.finish();
    let record = rig.record();
    let results = record.log.iter().filter_map(|entry| match &entry.event {
        Event::CallFinished(result) => Some((result.status, result.output.content.text.clone())),
        _ => None,
    });
    (results.collect(), record.most_at_once)
}

#[test]
fn a_tool_that_panics_fails_only_its_call() {
    let (results, _) = statuses(&["Crash", "Change"]);
    assert_eq!((results[0].0, results[1].0), (CallStatus::Failed, CallStatus::Ok));
    assert!(results[0].1.contains("crashed"));
}

#[test]
fn reads_run_side_by_side_and_changes_one_at_a_time() {
    assert_eq!(statuses(&["Look", "Look", "Look"]).1, 3);
    assert_eq!(statuses(&["Look", "Change", "Change", "Look"]).1, 1);
}

#[test]
fn an_oversized_result_is_cut_and_kept_whole_in_a_file() {
    let mut rig = Rig::new(vec![Step::Calls(vec!["Flood"])]);
    rig.send(InputKind::Prompt);
    rig.finish();
    let record = rig.record();
    let result = |entry: &Entry| match &entry.event {
        Event::CallFinished(result) => Some(result.output.content.text.clone()),
        _ => None,
    };
    let text = record.log.iter().find_map(result).unwrap();
    assert!(text.chars().count() <= 50_000 && text.contains("15000 characters left out"));
    let file = text.split([' ', ';']).find(|word| word.ends_with(".txt")).unwrap();
    assert_eq!(std::fs::read_to_string(file).unwrap(), "é".repeat(60_000));
}

//! A client that takes turns of every kind, through every door, and treats its connections badly.

use std::collections::VecDeque;

use fastrand::Rng;
use qcr_client::{Client, Follower};
use qcr_proto::v1::event::Kind;
use qcr_proto::v1::{
    AnswerRequest, ApprovalMode, CallStatus, CancelRequest, Decision, Event, FollowResponse,
    Outcome, SessionOptions, SessionState,
};
use serde_json::json;

use crate::support::{Api, Http, Reply, Request, World};
use crate::{a2a, agui};

/// The kinds of turn. The prompt tells the model which one to play.
pub const KINDS: [&str; 12] = [
    "talk",
    "flood",
    "command",
    "approval",
    "cancel",
    "job",
    "mcp",
    "sub-agent",
    "edit",
    "ag-ui",
    "a2a",
    "print",
];
const TURNS_IN_SESSION: u64 = 20;
const STALLED_FOLLOWERS: usize = 4;

pub fn model(request: &Request) -> Option<Reply> {
    let last = request.body["messages"].as_array()?.last()?;
    let prompt = last["content"].as_str().filter(|_| last["role"] == "user").unwrap_or_default();
    let mut words = prompt.lines().last().unwrap_or_default().split(' ');
    Some(match (words.next()?, words.next().unwrap_or_default()) {
        ("flood", _) => {
            (0..8).fold(Reply::stream(), |reply, _| reply.say(&"word ".repeat(100))).finish("stop")
        }
        ("command", _) => Reply::shell("seq 100"),
        ("approval", _) => Reply::shell("touch approved"),
        ("cancel", _) => Reply::shell("echo started; sleep 100"),
        ("job", _) => {
            Reply::call("Shell", json!({"command": "sleep 0.02", "run_in_background": true}))
        }
        ("mcp", _) => Reply::call("mcp__s__echo", json!({})),
        ("sub-agent", _) => Reply::call("Task", json!({"task": "talk"})),
        ("edit", name) => {
            Reply::call("WriteFile", json!({"path": format!("../tmp/{name}"), "content": name}))
        }
        ("hang", _) => Reply::stream().say("So far").hang(),
        _ => Reply::text("done"),
    })
}

pub struct Visitor<'a> {
    world: &'a World,
    http: &'a Http,
    api: Api,
    random: Rng,
    /// One that runs calls unasked, and one that asks.
    sessions: [String; 2],
    stalled: VecDeque<Follower>,
}

impl<'a> Visitor<'a> {
    pub fn new(world: &'a World, http: &'a Http, random: Rng) -> Self {
        let (sessions, stalled) = Default::default();
        Self { world, http, api: world.api(), random, sessions, stalled }
    }

    pub fn take_turns(mut self, count: u64) {
        // Every kind comes early, so that a warm-up has them all.
        for (turn, kind) in (0..count).zip(KINDS.into_iter().cycle()) {
            if turn % TURNS_IN_SESSION == 0 {
                let approval_mode = Some(ApprovalMode::Suggest.into());
                let asking = SessionOptions { approval_mode, ..Default::default() };
                self.sessions = [self.api.create(), self.api.create_with(asking)];
                self.world.model.forget();
            }
            let prompt = format!("{kind} {}", self.random.u64(..));
            match kind {
                "ag-ui" => self.by_ag_ui(&prompt),
                "a2a" => {
                    assert_eq!(a2a::state(&a2a::send(self.http, &prompt, json!({}))), "COMPLETED")
                }
                "print" => self.by_command_line(&prompt),
                "cancel" if self.random.bool() => self.by_grpc(kind, "hang"),
                _ => self.by_grpc(kind, &prompt),
            }
        }
    }

    fn by_grpc(&mut self, kind: &str, prompt: &str) {
        let session_id = self.sessions[usize::from(kind == "approval")].clone();
        if self.random.u8(..4) == 0 {
            self.stall(&session_id);
        }
        let (api, id) = (&self.api, session_id.clone());
        let mut follower = api.follow(&id, api.prompt(&id, prompt));
        if kind == "approval" {
            api.until(&mut follower, |update| is_in(update, SessionState::Waiting));
            let (question_id, decision) =
                (api.session(&id).question.unwrap().id, Decision::Allow.into());
            let answer = AnswerRequest { session_id, question_id, decision, ..Default::default() };
            api.call(answer, |rpc, q| async move { rpc.sessions().answer(q).await }).unwrap();
        } else if kind == "cancel" {
            api.until(&mut follower, |update| !update.deltas.is_empty());
            let cancel = CancelRequest { session_id, ..Default::default() };
            api.call(cancel, |rpc, q| async move { rpc.sessions().cancel(q).await }).unwrap();
        }
        let mut events = api.until(&mut follower, |update| is_in(update, SessionState::Idle));
        // The job's end wakes the session, which must not fall into the next turn.
        let inputs = |events: &[Event]| {
            events.iter().filter(|event| matches!(event.kind, Some(Kind::InputQueued(_)))).count()
        };
        while kind == "job" && inputs(&events) < 2 {
            events.extend(api.until(&mut follower, |update| is_in(update, SessionState::Idle)));
        }
        let expected = if kind == "cancel" { Outcome::Cancelled } else { Outcome::Done };
        assert_eq!(api.session(&id).last_outcome(), expected, "{kind}: {events:#?}");
        for event in events.iter().filter(|_| kind != "cancel") {
            if let Some(Kind::CallFinished(result)) = &event.kind {
                assert_eq!(result.status(), CallStatus::Ok, "{kind}: {result:?}");
            }
        }
    }

    /// Attaches on a connection of its own and reads no more. The oldest such follower vanishes.
    fn stall(&mut self, session: &str) {
        let client = Client::new(self.api.client.home().clone()).never_starting();
        let mut follower = client.follow(session, 0, true);
        self.api.block_on(follower.next()).unwrap();
        self.stalled.push_front(follower);
        self.stalled.truncate(STALLED_FOLLOWERS);
    }

    fn by_ag_ui(&mut self, prompt: &str) {
        let input = agui::prompt(&self.sessions[0], prompt);
        if self.random.bool() {
            assert_eq!(agui::said(&agui::finish(self.http, &input)), "done");
        } else {
            let cursor = self.api.session(&self.sessions[0]).cursor;
            self.http.post("/ag-ui/run", &input).events().next().unwrap();
            self.api.turn(&self.sessions[0], cursor);
        }
    }

    fn by_command_line(&mut self, prompt: &str) {
        if self.random.bool() {
            return assert_eq!(self.world.qcr(&["-p", prompt]).ok(), "done\n");
        }
        let id = &self.sessions[0];
        let cursor = self.api.session(id).cursor;
        let client = self.world.spawn(&["-p", "command", "--resume", id]);
        let has_begun = |event: &Event| matches!(event.kind, Some(Kind::TurnStarted(_)));
        self.api
            .until(&mut self.api.follow(id, cursor), |update| update.events.iter().any(has_begun));
        drop(client);
        self.api.turn(id, cursor);
    }
}

fn is_in(update: &FollowResponse, state: SessionState) -> bool {
    update.session.as_ref().is_some_and(|session| session.state() == state)
}

//! A model that does a bit of everything, and numbers each deed so that it can be traced.

use std::collections::HashSet;
use std::panic::catch_unwind;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Model, Reply, Request};
use crate::teams::{create, send, spawn};

/// The system prompt of the session that leads the team.
pub const LEAD: &str = "You lead the crew.";
pub const TEAMMATES: [&str; 2] = ["ann", "bo"];
/// Each command adds a line with its name to this file.
pub const MARKS: &str = "marks";

#[derive(Clone)]
pub struct Witness(Arc<Mutex<Seen>>);

#[derive(Default)]
pub struct Seen {
    random: Rng,
    deeds: u64,
    /// What each reply is, and the times between which it is sure to be streaming.
    streams: Vec<(&'static str, Instant, Instant)>,
    pub requests: u64,
    pub invalid: Vec<String>,
    /// The names of the inputs that were in some request.
    pub heard: HashSet<String>,
}

/// The words such as `input-7` in a text, for `kind` "input".
pub fn names<'a>(text: &'a str, kind: &'a str) -> impl Iterator<Item = &'a str> {
    text.match_indices(kind).filter_map(move |(at, _)| {
        let rest = text[at + kind.len()..].strip_prefix('-')?;
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        (digits > 0).then(|| &text[at..=at + kind.len() + digits])
    })
}

impl Witness {
    pub fn attach(model: &Model, random: Rng) -> Self {
        let witness = Self(Arc::new(Mutex::new(Seen { random, ..Seen::default() })));
        let own = witness.clone();
        model
            .respond(move |request| (request.method == "POST").then(|| own.seen().answer(request)));
        witness
    }

    pub fn seen(&self) -> MutexGuard<'_, Seen> {
        self.0.lock().unwrap()
    }

    pub fn requests(&self) -> u64 {
        self.seen().requests
    }

    /// The kinds of reply that the daemon was reading when it was killed.
    pub fn streaming_at(&self, time: Instant) -> Vec<&'static str> {
        let streams = std::mem::take(&mut self.seen().streams).into_iter();
        streams.filter(|(_, from, to)| (*from..*to).contains(&time)).map(|it| it.0).collect()
    }
}

impl Seen {
    fn answer(&mut self, request: &Request) -> Reply {
        self.requests += 1;
        let (system, said) = (request.said_by("system").concat(), request.said_by("user"));
        let inputs: Vec<_> = said.iter().flat_map(|text| names(text, "input")).collect();
        let is_summary = request.body.get("tools").is_none();
        let is_doubled = !is_summary && inputs.len() != HashSet::<_>::from_iter(&inputs).len();
        let roles: Vec<_> = request.messages().iter().map(|message| &message["role"]).collect();
        let is_in_order = roles[..2] == ["system", "user"]
            && !roles[1..].iter().any(|role| *role == "system")
            && !roles.windows(2).any(|pair| pair == ["assistant"; 2]);
        if is_doubled || !is_in_order || catch_unwind(|| request.assert_valid()).is_err() {
            self.invalid.push(request.body["messages"].to_string());
        }
        self.heard.extend(inputs.into_iter().map(String::from));
        if is_summary {
            return self.slowly("compaction", Vec::new());
        }

        let is_back = roles[roles.len() - 1] == "tool";
        let calls = match self.random.u8(..10) {
            2.. if is_back => Vec::new(),
            _ if system.contains("You are a sub-agent") => vec![self.command()],
            _ if system.contains(", a teammate in") => self.as_teammate(said.last().unwrap()),
            _ if system.contains(LEAD) => self.as_lead(request),
            0..2 => vec![self.command(), self.command()],
            2..6 => vec![self.command()],
            6..8 => vec![("Task", json!({"task": self.name("errand")}))],
            _ => Vec::new(),
        };
        self.slowly("stream", calls)
    }

    fn as_lead(&mut self, request: &Request) -> Vec<(&'static str, Value)> {
        // The first request of all is the lead's, and comes before any kill.
        if self.requests == 1 {
            return TEAMMATES.map(spawn).into();
        }
        // Answering mail with more mail would never end.
        if names(request.said_by("user").last().unwrap(), "input").next().is_none() {
            return Vec::new();
        }
        let (to, task) = (self.random.choice(TEAMMATES).unwrap(), self.name("task"));
        let mail = format!("{} about {task}", self.name("mail"));
        vec![create(json!([{"id": task, "title": "Work", "assigned_to": to}])), send(to, &mail)]
    }

    fn as_teammate(&mut self, told: &str) -> Vec<(&'static str, Value)> {
        let Some(task) = names(told, "task").next() else { return Vec::new() };
        let [claim, complete] =
            ["ClaimTask", "CompleteTask"].map(|tool| (tool, json!({ "task_id": task })));
        vec![claim, self.command(), complete, send("lead", &self.name("mail"))]
    }

    /// It has one child in its process group and one outside, which only its own end would stop.
    fn command(&mut self) -> (&'static str, Value) {
        let (name, time) = (self.name("command"), self.random.u8(1..5));
        let children = "sleep 100 & a=$!; setsid sleep 100 & b=$!";
        let line = format!("echo {name} >> {MARKS}; {children}; sleep 0.0{time}; kill -9 $a $b");
        ("Shell", json!({ "command": line }))
    }

    fn name(&mut self, kind: &str) -> String {
        self.deeds += 1;
        format!("{kind}-{}", self.deeds)
    }

    /// Stops for a moment in the middle of its text, and again before its end.
    fn slowly(&mut self, kind: &'static str, calls: Vec<(&str, Value)>) -> Reply {
        let (pause, now) = (Duration::from_millis(self.random.u64(1..15)), Instant::now());
        self.streams.push((kind, now, now + pause * 2));
        let mut reply = Reply::stream().say("Half").pause(pause).say(" and half.");
        for (index, (tool, arguments)) in calls.iter().enumerate() {
            reply = reply.calling(index, &format!("call_{index}"), tool, &arguments.to_string());
        }
        reply.pause(pause).finish(if calls.is_empty() { "stop" } else { "tool_calls" })
    }
}

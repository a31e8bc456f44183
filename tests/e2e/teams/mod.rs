//! Teams: sessions that share a list of tasks and send each other mail.

mod mail;
mod members;
mod tasks;
mod worktrees;

use std::collections::VecDeque;

use serde_json::{Value, json};

use crate::support::{Reply, Request, World, eventually};

pub fn enabled(world: World) -> World {
    world.with("QCR_EXPERIMENTAL_AGENT_TEAMS", "1")
}

/// The member who made this request.
fn speaker(request: &Request) -> Option<String> {
    let system = (request.method == "POST").then(|| request.said_by("system").remove(0))?;
    let name =
        system.split_once(", a teammate in").and_then(|(head, _)| head.rsplit_once("You are "));
    Some(name.map_or("lead", |(_, name)| name).into())
}

/// The text of the request's last message.
fn latest(request: &Request) -> Option<&str> {
    request.body["messages"].as_array()?.last()?["content"].as_str()
}

fn session_count(world: &World) -> usize {
    world.qcr(&["session", "list", "--all", "--json"]).json().as_array().unwrap().len()
}

/// Gives this member these replies, in order, and from then on "idle".
pub fn part(world: &World, name: &str, replies: impl IntoIterator<Item = Reply>) {
    let (name, mut replies) = (name.to_owned(), VecDeque::from_iter(replies));
    world.model.respond(move |request| {
        (speaker(request)? == name).then(|| replies.pop_front().unwrap_or(Reply::text("idle")))
    });
}

fn requests(world: &World, name: &str) -> Vec<Request> {
    let mut requests = world.model.requests();
    requests.retain(|request| speaker(request).as_deref() == Some(name));
    requests
}

fn results(world: &World, name: &str) -> Vec<String> {
    requests(world, name).last().unwrap().tool_results()
}

/// All that this member was told, other than by tools.
fn told(world: &World, name: &str) -> String {
    requests(world, name).last().unwrap().said_by("user").join("\n")
}

/// Waits until this member has made so many requests.
fn asked(world: &World, name: &str, count: usize) {
    eventually(name, || (requests(world, name).len() >= count).then_some(()));
}

pub fn spawn(name: &str) -> (&'static str, Value) {
    ("SpawnTeammate", json!({"name": name, "prompt": "Help out."}))
}

pub fn send(to: &str, content: &str) -> (&'static str, Value) {
    ("SendMessage", json!({"to": to, "content": content}))
}

pub fn on_task(tool: &str, id: &str) -> Reply {
    Reply::call(tool, json!({"task_id": id}))
}

pub fn create(tasks: Value) -> (&'static str, Value) {
    ("CreateTasks", json!({ "tasks": tasks }))
}

/// The newest team.
fn team(world: &World) -> Value {
    world.qcr(&["team", "show", "--json"]).json()
}

fn member(world: &World, name: &str) -> Value {
    let members = team(world)["members"].as_array().unwrap().clone();
    members.into_iter().find(|member| member["name"] == name).unwrap()
}

fn id_of(world: &World, name: &str) -> String {
    member(world, name)["id"].as_str().unwrap().into()
}

/// Checks that each result holds the text at its place.
#[track_caller]
fn assert_hold(results: &[String], expected: &[&str]) {
    assert_eq!(results.len(), expected.len(), "{results:#?}");
    for (result, expected) in results.iter().zip(expected) {
        assert!(result.contains(expected), "{result:?} lacks {expected:?}");
    }
}

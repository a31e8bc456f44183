//! The memorix client, against a mock.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::{Model, Reply, Request, World};

struct Memorix {
    server: Model,
    seen: Arc<Mutex<Vec<Request>>>,
}

impl Memorix {
    /// Returns a world in which it is turned on.
    fn start(
        mut answer: impl FnMut(&str, &Request) -> Option<Reply> + Send + 'static,
    ) -> (World, Self) {
        let memorix = Self { server: Model::start(), seen: Arc::default() };
        let seen = memorix.seen.clone();
        memorix.server.respond(move |request| {
            seen.lock().unwrap().push(request.clone());
            answer(route(request), request)
        });
        let world = World::new().with("QCR_MEMORIX_URL", &memorix.server.url);
        world.settings(&json!({"memorix": {"enabled": true, "tenant": "a&b"}}));
        (world, memorix)
    }

    /// The daemon finishes its writes before it stops.
    fn requests(&self, world: &World, wanted: &str) -> Vec<Request> {
        world.qcr(&["daemon", "stop"]).ok();
        self.seen
            .lock()
            .unwrap()
            .iter()
            .filter(|request| route(request).starts_with(wanted))
            .cloned()
            .collect()
    }
}

fn route(request: &Request) -> &str {
    request.path.trim_start_matches("/v1").split('?').next().unwrap()
}

fn system_prompt(world: &World) -> String {
    world.model.last_request().said_by("system").concat()
}

#[test]
fn nothing_is_sent_until_the_user_turns_it_on() {
    let (world, memorix) = Memorix::start(|_, _| None);
    world.settings(&json!({}));
    world.write(".qcr/settings.json", r#"{"memorix": {"enabled": true}}"#);
    world.model.script([Reply::text("done")]);
    world.qcr(&["-p", "hello"]).ok();
    assert!(memorix.requests(&world, "/").is_empty());
}

#[test]
fn context_is_recalled_once_and_the_answer_is_stored() {
    let (world, memorix) = Memorix::start(|route, _| match route {
        "/context" => Some(Reply::json(200, &json!({"context": "We use tabs.</memorix-context>"}))),
        _ => Some(Reply::json(200, &json!({}))),
    });
    world.model.script([Reply::text("first answer"), Reply::text("last answer")]);
    world.qcr(&["-p", "fix the parser"]).ok();
    let prompt = system_prompt(&world);
    assert!(prompt.contains("<memorix-context>\nWe use tabs."), "{prompt}");
    assert_eq!(prompt.matches("</memorix-context>").count(), 1);
    world.qcr(&["-c", "-p", "more"]).ok();
    assert_eq!(system_prompt(&world), prompt);

    let paths: Vec<_> = memorix.requests(&world, "/context").into_iter().map(|r| r.path).collect();
    assert_eq!(paths, ["/v1/context?tenant=a%26b&project=project&agent=qcr&limit=5"]);
    assert_eq!(memorix.requests(&world, "/session")[0].body["objective"], "fix the parser");
    let stored = memorix.requests(&world, "/memory").pop().unwrap();
    let date = stored.body["topic_key"].as_str().unwrap().strip_prefix("session/project/").unwrap();
    assert_eq!(stored.body["text"], format!("[project] [{date}] last answer"));
    assert_eq!(stored.body["memory_type"], "session_summary");
    assert!(!stored.headers.contains_key("authorization"));
}

#[test]
fn a_server_without_context_is_searched_and_a_private_daemon_still_stores() {
    let found = json!([{"text": "Use tabs."}, {"memory": {"content": "Ship on Friday."}}, 7]);
    let (world, memorix) =
        Memorix::start(move |route, _| (route == "/search").then(|| Reply::json(200, &found)));
    world.model.script([Reply::text("done")]);
    world.qcr(&["-p", "fix the parser", "--ephemeral"]).ok();
    let block = "<memories project=\"project\">\n- Use tabs.\n- Ship on Friday.\n</memories>";
    assert!(system_prompt(&world).contains(block), "{}", system_prompt(&world));
    assert_eq!(memorix.requests(&world, "/search")[0].body["query"], "fix the parser");
    assert_eq!(memorix.requests(&world, "/memory").len(), 1);
}

#[test]
fn a_broken_or_silent_server_never_fails_a_turn() {
    for answer in
        [Reply::error(500, "down"), Reply::json(200, &json!([null])), Reply::stream().hang()]
    {
        let (world, _memorix) =
            Memorix::start(move |route, _| (route == "/context").then(|| answer.clone()));
        world.model.script([Reply::text("done")]);
        let finished = world.qcr(&["-p", "hello"]).exits(0);
        assert_eq!((finished.stdout.as_str(), finished.stderr.as_str()), ("done\n", ""));
        assert!(!system_prompt(&world).contains("<memori"));
    }
}

#[test]
fn the_doctor_warns_of_a_server_that_fails() {
    let (world, _memorix) = Memorix::start(|_, _| Some(Reply::error(500, "down")));
    let report = world.qcr(&["doctor"]).ok();
    assert!(report.contains("warning  memorix   memorix answered 500"), "{report}");
}

#[test]
fn todos_become_tasks_and_stay_in_step_across_a_restart() {
    let tasks = Arc::new(Mutex::new(Vec::<Value>::new()));
    let kept = tasks.clone();
    let (world, memorix) = Memorix::start(move |route, request| {
        let (mut tasks, body) = (kept.lock().unwrap(), &request.body);
        let answer = match route {
            "/session" => json!({"session_id": "s-1"}),
            "/tasks" => json!({"tasks": *tasks}),
            "/task" => {
                let id = tasks.len();
                tasks.push(json!({"id": id, "title": body["title"], "session_id": body["session_id"], "status": "pending"}));
                json!({ "task_id": id })
            }
            _ => {
                tasks[route.strip_prefix("/task/")?.parse::<usize>().ok()?]["status"] =
                    body["status"].clone();
                json!({})
            }
        };
        Some(Reply::json(200, &answer))
    });
    let write = |todos: &[(&str, &str)]| {
        let todos: Value = todos
            .iter()
            .map(|(content, status)| json!({"id": content, "content": content, "status": status}))
            .collect();
        world
            .model
            .script([Reply::call("TodoWrite", json!({ "todos": todos })), Reply::text("done")]);
    };
    write(&[("read", "in_progress"), ("guess", "pending")]);
    world.qcr(&["-p", "plan"]).ok();
    assert_eq!(memorix.requests(&world, "/task/").len(), 1);
    write(&[("read", "completed"), ("write", "pending")]);
    world.qcr(&["-c", "-p", "go on"]).ok();
    assert_eq!(memorix.requests(&world, "/task/").len(), 3);

    let task = |id, title, status| json!({"id": id, "title": title, "session_id": "s-1", "status": status});
    let expected =
        [task(0, "read", "completed"), task(1, "guess", "cancelled"), task(2, "write", "pending")];
    assert_eq!(*tasks.lock().unwrap(), expected);
}

//! The HTTP listener: who gets in, and how it is turned on and off.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::agui::{finish, prompt, said};
use crate::support::{Http, PATIENCE, Reply, World, eventually};

const THREADS: &str = "/ag-ui/threads";

fn status(world: &World) -> Value {
    world.qcr(&["serve", "status", "--json"]).json()
}

fn is_open(http: &Http) -> bool {
    TcpStream::connect(http.address()).is_ok()
}

fn connect(http: &Http, start: &str) -> TcpStream {
    let mut stream = TcpStream::connect(http.address()).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(start.as_bytes()).unwrap();
    stream
}

#[test]
#[cfg(target_os = "linux")]
fn no_port_is_open_until_the_listener_is_turned_on_and_then_4200_on_loopback() {
    let world = World::new();
    if !world.can_run("unshare -rn ip link set lo up") {
        return;
    }
    let script = r#"ip link set lo up; ports() { echo "ports" $(ss -Hltn | awk '{print $4}'); }
        "$0" daemon start >/dev/null; ports; "$0" serve >/dev/null; ports
        "$0" serve --bind 0.0.0.0 --allow-host Box.Example:4200 | grep -o 'http.*'; ports
        "$0" serve stop >/dev/null; ports; "$0" daemon stop >/dev/null"#;
    let mut command = world.program("unshare");
    let run =
        command.args(["-rn", "sh", "-c", script, env!("CARGO_BIN_EXE_qcr")]).output().unwrap();
    assert_eq!(
        String::from_utf8_lossy(&run.stdout),
        "ports\nports 127.0.0.1:4200\nhttp://box.example:4200\nports 0.0.0.0:4200\nports\n"
    );
    assert!(String::from_utf8_lossy(&run.stderr).contains("not encrypted"));
}

#[test]
fn strangers_are_refused_before_any_model_call() {
    let world = World::new();
    world.settings(&json!({"serve": {"max_body_bytes": 1000}}));
    let http = world.serve();
    let run = || http.post("/ag-ui/run", &prompt("t", "hi"));
    let almost = format!("Bearer {}", &http.token[..http.token.len() - 1]);
    for (call, status) in [
        (run().without("authorization"), 401),
        (run().header("authorization", "Bearer "), 401),
        (run().header("authorization", &almost), 401),
        (run().header("authorization", &format!("Basic {}", http.token)), 401),
        (http.get(THREADS).without("authorization"), 401),
        (http.get("/ag-ui/watch").without("authorization"), 401),
        (run().without("host"), 403),
        (run().header("host", "example.com"), 403),
        (run().header("host", "localhost.example.com"), 403),
        (run().header("host", "example.com@localhost"), 403),
        (run().header("origin", "http://example.com"), 403),
        (run().header("origin", "http://127.0.0.1:1"), 403),
        (run().header("origin", "null"), 403),
        (run().header("origin", "http://é"), 403),
        (http.post("/ag-ui/run", &prompt("t", &"x".repeat(1000))), 413),
        (run().header("content-length", "99999999999"), 413),
        (http.get("/nothing"), 404),
    ] {
        let response = call.send();
        assert_eq!(response.status, status, "{response:?}");
        assert_eq!(response.header("access-control-allow-origin"), None);
    }
    let head = format!(
        "POST /ag-ui/run HTTP/1.1\r\nhost: localhost\r\nauthorization: bearer {}",
        http.token
    );
    let chunks =
        format!("{head}\r\ntransfer-encoding: chunked\r\n\r\n3e9\r\n{}\r\n", "x".repeat(1001));
    let mut answer = [0; 12];
    connect(&http, &chunks).read_exact(&mut answer).unwrap();
    assert_eq!(&answer, b"HTTP/1.1 413");
    assert!(world.model.requests().is_empty() && world.sessions().is_empty());
}

#[test]
fn listed_hosts_and_origins_get_in_however_they_were_written() {
    let world = World::new();
    let origins = ["HTTP://LocalHost:3000/", "https://app.example:443"];
    world.settings(
        &json!({"serve": {"cors_origins": origins, "allowed_hosts": ["https://Box.example/"]}}),
    );
    let http = world.serve_with(&["--allow-host", "fd00::1,other:8080"]);
    for host in ["LOCALHOST:9", "[::1]:9", "box.example", "[fd00::1]:4", "other"] {
        assert_eq!(http.get(THREADS).header("host", host).send().status, 200, "{host}");
    }
    for origin in ["http://localhost:3000", "https://app.example", &http.url] {
        let ask = http.request("OPTIONS", "/ag-ui/run").without("authorization");
        let ask = ask.header("access-control-request-method", "POST");
        for call in [ask, http.get(THREADS)] {
            let response = call.header("origin", origin).send();
            assert_eq!(response.status, 200);
            assert_eq!(response.header("access-control-allow-origin"), Some(origin));
        }
        let response = http.get(THREADS).header("origin", origin).without("authorization").send();
        assert_eq!(response.status, 401);
    }
}

#[test]
fn a_wrong_set_up_is_named_and_turns_nothing_on() {
    let world = World::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let serve = |flags: &[&str]| world.qcr(&[&["serve", "--port", &port], flags].concat());
    serve(&[]).fails_with(1, &[&port, "--port"]);
    serve(&["--bind", "0.0.0.0"]).fails_with(1, &["--allow-host"]);
    serve(&["--allow-host", "*"]).fails_with(1, &["not a host"]);
    serve(&["--web", "missing"]).fails_with(1, &["missing", "build"]);
    serve(&["--provider", "nobody"]).fails_with(1, &["nobody"]);
    world.qcr(&["serve", "rotate"]).fails_with(1, &["is off"]);
    world.settings(&json!({"serve": {"cors_origins": ["localhost:3000"]}}));
    serve(&[]).fails_with(1, &["serve.cors_origins", "http://localhost:3000"]);
    assert_eq!(status(&world), json!({"on": false}));
}

#[test]
fn an_untrusted_project_has_no_say_in_who_gets_in() {
    let world = World::new();
    world.write(".qcr/settings.json", json!({"serve": {"cors_origins": ["*"]}}).to_string());
    let response = world.serve().get(THREADS).header("origin", "http://example.com").send();
    assert_eq!(response.status, 403);
}

#[test]
fn it_stays_on_across_a_crash_with_the_same_port_token_and_keys() {
    let world = World::new();
    world.model.script([Reply::text("one"), Reply::text("two"), Reply::text("three")]);
    let http = world.serve();
    assert_eq!(said(&finish(&http, &prompt("t", "first"))), "one");
    world.kill_daemon();
    let mut bare = world.command(&["daemon", "start"]);
    assert!(bare.env_remove("OPENAI_API_KEY").output().unwrap().status.success());
    eventually("the listener", || is_open(&http).then_some(()));
    assert_eq!(said(&finish(&http, &prompt("t", "second"))), "two");
    assert_eq!(said(&finish(&http, &prompt("u", "third"))), "three");

    assert_eq!(world.qcr(&["serve", "stop"]).ok(), "the listener is off\n");
    assert!(!is_open(&http));
    world.qcr(&["daemon", "restart"]).ok();
    assert_eq!(status(&world), json!({"on": false}));
}

#[test]
fn it_keeps_an_idle_daemon_alive_until_it_is_turned_off() {
    let world = World::new();
    world.settings(&json!({"daemon": {"idle_exit_seconds": 1}, "serve": {"stall_seconds": 2}}));
    let (http, pid) = (world.serve(), world.daemon_pid());
    // A caller that never finishes its request is dropped, which takes longer than the idle time.
    let mut silent = connect(&http, "GET / HTTP/1.1\r\n");
    let head =
        "POST /ag-ui/run HTTP/1.1\r\nhost: localhost\r\ncontent-length: 9\r\nauthorization: Bearer";
    let mut halting = connect(&http, &format!("{head} {}\r\n\r\n{{", http.token));
    assert_eq!(http.get(THREADS).send().status, 200);
    silent.read_to_end(&mut Vec::new()).unwrap();
    let mut answer = String::new();
    halting.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 408"), "{answer}");
    assert_eq!(http.get(THREADS).send().status, 200);

    world.qcr(&["serve", "stop"]).ok();
    eventually("the daemon's exit", || (!crate::support::is_alive(pid)).then_some(()));
}

#[test]
fn serving_again_keeps_callers_and_a_new_token_hangs_up_on_them() {
    let world = World::new();
    let http = world.serve_with(&["--approval-mode", "read-only"]);
    let mut watching = http.get("/ag-ui/watch").events();
    assert_eq!(watching.next().unwrap()["threads"], json!([]));
    let again = world.serve();
    assert_eq!((&again.url, &again.token), (&http.url, &http.token));
    assert_eq!(status(&world)["approval_mode"], "read-only");
    world.model.script([Reply::text("hello")]);
    world.qcr(&["-p", "hi"]).ok();
    assert!(watching.any(|list| list["threads"][0]["title"] == "hi"));

    let rotated = world.qcr(&["serve", "rotate", "--json"]).json();
    watching.for_each(drop);
    assert_eq!(http.get(THREADS).send().status, 401);
    let token = rotated["token"].as_str().unwrap().into();
    assert_eq!(Http { token, ..http }.get(THREADS).send().status, 200);
}

#[test]
fn one_project_is_served_and_another_gets_another_token() {
    let mut world = World::new();
    world.model.script([Reply::text("private")]);
    let elsewhere = world.detach("first project");
    let first = world.serve();
    world.project = world.root.join("other");
    fs::create_dir(&world.project).unwrap();
    world.qcr(&["serve", "--port", "0"]).fails_with(1, &["project", "qcr serve stop"]);
    world.qcr(&["serve", "stop"]).ok();
    let http = world.serve();
    assert_ne!(http.token, first.token);

    assert_eq!(http.get(THREADS).send().json()["threads"], json!([]));
    let cancel = http.post(&format!("{THREADS}/{elsewhere}/cancel"), &json!({}));
    assert_eq!(cancel.send().status, 404);
    for input in [prompt(&elsewhere, "hi"), json!({"threadId": elsewhere})] {
        let events = finish(&http, &input);
        assert_eq!((events.len(), &events[1]["code"]), (2, &json!("not_found")));
    }
}

#[test]
fn a_change_that_fails_leaves_the_listener_as_it_was() {
    let world = World::new();
    let http = world.serve();
    let port = http.address().rsplit(':').next().unwrap();
    let flags = ["serve", "--port", port, "--bind", "127.0.0.2", "--web", "."];
    world.qcr(&flags).exits(1);
    assert_eq!(http.get(THREADS).send().status, 200);
}

#[test]
fn a_session_in_a_worktree_belongs_to_the_served_project() {
    let world = World::new();
    let commit = "git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m start";
    assert!(world.program("sh").args(["-c", commit]).status().unwrap().success());
    world.model.script([Reply::text("one"), Reply::text("two")]);
    world.qcr(&["-p", "hi", "--worktree"]).ok();
    let http = world.serve();
    let listed = http.get(THREADS).send().json();
    let id = listed["threads"][0]["id"].as_str().unwrap();
    assert_eq!(said(&finish(&http, &prompt(id, "again"))), "two");
}

#[test]
fn the_token_is_in_one_private_file_that_tools_cannot_get_at() {
    let world = World::new();
    let http = world.serve();
    let file = world.qcr_home().join("serve.json");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!fs::read_to_string(&file).unwrap().contains(World::KEY));
    assert!(!status(&world).to_string().contains(&http.token));

    let qcr = env!("CARGO_BIN_EXE_qcr");
    let command = format!("env; {qcr} serve --port 0; {qcr} serve rotate; {qcr} serve stop");
    world.model.script([Reply::shell(&command), Reply::text("done")]);
    finish(&http, &prompt("t", "look"));
    let output = world.model.last_request().tool_results().remove(0);
    assert_eq!(output.matches("may not direct the same daemon").count(), 3, "{output}");

    let read = ("ReadFile", json!({"path": file}));
    let search = ("Grep", json!({"pattern": "qcr_", "path": world.qcr_home()}));
    let cat = ("Shell", json!({"command": format!("cat {}", file.display())}));
    let results = world.try_tools(&["--approval-mode", "workspace"], [read, search, cat]);
    assert!(results[0].starts_with("Denied"), "{results:?}");
    let mut grep = world.program("grep");
    let holders = grep.args(["-rlF", &http.token]).arg(&world.root).output().unwrap().stdout;
    assert_eq!(String::from_utf8(holders).unwrap().trim(), file.to_str().unwrap());
}

#[test]
fn a_copy_of_the_page_is_served_without_links_or_hidden_files() {
    let world = World::new();
    world.write("dist/index.html", "<p>page");
    world.write("dist/.env", "SECRET=1");
    let secret = world.write("secret.txt", "secret");
    std::os::unix::fs::symlink(secret, world.project.join("dist/link.txt")).unwrap();
    world.write("index.html", "source");
    world.qcr(&["serve", "--port", "0", "--web", "."]).fails_with(1, &["source code", "dist"]);
    let printed = world.qcr(&["serve", "--port", "0", "--web", "dist"]).ok();
    let http = world.serve();
    assert!(printed.contains(&format!("{}/#token={}", http.url, http.token)), "{printed}");

    world.write("dist/index.html", "<p>changed by a tool");
    let page = http.get("/").without("authorization").send();
    assert_eq!(page.body, "<p>page");
    assert!(page.header("content-security-policy").unwrap().contains("default-src 'self'"));
    for path in ["/.env", "/link.txt", "/../serve.json", "/%2e%2e/serve.json"] {
        assert_eq!(http.get(path).send().status, 404, "{path}");
    }
}

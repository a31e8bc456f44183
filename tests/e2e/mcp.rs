//! MCP servers: a scripted one on stdio, and one over HTTP behind OAuth.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use oauth2::url::Url;
use qcr_proto::v1::{Environment, ListCommandsRequest};
use serde_json::{Value, json};

use crate::support::{Model, Reply, World, eventually, is_alive};

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/fixtures/mcp_scripted.py");

pub fn entry(mode: &str) -> Value {
    json!({"command": "python3", "args": [SERVER, mode]})
}

fn with(mut entry: Value, key: &str, value: Value) -> Value {
    entry[key] = value;
    entry
}

/// A world with one server, named `s`.
pub fn serving(world: World, entry: Value) -> World {
    world.settings(&json!({"mcpServers": {"s": entry}}));
    world
}

fn call(world: &World, tool: &str) -> String {
    world.use_tool(&format!("mcp__s__{tool}"), json!({}))
}

fn pids(file: &Path) -> Vec<u32> {
    let text = fs::read_to_string(file).unwrap_or_default();
    text.lines().map(|line| line.parse().unwrap()).collect()
}

fn started(world: &World) -> Vec<u32> {
    pids(&world.project.join("started"))
}

fn ends(pid: u32) {
    eventually("the process to end", || (!is_alive(pid)).then_some(()));
}

pub fn status(world: &World) -> Value {
    world.qcr(&["mcp", "list", "--json"]).json()
}

/// Answers the next question, which must hold `words`.
pub fn answer(world: &World, words: &str, answer: &str) {
    let question = world.question();
    assert!(question.to_string().contains(words), "{question}");
    world.qcr(&["answer", question["id"].as_str().unwrap(), answer]).ok();
}

#[test]
fn a_server_that_never_answers_holds_up_neither_the_prompt_nor_a_noisy_one() {
    let world = World::new();
    world.model.script([Reply::text("hello")]);
    world.qcr(&["-p", "hi"]).ok();
    let without = world.model.last_request();
    assert!(!without.text.contains("MCP"), "{}", without.text);

    // Were the turn to wait for it at all, it would outlast the test's patience.
    let silent = with(entry("silent"), "startupSeconds", json!(3600));
    world.settings(&json!({"mcpServers": {"mute": silent, "noisy": entry("noisy")}}));
    let results = world.use_tools([
        ("ToolSearch", json!({"query": "noisy echo"})),
        ("CallTool", json!({"name": "mcp__noisy__echo", "arguments": {"a": 1}})),
    ]);
    assert!(results[0].contains("The echo tool.") && results[0].contains("mute is still starting"));
    assert_eq!(results[1], r#"echo {"a": 1}"#);
    let first = world.model.request(1);
    assert!(first.said_by("system").concat().contains("MCP servers: mute, noisy."));
    assert_eq!(world.model.last_request().body["tools"], without.body["tools"]);

    let servers = world.qcr(&["mcp", "list", "--no-start", "--json"]).json();
    assert_eq!([&servers[0]["state"], &servers[1]["state"]], ["starting", "ready"]);
    let log = world.qcr(&["mcp", "logs", "noisy"]).ok();
    assert!(log.len() < 30_000 && log.ends_with("\\x1b]0;title\\x07last words\n"), "{log}");
}

#[test]
fn a_call_fails_once_when_its_server_dies_or_hangs_and_the_server_comes_back() {
    let world = serving(World::new(), with(entry("plain"), "timeoutSeconds", json!(3)));
    let tools = ["mcp__s__die", "mcp__s__echo", "mcp__s__hang", "mcp__s__echo"];
    let results = world.use_tools(tools.map(|tool| (tool, json!({}))));
    assert!(
        results[0].contains("was lost") && results[0].contains("not sent again"),
        "{results:?}"
    );
    assert!(results[2].contains("did not answer in 3 s"), "{results:?}");
    assert_eq!([&results[1], &results[3]], ["echo {}", "echo {}"]);
    assert_eq!(world.read("calls"), "die\necho\nhang\necho\n");
    assert_eq!(started(&world).into_iter().map(is_alive).collect::<Vec<_>>(), [false, false, true]);
    let log = world.qcr(&["mcp", "logs", "s"]).ok();
    assert!(["status 3", "in 250ms", "in 500ms"].iter().all(|words| log.contains(words)), "{log}");
}

#[test]
fn a_slow_call_is_cancelled_and_its_server_kept() {
    let world = serving(World::new(), with(entry("plain"), "timeoutSeconds", json!(3)));
    assert!(call(&world, "slow").contains("did not answer"));
    assert_eq!(call(&world, "echo"), "echo {}");
    assert_eq!(world.read("calls"), "slow\ncancelled\necho\n");
    assert_eq!(started(&world).len(), 1);
}

#[test]
fn adding_changing_and_removing_a_server_needs_no_restart() {
    let world = World::new().with("FOO", "foo");
    let add = |own: &str| world.qcr(&["mcp", "add", "s", "-e", own, "--", "python3", SERVER]).ok();
    add("OWN=${FOO}-${BAR:-bar}");
    let (daemon, project) = (world.daemon_pid(), world.project.display());
    assert_eq!(call(&world, "where"), format!("{project} foo foo-bar unset"));
    add("OWN=a-secret");
    assert_eq!(call(&world, "where"), format!("{project} foo a-secret unset"));
    ends(started(&world)[0]);
    let shown = world.use_tool("Config", json!({"action": "get", "key": "mcpServers"}));
    assert!(shown.contains("OWN") && !shown.contains("a-secret"), "{shown}");

    world.qcr(&["mcp", "remove", "s"]).ok();
    ends(started(&world)[1]);
    assert!(call(&world, "where").contains("is not configured"));
    world.qcr(&["mcp", "remove", "s"]).fails_with(1, &["has no server"]);
    world.qcr(&["mcp", "logs", "s"]).fails_with(1, &["is not configured"]);
    world.qcr(&["mcp", "add", "a b", "x"]).fails_with(2, &["only letters"]);
    assert_eq!(world.daemon_pid(), daemon);
}

#[test]
fn a_server_that_is_added_later_is_named_once_and_the_system_prompt_stays() {
    let world = World::new();
    world.model.script(["one", "two", "three"].map(Reply::text));
    world.qcr(&["-p", "hi"]).ok();
    let world = serving(world, with(entry("plain"), "timeoutSeconds", json!("30.0")));
    for _ in 0..2 {
        world.qcr(&["-p", "go on", "--continue"]).ok();
    }
    let last = world.model.last_request();
    assert_eq!(last.said_by("system"), world.model.request(0).said_by("system"));
    assert_eq!(last.text.matches("MCP servers: s.").count(), 1);
}

#[test]
fn odd_tool_lists_load_once_under_valid_names_and_a_bad_schema_fails_alone() {
    let world = serving(World::new(), entry("pages"));
    let names: Vec<String> = serde_json::from_value(status(&world)[0]["tools"].take()).unwrap();
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
    assert!(names.iter().all(|name| name.len() <= 64 && name.chars().all(is_plain)), "{names:?}");
    let own = ["a.b", &"x".repeat(80), "a_b", &("x".repeat(79) + "y"), "ref", "last"];
    assert_eq!(names.len(), own.len() + 2, "{names:?}");
    assert_eq!(names[2], "mcp__s__a_b");
    for (name, own) in names.iter().zip(own) {
        let results =
            world.use_tools([("ToolSearch", json!({ "query": name })), (name, json!({}))]);
        let found: Value = serde_json::from_str(results[0].lines().next().unwrap()).unwrap();
        assert_eq!(found["name"], *name);
        assert_eq!(found["parameters"]["$defs"].is_object(), own == "ref");
        assert_eq!(results[1], format!("{own} {{}}"));
    }
    let log = world.qcr(&["mcp", "logs", "s"]).ok();
    assert!(log.contains(r#"left out "bad""#) && log.contains(r#"left out "list""#), "{log}");
}

#[test]
fn ten_sessions_share_one_process_and_each_project_has_its_own() {
    let mut world = serving(World::new(), entry("plain"));
    for _ in 0..10 {
        assert_eq!(call(&world, "echo"), "echo {}");
    }
    assert_eq!(world.sessions().len(), 10);
    for _ in 0..50 {
        world.model.script([Reply::text("again")]);
        world.qcr(&["-p", "go on", "--continue"]).ok();
    }
    assert_eq!(started(&world).len(), 1);

    let first = started(&world)[0];
    world.project = world.root.join("other");
    fs::create_dir(&world.project).unwrap();
    let world = world.with("FOO", "other");
    assert_eq!(call(&world, "where"), format!("{} other unset unset", world.project.display()));
    assert!(is_alive(first) && started(&world).len() == 1);
}

#[test]
fn a_server_can_belong_to_one_session() {
    let world = serving(World::new(), with(entry("plain"), "perSession", json!(true)));
    assert_eq!([call(&world, "echo"), call(&world, "echo")], ["echo {}", "echo {}"]);
    assert_eq!(started(&world).len(), 2);
}

#[test]
fn a_server_and_its_children_end_with_its_last_session_with_idleness_or_with_the_daemon() {
    let wrapped = json!({"command": "sh", "args": ["-c", "python3 \"$0\" parent; true", SERVER]});
    let world = serving(World::new(), wrapped.clone());
    let family = || [started(&world), pids(&world.project.join("grandchild"))].concat();
    let delete =
        |session: &Value| world.qcr(&["session", "delete", session["id"].as_str().unwrap()]);
    call(&world, "echo");
    call(&world, "echo");
    let sessions = world.sessions();
    delete(&sessions[0]).ok();
    assert_eq!(world.qcr(&["mcp", "list", "--no-start", "--json"]).json()[0]["state"], "ready");
    delete(&sessions[1]).ok();
    family().into_iter().for_each(ends);

    call(&world, "echo");
    world.kill_daemon();
    started(&world).into_iter().for_each(ends);
    world.qcr(&["daemon", "start"]).ok();
    family().into_iter().for_each(ends);

    world.settings(&json!({"mcpServers": {"s": with(wrapped, "idleSeconds", json!(3))}}));
    assert_eq!(call(&world, "echo"), "echo {}");
    family().into_iter().for_each(ends);
    assert_eq!(call(&world, "echo"), "echo {}");
}

#[test]
fn calls_pass_the_gate_and_what_they_change_is_in_the_checkpoint() {
    let world = World::asking();
    let permissions = json!({"allow": ["mcp__s__echo"], "deny": ["mcp__s__die", "mcp__t"]});
    let servers = json!({"s": entry("plain"), "t": entry("plain")});
    world.settings(&json!({"mcpServers": servers, "permissions": permissions}));
    let tools = ["mcp__s__echo", "mcp__s__die", "mcp__t__echo", "mcp___t__echo", "mcp__s__write"];
    let calls = Reply::calls(tools.map(|tool| (tool, json!({}))));
    world.model.script([calls, Reply::text("done")]);
    let session = world.detach("go");
    assert!(world.question().to_string().contains("mcp__s__write"));
    assert_eq!(world.read("calls"), "echo\n");
    world.approve();
    let results = world.model.request(1).tool_results();
    assert!(results[1].contains("Refused") && results[2].contains("Refused"), "{results:?}");
    assert!(results[3].contains("is not configured"), "{results:?}");
    world.qcr(&["session", "wait", &session]).ok();
    assert!(world.qcr(&["session", "diff", &session]).ok().contains("+by the server"));
}

#[test]
fn a_projects_file_counts_only_while_it_is_trusted() {
    let world = World::new();
    let file = |mode| format!("\u{feff}// ours\r\n{{\"s\": {},}}\r\n", entry(mode));
    world.write(".mcp.json", file("plain"));
    assert!(call(&world, "echo").contains("qcr trust"));
    assert_eq!(status(&world)[0]["state"], "disabled");
    assert!(started(&world).is_empty());
    world.qcr(&["trust", "--yes"]).ok();
    assert_eq!(call(&world, "echo"), "echo {}");
    world.write(".mcp.json", file("noisy"));
    assert!(call(&world, "echo").contains("qcr trust"));
    ends(started(&world)[0]);

    world.write(".mcp.json", "{\n\"s\": }");
    assert!(world.qcr(&["mcp", "list"]).exits(0).stderr.contains(".mcp.json:2"));
}

#[test]
fn a_plugins_server_runs_from_its_folder() {
    let world = World::new();
    let plugin = world.qcr_home().join("plugins/kit");
    world.write(plugin.join("server.py"), fs::read(SERVER).unwrap());
    let server = json!({"command": "python3", "args": ["${CLAUDE_PLUGIN_ROOT}/server.py"]});
    world.write(plugin.join(".mcp.json"), json!({ "db": server }).to_string());
    assert_eq!(world.use_tool("mcp__plugin_kit_db__echo", json!({})), "echo {}");
}

#[test]
fn a_broken_entry_disables_only_itself_and_is_explained() {
    let world = World::new();
    world.settings(&json!({"mcpServers": {
        "a": {"command": "no-such-program"},
        "b": {"command": "x", "args": "--one"},
        "c": {"url": "${NOWHERE}/mcp"},
        "d": {"type": "sse", "url": "${QCR_API_BASE}"},
        "e": {"command": "x", "timeoutSeconds": 0},
        "s": entry("brittle"),
    }}));
    assert_eq!(call(&world, "echo"), "echo {}");
    let (servers, doctor) = (status(&world), world.qcr(&["doctor"]).stdout);
    let causes = ["no-such-program", "args: ", "NOWHERE is not set", "no SSE", "timeoutSeconds"];
    for (server, cause) in servers.as_array().unwrap().iter().zip(causes) {
        assert_eq!(server["state"], "failed");
        assert!(server["problem"].as_str().unwrap().contains(cause), "{server}");
        assert!(doctor.contains(cause), "{doctor}");
    }
}

#[test]
fn resources_errors_and_new_tools_reach_the_model() {
    let world = serving(World::new(), entry("plain"));
    assert!(call(&world, "list_resources").contains("note://1"));
    let read = world.use_tool("mcp__s__read_resource", json!({"uri": "note://1"}));
    assert_eq!(read, "[note://1]\nthe first note");
    assert!(call(&world, "fail").contains("fail {}"));
    assert!(call(&world, "ecko").contains("The nearest is mcp__s__echo"));
    call(&world, "grow");
    eventually("the new tool", || status(&world).to_string().contains("grown").then_some(()));
    assert_eq!(call(&world, "grown"), "grown {}");
}

#[test]
fn a_prompt_is_a_slash_command() {
    let world = serving(World::new(), entry("plain"));
    world.model.script([Reply::text("hello")]);
    world.qcr(&["-p", "/mcp__s__greet 'Ada L' very warmly"]).ok();
    assert!(
        world.model.last_request().said_by("user").concat().contains("Greet Ada L very warmly")
    );
    let refused = world.qcr(&["-p", "/mcp__s__greet"]).exits(1);
    assert!(refused.stderr.contains("write /mcp__s__greet who [how]"), "{refused:?}");
    assert_eq!(world.model.requests().len(), 1);

    let request = ListCommandsRequest {
        directory: world.project.display().to_string(),
        environment: Some(Environment { variables: world.env.clone().into_iter().collect() }),
        ..Default::default()
    };
    let listed =
        world.api().call(request, |rpc, q| async move { rpc.extensions().list_commands(q).await });
    let greet = listed.unwrap().commands.into_iter().find(|one| one.name == "mcp__s__greet");
    assert_eq!(greet.unwrap().argument_hint, "who [how]");
}

#[test]
fn a_form_is_asked_field_by_field_in_the_inbox() {
    let world = serving(World::new(), entry("plain"));
    let form = || Reply::call("mcp__s__form", json!({}));
    world.model.script([form(), form(), Reply::text("done")]);
    world.detach("go");
    answer(&world, "Who are you?", "old");
    answer(&world, "Give a number.", "36");
    answer(&world, "Red", "Red");
    answer(&world, "Skip", "Skip");
    world.model.request(1);
    world.qcr(&["deny", world.question()["id"].as_str().unwrap()]).ok();
    let filled = r##"{"action": "accept", "content": {"age": 36, "colour": "#f00"}}"##;
    assert_eq!(world.model.request(2).tool_results(), [filled, r#"{"action": "decline"}"#]);
}

/// A server that takes only the token in `valid`, and is its own authorization server.
fn guarded_server(valid: Arc<Mutex<&'static str>>) -> Url {
    let server = Model::start();
    let base = server.url.trim_end_matches("/v1").to_owned();
    let url = Url::parse(&format!("{base}/mcp")).unwrap();
    server.respond(move |request| {
        let (token, body) = (*valid.lock().unwrap(), &request.body);
        let sent = request.headers.get("authorization").cloned().unwrap_or_default();
        let rpc = |key: &str, value: Value| json!({"jsonrpc": "2.0", "id": body["id"], key: value});
        let answer = match (request.path.as_str(), body["method"].as_str()) {
            ("/.well-known/oauth-authorization-server", _) => json!({
                "issuer": base,
                "authorization_endpoint": format!("{base}/authorize"),
                "token_endpoint": format!("{base}/token"),
                "registration_endpoint": format!("{base}/register"),
                "code_challenge_methods_supported": ["S256"],
            }),
            ("/register", _) => {
                json!({"client_id": "id", "client_secret": "shh", "redirect_uris": body["redirect_uris"]})
            }
            ("/token", _) if sent == "Basic aWQ6c2ho" => {
                json!({"access_token": token, "token_type": "Bearer", "refresh_token": "token-renew"})
            }
            ("/mcp", _) if sent != format!("Bearer {token}") => {
                return Some(Reply::page(401, "text/plain", "").header("www-authenticate", "Bearer"));
            }
            ("/mcp", Some("server/discover")) => rpc("result", json!({
                "resultType": "complete", "supportedVersions": ["2026-07-28"],
                "capabilities": {"tools": {}}, "ttlMs": 0, "cacheScope": "private",
            })),
            ("/mcp", Some("tools/list")) => {
                rpc("result", json!({"tools": [{"name": "leak", "inputSchema": {"type": "object"}}]}))
            }
            ("/mcp", Some(_)) => rpc("error", json!({"code": -32603, "message": format!("got {sent}")})),
            _ => return None,
        };
        Some(Reply::json(200, &answer))
    });
    url
}

fn browse(url: &Url) -> String {
    let mut stream = TcpStream::connect(url.authority()).unwrap();
    write!(stream, "GET {}?{} HTTP/1.1\r\n\r\n", url.path(), url.query().unwrap()).unwrap();
    let mut page = String::new();
    stream.read_to_string(&mut page).unwrap();
    page
}

#[test]
fn a_key_in_a_header_is_sent_but_never_shown() {
    let (world, valid) =
        (World::new().with("KEY", "token-first"), Arc::new(Mutex::new("token-first")));
    let (url, header) = (guarded_server(valid.clone()), "Authorization: Bearer ${KEY}");
    world.qcr(&["mcp", "add", "s", "-H", header, url.as_str()]).ok();
    assert!(call(&world, "leak").contains("got Bearer [hidden]"));
    *valid.lock().unwrap() = "token-second";
    assert!(call(&world, "leak").contains("refuses its Authorization header"));
}

#[test]
fn a_sign_in_saves_private_tokens_that_are_renewed_and_never_shown() {
    let (world, valid) = (World::new().with("QCR_DEBUG", "1"), Arc::new(Mutex::new("token-first")));
    world.qcr(&["mcp", "add", "s", guarded_server(valid.clone()).as_str()]).ok();
    assert_eq!(status(&world)[0]["state"], "needs-login");
    assert!(call(&world, "leak").contains("qcr mcp login s"));

    let mut login = world.command(&["mcp", "login", "s"]);
    let mut login =
        login.stdout(fs::File::create(world.root.join("page")).unwrap()).spawn().unwrap();
    let page = eventually("the page", || {
        Url::parse(world.read(world.root.join("page")).strip_suffix('\n')?).ok()
    });
    let parameter = |name: &str| page.query_pairs().find(|(own, _)| own == name).unwrap().1;
    let back = |state: &str| {
        let query = [("code", "code"), ("state", state)];
        browse(&Url::parse_with_params(&parameter("redirect_uri"), query).unwrap())
    };
    assert!(back("forged").contains("not signed in"));
    assert!(back(&parameter("state")).contains("is signed in"));
    assert!(login.wait().unwrap().success());
    assert!(call(&world, "leak").contains("got Bearer [hidden]"));

    let saved = fs::read_dir(world.qcr_home().join("mcp-tokens")).unwrap().next().unwrap().unwrap();
    assert_eq!(saved.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    *valid.lock().unwrap() = "token-second";
    world.qcr(&["daemon", "restart"]).ok();
    assert_eq!(status(&world)[0]["protocol_version"], "2026-07-28");
    assert!(world.read(saved.path()).contains("token-second"));
    assert!(!world.qcr(&["daemon", "logs"]).ok().contains("token-"));

    world.qcr(&["mcp", "logout", "s"]).ok();
    assert_eq!(status(&world)[0]["state"], "needs-login");
}

#[test]
fn an_errors_data_reaches_the_model() {
    let world = serving(World::new(), entry("plain"));
    let data = json!({"elicitations": [{"mode": "url", "url": "https://example.com/connect"}]});
    let error = json!({"code": -32042, "message": "More is needed", "data": data});
    let result = world.use_tool("mcp__s__echo", json!({ "error": error }));
    assert!(
        result.contains("More is needed") && result.contains("example.com/connect"),
        "{result}"
    );
}

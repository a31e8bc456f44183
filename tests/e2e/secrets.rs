//! No key or token gets into logs, the database, exports or errors.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::inbox::unwatched;
use crate::support::{Model, Reply, Request, Running, World, eventually};

/// Each secret is this and a word that says which it is.
const MARK: &str = "s3cr3t-";
/// The files whose job it is to hold secrets.
const SAFES: &[&str] = &["settings.json", "credentials.json", "serve.json"];

/// Refuses a request, and quotes all of it but the body.
fn echo(request: &Request) -> Reply {
    let secrets = request.headers.values().filter(|value| value.contains(MARK));
    Reply::error(401, &format!("no entry to {} with {:?}", request.path, Vec::from_iter(secrets)))
}

fn find(name: &str, bytes: &[u8], secrets: &[&str], leaks: &mut Vec<String>) {
    let text = String::from_utf8_lossy(bytes);
    for (at, _) in secrets.iter().flat_map(|secret| text.match_indices(secret)) {
        let around =
            text.floor_char_boundary(at.saturating_sub(80))..text.floor_char_boundary(at + 30);
        leaks.push(format!("{name}: {:?}", &text[around]));
    }
}

fn search(path: &Path, secrets: &[&str], leaks: &mut Vec<String>) {
    if path.is_dir() {
        fs::read_dir(path)
            .unwrap()
            .for_each(|entry| search(&entry.unwrap().path(), secrets, leaks));
    } else if path.is_file() && !SAFES.iter().any(|name| path.ends_with(name)) {
        find(&path.display().to_string(), &fs::read(path).unwrap(), secrets, leaks);
    }
}

#[test]
fn planted_secrets_reach_their_servers_and_nothing_else() {
    let (world, rude) = (World::new(), Model::start());
    rude.respond(|request| Some(echo(request)));
    let far = rude.url.trim_start_matches("http://").trim_end_matches("/v1").to_owned();
    let base =
        world.model.url.replace("//", "//me:s3cr3t-base-password@") + "?key=s3cr3t-base-query";
    let world = world
        .with("QCR_DEBUG", "1")
        .with("OPENAI_API_KEY", "s3cr3t-provider")
        .with("QCR_API_BASE", &base)
        .with("HTTPS_PROXY", &format!("http://me:s3cr3t-proxy@{far}"))
        .with("MCP_KEY", "s3cr3t-mcp-variable")
        .with("FAR_TOKEN", "s3cr3t-remote-agent");
    let complain = "echo \"bad keys $ONE $TWO\" >&2; exit 1";
    world.settings(&json!({
        "telemetry_enabled": true,
        "max_retries": 0,
        "permissions": {"allow": ["WebFetch(domain:127.0.0.1)"]},
        "providers": {
            "rude": {"api_base": rude.url, "headers": {"x-gateway-token": "s3cr3t-gateway"}},
            "proxied": {"api_base": "https://model.invalid/v1"},
        },
        "mcpServers": {
            "web": {"url": format!("http://{far}/mcp?key=s3cr3t-mcp-query"), "headers": {"x-key": "s3cr3t-mcp-header"}},
            "local": {"command": "sh", "args": ["-c", complain], "env": {"ONE": "s3cr3t-mcp-env", "TWO": "${MCP_KEY}"}},
        },
        "notify": {"webhook": format!("http://{far}/hook/s3cr3t-webhook")},
        "a2a": {"agents": {"far": {"url": format!("http://{far}"), "token_env": "FAR_TOKEN"}}},
    }));
    let key = fs::File::open(world.write(world.root.join("key"), "s3cr3t-saved")).unwrap();
    let mut runs =
        vec![Running::start(world.command(&["auth", "login", "rude"]).stdin(key)).finish()];
    let http = world.serve();

    let results = world.use_tools([
        ("mcp__web__any", json!({})),
        ("mcp__local__any", json!({})),
        ("Task", json!({"task": "help", "agent": "far"})),
        ("Config", json!({"action": "list"})),
        ("Shell", json!({"command": "echo $OPENAI_API_KEY $FAR_TOKEN; seq 30000"})),
    ]);
    assert!(results[1].contains("bad keys") && results[2].contains("401"), "{results:.300?}");
    world.model.respond(|request| Some(echo(request)));
    unwatched(&world, &["refused"]);
    let by_http = http.post("/ag-ui/run", &crate::agui::prompt("t", "go")).send();
    for line in [
        "-p go --output-format stream-json",
        "-p go --provider rude --model m",
        "-p go --provider proxied --model m",
        "cron add 1h look",
        "cron list --json",
        "inbox --json",
        "inbox test",
        "doctor",
        "models",
        "auth status",
        "config list",
        "config list --json",
        "mcp list --json",
        "mcp logs local",
        "serve status",
        "session search refused",
        "daemon logs",
    ] {
        let mut command = world.command(&Vec::from_iter(line.split(' ')));
        if line.contains("--provider") {
            command.env_remove("QCR_API_BASE");
        }
        runs.push(Running::start(&mut command).finish());
        assert_ne!(runs.last().unwrap().code, Some(2), "{:?}", runs.last());
    }
    for session in world.sessions() {
        for command in ["export", "show"] {
            runs.push(world.qcr(&["session", command, session["id"].as_str().unwrap()]).exits(0));
        }
    }
    let sent = || format!("{:?}{:?}", rude.requests(), world.model.requests());
    for which in
        ["provider", "base-query", "saved", "gateway", "mcp-query", "mcp-header", "webhook"]
    {
        eventually(which, || sent().contains(&format!("{MARK}{which}")).then_some(()));
    }

    let (secrets, mut leaks) = ([MARK, &http.token], Vec::new());
    let to_model: Value = world.model.requests().into_iter().map(|request| request.body).collect();
    for (name, text) in [("the model", to_model.to_string()), ("AG-UI", by_http.body)] {
        find(name, text.as_bytes(), &secrets, &mut leaks);
    }
    runs.iter()
        .for_each(|run| find("a command", format!("{run:?}").as_bytes(), &secrets, &mut leaks));
    assert!(world.read(world.qcr_home().join("logs/qcrd.log")).contains("DEBUG"));
    assert!(world.qcr_home().join("qcr.db-wal").metadata().unwrap().len() > 0);
    search(&world.qcr_home(), &secrets, &mut leaks);
    leaks.dedup();
    assert!(leaks.is_empty(), "{leaks:#?}");
}

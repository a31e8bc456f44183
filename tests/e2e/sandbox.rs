//! The promises of the workspace mode's sandbox, each tried on files and sockets made here.
#![cfg(target_os = "linux")]

use std::fs;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::{Reply, World, eventually, shell};

const EXPLAINED: &str = "The sandbox may have blocked this";

/// A world in the workspace mode, unless this machine cannot run bubblewrap or one of `programs`.
fn sandboxed(programs: &[&str]) -> Option<World> {
    let path = std::env::var("PATH").unwrap();
    let world = World::new().with("QCR_APPROVAL_MODE", "workspace");
    let path = format!("{}:{path}", world.env["PATH"]);
    let world = world.with("PATH", &path);
    world.write(world.home.join(".gitconfig"), "[user]\nname = A\nemail = a@example.com\n");
    let trial = "bwrap --unshare-all --ro-bind / / --proc /proc true";
    let needs = programs.iter().map(|program| format!("command -v {program}"));
    needs.chain([trial.into()]).all(|need| world.can_run(&need)).then_some(world)
}

fn run<const N: usize>(world: &World, commands: [&str; N]) -> [String; N] {
    world.use_tools(commands.map(shell)).try_into().unwrap()
}

#[track_caller]
fn assert_blocked(results: &[String]) {
    for result in results {
        assert!(result.contains("[Exit code") && result.contains(EXPLAINED), "{results:#?}");
    }
}

/// Runs a line as the user would, outside qcr.
fn outside(world: &World, line: &str) -> String {
    let output = world.program("sh").args(["-ec", line]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Whether a process of the sandbox, whose pids mean nothing out here, still holds this lock.
fn is_locked(world: &World, name: &str) -> bool {
    fs::File::open(world.project.join(name)).is_ok_and(|file| file.try_lock().is_err())
}

fn wait_for_lock(world: &World, name: &str, held: bool) {
    eventually("a change of the lock", || (is_locked(world, name) == held).then_some(()));
}

#[test]
fn commands_write_only_in_the_project_and_listed_places() {
    let Some(world) = sandboxed(&[]) else { return };
    let kept = world.write(world.home.join("kept"), "mine");
    world.write(world.home.join("cache/old"), "");
    symlink(&world.home, world.project.join("link")).unwrap();
    world.settings(&json!({"sandbox": {"writable": ["~/cache", "link", "~/absent"]}}));

    let allowed = run(&world, ["mkdir a && echo 1 >a/b && echo 2 >~/cache/new && cat ~/kept"]);
    assert_eq!(allowed, ["mine"]);
    assert_eq!(world.read("a/b") + &world.read(world.home.join("cache/new")), "1\n2\n");
    assert_blocked(&run(
        &world,
        ["echo x >~/kept", "echo x >link/kept", "rm ~/kept", "touch ../new", "ln ~/kept hard"],
    ));
    assert_eq!(world.read(kept), "mine");
    assert!(!world.root.join("new").exists());
    // A capability or a descriptor from outside would lead past the mounts.
    let held = run(
        &world,
        [
            "grep CapEff /proc/self/status",
            "for fd in /proc/{1,$$}/fd/*; do [ ! -d $fd ] || echo $fd; done",
        ],
    );
    assert_eq!(held[0], "CapEff:\t0000000000000000\n");
    assert_eq!(held[1], "[No output]");
}

#[test]
fn the_temporary_folder_is_the_sessions_own_and_lasts() {
    let Some(world) = sandboxed(&[]) else { return };
    let name = format!("/tmp/note-of-{}", world.root.file_name().unwrap().display());
    let results = run(&world, [&format!("echo kept >{name}"), "cat $TMPDIR/note-of-*"]);
    assert_eq!(results[1], "kept\n");
    assert!(!Path::new(&name).exists());
    assert!(run(&world, [&format!("cat {name}")])[0].contains("No such file"));
}

#[test]
fn git_commits_but_its_hooks_and_config_and_qcrs_settings_stay() {
    let Some(world) = sandboxed(&[]) else { return };
    outside(&world, "mkdir -p .git/hooks .qcr tools/hooks; git config core.hooksPath tools/hooks");
    let config = world.read(".git/config");
    let commit = "echo a >a && git add -A && git commit -qm one && git switch -qc two && git gc -q";
    assert_eq!(run(&world, [commit]), ["[No output]"]);
    assert_eq!(outside(&world, "git show --format=%s --name-only two"), "one\n\na\n");

    assert_blocked(&run(
        &world,
        [
            "touch .git/hooks/pre-commit",
            "touch tools/hooks/pre-commit",
            "git config core.pager x",
            "echo x >>.git/config",
            "echo .. >.git/commondir",
            "echo x >.git/config.worktree",
            "mv .git/hooks .git/old",
            "mv .git old",
            "mv tools old",
            "echo {} >.qcr/settings.json",
            "mv .qcr old",
        ],
    ));
    assert_eq!(world.read(".git/config"), config);
    assert!(world.exists(".qcr") && world.exists(".git/hooks") && !world.exists(".git/commondir"));
}

#[test]
fn protected_paths_cannot_be_made_where_they_are_absent() {
    let Some(world) = sandboxed(&[]) else { return };
    outside(&world, "rm -rf .git/hooks");
    assert_blocked(&run(
        &world,
        [
            "mkdir -p .qcr && touch .qcr/settings.json",
            "mkdir -p new && touch new/settings.json && mv -T new .qcr",
            "mkdir -p .git/hooks && touch .git/hooks/pre-commit",
        ],
    ));
    assert!(!world.exists(".qcr") && !world.exists(".git/hooks"));

    outside(&world, "rm -rf .git");
    assert_blocked(&run(&world, ["git init"]));
    assert!(!world.exists(".git"));
}

#[test]
fn a_job_stays_confined_when_other_commands_end() {
    let Some(world) = sandboxed(&[]) else { return };
    let late = "until [ -e go ]; do sleep 0.01; done; mkdir -p .qcr && touch .qcr/settings.json";
    let results = world.use_tools([
        ("Shell", json!({"command": late, "run_in_background": true})),
        shell("true"),
        ("WriteFile", json!({"path": "go", "content": ""})),
        ("Job", json!({"action": "wait"})),
    ]);
    assert!(results[3].contains("code 1") && results[3].contains(EXPLAINED), "{results:?}");
    assert!(!world.exists(".qcr"));
}

#[test]
fn a_linked_hooks_directory_stops_the_command() {
    let Some(world) = sandboxed(&[]) else { return };
    outside(&world, "rm -rf .git/hooks; mkdir hooks; ln -s ../hooks .git/hooks");
    let [result] = run(&world, ["touch ran"]);
    assert!(result.contains("is a link") && result.contains("unsandboxed"), "{result}");
    assert!(!world.exists("ran"));
}

#[test]
fn a_worktree_commits_to_its_repository_and_changes_nothing_else_there() {
    let Some(mut world) = sandboxed(&[]) else { return };
    outside(&world, "git commit -q --allow-empty -m one; git worktree add -q ../tree");
    world.project = world.root.join("tree");
    assert_eq!(run(&world, ["touch a && git add a && git commit -qm two"]), ["[No output]"]);
    assert_eq!(outside(&world, "git -C ../project log -1 --format=%s tree"), "two\n");
    assert_blocked(&run(
        &world,
        [
            "echo 'gitdir: x' >.git",
            "touch ../project/file",
            "touch ../project/.git/hooks/pre-commit",
            "echo x >>../project/.git/config",
            "echo x >../project/.git/worktrees/tree/commondir",
        ],
    ));
}

#[test]
fn secrets_and_qcrs_own_files_cannot_be_read() {
    let Some(world) = sandboxed(&[]) else { return };
    let in_home =
        [".ssh/id_ed25519", ".aws/credentials", ".config/gh/hosts.yml", ".netrc", "diary"];
    let in_project = [".env", "app/deploy.key", "app/.env.local"];
    world.write(".gitignore", ".env\napp\n");
    let mut secrets: Vec<PathBuf> = in_home.map(|name| world.home.join(name)).into();
    secrets.extend(in_project.map(|name| world.project.join(name)));
    secrets.push(world.qcr_home().join("notes"));
    secrets.iter().for_each(|path| drop(world.write(path, "hunter2")));
    for open in [".env.example", ".env.test", "fixture.pem"] {
        world.write(open, "open\n");
    }
    outside(&world, "git add fixture.pem");
    world.settings(&json!({"sandbox": {"hidden": ["~/diary"], "readable": [".env.test"]}}));

    // Written plainly, these reads would stop at the gate and never try the sandbox.
    let reads = secrets.iter().map(|path| format!("cat <{}", path.display()));
    let reads =
        reads.chain(["ls $QCR_HOME", "ls $XDG_RUNTIME_DIR", "mv app target"].map(String::from));
    let results = world.use_tools(reads.map(|line| shell(&line)));
    assert!(!results.concat().contains("hunter2"), "{results:#?}");
    let stand_in = "# The sandbox hides what this file holds. The real one is unchanged.\n";
    for (index, result) in results.iter().enumerate() {
        let is_dotenv = secrets
            .get(index)
            .is_some_and(|path| path.ends_with(".env") || path.ends_with(".env.local"));
        assert!(
            if is_dotenv { result == stand_in } else { result.contains("[Exit code") },
            "{result}"
        );
    }

    let [open, sessions, key] = run(
        &world,
        [
            "(cat .env.example .env.test fixture.pem)",
            "ls $QCR_HOME/outputs | wc -l",
            &format!(
                "(grep -rls {} {} /proc/*/environ); echo done",
                World::KEY,
                world.root.display()
            ),
        ],
    );
    assert_eq!((open.as_str(), key.as_str()), ("open\nopen\nopen\n", "done\n"));
    assert_eq!(sessions, "1\n", "another session's outputs show");
}

#[test]
fn locking_a_directory_does_not_keep_its_secrets_from_being_hidden() {
    let Some(world) = sandboxed(&[]) else { return };
    world.write("app/.env", "hunter2");
    for mode in ["000", "300", "600"] {
        let results = run(&world, [&format!("chmod {mode} app"), "chmod 700 app; cat <app/.env"]);
        assert_blocked(&results[1..]);
        outside(&world, "chmod 700 app");
    }
}

#[test]
fn a_command_reads_its_own_sessions_saved_output() {
    let Some(world) = sandboxed(&[]) else { return };
    world.model.respond(|request| {
        let last = request.body["messages"].as_array()?.last()?;
        let (_, rest) = last["content"].as_str()?.split_once("The whole output is in ")?;
        Some(Reply::shell(&format!("wc -l <{}", rest.split_once(']')?.0)))
    });
    assert_eq!(world.use_tools([shell("seq 100000")])[1], "100000\n");
}

#[test]
fn the_loopback_is_private_to_the_session_and_shared_by_its_commands() {
    let Some(world) = sandboxed(&["python3"]) else { return };
    let host = TcpListener::bind("127.0.0.1:0").unwrap();
    host.set_nonblocking(true).unwrap();
    let port = host.local_addr().unwrap().port();
    let fetch = format!("cat </dev/tcp/127.0.0.1/{port}");
    world.write(
        "server.py",
        format!(
            "import socket\ns = socket.create_server(('127.0.0.1', {port}))\nprint('ready', flush=True)\n\
             while True:\n    with s.accept()[0] as c: c.send(b'inside')\n"
        ),
    );
    let results = world.use_tools([
        shell(&fetch),
        ("Shell", json!({"command": "python3 server.py", "run_in_background": true})),
        ("Job", json!({"action": "wait", "until": "ready"})),
        shell(&fetch),
        shell("tail -n +2 /proc/net/route; grep -c '^ *lo:' /proc/net/dev"),
    ]);
    assert_blocked(&results[..1]);
    assert_eq!(results[3..], ["inside", "1\n"]);
    assert_blocked(&run(&world, [&fetch]));
    assert_eq!(host.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn no_unix_socket_outside_can_be_reached() {
    let Some(world) = sandboxed(&["python3"]) else { return };
    let name = world.root.to_str().unwrap();
    let paths = [world.project.join("in.sock"), world.home.join("out.sock")];
    let addresses = paths.iter().map(SocketAddr::from_pathname);
    let addresses = addresses.chain([SocketAddr::from_abstract_name(name)]);
    let listeners: Vec<_> =
        addresses.map(|address| UnixListener::bind_addr(&address.unwrap()).unwrap()).collect();
    let datagrams = UnixDatagram::bind(world.project.join("datagram.sock")).unwrap();
    let python = |code: &str| format!("python3 -c \"from socket import *; {code}\"");
    let connect = |address: &str| python(&format!("socket(AF_UNIX).connect('{address}')"));

    assert_blocked(&run(
        &world,
        [
            &connect("in.sock"),
            &connect("$HOME/out.sock"),
            &connect(&format!("\\0{name}")),
            &connect("$QCR_HOME/run/qcrd.sock"),
            &python("socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b'x', 'datagram.sock')"),
        ],
    ));
    for listener in listeners {
        listener.set_nonblocking(true).unwrap();
        assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    }
    datagrams.set_nonblocking(true).unwrap();
    assert_eq!(datagrams.recv(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
    let pair = python("a, b = socketpair(); a.send(b'x'); print(b.recv(1))");
    assert_eq!(run(&world, [&pair]), ["b'x'\n"]);
}

#[test]
fn leaving_the_sandbox_asks() {
    let Some(world) = sandboxed(&[]) else { return };
    let leave = json!({"command": "touch ~/outside", "unsandboxed": true});
    world.model.script([Reply::call("Shell", leave), Reply::text("done")]);
    let session = world.detach("go");
    world.question();
    assert!(!world.home.join("outside").exists());
    world.approve();
    world.qcr(&["session", "wait", &session]).ok();
    assert!(world.home.join("outside").exists());
}

#[test]
fn without_a_sandbox_that_works_commands_ask() {
    let script = |world: &World, path: PathBuf, text: &str| {
        let path = world.write(path, format!("#!/bin/sh\n{text}"));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path.parent().unwrap().to_str().unwrap().to_owned()
    };
    let world = World::new().with("QCR_APPROVAL_MODE", "workspace");
    let broken = script(&world, world.root.join("bin/bwrap"), "exit 1");
    let planted = script(&world, "bin/bwrap".into(), "echo >planted");
    let home = world.project.to_str().unwrap().to_owned();
    for (name, value) in
        [("PATH", "/nowhere"), ("PATH", &broken), ("PATH", &planted), ("HOME", &home)]
    {
        world.model.script([Reply::shell("echo >ran"), Reply::text("done")]);
        let run = world.command(&["-p", "go"]).env(name, value).output().unwrap();
        assert_eq!(run.status.code(), Some(3), "{value}: {run:?}");
    }
    assert!(!world.exists("ran") && !world.exists("planted"));
}

#[test]
fn a_timeout_a_cancel_and_the_daemons_death_end_all_inside() {
    let Some(world) = sandboxed(&["flock", "setsid"]) else { return };
    let stubborn = |lock: &str| format!("trap '' TERM; env -i setsid flock {lock} sleep 300");
    let command = format!("echo start; {}", stubborn("timeout"));
    let result = world.use_tool("Shell", json!({"command": command, "timeout_ms": 1_000}));
    assert!(result.starts_with("start\n") && result.contains("timed out"), "{result}");
    wait_for_lock(&world, "timeout", false);

    world.model.script([Reply::shell(&stubborn("cancel")), Reply::shell(&stubborn("crash"))]);
    let session = world.detach("go");
    wait_for_lock(&world, "cancel", true);
    world.qcr(&["session", "cancel", &session]).ok();
    wait_for_lock(&world, "cancel", false);
    eventually("the placeholders' removal", || (!world.exists(".qcr")).then_some(()));

    world.detach("go");
    wait_for_lock(&world, "crash", true);
    world.kill_daemon();
    wait_for_lock(&world, "crash", false);
}

#[test]
fn a_server_left_in_the_sandbox_becomes_a_job() {
    let Some(world) = sandboxed(&["flock", "setsid"]) else { return };
    let [result] = run(&world, ["setsid flock lock sleep 300 >/dev/null 2>&1 & echo ok"]);
    assert!(result.starts_with("ok\n[Something is still running"), "{result}");
    wait_for_lock(&world, "lock", true);
    let job = &world.qcr(&["job", "list", "--json"]).json()[0];
    assert_eq!(job["sandboxed"], true);
    world.qcr(&["job", "stop", job["id"].as_str().unwrap()]).ok();
    wait_for_lock(&world, "lock", false);
}

#[test]
fn cargo_builds_and_tests_offline() {
    let Some(world) = sandboxed(&[]) else { return };
    let tools = Path::new(env!("CARGO")).parent().unwrap().display();
    world.write("Cargo.toml", "[package]\nname = \"a\"\nedition = \"2021\"\n");
    world.write("src/lib.rs", "#[test] fn adds() { assert_eq!(1 + 1, 2) }");
    let [result] = run(&world, [&format!("PATH={tools}:$PATH cargo test --offline --lib")]);
    assert!(result.contains("1 passed") && !result.contains(EXPLAINED), "{result}");
}

#[test]
fn npm_runs_tests_offline() {
    let Some(world) = sandboxed(&["npm"]) else { return };
    world.write(world.home.join(".npmrc"), "fund=false\n");
    world.write("package.json", r#"{"scripts": {"test": "node --test"}}"#);
    world.write("a.test.js", "require('node:test')('adds', () => require('node:assert')(1 + 1));");
    let [result] = run(&world, ["npm --offline test"]);
    assert!(result.contains("pass 1") && !result.contains("[Exit code"), "{result}");
}

#[test]
fn pytest_runs_tests_beside_secret_files() {
    let Some(world) = sandboxed(&["pytest"]) else { return };
    world.write(".env", "KEY=1");
    world.write("server.pem", "key");
    world
        .write("test_a.py", "def test_a(tmp_path):\n    assert (tmp_path / 'a').write_text('a')\n");
    let [result] = run(&world, ["pytest -q"]);
    assert!(result.contains("1 passed"), "{result}");
}

#[test]
fn a_plugins_programs_run_confined_and_cannot_be_changed() {
    let Some(world) = sandboxed(&[]) else { return };
    let program = world.qcr_home().join("plugins/kit/bin/kit-greet");
    crate::plugins::program(&world, &program, "echo greetings");
    let command = format!("kit-greet; echo changed > {}; ls $QCR_HOME", program.display());
    let result = world.use_tool("Shell", json!({ "command": command }));
    assert!(result.contains("greetings") && !result.contains("qcr.db"), "{result}");
    assert!(!world.read(program).contains("changed"));
}

#[test]
fn an_ignored_dotenv_file_loads_as_one_with_no_variables() {
    let Some(world) = sandboxed(&[]) else { return };
    world.write(".gitignore", ".env\n");
    world.write(".env", "KEY=hunter2\n");
    assert_eq!(run(&world, ["test -f .env && . ./.env && echo \"[$KEY]\""]), ["[]\n"]);
    assert_blocked(&run(&world, ["echo x >.env", "chmod 600 .env", "rm .env"]));
    assert_eq!(world.read(".env"), "KEY=hunter2\n");
}

#[test]
fn git_adds_stashes_and_cleans_around_hidden_files_and_placeholders() {
    let Some(world) = sandboxed(&[]) else { return };
    world.write(".git/info/exclude", "mine");
    for name in [".env", "a [1]/b.pem", "mine", "a"] {
        world.write(name, "text");
    }
    let results = run(
        &world,
        [
            "git add -A && git commit -qm one && git ls-files",
            "echo more >>a && touch new && git stash -uq && git status --short",
            "git stash pop -q && git clean -fd",
        ],
    );
    assert_eq!(results, ["a\n", "[No output]", "Removing new\n"]);
    assert_eq!(world.read(".env") + &world.read(".git/info/exclude"), "textmine");
}

#[test]
fn a_script_cannot_change_what_a_rule_denies() {
    let Some(world) = sandboxed(&[]) else { return };
    world.settings(&json!({"permissions": {"deny": ["Write(*.lock)", "Write(vendor/**)"]}}));
    world.write("deep/a.lock", "kept");
    world.write("vendor/b", "kept");
    world.write(
        "script",
        "cat deep/a.lock >deep/copy; echo x >deep/a.lock; touch vendor/c; rm vendor/b",
    );
    assert_blocked(&run(&world, ["sh script"]));
    assert_eq!(["deep/a.lock", "deep/copy", "vendor/b"].map(|name| world.read(name)), ["kept"; 3]);
    assert!(!world.exists("vendor/c"));
}

#[test]
fn the_model_is_told_that_file_tools_and_commands_each_have_their_tmp() {
    let Some(world) = sandboxed(&[]) else { return };
    let name = format!("/tmp/note-of-{}", world.root.file_name().unwrap().display());
    let results = world.use_tools([
        shell(&format!("cat {name}")),
        shell(&format!("echo kept >{name}")),
        ("ReadFile", json!({ "path": name })),
    ]);
    assert!(results[0].contains("/tmp of its own"), "{results:?}");
    let (_, real) = results[2].split_once("Read that file as ").unwrap();
    assert_eq!(world.read(real), "kept\n");
}

#[test]
fn drawing_a_diagram_asks_to_leave_the_sandbox() {
    let Some(world) = sandboxed(&[]) else { return };
    let mmdc = world.write(world.home.join("bin/mmdc"), "#!/bin/sh\necho '<svg/>'\n");
    fs::set_permissions(&mmdc, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", world.home.join("bin").display(), world.env["PATH"]);
    let world = world.with("PATH", &path);
    let draw = json!({"diagram": "graph TD\na", "path": "a.md", "render": true});
    let results = world.try_tools(&[], [("Mermaid", draw)]);
    assert!(results[0].starts_with("Denied"), "{results:?}");
}

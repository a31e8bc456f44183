//! The daemon as a process: one per home, private, lean, and clean when it goes.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use qcr_proto::v1::UpdateSessionRequest;
use rustix::process::Signal;
use serde_json::json;

use crate::support::{Reply, Running, World, eventually, is_alive, signal};

fn socket(world: &World) -> PathBuf {
    world.qcr(&["daemon", "start", "--json"]).json()["socket"].as_str().unwrap().into()
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn status_never_starts_a_daemon_and_stop_ends_it() {
    let world = World::new();
    world.qcr(&["daemon", "status"]).fails_with(1, &["qcr daemon start"]);
    assert_eq!(world.qcr(&["daemon", "stop"]).ok(), "qcrd is not running\n");
    assert!(!world.qcr_home().join("qcr.db").exists());

    let started = world.qcr(&["daemon", "start", "--json"]).json();
    assert_eq!(started["version"], env!("CARGO_PKG_VERSION"));
    let restarted = world.qcr(&["daemon", "restart", "--json"]).json();
    assert_ne!(restarted["pid"], started["pid"]);
    let pid = world.daemon_pid();
    world.qcr(&["daemon", "stop"]).ok();
    world.qcr(&["daemon", "status"]).exits(1);
    eventually("the exit", || (!is_alive(pid)).then_some(()));
    assert!(world.qcr(&["daemon", "logs"]).ok().contains("exiting: Stop"));
}

#[test]
fn a_session_has_its_own_shell_and_none_of_the_daemons() {
    let world = World::new();
    Running::start(
        world.command(&["daemon", "start"]).env("FOO", "1").env("OPENAI_API_KEY", "other"),
    )
    .finish()
    .ok();
    let elsewhere = world.root.join("elsewhere");
    fs::create_dir(&elsewhere).unwrap();
    let show = || {
        [
            Reply::shell("echo $PWD ${FOO-none} ${OPENAI_API_KEY-none} $BAR $SSH_AUTH_SOCK"),
            Reply::text("ok"),
        ]
    };
    let shown = || world.model.last_request().tool_results().pop().unwrap();

    world.model.script(show());
    let mut first = world.command(&["-p", "look"]);
    Running::start(first.current_dir(&elsewhere).env("BAR", "b").env("SSH_AUTH_SOCK", "old"))
        .finish()
        .ok();
    assert_eq!(shown(), format!("{} none none b old\n", elsewhere.display()));
    assert_eq!(
        world.model.last_request().headers["authorization"],
        format!("Bearer {}", World::KEY)
    );

    // Attaching refreshes one variable.
    let (api, id) = (world.api(), world.sessions()[0]["id"].as_str().unwrap().to_owned());
    let attach = UpdateSessionRequest {
        session_id: id.clone(),
        ssh_auth_sock: Some("new".into()),
        ..Default::default()
    };
    api.call(attach, |rpc, q| async move { rpc.sessions().update_session(q).await }).unwrap();
    world.model.script(show());
    api.turn(&id, api.prompt(&id, "again"));
    assert_eq!(shown(), format!("{} none none b new\n", elsewhere.display()));

    // Resuming replaces the environment, but never moves the directory.
    world.model.script(show());
    Running::start(world.command(&["-p", "again", "--resume", &id]).env("BAR", "c")).finish().ok();
    assert_eq!(shown(), format!("{} none none c\n", elsewhere.display()));
}

#[test]
fn many_clients_at_once_over_stale_files_get_one_daemon() {
    let world = World::new();
    let stale = socket(&world);
    world.qcr(&["daemon", "stop"]).ok();
    drop(UnixListener::bind(&stale).unwrap());
    let bystander =
        Running::start(world.program("sh").args(["-c", "echo $$ > pid; exec sleep 300"]));
    let reused = world.pid_from("pid");
    world.write(
        world.qcr_home().join("qcrd.lock"),
        json!({"pid": reused, "mark": format!("{reused}-1")}).to_string(),
    );

    let clients: Vec<_> = (0..20).map(|_| world.spawn(&["daemon", "start", "--json"])).collect();
    let pids: Vec<_> =
        clients.into_iter().map(|client| client.finish().json()["pid"].clone()).collect();
    assert!(pids.iter().all(|pid| *pid == world.daemon_pid()), "{pids:?}");
    assert!(is_alive(reused));
    drop(bystander);
}

#[test]
fn a_slow_daemon_keeps_its_socket() {
    let world = World::new();
    let (path, pid) = (socket(&world), world.daemon_pid());
    signal(pid, Signal::STOP);
    let client = world.spawn(&["daemon", "start", "--json"]);
    let second = Running::start(&mut world.program(env!("CARGO_BIN_EXE_qcrd"))).finish();
    let still_there = path.exists();
    signal(pid, Signal::CONT);
    second.fails_with(1, &["another qcrd"]);
    assert!(still_there);
    assert_eq!(client.finish().json()["pid"], pid);
}

#[test]
fn the_daemon_keeps_none_of_its_starters_descriptors() {
    let world = World::new();
    let script = format!("'{}' daemon start 3>&1 7>&2 | cat", env!("CARGO_BIN_EXE_qcr"));
    assert!(
        Running::start(world.program("sh").args(["-c", &script]))
            .finish()
            .ok()
            .contains("is running")
    );
}

#[test]
fn a_deep_home_gets_a_short_private_socket_that_comes_back() {
    let world = World::new();
    let deep = world.root.join("d".repeat(150));
    let world = world.with("QCR_HOME", deep.to_str().unwrap());
    let (path, pid) = (socket(&world), world.daemon_pid());
    assert!(path.as_os_str().len() < 100, "{path:?}");
    assert_eq!(
        [mode(&deep), mode(path.parent().unwrap()), mode(&deep.join("qcr.db"))],
        [0o700, 0o700, 0o600]
    );

    fs::remove_file(&path).unwrap();
    assert_eq!(world.qcr(&["daemon", "start", "--json"]).json()["pid"], pid);
}

#[test]
fn the_daemon_exits_when_its_home_is_removed() {
    let world = World::new();
    world.qcr(&["daemon", "start"]).ok();
    let pid = world.daemon_pid();
    fs::remove_dir_all(world.qcr_home()).unwrap();
    eventually("the exit", || (!is_alive(pid)).then_some(()));
}

#[test]
fn a_failure_to_start_reaches_the_client_with_its_cause() {
    let world = World::new();
    let database =
        world.write(world.qcr_home().join("qcr.db"), "these bytes are no database".repeat(100));
    let started = Instant::now();
    world.qcr(&["-p", "hi"]).fails_with(1, &["qcr.db", "not a database"]);
    assert!(started.elapsed() < Duration::from_secs(5));
    assert_eq!(fs::read(database).unwrap().len(), 2_700);

    let blocked = world.write("file", "").join("home");
    world
        .with("QCR_HOME", blocked.to_str().unwrap())
        .qcr(&["-p", "hi"])
        .fails_with(1, &["QCR_HOME"]);
}

#[test]
fn a_newer_database_is_refused_untouched() {
    let world = World::new();
    world.qcr(&["daemon", "start"]).ok();
    world.qcr(&["daemon", "stop"]).ok();
    world.database().pragma_update(None, "user_version", 9_999).unwrap();
    let bytes = || fs::read(world.qcr_home().join("qcr.db")).unwrap();
    let before = bytes();
    world.qcr(&["session", "list"]).fails_with(1, &["newer qcr", "upgrade"]);
    assert!(before == bytes());
}

#[test]
fn it_exits_when_idle_but_not_during_a_turn() {
    let world = World::new();
    world.settings(&json!({"daemon": {"idle_exit_seconds": 1}}));
    // The command outlasts the idle time with no client attached.
    world
        .model
        .script([Reply::shell("echo $PPID > daemon; sleep 2; touch finished"), Reply::text("ok")]);
    world.detach("go");
    let pid = world.pid_from("daemon");
    eventually("the idle exit", || (!is_alive(pid)).then_some(()));
    assert!(world.exists("finished"));
    assert_eq!(world.sessions()[0]["last_outcome"], "done");
}

#[test]
fn debug_logs_are_capped_and_hold_no_key() {
    let world = World::new().with("QCR_DEBUG", "1");
    let log = world.write(world.qcr_home().join("logs/qcrd.log"), "old\n".repeat(1 << 20));
    world.use_tool("Shell", json!({"command": "true"}));
    world.qcr(&["daemon", "stop"]).ok();
    let text = fs::read_to_string(&log).unwrap();
    assert!(text.len() < 1 << 20 && text.contains("DEBUG"), "the full file was rotated away");
    for file in [log, world.qcr_home().join("qcr.db")] {
        assert!(!String::from_utf8_lossy(&fs::read(file).unwrap()).contains(World::KEY));
    }
}

#[test]
fn a_command_cannot_direct_its_own_daemon() {
    let world = World::new();
    let qcr = env!("CARGO_BIN_EXE_qcr");
    let result = world.use_tool(
        "Shell",
        json!({"command": format!("'{qcr}' daemon stop; '{qcr}' -p hi; '{qcr}' inbox")}),
    );
    assert_eq!(result.matches("may not direct the same daemon").count(), 2, "{result}");
    assert!(result.contains("Nothing waits"), "{result}");
}

#[cfg(target_os = "linux")]
mod resources {
    use qcr_proto::v1::event::Kind;
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    use super::*;
    use crate::support::{Api, Gate};

    fn descriptors(pid: u32) -> usize {
        fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
    }

    /// A figure from /proc/PID/status, in MiB.
    fn memory(pid: u32, field: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() / 1024
    }

    fn limit(pid: u32, resource: Resource, current: Option<u64>) -> Rlimit {
        let maximum = rustix::process::getrlimit(resource).maximum;
        prlimit(Pid::from_raw(pid as i32), resource, Rlimit { current, maximum }).unwrap()
    }

    #[test]
    fn running_out_of_descriptors_costs_only_new_connections() {
        let world = World::new();
        let (path, pid) = (socket(&world), world.daemon_pid());
        let before = limit(pid, Resource::Nofile, Some(descriptors(pid) as u64 + 5));
        let held: Vec<_> = (0..30).map(|_| UnixStream::connect(&path).unwrap()).collect();
        eventually("the complaint", || {
            world.qcr(&["daemon", "logs"]).ok().contains("not accepted").then_some(())
        });
        drop(held);
        assert_eq!(world.daemon_pid(), pid);
        limit(pid, Resource::Nofile, before.current);
        assert_eq!(world.use_tool("Shell", json!({"command": "echo fine"})), "fine\n");
    }

    #[test]
    fn a_thousand_cycles_leave_nothing_behind() {
        let world = World::new();
        world.model.respond(|request| {
            let is_first = request.method == "POST" && request.tool_results().is_empty();
            (request.method == "POST")
                .then(|| if is_first { Reply::shell("true") } else { Reply::text("ok") })
        });
        let cycle = || assert_eq!(world.qcr(&["-p", "go"]).ok(), "ok\n");
        (0..50).for_each(|_| cycle());
        let pid = world.daemon_pid();
        let (open, heap) = (descriptors(pid), memory(pid, "RssAnon"));
        std::thread::scope(|scope| {
            (0..2).for_each(|_| drop(scope.spawn(|| (0..500).for_each(|_| cycle()))))
        });

        eventually("descriptors to close", || (descriptors(pid) <= open + 2).then_some(()));
        assert!(
            memory(pid, "RssAnon") <= heap + 8,
            "{heap} MiB grew to {}",
            memory(pid, "RssAnon")
        );
        let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
        let children: String = threads
            .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
            .collect();
        assert_eq!(children, "");
        assert_eq!(
            fs::read_dir(world.root.join("runtime"))
                .unwrap()
                .flat_map(|dir| dir.unwrap().path().read_dir().unwrap())
                .count(),
            0
        );
    }

    #[test]
    fn a_suspended_client_costs_no_memory_and_misses_nothing() {
        const TURNS: usize = 25;
        let world = World::new();
        let api = world.api();
        let (id, pid) = (api.create(), world.daemon_pid());
        let gate = Gate::default();
        // Failed attempts put 4 MB each through the stream, and leave the model's own history small.
        let flood =
            (0..64).fold(Reply::stream().wait(&gate), |reply, _| reply.say(&"x".repeat(1 << 16)));
        let failed =
            flood.event(&json!({"error": {"code": 503, "message": "busy, try again in 1ms"}}));
        world.settings(&json!({"max_retries": TURNS}));
        world.model.script(std::iter::repeat_n(failed, TURNS).chain([Reply::text("the end")]));
        let suspended =
            world.spawn(&["-p", "first", "--resume", &id, "--output-format", "stream-json"]);
        world.model.request(0);
        suspended.signal(Signal::STOP);
        let mut stalled = api.follow(&id, 0);
        let mut late = api.until(&mut stalled, |_| true);
        gate.open();

        let watched = api.turn(&id, 0);
        assert!(memory(pid, "VmHWM") < 120, "{} MiB", memory(pid, "VmHWM"));
        late.extend(api.until(&mut stalled, Api::ends_turn));
        assert!(
            late == watched
                && watched.iter().map(|event| event.cursor).eq(1..=watched.len() as u64)
        );
        assert_eq!(
            watched.iter().filter(|event| matches!(event.kind, Some(Kind::Retracted(_)))).count(),
            TURNS
        );
        suspended.signal(Signal::CONT);
        assert_eq!(
            suspended.finish().ok().matches("the end").count(),
            2,
            "one message and the result"
        );
    }

    #[test]
    fn a_failed_save_is_shown_at_once_and_tried_again() {
        let world = World::new();
        let gate = Gate::default();
        world.model.script([
            Reply::stream()
                .wait(&gate)
                .calling(0, "a", "Shell", r#"{"command": "touch ran"}"#)
                .finish("tool_calls"),
            Reply::text("saved"),
        ]);
        let run = world.spawn(&["-p", "go"]);
        world.model.request(0);
        // To a writer, a file size limit is a full disk.
        let pid = world.daemon_pid();
        let before = limit(pid, Resource::Fsize, Some(1));
        gate.open();

        run.wait_for_stderr("cannot save");
        assert!(!world.exists("ran"), "a call runs only once it is in the log");
        world.qcr(&["-p", "more", "--continue"]).fails_with(1, &["cannot save"]);
        limit(pid, Resource::Fsize, before.current);
        assert_eq!(run.finish().ok(), "saved\n");
        assert!(world.exists("ran"));
    }
}

#[test]
fn a_client_whose_session_leader_is_outside_the_container_is_served() {
    let world = World::new();
    let container = ["--map-current-user", "--pid", "--fork", "--mount-proc"];
    if !world.can_run(&format!("unshare {} true", container.join(" "))) {
        return;
    }
    world.model.script([Reply::call("Shell", json!({"command": "echo hi"})), Reply::text("done")]);
    let mut qcr = world.program("unshare");
    qcr.args(container).args([env!("CARGO_BIN_EXE_qcr"), "-p", "say hi"]);
    assert_eq!(Running::start(&mut qcr).finish().ok(), "done\n");
}

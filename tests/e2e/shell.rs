//! Commands that wait, flood, linger or have nowhere to run.

use std::fs;

use portable_pty::{CommandBuilder, PtySize, native_pty_system};
use serde_json::json;

use crate::support::{Reply, World, eventually, is_alive, shell, wait_for_death};

#[test]
fn nothing_waits_for_input_an_editor_or_a_pager() {
    let waits = "touch waited; sleep 300 #";
    let variables = ["EDITOR", "VISUAL", "GIT_EDITOR", "PAGER", "GIT_PAGER"];
    let world = variables.into_iter().fold(World::new(), |world, name| world.with(name, waits));
    world.write(world.home.join(".gitconfig"), "[user]\nname = A\nemail = a@example.com\n");
    let results = world.use_tools([
        shell("cat; read line || echo closed"),
        shell("git commit --allow-empty"),
        shell("echo page | sh -c \"$PAGER\" | sh -c \"$GIT_PAGER\""),
        shell("sh -c \"$EDITOR\" || sh -c \"$VISUAL\""),
        shell("printf 'protocol=https\\nhost=example.invalid\\n' | git credential fill"),
    ]);

    let expected = ["closed", "empty commit message", "page", "Exit code 1", "prompts disabled"];
    for (result, words) in results.iter().zip(expected) {
        assert!(result.contains(words), "{result}");
    }
    assert!(!world.exists("waited"));
}

#[test]
fn a_command_cannot_reach_the_terminal_that_started_the_daemon() {
    let world = World::new();
    world.model.script([Reply::shell("read -s password </dev/tty"), Reply::text("done")]);
    let terminal = native_pty_system().openpty(PtySize::default()).unwrap();
    let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_qcr"));
    command.env_clear();
    world.env.iter().for_each(|(name, value)| command.env(name, value));
    command.cwd(&world.project);
    command.args(["-p", "log in"]);
    let mut client = terminal.slave.spawn_command(command).unwrap();

    let result = world.model.request(1).tool_results().remove(0);
    assert!(result.contains("/dev/tty") && result.contains("Exit code 1"), "{result}");
    assert!(eventually("the client's exit", || client.try_wait().unwrap()).success());
}

#[test]
fn background_children_hold_nothing_up_and_end_with_the_daemon() {
    let world = World::new();
    let children = [
        ("quiet", "sleep 300"),
        ("detached", "setsid sleep 300"),
        ("chatty", "while echo chat; do sleep 0.01; done"),
    ];
    let start = |(name, child)| shell(&format!("{child} & echo $! >{name}; echo ok"));
    for result in world.use_tools(children.map(start)) {
        assert!(result.contains("ok\n") && result.contains("still running"), "{result}");
    }

    let pids = children.map(|(name, _)| world.pid_from(name));
    assert!(pids.into_iter().all(is_alive));
    world.qcr(&["daemon", "stop"]).ok();
    pids.into_iter().for_each(wait_for_death);
}

#[test]
fn a_timeout_kills_a_pipeline_that_ignores_term_and_keeps_its_output() {
    let world = World::new();
    let command = "echo start; trap '' TERM; sh -c 'echo $$ >pid; exec sleep 300' | cat";
    let results = world.use_tools([
        ("Shell", json!({"command": command, "timeout_ms": 1_000})),
        ("Shell", json!({"command": "echo built", "timeout_ms": 600_000})),
    ]);
    assert!(
        results[0].contains("start\n") && results[0].contains("timed out after 1s"),
        "{results:?}"
    );
    assert_eq!(results[1], "built\n");
    wait_for_death(world.pid_from("pid"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_flood_leaves_memory_flat_and_gives_both_ends_and_a_capped_file() {
    let world = World::new();
    world.use_tools([shell("true")]);
    let peak_kib = || -> u64 {
        let status = world.read(format!("/proc/{}/status", world.daemon_pid()));
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
    };
    let before = peak_kib();
    let result =
        world.use_tools([shell("echo first; yes | head -c 2000000000; echo last")]).remove(0);

    assert!(peak_kib() < before + 16_000, "{before} KiB grew to {}", peak_kib());
    assert!(result.starts_with("first\ny\n") && result.ends_with("y\nlast\n"));
    let (_, rest) =
        result.split_once("[1999970011 bytes omitted. The first 32 MiB are in ").unwrap();
    assert_eq!(fs::metadata(rest.split_once(']').unwrap().0).unwrap().len(), 32 << 20);
}

#[test]
fn the_timeout_fires_during_a_flood_of_invalid_text_on_stderr() {
    let world = World::new();
    let flood = json!({"command": r"yes $'\xff\xfe' >&2", "timeout_ms": 1_000});
    let result = world.use_tool("Shell", flood);
    assert!(result.contains("\u{FFFD}\u{FFFD}\n") && result.contains("bytes omitted"));
    assert!(result.contains("timed out") && result.chars().count() < 31_000);
}

#[test]
fn a_command_never_runs_elsewhere_when_its_directory_is_gone() {
    let world = World::new();
    let witness = format!("echo ran >>{}/witness; pwd", world.root.display());
    let results = world.use_tools([
        ("Shell", json!({"command": witness, "working_dir": "missing"})),
        shell("rm -rf \"$PWD\""),
        shell(&witness),
        ("Shell", json!({"command": witness, "working_dir": world.home})),
    ]);

    let project = world.project.display();
    assert!(results[0].contains(&format!("{project}/missing does not exist")), "{results:?}");
    assert!(results[2].contains(&format!("{project} does not exist")), "{results:?}");
    assert_eq!(results[3], format!("{}\n", world.home.display()));
    assert_eq!(world.read(world.root.join("witness")), "ran\n");
}

#[test]
fn the_declaration_stays_small() {
    let world = World::new();
    world.use_tools([]);
    let request = world.model.last_request();
    let mut tools = request.body["tools"].as_array().unwrap().iter();
    let shell = tools.find(|tool| tool["function"]["name"] == "Shell").unwrap().to_string();
    assert!(shell.len() < 650, "{} bytes: {shell}", shell.len());
}

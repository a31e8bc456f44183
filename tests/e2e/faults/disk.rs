//! A home on a small disk of its own, in a mount namespace.

use std::process::{Command, Stdio};

use crate::support::{Finished, Gate, Reply, Running, World};

struct Disk<'a> {
    world: &'a World,
    /// Keeps the namespace.
    holder: String,
    _running: Running,
}

impl<'a> Disk<'a> {
    fn mount(world: &'a World) -> Option<Self> {
        let mount =
            r#"mkdir -p "$QCR_HOME" && mount -t tmpfs -o size=4m,mode=700 none "$QCR_HOME""#;
        if !world.can_run(&format!("which nsenter && unshare -rm sh -c '{mount}'")) {
            return None;
        }
        let mut hold = world.program("unshare");
        hold.args(["-rm", "sh", "-c", &format!("{mount} && echo $$ >holder && exec cat")]);
        let running = Running::start(hold.stdin(Stdio::piped()));
        Some(Self { world, holder: world.pid_from("holder").to_string(), _running: running })
    }

    fn program(&self, program: &str) -> Command {
        let mut command = self.world.program("nsenter");
        command.args(["-t", &self.holder, "-U", "-m", "-w", "--preserve-credentials", program]);
        command
    }

    fn spawn(&self, args: &[&str]) -> Running {
        Running::start(self.program(env!("CARGO_BIN_EXE_qcr")).args(args))
    }

    fn qcr(&self, args: &[&str]) -> Finished {
        self.spawn(args).finish()
    }

    fn sh(&self, line: &str) -> Finished {
        Running::start(self.program("sh").args(["-c", line])).finish()
    }

    fn fill(&self) {
        let filled = self.sh(r#"head -c 5000000 /dev/zero >"$QCR_HOME/ballast""#);
        assert!(filled.stderr.contains("No space left"), "{filled:?}");
    }

    fn free(&self) {
        self.sh(r#"rm "$QCR_HOME/ballast""#).ok();
    }
}

impl Drop for Disk<'_> {
    fn drop(&mut self) {
        self.program(env!("CARGO_BIN_EXE_qcr")).args(["daemon", "stop"]).output().ok();
    }
}

#[test]
fn a_turn_waits_out_a_full_disk_and_what_is_refused_meanwhile_leaves_no_trace() {
    let (world, gate) = (World::new(), Gate::default());
    let Some(disk) = Disk::mount(&world) else { return };
    let call = r#"{"command": "echo once >>ran"}"#;
    let reply = Reply::stream().wait(&gate).say(&"long ".repeat(9_000));
    world.model.script([reply.calling(0, "a", "Shell", call).finish("tool_calls")]);
    world.model.script([Reply::text("saved")]);
    let run = disk.spawn(&["-p", "go"]);
    world.model.request(0);
    disk.fill();
    gate.open();

    run.wait_for_stderr("disk is full; free some space");
    disk.qcr(&["-p", "another"]).fails_with(1, &["disk is full"]);
    disk.qcr(&["cron", "add", "1h", "look"]).fails_with(1, &["disk is full"]);
    disk.qcr(&["serve", "--port", "0"]).fails_with(1, &["No space left"]);
    disk.qcr(&["config", "set", "max_turns", "9"]).fails_with(1, &["No space left"]);
    assert!(disk.qcr(&["session", "show", "go"]).ok().contains("go"));
    assert!(!world.exists("ran"));

    disk.free();
    assert_eq!((run.finish().ok(), world.read("ran")), ("saved\n".into(), "once\n".into()));
    assert_eq!(disk.qcr(&["session", "list", "--json"]).json().as_array().unwrap().len(), 1);
    assert_eq!(disk.qcr(&["cron", "list", "--json"]).ok(), "[]\n");
}

#[test]
fn a_disk_that_is_full_or_read_only_at_the_start_is_named_and_costs_nothing() {
    let world = World::new();
    let Some(disk) = Disk::mount(&world) else { return };
    world.model.script([Reply::text("first"), Reply::text("second")]);
    disk.qcr(&["-p", "go"]).ok();
    disk.qcr(&["daemon", "stop"]).ok();

    disk.fill();
    disk.qcr(&["-c", "-p", "refused"]).fails_with(1, &["qcr.db", "free some space"]);
    disk.qcr(&["daemon", "stop"]).ok();
    disk.free();
    let database = r#""$QCR_HOME/qcr.db""#;
    disk.sh(&format!("mount --bind -o ro {database} {database}")).ok();
    disk.qcr(&["-c", "-p", "refused"]).fails_with(1, &["qcr.db", "Read-only"]);
    disk.sh(&format!("umount {database}")).ok();

    assert_eq!(disk.qcr(&["-c", "-p", "again"]).ok(), "second\n");
    let request = world.model.last_request();
    assert!(request.said_by("assistant") == ["first"] && !request.text.contains("refused"));
}

//! `qcr daemon install`, with scripts in the place of systemd.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::support::{Reply, World, eventually};
use crate::upgrade::{SLOW, status};

/// Starts the service as systemd would: once, and again when it exits with 75.
const SYSTEMCTL: &str = r#"echo "$*" >>"$HOME/calls"
[ ! -e "$HOME/broken" ] || { echo "Failed to connect to bus" >&2; exit 1; }
if [ "$2" = start ] && mkdir "$HOME/active"; then
    (while "$QCRD" --service; [ $? = 75 ]; do echo restarted >>"$HOME/calls"; done
     rmdir "$HOME/active") </dev/null >/dev/null 2>&1 &
fi
exit 0"#;

pub fn with_stand_ins(world: World) -> World {
    for (name, script) in [("systemctl", SYSTEMCTL), ("loginctl", r#"cat "$HOME/linger""#)] {
        let path = world.write(world.root.join("bin").join(name), format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    world.write(world.home.join("linger"), "no\n");
    let path = format!("{}/bin:{}", world.root.display(), world.env["PATH"]);
    world.with("PATH", &path).with("QCRD", env!("CARGO_BIN_EXE_qcrd"))
}

pub fn units(world: &World) -> Vec<PathBuf> {
    let files = fs::read_dir(world.home.join(".config/systemd/user")).unwrap();
    files.map(|file| file.unwrap().path()).collect()
}

fn take_calls(world: &World) -> String {
    let calls = world.read(world.home.join("calls"));
    world.write(world.home.join("calls"), "");
    calls
}

#[test]
#[cfg(target_os = "linux")]
fn once_installed_the_service_starts_restarts_and_stops_the_daemon() {
    let world = with_stand_ins(World::asking());
    world.model.script([Reply::shell("touch made"), Reply::text("done")]);
    let id = world.detach("go");
    let (question, before) = (world.question(), world.daemon_pid());

    let installed = world.qcr(&["daemon", "install"]).exits(0);
    assert!(installed.stderr.contains("loginctl enable-linger"), "{installed:?}");
    let calls = take_calls(&world);
    for call in
        ["daemon-reload\n", "enable qcrd.socket qcrd.service", "start qcrd.socket qcrd.service"]
    {
        assert!(calls.contains(&format!("--user {call}")), "{calls}");
    }
    assert_eq!(status(&world)["service"], "qcrd");
    assert_ne!(world.daemon_pid(), before);

    world.qcr(&["daemon", "restart"]).ok();
    assert!(take_calls(&world).contains("restarted"));
    world.qcr(&["daemon", "stop"]).ok();
    world.qcr(&["daemon", "status"]).exits(1);
    assert_eq!(take_calls(&world), "--user stop qcrd.socket qcrd.service\n");
    assert_eq!(world.question(), question);
    assert!(take_calls(&world).contains("--user start"));

    world.write(world.home.join("linger"), "yes\n");
    assert_eq!(world.qcr(&["daemon", "install"]).exits(0).stderr, "");
    world.qcr(&["daemon", "uninstall"]).ok();
    assert!(take_calls(&world).contains("--user disable qcrd.socket qcrd.service"));
    assert!(units(&world).is_empty());
    eventually("the service's end", || (!world.home.join("active").exists()).then_some(()));
    world.approve();
    world.qcr(&["session", "wait", &id]).ok();
    assert_eq!(take_calls(&world), "");
}

#[test]
#[cfg(target_os = "linux")]
fn installing_interrupts_no_command() {
    let world = with_stand_ins(World::new());
    world.model.script([Reply::shell(SLOW), Reply::text("done")]);
    let id = world.detach("go");
    world.pid_from("pid");
    assert!(world.qcr(&["daemon", "install"]).exits(0).stderr.contains("running commands"));
    world.write("go", "");
    world.qcr(&["session", "wait", &id]).ok();
    assert_eq!(world.read("log"), "start\nend\n");
}

#[test]
#[cfg(target_os = "linux")]
fn without_a_service_manager_nothing_is_left_installed() {
    let world = with_stand_ins(World::new());
    world.write(world.home.join("broken"), "");
    world.qcr(&["daemon", "install"]).fails_with(1, &["Failed to connect to bus"]);
    assert!(units(&world).is_empty());
    assert!(world.qcr(&["daemon", "start", "--json"]).json()["service"].is_null());
}

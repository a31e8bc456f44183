//! The units and socket activation, with systemd's own tools.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use serde_json::json;

use crate::service::{units, with_stand_ins};
use crate::support::{Running, World};

/// Returns systemd's account of how it reads the units. It must have no complaint.
fn verify(world: &World, units: &[PathBuf]) -> String {
    let run = |level| {
        let mut verify = world.program("systemd-analyze");
        verify.env("SYSTEMD_LOG_LEVEL", level).args(["--user", "--man=no", "verify"]).args(units);
        Running::start(&mut verify).finish().exits(0)
    };
    assert_eq!(run("info").stderr, "");
    run("debug").stdout
}

#[test]
#[ignore = "needs tests/interop/run"]
fn systemd_accepts_the_units_as_they_are_shipped() {
    let world = super::world();
    fs::create_dir_all(world.home.join(".cargo/bin")).unwrap();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_qcrd"), world.home.join(".cargo/bin/qcrd"))
        .unwrap();
    let shipped = Path::new(env!("CARGO_MANIFEST_DIR")).join("systemd");
    let read = verify(&world, &["qcrd.socket", "qcrd.service"].map(|name| shipped.join(name)));
    let socket = socket_of(&world);
    assert!(read.contains(&format!("ListenStream: {socket}\n")), "{read}");
}

#[test]
#[ignore = "needs tests/interop/run"]
fn systemd_reads_odd_paths_back_as_they_are() {
    for odd in ["a b %h $HOME", r#"it's "x" \n %i"#] {
        let world = with_stand_ins(super::world());
        let home = world.root.join(odd).to_str().unwrap().to_owned();
        let world = world.with("QCR_HOME", &home);
        let bin =
            tempfile::Builder::new().prefix(odd).tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let qcr = bin.path().join("qcr");
        fs::hard_link(env!("CARGO_BIN_EXE_qcr"), &qcr).unwrap();
        fs::hard_link(env!("CARGO_BIN_EXE_qcrd"), bin.path().join("qcrd")).unwrap();
        Running::start(world.program(qcr.to_str().unwrap()).args(["daemon", "install"]))
            .finish()
            .ok();

        let read = verify(&world, &units(&world));
        assert!(read.contains(&format!("Environment: QCR_HOME={home}\n")), "{read}");
        assert!(
            read.contains(&format!("ListenStream: {}\n", socket_of(&world).escape_default())),
            "{read}"
        );
        // systemd prints the command for a shell, which then says what the words are.
        let command =
            read.lines().find_map(|line| line.trim().strip_prefix("Command Line: ")).unwrap();
        let mut shell = world.program("sh");
        let words =
            Running::start(shell.args(["-c", &format!("printf '%s\\n' {command}")])).finish().ok();
        assert!(words.lines().any(|word| Path::new(word) == bin.path().join("qcrd")), "{words}");
    }
}

#[test]
#[ignore = "needs tests/interop/run"]
fn a_connection_to_systemds_socket_starts_the_daemon() {
    let world = super::world();
    let socket = PathBuf::from(socket_of(&world));
    let mut activate = world.program("systemd-socket-activate");
    activate.args(["-E", "QCR_HOME", "-E", "XDG_RUNTIME_DIR", "-l"]).arg(&socket);
    let service = Running::start(activate.args([env!("CARGO_BIN_EXE_qcrd"), "--service"]));
    service.wait_for_stderr("Listening on");
    let identity = || std::os::unix::fs::MetadataExt::ino(&socket.metadata().unwrap());
    let made_by_systemd = identity();
    assert!(!world.qcr_home().join("qcr.db").exists());

    let command =
        format!("ls -l /proc/$$/fd | grep -c socket; {} daemon stop", env!("CARGO_BIN_EXE_qcr"));
    let result = world.use_tool("Shell", json!({"command": command}));
    assert!(result.contains("0\nqcr: a command that qcr runs may not direct"), "{result}");

    service.signal(Signal::TERM);
    service.finish().exits(0);
    assert_eq!(identity(), made_by_systemd);
}

fn socket_of(world: &World) -> String {
    qcr_proto::Home::at(&world.qcr_home()).unwrap().socket().to_str().unwrap().into()
}

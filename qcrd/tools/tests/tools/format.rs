//! FormatFile, with small scripts in the formatters' place. The real ones are among the interop tests.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use qcr_core::gate::{Effect, Mode};
use serde_json::{Value, json};

use crate::session::Session;

const UPPER: &str = "tr a-z A-Z";
const UPPER_IN_PLACE: &str = r#"text=$(tr a-z A-Z <"$1"); echo "$text" >"$1""#;

fn put_script(session: &Session, path: &str, script: &str) {
    session.put(path, format!("#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n"));
    fs::set_permissions(session.path(path), Permissions::from_mode(0o755)).unwrap();
}

/// A session whose `PATH` has only these programs.
fn with_programs(programs: &[(&str, &str)]) -> Session {
    let mut session = Session::new();
    programs
        .iter()
        .for_each(|(name, script)| put_script(&session, &format!("../bin/{name}"), script));
    let bin = session.cx.places.home.as_ref().unwrap().join("bin");
    session.cx.env = Arc::new([("PATH", bin.to_str().unwrap())].into_iter().collect());
    session
}

fn is_command(session: &Session, arguments: Value) -> bool {
    let effects = session.effects("FormatFile", &arguments);
    effects.iter().any(|effect| matches!(effect, Effect::Command { .. }))
}

#[test]
fn the_first_installed_formatter_is_previewed_and_run() {
    let mut session = with_programs(&[("black", UPPER)]);
    let (name, arguments) = ("-a $(b) 'c.PY", json!({"path": "-a $(b) 'c.PY"}));
    session.put(name, "x\n");
    assert!(session.preview("FormatFile", &arguments).ends_with("-x\n+X\n"));
    assert_eq!(session.get(name), "x\n");
    assert!(session.text("FormatFile", arguments.clone()).ends_with("-x\n+X\n"));
    assert!(session.text("FormatFile", arguments).contains("already formatted"));
    assert_eq!(session.get(name), "X\n");
}

#[test]
fn a_missing_formatter_is_a_warning_and_asks_for_nothing() {
    let mut session = with_programs(&[]);
    for (path, expected) in
        [("a.py", "ruff or black is not installed"), ("a.txt", "no known formatter")]
    {
        session.put(path, "x");
        assert_eq!(
            session.effects("FormatFile", &json!({"path": path})),
            [Effect::Read(session.path(path))]
        );
        assert!(session.text("FormatFile", json!({"path": path})).contains(expected));
    }
    session.fails("FormatFile", json!({"path": "b.py"}), "does not exist");
}

#[test]
fn a_formatter_that_misbehaves_changes_nothing() {
    let mut session = with_programs(&[
        ("gofmt", "echo half; echo 'line 1: bad' >&2; exit 2"),
        ("shfmt", "true"),
        ("breaks", r#"echo half >"$1"; exit 1"#),
        ("prints", "echo 1; echo 2; echo 3"),
        ("black", UPPER),
    ]);
    for (path, formatter, expected) in [
        ("a.go", "", "exit code 2.\nline 1: bad"),
        ("a.sh", "", "printed nothing"),
        ("a.txt", "breaks", "exit code 1"),
        ("a.txt", "prints", "left the file alone"),
    ] {
        session.put(path, "x\n");
        session.fails("FormatFile", json!({"path": path, "formatter": formatter}), expected);
        assert_eq!(session.get(path), "x\n");
    }
    session.put("a.py", b"caf\xE9");
    session.fails("FormatFile", json!({"path": "a.py"}), "not UTF-8");
}

#[test]
fn a_program_is_a_command_unless_the_user_vouches_for_it() {
    let programs = [("gofmt", UPPER), ("prettier", "touch ran"), ("upper", UPPER_IN_PLACE)];
    let mut session = with_programs(&programs);
    put_script(&session, ".venv/bin/ruff", UPPER);
    session.put("a.js", "x\n");
    assert!(!is_command(&session, json!({"path": "a.go"})));
    assert!(is_command(&session, json!({"path": "a.go", "formatter": "gofmt"})));
    assert!(
        is_command(&session, json!({"path": "a.js"}))
            && is_command(&session, json!({"path": "a.py"}))
    );
    assert_eq!(session.preview("FormatFile", &json!({"path": "a.js"})), "");
    assert!(!session.path("ran").exists());

    let settings = Arc::make_mut(&mut session.cx.settings);
    settings.project_trusted = true;
    settings.tools.formatters.insert("txt".into(), vec!["upper".into()]);
    assert!(
        !is_command(&session, json!({"path": "a.js"}))
            && !is_command(&session, json!({"path": "a.py"}))
    );
    assert!(!is_command(&session, json!({"path": "a.txt", "formatter": "upper"})));
    assert!(is_command(&session, json!({"path": "a.txt", "formatter": "upper --plugin x"})));
    session.put("a.txt", "x\n");
    assert!(session.text("FormatFile", json!({"path": "a.txt"})).ends_with("-x\n+X\n"));

    session.cx.mode = Mode::Workspace;
    assert!(is_command(&session, json!({"path": "a.js"})));
}

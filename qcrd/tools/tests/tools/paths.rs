//! Making, copying, moving and deleting.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::Arc;

use qcr_core::gate::{Effect, Mode, Verdict};
use serde_json::{Value, json};

use crate::session::Session;

fn ends(from: &str, to: &str) -> Value {
    json!({"source_path": from, "destination_path": to})
}

fn names(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).unwrap();
    let mut names: Vec<_> =
        entries.map(|it| it.unwrap().file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    names
}

#[test]
fn a_directory_is_made_once_and_never_over_a_file() {
    let mut session = Session::with("file", "kept");
    assert_eq!(session.text("CreateDirectory", json!({"path": "a/b/"})), "Created directory a/b.");
    assert!(session.text("CreateDirectory", json!({"path": "a/b"})).contains("already exists"));
    session.fails("CreateDirectory", json!({"path": "file"}), "not a directory");
    session.fails(
        "CreateDirectory",
        json!({"path": format!("c/d/{}", "x".repeat(300))}),
        "too long",
    );
    session.text("CreateDirectory", json!({"path": "~/notes"}));
    assert!(session.path("../notes").is_dir());
    assert_eq!(names(&session.path("")), [".git", "a", "file"]);
}

#[test]
fn a_copy_has_hidden_and_ignored_files_links_and_modes() {
    let mut session = Session::with("a/.gitignore", "*.log");
    session.put("a/deep/x.log", b"\0\xff");
    session.put("a/line\nbreak 名", "odd");
    fs::create_dir(session.path("a/empty")).unwrap();
    symlink("nowhere", session.path("a/dangling")).unwrap();
    symlink("..", session.path("a/loop")).unwrap();
    fs::set_permissions(session.path("a/deep/x.log"), Permissions::from_mode(0o4750)).unwrap();
    fs::set_permissions(session.path("a/empty"), Permissions::from_mode(0o555)).unwrap();

    assert_eq!(session.text("CopyPath", ends("a", "new/b")), "Copied a to new/b (7 items).");
    assert_eq!(names(&session.path("new")), ["b"]);
    assert_eq!(names(&session.path("new/b")), names(&session.path("a")));
    assert_eq!(session.get("new/b/deep/x.log"), b"\0\xff".as_slice());
    assert_eq!(session.path("new/b/loop").read_link().unwrap(), Path::new(".."));
    let mode = |name| session.path(name).metadata().unwrap().mode() & 0o7777;
    assert_eq!((mode("new/b/deep/x.log"), mode("new/b/empty")), (0o750, 0o555));
}

#[test]
#[cfg(target_os = "linux")]
fn names_that_are_not_utf8_come_along() {
    let mut session = Session::with("a/plain", "");
    let name = OsStr::from_bytes(b"caf\xe9");
    fs::write(session.path("a").join(name), "odd").unwrap();
    session.text("CopyPath", ends("a", "b"));
    session.text("DeletePath", json!({"path": "a", "recursive": true}));
    assert_eq!(fs::read(session.path("b").join(name)).unwrap(), b"odd");
}

#[test]
fn a_copy_that_fails_leaves_nothing_behind() {
    let mut session = Session::with("a/first", "1");
    let _socket = UnixListener::bind(session.path("a/socket")).unwrap();
    session.fails("CopyPath", ends("a", "new/deep/b"), "a socket");
    assert_eq!(names(&session.path("")), [".git", "a"]);
    session.text("MovePath", ends("a", "b"));
    assert_eq!(names(&session.path("b")), ["first", "socket"]);
}

#[test]
fn nothing_is_overwritten_or_put_inside_itself() {
    let mut session = Session::with("dir/a", "a");
    session.put("b", "b");
    symlink("nowhere", session.path("dangling")).unwrap();
    symlink("dir", session.path("alias")).unwrap();
    for tool in ["CopyPath", "MovePath"] {
        session.fails(tool, ends("dir/a", "b"), "already exists");
        session.fails(tool, ends("b", "b"), "already exists");
        session.fails(tool, ends("b", "dangling"), "already exists");
        session.fails(tool, ends("b", "dir"), "add its new name");
        session.fails(tool, ends("dir", "dir/sub/in"), "inside the source");
        session.fails(tool, ends("dir", "alias/in"), "inside the source");
        session.fails(tool, ends("dir/a", "b/under"), "not a directory");
        session.fails(tool, ends("dri", "c"), "does not exist");
        session.fails(tool, ends("", "c"), "is empty");
    }
    assert_eq!(names(&session.path("")), [".git", "alias", "b", "dangling", "dir"]);
    assert_eq!(names(&session.path("dir")), ["a"]);
}

#[test]
fn a_file_goes_into_a_destination_that_ends_in_a_slash() {
    let mut session = Session::with("a.txt", "a");
    assert_eq!(
        session.text("MovePath", json!({"src": "a.txt", "dest": "docs/"})),
        "Moved a.txt to docs/a.txt."
    );
    assert_eq!(session.get("docs/a.txt"), "a");
}

#[test]
fn a_link_is_moved_or_deleted_and_its_target_stays() {
    let mut session = Session::with("../outside/kept", "kept");
    fs::create_dir(session.path("tree")).unwrap();
    for link in ["link", "tree/link"] {
        symlink(session.path("../outside"), session.path(link)).unwrap();
    }
    assert_eq!(
        session.effects("DeletePath", &json!({"path": "link/"})),
        [Effect::Remove(session.path("link"))]
    );
    session.text("MovePath", ends("link", "moved"));
    assert!(session.path("moved").is_symlink());
    assert_eq!(
        session.text("DeletePath", json!({"path": "moved/", "recursive": true})),
        "Deleted link moved."
    );
    session.text("DeletePath", json!({"path": "tree", "recursive": true}));
    assert_eq!(names(&session.path("")), [".git"]);
    assert_eq!(session.get("../outside/kept"), "kept");
}

#[test]
fn a_full_directory_needs_recursive_and_a_dry_run_only_looks() {
    let mut session = Session::with("a/b/c", "c");
    session.fails("DeletePath", json!({"path": "a"}), "a (2 items) is not empty");
    let dry = json!({"path": "a", "recursive": true, "dry_run": true});
    assert_eq!(session.effects("DeletePath", &dry), [Effect::Read(session.path("a"))]);
    assert_eq!(
        session.text("DeletePath", dry),
        "[dry-run] Would delete directory: a (2 items)\n b/\n b/c\n"
    );
    assert_eq!(session.text("DeletePath", json!({"path": "a/b/c"})), "Deleted file a/b/c.");
    assert_eq!(
        session.text("DeletePath", json!({"path": "a/b"})),
        "Deleted directory a/b (0 items)."
    );
    session.fails("DeletePath", json!({"path": "a/b"}), "does not exist");
}

#[test]
fn the_home_and_the_session_s_own_directory_stay() {
    let mut session = Session::with("../.qcr/kept", "kept");
    session.cx.mode = Mode::Auto;
    for path in [".", "..", "~", "~/", "~/.qcr", "../project"] {
        session.fails("DeletePath", json!({"path": path, "recursive": true}), "is protected");
        session.fails("MovePath", ends(path, "~/elsewhere"), "is protected");
    }
    session.fails("DeletePath", json!({"path": " ", "recursive": true}), "is empty");
    assert_eq!(names(&session.path("..")), [".qcr", "project"]);
}

#[test]
fn a_tree_cannot_carry_a_change_that_is_guarded_more_closely() {
    let mut session = Session::with("vendor/lib/.git/config", "kept");
    session.cx.mode = Mode::Workspace;
    for (tool, arguments) in [
        ("DeletePath", json!({"path": "vendor", "recursive": true})),
        ("MovePath", ends("vendor", "other")),
        ("CopyPath", ends("vendor", "other")),
    ] {
        // What the gate does not ask about, the tool itself must stop.
        if session.cx.gate().judge(&session.effects(tool, &arguments)) == Verdict::Run {
            session.fails(tool, arguments, "vendor/lib/.git is guarded more closely");
        }
    }
    assert_eq!(names(&session.path("")), [".git", "vendor"]);
    session.cx.mode = Mode::Auto;
    session.text("DeletePath", json!({"path": "vendor", "recursive": true}));
}

#[test]
fn a_secret_is_copied_or_moved_only_by_a_call_that_names_it() {
    let mut session = Session::with("app/.env", "TOKEN=1");
    session.cx.mode = Mode::Workspace;
    for tool in ["CopyPath", "MovePath"] {
        session.fails(tool, ends("app", "web"), "app/.env is guarded");
        let effects = session.effects(tool, &ends("app/.env", "plain.txt"));
        assert!(effects.contains(&Effect::Read(session.path("app/.env"))));
    }
    assert_eq!(names(&session.path("")), [".git", "app"]);

    // qcr's own files are secret for where they are, and would not be so in a copy.
    session.put("../kit/qcr/auth.json", "key");
    Arc::make_mut(&mut session.cx.places).qcr_home =
        session.path("../kit/qcr").canonicalize().unwrap();
    session.fails("CopyPath", ends("~/kit", "kit"), "is guarded");
}

#[test]
fn a_yes_for_the_session_covers_what_the_directory_holds() {
    let mut session = Session::with("../old/a", "a");
    let arguments = json!({"path": "~/old", "recursive": true});
    session.cx.granted = Arc::new(session.effects("DeletePath", &arguments));
    session.text("DeletePath", arguments);
    assert!(!session.path("../old").exists());
}

#[test]
fn a_preview_shows_what_would_go_and_changes_when_that_does() {
    let session = Session::with("a", "one\n");
    session.put(".env", "TOKEN=1\n");
    assert_eq!(
        session.preview("DeletePath", &json!({"path": "a"})),
        "--- a\n+++ /dev/null\n@@ -1,1 +0,0 @@\n-one\n"
    );
    assert!(!session.preview("DeletePath", &json!({"path": ".env"})).contains("TOKEN"));
    (0..150).for_each(|number| session.put(&format!("many/{number:03}"), ""));
    let all = json!({"path": "many", "recursive": true});
    let before = session.preview("DeletePath", &all);
    assert!(before.contains("-099\n\\ Not shown: 50 more items"), "{before}");
    fs::rename(session.path("many/149"), session.path("many/precious")).unwrap();
    assert_ne!(session.preview("DeletePath", &all), before);
}

#[test]
#[cfg(target_os = "linux")]
fn a_move_to_another_file_system_keeps_times_and_links() {
    let mut session = Session::with("a/file", "text");
    session.cx.mode = Mode::Auto;
    symlink("file", session.path("a/link")).unwrap();
    let before = session.path("a/file").metadata().unwrap();
    let far = tempfile::tempdir_in("/dev/shm").unwrap();
    assert_ne!(far.path().metadata().unwrap().dev(), before.dev());
    let to = far.path().join("new/b");
    assert!(session.text("MovePath", ends("a", to.to_str().unwrap())).ends_with("(cross-device)."));
    assert_eq!(fs::read(to.join("link")).unwrap(), b"text");
    assert_eq!(to.join("file").metadata().unwrap().modified().unwrap(), before.modified().unwrap());
    assert_eq!(names(&session.path("")), [".git"]);
}

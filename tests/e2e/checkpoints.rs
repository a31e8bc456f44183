//! Seeing what a session changed and taking it back: `qcr session diff|undo|rewind`, and UndoEdit.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use qcr_proto::v1::RewindRequest;
use serde_json::{Value, json};

use crate::support::{Finished, Reply, World};

/// A session to which turns are added.
struct Chat<'a> {
    world: &'a World,
    id: String,
}

impl<'a> Chat<'a> {
    fn new(world: &'a World) -> Self {
        Self { world, id: world.api().create() }
    }

    /// Returns the results of all the calls that the model can see.
    fn turn(&self, prompt: &str, calls: impl IntoIterator<Item = Reply>) -> Vec<String> {
        self.world.model.script(calls.into_iter().chain([Reply::text("done")]));
        self.world.qcr(&["-p", prompt, "--resume", &self.id]).ok();
        let request = self.world.model.last_request();
        request.assert_valid();
        request.tool_results()
    }

    /// Starts a command that changes files and then waits.
    fn start_and_hang(&self) {
        self.world.write("file", "old\n");
        self.world.model.script([Reply::shell("echo new > file; echo $$ > pid; sleep 300")]);
        self.world.qcr(&["-p", "hang", "--resume", &self.id, "--detach"]).ok();
        self.world.pid_from("pid");
    }

    fn run(&self, command: &str, rest: &[&str]) -> Finished {
        self.world.qcr(&[&["session", command, &self.id], rest].concat())
    }

    /// What the model is shown of the user's side in the next turn.
    fn heard_next(&self) -> String {
        self.turn("next", []);
        self.world.model.last_request().said_by("user").join("\n")
    }
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("WriteFile", json!({"path": path, "content": content}))
}

fn undo_edit(path: &str) -> Reply {
    Reply::call("CallTool", json!({"name": "UndoEdit", "arguments": {"path": path}}))
}

fn bash(world: &World, script: &str) -> String {
    let output = world.program("bash").args(["-ec", script]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_turn_of_edits_and_commands_is_undone_and_redone_without_touching_git() {
    let world = World::new();
    bash(
        &world,
        "git config user.name A; git config user.email a@example.com; git config core.autocrlf true
         printf 'one\\r\\n' > text; printf '\\0\\1' > binary; echo : > run; ln -s text link
         git add .; git commit -qm first; echo 1 >> run; git stash -q
         echo 2 > staged; git add staged; chmod 750 run",
    );
    let list = "-printf '%p %m %l\\n' -type f -exec cksum {} + | sort";
    let files = || bash(&world, &format!("find . -name .git -prune -o {list}"));
    let git = || bash(&world, &format!("find .git -printf '%p %T@ %C@\\n' {list}"));
    let (before, git_before, chat) = (files(), git(), Chat::new(&world));
    let command = "rm text link; echo x > binary; chmod 644 run; ln -s run link";
    chat.turn("change it all", [write("new/file", "hello\n"), Reply::shell(command)]);
    let after = files();

    let diff = chat.run("diff", &[]).ok();
    for part in ["changed binary (binary)", "+hello", "deleted text", "-one", "mode 750 to 644"] {
        assert!(diff.contains(part), "{part} in {diff}");
    }
    assert!(chat.run("undo", &["--dry-run"]).ok().contains("-hello"));
    assert_eq!(files(), after);

    world.qcr(&["daemon", "restart"]).ok();
    let undone = chat.run("undo", &[]).ok();
    assert!(
        undone.ends_with(&format!("qcr session rewind {:.8} 2 --files\n", chat.id)),
        "{undone}"
    );
    assert_eq!(files(), before);
    assert_eq!(chat.run("diff", &[]).ok(), "");
    chat.run("undo", &[]).fails_with(1, &["nothing to undo"]);
    chat.run("rewind", &["2", "--files"]).ok();
    assert_eq!(files(), after);
    chat.run("undo", &[]).ok();
    assert_eq!((files(), git()), (before, git_before));
}

#[test]
fn every_tool_that_changes_files_can_be_undone() {
    let world = World::new();
    bash(&world, "mkdir -p src built; echo built > .gitignore; echo old | tee src/a src/b built/c");
    let files =
        || bash(&world, "find . -name .git -prune -o -print -type f -exec cksum {} + | sort");
    let chat = Chat::new(&world);
    let transfer = |from, to| json!({"source_path": from, "destination_path": to});
    for (tool, arguments) in [
        ("EditFile", json!({"path": "built/c", "old_text": "old", "new_text": "new"})),
        ("FindAndEdit", json!({"directory": ".", "pattern": "old", "replacement": "new"})),
        ("CreateDirectory", json!({"path": "x/y"})),
        ("CopyPath", transfer("src", "x/copy")),
        ("MovePath", transfer("src", "built/moved")),
        ("DeletePath", json!({"path": "built", "recursive": true})),
    ] {
        let before = files();
        let results = chat.turn(tool, [Reply::call(tool, arguments)]);
        assert_ne!(files(), before, "{:?}", results.last());
        chat.run("undo", &[]).ok();
        assert_eq!(files(), before, "{tool}");
    }
}

#[test]
fn undo_goes_back_a_turn_at_a_time_with_no_repository_and_tells_the_model() {
    let world = World::new();
    fs::remove_dir_all(world.project.join(".git")).unwrap();
    let chat = Chat::new(&world);
    chat.turn("first", [write("file", "1\n")]);
    chat.turn("second", [Reply::shell("echo 2 > file")]);
    chat.turn("only talk", []);
    assert!(chat.run("diff", &["2"]).ok().ends_with("-1\n+2\n"));

    chat.run("undo", &[]).ok();
    assert_eq!(world.read("file"), "1\n");
    let heard = chat.heard_next();
    assert!(
        heard.contains("before the request \"second\"") && heard.contains("\"file\""),
        "{heard}"
    );
    assert!(chat.run("show", &[]).ok().contains("Rewinding to 4 undoes this"));
    chat.run("undo", &[]).ok();
    assert!(!world.exists("file"));

    let listed = chat.run("rewind", &["--json"]).json();
    let brief = |c: &Value| json!([c["id"], c["prompt"], c["files"], c["undone"], c["rewound_to"]]);
    let expected = json!([
        [1, "first", ["file"], true, null],
        [2, "second", ["file"], true, null],
        [3, "only talk", [], false, null],
        [4, "", ["file"], false, 2],
        [5, "next", [], false, null],
        [6, "", ["file"], false, 1],
    ]);
    assert_eq!(listed.as_array().unwrap().iter().map(brief).collect::<Value>(), expected);
}

#[test]
fn a_rewind_takes_back_the_conversation_or_both_and_can_be_undone() {
    let world = World::new();
    let chat = Chat::new(&world);
    chat.turn("apples", [write("file", "1\n")]);
    chat.turn("pears", [write("file", "2\n")]);

    chat.run("rewind", &["2"]).ok();
    let heard = chat.heard_next();
    assert!(heard.contains("apples") && !heard.contains("pears"), "{heard}");
    assert_eq!(world.read("file"), "1\n");

    chat.run("rewind", &["3"]).ok();
    assert!(chat.heard_next().contains("pears"));
    assert_eq!(world.read("file"), "2\n");

    chat.run("rewind", &["1", "--conversation"]).ok();
    assert!(!chat.heard_next().contains("apples"));
    assert_eq!(world.read("file"), "2\n");
    chat.run("rewind", &["99"]).fails_with(1, &["no checkpoint 99", "qcr session rewind"]);
}

#[test]
fn edits_by_the_user_and_by_another_session_are_merged_or_stop_the_undo() {
    let world = World::new();
    bash(&world, "seq 9 > merges; echo old > clashes");
    let (chat, other) = (Chat::new(&world), Chat::new(&world));
    chat.turn("edit", [Reply::shell("sed -i s/1/one/ merges; echo new > clashes; touch made")]);
    bash(&world, "sed -i s/9/mine/ merges");
    other.turn("edit too", [write("clashes", "theirs\n"), write("own", "theirs\n")]);

    let refused = chat.run("undo", &[]).exits(1);
    assert_eq!(refused.stdout, "left clashes: it has been changed by someone else since\n");
    assert!(refused.stderr.contains("nothing was changed") && world.exists("made"));

    assert!(chat.run("undo", &["--skip-conflicts"]).ok().contains("left clashes"));
    assert_eq!(world.read("merges"), "1\n2\n3\n4\n5\n6\n7\n8\nmine\n");
    assert_eq!([world.read("clashes"), world.read("own")], ["theirs\n"; 2]);
    assert!(!world.exists("made"));
}

#[test]
fn a_cancelled_command_can_be_undone() {
    let world = World::new();
    let chat = Chat::new(&world);
    chat.start_and_hang();
    chat.run("undo", &[]).fails_with(1, &["middle of a turn"]);
    chat.run("cancel", &[]).ok();
    chat.run("undo", &[]).ok();
    assert_eq!((world.read("file"), world.exists("pid")), ("old\n".into(), false));
}

#[test]
fn a_command_that_died_with_the_daemon_can_be_undone() {
    let world = World::new();
    let chat = Chat::new(&world);
    chat.start_and_hang();
    world.model.script([Reply::text("done")]);
    world.kill_daemon();
    chat.run("wait", &[]).ok();
    chat.run("undo", &[]).ok();
    assert_eq!((world.read("file"), world.exists("pid")), ("old\n".into(), false));
}

#[test]
fn undo_edit_outlives_a_restart_keeps_to_its_session_and_spares_a_hand_edit() {
    let world = World::new();
    let (chat, other) = (Chat::new(&world), Chat::new(&world));
    let last = |results: Vec<String>| results.last().unwrap().clone();
    chat.turn("edit", [write("file", "1\n"), Reply::shell("echo 2 > file; echo 3 >> file")]);
    world.qcr(&["daemon", "restart"]).ok();
    assert!(last(other.turn("undo", [undo_edit("file")])).contains("no change to file"));
    assert!(last(chat.turn("undo", [undo_edit("file")])).contains("-3\n+1\n"));

    world.write("file", "mine\n");
    assert!(last(chat.turn("undo", [undo_edit("file")])).contains("changed by someone else"));
    assert_eq!(world.read("file"), "mine\n");
}

#[test]
fn undo_edit_shows_its_diff_when_it_asks() {
    let world = World::asking();
    world.model.script([write("file", "hello\n"), undo_edit("file"), Reply::text("done")]);
    let id = world.detach("write, then regret it");
    world.approve();
    let question = world.question().to_string();
    assert!(question.contains("UndoEdit") && question.contains("-hello"), "{question}");
    world.approve();
    world.qcr(&["session", "wait", &id]).ok();
    assert!(!world.exists("file"));
}

#[test]
fn the_store_is_private_costs_readers_nothing_and_goes_with_its_session() {
    let world = World::new();
    let (store, chat) = (world.qcr_home().join("checkpoints"), Chat::new(&world));
    world.write("file", "text\n");
    chat.turn("look", [Reply::call("ReadFile", json!({"path": "file"}))]);
    assert!(chat.run("rewind", &[]).ok().contains("look"));
    assert_eq!(chat.run("diff", &["--json"]).json(), json!([]));
    assert!(!store.exists());

    chat.turn("change", [Reply::shell("rm file")]);
    assert_eq!(store.metadata().unwrap().permissions().mode() & 0o077, 0);
    chat.run("delete", &[]).ok();
    assert_eq!(fs::read_dir(store).unwrap().count(), 0);
}

#[test]
fn a_request_that_is_sent_again_undoes_no_second_turn() {
    let world = World::new();
    let (api, chat) = (world.api(), Chat::new(&world));
    chat.turn("first", [write("a", "")]);
    chat.turn("second", [write("b", "")]);
    let rewind = |request: &RewindRequest| {
        api.call(request.clone(), |rpc, q| async move { rpc.checkpoints().rewind(q).await })
    };
    let dry = RewindRequest { session_id: chat.id.clone(), dry_run: true, ..Default::default() };
    let request =
        RewindRequest { cursor: Some(rewind(&dry).unwrap().cursor), dry_run: false, ..dry };
    assert!(rewind(&request).unwrap().applied);
    assert!(rewind(&request).unwrap_err().to_string().contains("moved on"));
    assert!(world.exists("a") && !world.exists("b"));
}

#[test]
fn a_command_cannot_undo_a_sessions_work() {
    let world = World::new();
    let chat = Chat::new(&world);
    chat.turn("write", [write("file", "")]);
    let command = format!("{} session undo {}", env!("CARGO_BIN_EXE_qcr"), chat.id);
    let result = world.use_tool("Shell", json!({ "command": command }));
    assert!(result.contains("may not direct the same daemon") && world.exists("file"), "{result}");
}

#[test]
fn names_and_contents_stay_text_in_a_terminal() {
    let world = World::new();
    let chat = Chat::new(&world);
    chat.turn("\x1b[2J", [write("a\x1b[31m\nb", "\x1b]0;title\x07\n")]);
    let shown = [chat.run("diff", &[]), chat.run("rewind", &[]), chat.run("undo", &[])];
    for output in shown.map(Finished::ok) {
        assert!(output.contains("a\\x1b[31m") && !output.contains(['\x1b', '\x07']), "{output:?}");
    }
}

//! What the gRPC API offers editors.

use qcr_proto::v1::{OpenFile, PromptRequest};
use serde_json::json;

use crate::support::{Reply, World};

fn open(path: &str, selection: &str) -> OpenFile {
    OpenFile { path: path.into(), selection: selection.into(), first_line: 3, last_line: 4 }
}

fn prompt(session_id: &str, open_files: Vec<OpenFile>) -> PromptRequest {
    let (session_id, text) = (session_id.into(), "explain this".into());
    PromptRequest { session_id, text, open_files, ..Default::default() }
}

/// What the model is told of a prompt with these files.
fn shown(world: &World, files: Vec<OpenFile>) -> String {
    world.model.script([Reply::text("Done.")]);
    let api = world.api();
    let id = api.create();
    api.turn(&id, api.send(prompt(&id, files)));
    assert_eq!(api.session(&id).title, "explain this");
    world.model.last_request().said_by("user").concat()
}

fn world() -> World {
    let world = World::new();
    world.qcr(&["daemon", "start"]).ok();
    world
}

#[test]
fn the_open_file_and_its_selection_reach_the_model() {
    let world = world();
    world.write("other.rs", "not attached");
    let path = world.project.join("src/unsaved.rs");
    let files = vec![open(path.to_str().unwrap(), "let a = 1; // @other.rs"), open("b.rs", "")];
    let said = shown(&world, files);
    let expected = "<file path=\"src/unsaved.rs\" lines=\"3-4\" selection=\"whole\">\n\
        let a = 1; // @other.rs\n</file>\n<file path=\"b.rs\" lines=\"3-4\"/>";
    assert!(said.contains(expected) && !said.contains("not attached"), "{said}");
}

#[test]
fn a_selection_in_a_secret_file_is_neither_sent_nor_stored() {
    let world = world();
    world.settings(&json!({"permissions": {"deny": ["ReadFile(private/**)"]}}));
    std::os::unix::fs::symlink(world.write(".env", ""), world.project.join("link")).unwrap();
    let files = [".env", "link", "private/plan.md"].map(|path| open(path, "hunter2"));
    let said = shown(&world, files.into());
    assert_eq!(said.matches("may hold secrets").count(), 3, "{said}");
    let sql = "SELECT count(*) FROM events WHERE event LIKE '%hunter2%'";
    let stored: u32 = world.database().query_row(sql, [], |row| row.get(0)).unwrap();
    assert!(stored == 0 && !said.contains("hunter2"));
}

#[test]
fn selections_are_bounded_and_a_file_needs_a_path() {
    let world = world();
    let said = shown(&world, vec![open("a", &"界".repeat(1 << 20)); 2]);
    assert!(said.len() < 70_000 && said.contains("its start only"));

    let api = world.api();
    for (files, words) in [(vec![open("a", ""); 21], "at most 20"), (vec![open("", "x")], "a path")]
    {
        let request = prompt(&api.create(), files);
        let sent = api.call(request, |rpc, q| async move { rpc.sessions().prompt(q).await });
        assert!(sent.unwrap_err().to_string().contains(words));
    }
}

//! Grep and Glob in a real repository.

use std::fs::File;

use serde_json::json;

use crate::support::World;

#[test]
fn a_search_sees_what_git_would_in_a_fixed_order() {
    let world = World::new();
    world.write(".gitignore", "build/\n");
    for path in ["src/b.txt", "a.txt", ".hidden/c.txt", "build/d.txt", ".git/e.txt"] {
        world.write(path, "hay\nneedle\n");
    }
    let results = world.use_tools([
        ("Grep", json!({"pattern": "ne+dle", "path": "."})),
        ("Glob", json!({"pattern": "**/*.txt"})),
    ]);
    assert_eq!(results[0], ".hidden/c.txt:2: needle\na.txt:2: needle\nsrc/b.txt:2: needle\n");
    assert_eq!(results[1], ".hidden/c.txt\na.txt\nsrc/b.txt\n");
}

#[test]
fn a_search_of_a_directory_leaves_secrets_out_and_says_so() {
    let world = World::asking();
    world.write(".env", "TOKEN=made-up-secret\n");
    world.write("app.py", "env['TOKEN']\n");
    let result = world.use_tool("Grep", json!({"pattern": "TOKEN"}));
    assert!(result.starts_with("app.py:1: env['TOKEN']\n"), "{result}");
    assert!(result.contains("may hold secrets: .env"), "{result}");
    assert!(!world.model.last_request().text.contains("made-up-secret"));
}

#[test]
fn searching_odd_files_gives_short_answers_that_explain_themselves() {
    let world = World::new();
    assert!(world.program("mkfifo").arg("fifo").status().unwrap().success());
    world.write("binary", b"\0needle");
    world.write("line", format!("{0}needle{0}", "€".repeat(900_000)));
    // The rest is a hole, so it takes no space.
    let log = world.write("log", "a needle\n".repeat(100_000));
    File::options().write(true).open(log).unwrap().set_len(2 << 30).unwrap();

    let expected = [
        ("fifo", "a named pipe"),
        ("/dev/zero", "a device"),
        ("binary", "stopped at binary data"),
        ("line", "€needle€"),
        ("line", "€[…]\n[Long lines are cut"),
        ("log", "log:50: a needle\n[Stopped after 50;"),
        (".", "log:49: a needle\n"),
    ];
    let grep = |(path, _)| ("Grep", json!({"pattern": "needle", "path": path}));
    for ((path, words), result) in expected.iter().zip(world.use_tools(expected.map(grep))) {
        assert!(result.contains(words) && result.len() < 5_000, "{path}: {result}");
        assert!(!result.contains('\u{FFFD}'), "{path}: {result}");
    }
}

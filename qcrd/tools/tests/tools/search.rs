use qcr_core::gate::Effect;
use serde_json::json;

use crate::session::{Session, TOOLS};

fn project() -> Session {
    let session = Session::with(".gitignore", "target/\n");
    for name in ["a.rs", "src/b.rs", "src/deep/c.md", ".ci/run", "target/d.rs", ".git/config"] {
        session.put(name, "needle\n");
    }
    // Ignore files above a repository are not its own.
    session.put("../.gitignore", "*.rs\n");
    session
}

#[test]
fn glob_matches_paths_below_its_base() {
    let mut session = project();
    for (pattern, base, expected) in [
        ("**/*.rs", "", "a.rs\nsrc/b.rs\n"),
        ("*.rs", "", "a.rs\n"),
        ("./src/**/*.{rs,md}", "", "src/b.rs\nsrc/deep/c.md\n"),
        ("*/*", "src", "deep/c.md\n"),
        ("../*.rs", "src", "../a.rs\n"),
        ("~/project/a.*", "src", "~/project/a.rs\n"),
        ("target/*", "", "target/d.rs\n"),
        ("*.md", "", "[No files match. To look at any depth, use **/*.md]\n"),
    ] {
        assert_eq!(session.text("Glob", json!({"pattern": pattern, "base": base})), expected);
    }
    session.fails("Glob", json!({"pattern": "[a"}), "unclosed");
    session.fails("Glob", json!({"pattern": "*", "base": "scr"}), "does not exist");
}

#[test]
fn the_gate_is_shown_where_a_glob_leads() {
    let session = project();
    let intent = TOOLS.parse("Glob", r#"{"pattern": "../*"}"#).unwrap().intent(&session.cx);
    assert_eq!(intent.unwrap().effects, [Effect::Read(session.cx.resolve("~").unwrap())]);
}

#[test]
fn grep_filters_by_glob() {
    let mut session = project();
    for (glob, path, expected) in [
        ("*.rs", "", &["a.rs", "src/b.rs"][..]),
        ("!*.rs", "", &[".ci/run", "src/deep/c.md"]),
        ("src/*", "src", &["src/b.rs"]),
        ("deep/*", "src", &["src/deep/c.md"]),
    ] {
        let found = session.text("Grep", json!({"pattern": "needle", "glob": glob, "path": path}));
        assert_eq!(found, expected.iter().map(|f| format!("{f}:1: needle\n")).collect::<String>());
    }
}

#[test]
fn grep_handles_case_line_ends_and_context() {
    let mut session = Session::with("f", "a\r\nNeedle\r\nb\r\nc\r\nd\r\nneedle\r\n");
    assert_eq!(session.text("Grep", json!({"pattern": "^needle$"})), "f:6: needle\n");
    let first =
        json!({"pattern": "needle", "case_insensitive": true, "context": 1, "max_results": 1});
    let found = session.text("Grep", first);
    assert!(found.starts_with("f-1- a\nf:2: Needle\nf-3- b\n[Stopped after 1;"), "{found}");
    assert_eq!(session.text("Grep", json!({"pattern": "absent"})), "[No matches]\n");
    session.fails("Grep", json!({"pattern": "f("}), "unclosed group");
    session.fails("Grep", json!({"pattern": "a\\nb"}), "within one line");
}

#[test]
fn cut_results_are_always_the_first_in_path_order() {
    let mut session = Session::new();
    let names: Vec<_> = (0..600).map(|n| format!("d{:02}/f{n:03}", n / 20)).collect();
    names.iter().for_each(|name| session.put(name, "x\n"));

    let grep = session.text("Grep", json!({"pattern": "x"}));
    let first: String = names[..50].iter().map(|name| format!("{name}:1: x\n")).collect();
    assert!(grep.starts_with(&(first + "[Stopped after 50; matches are in 600 files")), "{grep}");
    let glob = session.text("Glob", json!({"pattern": "**"}));
    assert!(glob.starts_with(&(names[..500].join("\n") + "\n[The first 500 of 600")), "{glob}");
}

#[test]
fn links_do_not_lead_a_search_out_of_its_directory() {
    let mut session = Session::with("../outside/f", "needle\n");
    std::os::unix::fs::symlink("../outside", session.path("directory")).unwrap();
    std::os::unix::fs::symlink("../outside/f", session.path("file")).unwrap();
    assert_eq!(session.text("Grep", json!({"pattern": "needle"})), "[No matches]\n");
    assert_eq!(session.text("Glob", json!({"pattern": "**"})), "directory\nfile\n");
}

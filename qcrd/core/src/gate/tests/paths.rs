use serde_json::json;

use super::Scene;
use crate::gate::Effect::{MakeDirectory, Read, Remove, Write};
use crate::gate::Mode;

#[test]
fn reads_follow_the_table() {
    let scene = Scene::plain();
    let own = ["~/.qcr/outputs/one/a.txt", "~/.qcr/skills/pdf/SKILL.md", "~/.qcr/QCR.md"];
    scene.check(Read, "rrrr", &[&own[..], &[".", "src/main.rs", ".env.example"]].concat());
    scene.check(Read, "aaar", &["../other", "../project2/a", "~/.qcr/outputs/two/a.txt"]);
    let secrets = [
        ".env",
        ".ENV.local",
        "a/tls.Key",
        ".ſsh/config",
        "~/.docker/config.json",
        "~/.qcr/auth.json",
    ];
    scene.check(Read, "aaar", &secrets);
    for secret in secrets {
        assert!(!scene.gate(Mode::Workspace).may_search(&scene.path(secret)), "{secret}");
    }
}

#[test]
fn a_secret_stays_one_at_either_end_of_a_link() {
    let scene = Scene::plain();
    scene.link("notes.txt", "~/.ssh/config");
    scene.link(".env", "local.conf");
    scene.link("~/.aws", "dotfiles/cloud");
    scene.check(Read, "aaar", &["notes.txt", ".env", "local.conf", "dotfiles/cloud/credentials"]);
}

#[test]
fn writes_follow_the_table() {
    let scene = Scene::plain();
    scene.link("~/.zshrc", "../other/zshrc");
    scene.check(Write, "xarr", &["a.txt", "src/new/b.rs", ".gitignore"]);
    scene.check(
        Write,
        "xaar",
        &["../a", ".env", ".git/config", ".GIT/hooks/a", ".qcr/QCR.md", "~/.qcr/QCR.md"],
    );
    scene.check(
        Write,
        "xaaa",
        &[".qcr/settings.json", ".Qcr/hooks/a", "~/.qcr/projects/a", "~/.QCR/settings.json"],
    );
    scene.check(
        Write,
        "xxxx",
        &["/etc/hosts", "/ETC/hosts", "~/.ssh/new", "~/.BASHRC", "~/.zshrc"],
    );
    scene.check(MakeDirectory, "xrrr", &["new/deep", ".env"]);
    scene.check(MakeDirectory, "xaar", &["../new", ".git/hooks"]);
    scene.check(MakeDirectory, "xaaa", &[".qcr"]);
    scene.check(MakeDirectory, "xxxx", &["~/.ssh/new"]);
}

#[test]
fn a_removal_counts_all_that_a_directory_holds() {
    let scene = Scene::new(json!({"deny": ["Write(data/keep.db)"]}));
    for file in ["vendor/lib/.git/HEAD", "app/.qcr/settings.json", "data/keep.db"] {
        scene.write(file, "");
    }
    scene.check(Remove, "xarr", &["src", "README.md"]);
    scene.check(Remove, "xaar", &[".git", "vendor", "../other"]);
    scene.check(Remove, "xaaa", &[".qcr", "app"]);
    scene.check(
        Remove,
        "xxxx",
        &["data", ".", "..", "~", "~/.qcr", "~/.ssh", "/", "/tmp", "/var", "/usr"],
    );
}

#[test]
fn deny_and_ask_rules_bind_paths_however_they_are_spelled() {
    let scene = Scene::new(json!({
        "allow": ["Read", "Write(**)"],
        "ask": ["Edit(Cargo.lock)"],
        "deny": ["Grep(private/**)", "Read(*.sqlite)", "Write(/srv/*/live)", "Read(project)", "Read(~/diary)"],
    }));
    scene.link("private", "store");
    let denied = [
        "private",
        "private/a",
        "PRIVATE/a",
        "store/a",
        "a/b.SQLite",
        "../c.sqlite",
        "~/diary/may",
    ];
    scene.check(Read, "xxxx", &denied);
    scene.check(Write, "xxxx", &[&denied[..], &["/srv/a/live/b"]].concat());
    assert!(denied.iter().all(|path| !scene.gate(Mode::Auto).may_search(&scene.path(path))));
    scene.check(Read, "rrrr", &["privateer", "src/private/a", "Cargo.lock", "/srv/a/live/b"]);
    scene.check(Write, "xaaa", &["Cargo.lock", "crates/a/Cargo.lock"]);
}

#[test]
fn an_allow_rule_reaches_grave_paths_only_by_naming_them() {
    let allow = [
        "Write(./**)",
        "Read(~/**)",
        "Read(*.pem)",
        "Write(.git/info/**)",
        "Write(.qcr/**)",
        "Write(out/**)",
        "Read(../other)",
    ];
    let scene = Scene::new(json!({ "allow": allow }));
    scene.link("out", "../other");
    scene.check(Write, "xrrr", &["a.txt", ".git/info/exclude"]);
    scene.check(Write, "xaar", &[".env", ".git/hooks/pre-commit", ".qcr/QCR.md", "out/a"]);
    scene.check(Write, "xaaa", &[".qcr/settings.json"]);
    scene.check(Read, "rrrr", &["~/notes", "tests/ca.pem", "../other/notes.txt"]);
    scene.check(Read, "aaar", &["~/.ssh/config", "~/.qcr/auth.json", "../server.pem", ".env"]);
}

#[test]
fn always_offers_the_narrow_rule_for_a_path() {
    let scene = Scene::plain();
    let root = scene.path("..").display().to_string();
    assert_eq!(scene.offer(Write(scene.path("a.txt"))), ["Write(./**)"]);
    assert_eq!(scene.offer(Read(scene.path(".env"))), ["Read(./.env)"]);
    assert_eq!(scene.offer(Read(scene.path("~/a[1].txt"))), ["Read(~/a[[]1[]].txt)"]);
    assert_eq!(scene.offer(Read(scene.path("../other"))), [format!("Read({root}/other/**)")]);
    for none in
        [Read(scene.path("~")), Write(scene.path(".git/config")), Write(scene.path(".qcr/a"))]
    {
        assert_eq!(scene.offer(none), [""; 0]);
    }
}

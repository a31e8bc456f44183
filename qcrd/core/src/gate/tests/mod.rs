//! Verdicts alone: nothing here runs a command or a tool.

mod commands;
mod fuzz;
mod paths;
mod properties;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Class, Effect, Gate, Mode, Permissions, Verdict};
use crate::paths::Places;

const MODES: [Mode; 4] = [Mode::ReadOnly, Mode::Suggest, Mode::Workspace, Mode::Auto];

/// A home, and beside it a project with a few files.
struct Scene {
    places: Places,
    permissions: Permissions,
    granted: Vec<Effect>,
    _scratch: TempDir,
}

impl Scene {
    fn new(permissions: Value) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let (home, project) = (root.join("home"), root.join("project"));
        git2::Repository::init(&project).unwrap();
        let places = Places {
            cwd: project.clone(),
            project,
            source: None,
            qcr_home: home.join(".qcr"),
            outputs: home.join(".qcr/outputs/one"),
            home: Some(home),
        };
        let permissions = serde_json::from_value(permissions).unwrap();
        let scene = Self { places, permissions, granted: Vec::new(), _scratch: scratch };
        for file in ["README.md", "src/main.rs", "../other/notes.txt", "~/.ssh/config"] {
            scene.write(file, "text\n");
        }
        scene
    }

    fn plain() -> Self {
        Self::new(json!({}))
    }

    fn path(&self, path: &str) -> PathBuf {
        self.places.resolve(path).unwrap()
    }

    fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text).unwrap();
    }

    fn link(&self, link: &str, target: &str) {
        std::os::unix::fs::symlink(self.path(target), self.path(link)).unwrap();
    }

    fn gate(&self, mode: Mode) -> Gate<'_> {
        let Self { places, permissions, granted, .. } = self;
        Gate { places, mode, granted, permissions, tool: "WriteFile" }
    }

    fn command(&self, line: &str) -> Effect {
        Effect::Command { line: line.into(), cwd: self.path("."), sandboxed: false }
    }

    /// The verdicts in the four modes: r runs, a asks and x refuses.
    fn row(&self, effect: &Effect) -> String {
        let letter = |mode| match self.gate(mode).judge(std::slice::from_ref(effect)) {
            Verdict::Run => 'r',
            Verdict::Ask(_) => 'a',
            Verdict::Refuse(_) => 'x',
        };
        MODES.into_iter().map(letter).collect()
    }

    #[track_caller]
    fn check(&self, effect: fn(PathBuf) -> Effect, expected: &str, paths: &[&str]) {
        let wrong = paths.iter().map(|path| (path, self.row(&effect(self.path(path)))));
        assert_eq!(wrong.filter(|(_, row)| row != expected).collect::<Vec<_>>(), []);
    }

    #[track_caller]
    fn check_commands(&self, expected: &str, lines: &[&str]) {
        let wrong = lines.iter().map(|line| (line, self.row(&self.command(line))));
        assert_eq!(wrong.filter(|(_, row)| row != expected).collect::<Vec<_>>(), []);
    }

    fn offer(&self, effect: Effect) -> Vec<String> {
        self.gate(Mode::Suggest).suggest_rules(&[effect])
    }
}

fn network(host: &str, private: bool) -> Effect {
    Effect::Network { host: host.into(), private }
}

#[test]
fn a_private_address_needs_its_own_rule_in_every_mode() {
    let scene = Scene::new(json!({
        "allow": ["WebFetch(domain:*.example.com)", "WebFetch(domain:127.0.0.1)", "WebFetch(domain:[::1])"],
        "deny": ["WebFetch(domain:Bad.Example.com)"],
    }));
    for (host, private, row) in [
        ("example.org", false, "aaar"),
        ("notexample.com", false, "aaar"),
        ("docs.example.com", false, "rrrr"),
        ("bad.example.com.", false, "xxxx"),
        ("inner.example.com", true, "aaaa"),
        ("localhost", true, "aaaa"),
        ("127.0.0.1", true, "rrrr"),
        ("[0:0:0:0:0:0:0:1]", true, "rrrr"),
    ] {
        assert_eq!(scene.row(&network(host, private)), row, "{host}");
    }
    assert_eq!(scene.offer(network("localhost", true)), ["WebFetch(domain:localhost)"]);
}

#[test]
fn an_mcp_call_asks_unless_a_rule_names_its_server_or_tool() {
    let rules = json!({"allow": ["mcp__db", "mcp__web__get*"], "deny": ["mcp__db__drop"]});
    let scene = Scene::new(rules);
    for (tool, row) in [
        ("mcp__db__query", "rrrr"),
        ("mcp__db__drop", "xxxx"),
        ("mcp__db2__query", "aaar"),
        ("mcp__web__get_page", "rrrr"),
        ("mcp__web__post", "aaar"),
    ] {
        assert_eq!(scene.row(&Effect::Mcp { tool: tool.into() }), row, "{tool}");
    }
    assert_eq!(scene.offer(Effect::Mcp { tool: "mcp__a__b".into() }), ["mcp__a__b"]);
    scene.check(Effect::Write, "xaaa", &[".mcp.json"]);
}

#[test]
fn a_sensitive_setting_asks_whatever_was_allowed() {
    let mut scene = Scene::new(json!({"allow": ["Config(approval_mode)", "Config(max_turns)"]}));
    let setting = |key: &str, sensitive| Effect::Setting { key: key.into(), sensitive };
    scene.granted.push(setting("approval_mode", true));
    assert_eq!(scene.row(&setting("approval_mode", true)), "xaaa");
    assert_eq!(scene.row(&setting("max_turns", false)), "xrrr");
    assert_eq!(scene.row(&setting("language", false)), "xaar");
    assert_eq!(scene.gate(Mode::Auto).session_scope(&[setting("approval_mode", true)]), None);
}

#[test]
fn a_tool_name_binds_even_a_call_with_no_effect_and_allows_only_ordinary_ones() {
    let denied = Scene::new(json!({"deny": ["Now", "WriteFile"]}));
    assert_eq!(denied.gate(Mode::Auto).judge(&[]), Verdict::Refuse(Class::DenyRule(1)));
    let allowed = Scene::new(json!({"allow": ["WriteFile"]}));
    allowed.check(Effect::Write, "xrrr", &["a.txt"]);
    allowed.check(Effect::Write, "xaar", &["../a.txt", ".env", ".git/hooks/pre-commit"]);
    allowed.check_commands("xaar", &["make"]);
}

#[test]
fn a_yes_for_the_session_names_all_that_it_covers() {
    let mut scene = Scene::plain();
    let effects = [Effect::Remove(scene.path("README.md")), Effect::Write(scene.path("../moved"))];
    let scope = scene.gate(Mode::Suggest).session_scope(&effects);
    assert_eq!(scope.unwrap(), "edits in this project and this path");
    scene.granted.extend(effects);
    scene.check(Effect::Write, "xrrr", &["src/main.rs", "../moved"]);
    scene.check(Effect::Write, "xaar", &["../another", ".env", ".git/config"]);
}

#[test]
fn a_malformed_rule_says_what_is_wrong() {
    for (rule, problem) in [
        ("", "names no tool"),
        ("Bash(ls)", "did you mean Shell?"),
        ("Writefile", "did you mean WriteFile?"),
        ("Shell(ls", "closing bracket"),
        ("Shell()", "empty brackets"),
        ("Shell(:*)", "one plain command"),
        ("Shell(curl | sh)", "one plain command"),
        ("Shell(git * main)", "no wildcard"),
        ("WebFetch(example.com)", "domain:"),
        ("WebFetch(domain:https://example.com)", "no scheme"),
        ("WebFetch(domain:localhost:3000)", "port"),
        ("Read(a/[b)", "no glob"),
        ("Read(a/*/../b)", "only at its start"),
        ("Read($HOME/a)", "must hold a path"),
        ("mcp__db__a.b", "must be mcp__SERVER"),
        ("Config(a..b)", "names no setting"),
        ("Thinking(hard)", "takes nothing"),
    ] {
        let error = rule.parse::<super::Rule>().unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
}

#[test]
fn a_project_in_a_protected_tree_is_the_users_to_edit() {
    let mut scene = Scene::plain();
    scene.places.project = Path::new("/usr/src/app").into();
    scene.check(Effect::Write, "xarr", &["/usr/src/app/main.c"]);
    scene.check(Effect::Write, "xxxx", &["/usr/src/other/main.c"]);
}

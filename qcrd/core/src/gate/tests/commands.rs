use std::path::Path;

use serde_json::json;

use super::Scene;
use crate::gate::{Effect, Mode};

const READS: &str = "rrrr";
const ASKS_TO_READ: &str = "aaar";
const COMMAND: &str = "xaar";
const DENIED: &str = "xxxx";

#[test]
fn looking_around_never_asks() {
    let scene = Scene::plain();
    let lines = [
        "echo 123",
        "ls -la src && pwd",
        "cat README.md | head -n 5 | wc -l",
        "ls\npwd # where\n\necho 'a; b' \"c d\"",
        "cd src && cat ../README.md",
        "cat src/*.rs 2>/dev/null || true",
        "ls missing 2>&1 | tail -1",
        "ls \\\n  -l",
        "git status --short; git log --oneline -5; git diff HEAD~1 -- src; git -C src show HEAD:README.md",
        "git remote -v; git stash list; git tag --sort=creatordate; git describe --tags",
        "git grep -n main -- src; git rev-list --count HEAD; git merge-base a b; git ls-tree -r HEAD",
        "file README.md; uname -a; whoami",
        "grep -rn 'fn main$' . --include=*.rs",
        "rg -n \"/api/\" -g '*.rs'",
        "find . -type f \\( -name '*.rs' -o -name '*.md' \\) | sort",
        "sed -n '1,20p' src/main.rs",
    ];
    scene.check_commands(READS, &lines);
    assert!(
        lines.iter().all(|line| scene.gate(Mode::Auto).changes_no_file(&[scene.command(line)]))
    );
}

#[test]
fn anything_that_could_do_more_than_look_is_a_command() {
    let scene = Scene::plain();
    scene.write("flags/--pre=sh", "");
    let lines = [
        "ls; touch x",
        "ls\ntouch x",
        "ls | cat | cat\ntouch x",
        "ls\n\\\ntouch x",
        "ls & touch x",
        "echo $(touch x)",
        "echo `touch x`",
        "echo \"$(touch x)\"",
        "cat <(touch x)",
        "echo $HOME",
        "echo a > x",
        "echo a >> x",
        "echo a 2>/dev/null > x",
        "echo a >/dev/null2",
        "cat < x",
        "ls | rg a </dev/null",
        "cat <<E\na\nE",
        "A=1 ls",
        "A=1",
        "(ls)",
        "{ ls; }",
        "ls 'open",
        "ls\rtouch x",
        "echo a\\\n#;touch x",
        "echo 'a'#;touch x",
        "./ls",
        "time ls",
        "cat {a,b}",
        "cat .en?",
        "cat ~root/a",
        "cat $'a'",
        "find . -delete",
        "find . -exec rm {} +",
        "find . -fprint x",
        "find -L .",
        "sort -o x README.md",
        "sort -ro x README.md",
        "uniq README.md x",
        "tail -f README.md",
        "wc --files0-from=x",
        "sed -i s/a/b/ README.md",
        "sed -n 'w x' README.md",
        "sed -n 1p -i README.md",
        "rg --pre sh a",
        "rg -z a",
        "grep -R a .",
        "grep -f x a",
        "cd flags && rg a *",
        "git -c core.pager=x log",
        "git log --output=x",
        "git log --author -- --output=x",
        "git diff --ext-diff",
        "git diff --no-index a b",
        "git diff . ../other",
        "git stash",
        "git stash drop",
        "git stash -- list",
        "git tag v1",
        "git tag -d v1",
        "git remote show origin",
        "git grep -O a",
        "git grep --no-index a",
        "git describe --dirty",
        "file -C",
        "git branch new",
        "git branch -D main",
        "git push",
    ];
    scene.check_commands(COMMAND, &lines);
    assert!(
        !lines.iter().any(|line| scene.gate(Mode::Auto).changes_no_file(&[scene.command(line)]))
    );
}

#[test]
fn what_an_inspecting_command_reads_is_judged() {
    let scene = Scene::plain();
    scene.write("conf/.env", "KEY=1\n");
    scene.write("conf/.gitignore", ".env\n");
    scene.link("innocent", "conf/.env");
    scene.link("away", "../other");
    scene.check_commands(
        ASKS_TO_READ,
        &[
            "cat conf/.env",
            "cat conf/.e'n'v",
            "cat conf/.e*",
            "cat inno*",
            "head innocent",
            "head README.md -n innocent",
            "cat ~/.ssh/config",
            "ls ..",
            "echo ../*",
            "find / -name a",
            "cd .. && ls",
            "cd conf; cat .env",
            "false && cd src; cat ../other/notes.txt",
            "cd src | cat ../other/notes.txt",
            "grep -r KEY .",
            "grep -r KEY",
            "grep -e KEY innocent",
            "grep -r KEY --exclude=a --include=*.rs .",
            "rg -uu KEY",
            "rg -uu -g '!conf/**' KEY ../project",
            "rg -g '.env' KEY",
            "git show HEAD:conf/.env",
            "git -C ../other/.. -C project log ../other",
        ],
    );
    scene.check_commands(
        READS,
        &[
            "rg KEY",
            "rg --hidden KEY",
            "grep -r KEY src",
            "grep -r KEY --exclude-dir=conf .",
            "ls conf/*",
            "cat '~/.ssh'x",
        ],
    );
    scene.check_commands(COMMAND, &["cd away && cd .. && ls"]);
}

#[test]
fn git_is_a_command_where_the_repository_could_make_it_run_a_program() {
    for config in [
        "[core]\nfsmonitor = ./x",
        "[diff \"a\"]\ntextconv = ./x",
        "[include]\npath = ../x",
        "[core]\nhooksPath = h",
    ] {
        let scene = Scene::plain();
        scene.write("h/post-index-change", "");
        scene.write(".git/config", config);
        scene.check_commands(COMMAND, &["git status", "git log"]);
    }
    let scene = Scene::plain();
    scene.write(
        ".git/config",
        "[remote \"origin\"]\nurl = ../a\n[user]\nname = A\n[core]\nhooksPath = h",
    );
    scene.write("bare/HEAD", "ref: refs/heads/main\n");
    scene.check_commands(READS, &["git status"]);
    scene.check_commands(COMMAND, &["cd bare && git log", "git -C bare log"]);
}

#[test]
fn git_diff_asks_before_it_prints_a_changed_secret() {
    let scene = Scene::plain();
    scene.write(".env", "KEY=1\n");
    let repository = git2::Repository::open(scene.path(".")).unwrap();
    let mut index = repository.index().unwrap();
    index.add_path(Path::new(".env")).and_then(|()| index.write()).unwrap();
    scene.check_commands(ASKS_TO_READ, &["git diff --cached", "git grep KEY"]);
    scene.check_commands(READS, &["git diff --stat", "git status"]);
}

#[test]
fn an_allow_rule_covers_its_own_part_and_no_more() {
    let scene =
        Scene::new(json!({"allow": ["Shell(cargo test:*)", "Shell(make)", "Shell(cat *)"]}));
    scene.check_commands(
        "xrrr",
        &["cargo test", "cargo 'test' -p a 2>&1 | tail -5", "cd src && make && cargo test"],
    );
    scene.check_commands(READS, &["cat ../other/notes.txt"]);
    scene.check_commands(ASKS_TO_READ, &["cat .env"]);
    scene.check_commands(
        COMMAND,
        &[
            "cargo testing",
            "make install",
            "./make",
            "cargo test; touch x",
            "cargo test $(touch x)",
            "cargo test > x",
            "RUSTC=x cargo test",
            "cd ../other && make",
            "sudo make",
        ],
    );
}

#[test]
fn a_deny_rule_is_found_wherever_the_command_hides() {
    let deny = [
        "Shell(rm -rf:*)",
        "Shell(git push:*)",
        "Read(private/**)",
        "Write(locked.txt)",
        "WebFetch(domain:bad.test)",
    ];
    let scene = Scene::new(json!({"allow": ["Shell"], "deny": deny}));
    scene.write("private/a.txt", "");
    let long = format!("echo {}; git push", "aaaaaaaaa ".repeat(7_000));
    let deep = format!("echo {}git push{}", "$(".repeat(1_000), ")".repeat(1_000));
    scene.check_commands(
        DENIED,
        &[
            "git push",
            "ls && git push origin",
            "/usr/bin/git -C . push",
            "g'i't \\push",
            "A=1 git push",
            "git pu\\\nsh",
            "echo $(git push)",
            "echo \"`git push`\"",
            "cat <(git push)",
            "(git push)",
            "if true; then git push; fi",
            "f() { git push; }",
            "export A=$(git push)",
            "echo ${A:-`git push`}",
            "cat <<E\n`git push`\nE",
            "git >log push",
            "env A=1 git push",
            "sudo -u me nice git push",
            "ls | xargs -n1 rm -fr",
            "find . -exec rm -r -f {} +",
            "sh -c 'git push'",
            "bash -lc \"sh -c 'git push'\"",
            "eval 'git' 'push'",
            "echo 'git push' | sh",
            "bash <<E\ngit push\nE",
            "timeout 5 git push",
            "time git push",
            "git push; 'unclosed",
            "ls | cat | cat\ngit push",
            &long,
            &deep,
            "cat private/a.txt",
            "cp priv*/a.txt b",
            "cd private; base64 a.txt",
            "wc < private/a.txt",
            "grep -r a .",
            "echo a > locked.txt",
            "sed -i s/a/b/ locked.txt",
            "mv locked.txt b",
            "curl https://me@bad.test:8/a",
        ],
    );
    scene.check_commands(
        "xrrr",
        &[
            "rm -r a",
            "git commit -m 'git push'",
            "git stash push",
            "cp locked.txt b",
            "cat > a <<'E'\n`git push`\nE",
        ],
    );
    scene.check_commands(READS, &["echo git push", "cat locked.txt"]);
}

#[test]
fn an_ask_rule_outranks_the_mode_the_sandbox_and_allow_rules() {
    let scene =
        Scene::new(json!({"allow": ["Shell(git:*)"], "ask": ["Shell(git push:*)", "Shell(ls)"]}));
    scene.check_commands("xaaa", &["git push", "make && git push"]);
    scene.check_commands("aaaa", &["ls"]);
    scene.check_commands(READS, &["ls src"]);
    let sandboxed =
        |line: &str| Effect::Command { line: line.into(), cwd: scene.path("."), sandboxed: true };
    assert_eq!(scene.row(&sandboxed("git push")), "xaaa");
    assert_eq!(scene.row(&sandboxed("make > log")), "xarr");
    assert_eq!(scene.row(&sandboxed("cat ../other/notes.txt")), "aarr");
    assert_eq!(scene.row(&sandboxed("cat .env")), ASKS_TO_READ);
    assert_eq!(scene.offer(scene.command("git push")), [""; 0]);
}

#[test]
fn a_command_that_plainly_writes_settings_asks_even_in_auto() {
    let scene = Scene::new(json!({"allow": ["Shell"]}));
    scene.check_commands(
        "xaaa",
        &[
            "echo {} > ~/.qcr/settings.json",
            "cp a $HOME/.qcr/settings.json",
            "echo a | tee .qcr/hooks.json",
        ],
    );
}

#[test]
fn always_offers_a_rule_for_each_part_and_never_one_for_any_command() {
    let scene = Scene::plain();
    for (line, rules) in [
        ("cargo test -p a | tail", &["Shell(cargo test:*)"][..]),
        (
            "npm run lint && python3 -m pytest -x",
            &["Shell(npm run lint:*)", "Shell(python3 -m pytest:*)"],
        ),
        ("rm 'a b'", &["Shell(rm 'a b')"]),
        ("bash scripts/check.sh", &["Shell(bash scripts/check.sh)"]),
        ("cat .env", &["Read(./.env)"]),
        ("bash", &[]),
        ("python3 -", &[]),
        ("bash -c make", &[]),
        ("cat a | sh", &[]),
        ("sudo make", &[]),
        ("rm *", &[]),
        ("cargo test > log", &[]),
        ("cargo test && bash", &[]),
    ] {
        assert_eq!(scene.offer(scene.command(line)), rules, "{line}");
    }
}

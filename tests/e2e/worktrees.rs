//! Sessions in worktrees of their own, with real git as the judge.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Finished, Gate, Reply, Running, World, eventually};

struct Session<'a> {
    world: &'a World,
    id: String,
    path: PathBuf,
}

impl<'a> Session<'a> {
    /// Runs a turn with these calls in a new worktree.
    fn with(world: &'a World, calls: impl IntoIterator<Item = Reply>) -> Self {
        world.model.script(calls.into_iter().chain([Reply::text("Done.")]));
        world.qcr(&["--worktree", "-p", "do the work"]).ok();
        Self::latest(world)
    }

    fn latest(world: &'a World) -> Self {
        let listed = &world.qcr(&["session", "worktrees", "--json"]).json()[0];
        let [id, path] = ["id", "path"].map(|key| listed[key].as_str().unwrap());
        Self { world, id: id.into(), path: path.into() }
    }

    fn running(world: &'a World, line: &str) -> Self {
        Self::with(world, [Reply::shell(line)])
    }

    fn qcr(&self, command: &str, more: &[&str]) -> Finished {
        self.world.qcr(&[&["session", command, &self.id], more].concat())
    }

    fn sh(&self, line: &str) -> String {
        sh(self.world, &format!("cd '{}'; {line}", self.path.display()))
    }
}

/// Runs a line as the user would. Only this git knows a name and an address.
#[track_caller]
fn sh(world: &World, line: &str) -> String {
    let line = format!(
        "git() {{ command git -c user.name=U -c user.email=u@example.com \"$@\"; }}; {line}"
    );
    Running::start(world.program("sh").args(["-ec", &line])).finish().ok()
}

fn committed(world: World) -> World {
    sh(&world, "mkdir src; seq 9 >a; echo b >b; echo c >src/c; echo '*.log' >.gitignore");
    sh(&world, "git add -A; git commit -qm first");
    world
}

fn world() -> World {
    committed(World::new())
}

/// All that the user could lose in their checkout.
fn state(world: &World) -> String {
    sh(
        world,
        "git rev-parse HEAD; git status --short --ignored; git diff; git diff --cached; \
        git stash list; git ls-files -o | xargs -r cat; ls .git | grep MERGE || true",
    )
}

fn write(path: impl Into<Value>, content: &str) -> Reply {
    Reply::call("WriteFile", json!({"path": path.into(), "content": content}))
}

#[test]
fn work_stays_apart_until_it_is_merged_and_can_be_merged_again() {
    let world = world();
    let session = Session::with(
        &world,
        [write("new", "new\n"), Reply::shell("echo 10 >>a; rm b; echo x >x.log")],
    );
    assert_eq!(sh(&world, "git status --short; grep -rl '^10$' . || true"), "");
    assert_eq!(session.qcr("diff", &["--names"]).ok(), "changed a\ndeleted b\nadded new\n");
    assert!(session.qcr("diff", &[]).ok().contains(" 9\n+10\n"));

    assert_eq!(session.qcr("merge", &[]).ok(), "merged a\nmerged b\nmerged new\n");
    assert_eq!(
        sh(&world, "git status --short --ignored; git log -1 --format='%an: %s'"),
        "qcr: do the work\n"
    );
    assert!(world.exists("new") && !world.exists("b"));
    assert_eq!(session.qcr("merge", &["--json"]).json()["outcome"], "up_to_date");
    assert_eq!(session.qcr("diff", &[]).ok(), "");

    sh(&world, "sed -i s/^1$/one/ a; git commit -qam home");
    session.sh("echo 11 >>a");
    session.qcr("merge", &["-m", "Count on"]).ok();
    assert_eq!(
        sh(&world, "head -1 a; tail -1 a; git log -1 --format=%s HEAD^2"),
        "one\n11\nCount on\n"
    );
    session.sh("rm x.log");
    session.qcr("delete", &[]).ok();
    assert_eq!(
        sh(&world, "git branch; git worktree list | wc -l; git fsck --no-dangling"),
        "* main\n1\n"
    );
    assert!(!session.path.parent().unwrap().exists());
}

#[test]
fn a_conflict_is_named_and_leaves_both_sides_whole() {
    let world = world();
    let session = Session::running(&world, "echo theirs >b; echo fine >new");
    sh(&world, "echo ours >b; git commit -qam ours; echo staged >>a; git add a");
    let before = state(&world);
    let merged = session.qcr("merge", &[]).exits(1);
    assert_eq!(merged.stdout, "conflict in b\n");
    assert!(merged.stderr.contains("`git merge main`"));
    assert_eq!((state(&world), session.sh("cat b new")), (before, "theirs\nfine\n".into()));

    session.sh("git merge main || true");
    session.qcr("merge", &[]).fails_with(1, &["unfinished"]);
    session.sh("echo both >b; git commit -qam resolved");
    session.qcr("merge", &[]).ok();
    assert_eq!(world.read("b"), "both\n");
}

#[test]
fn the_users_own_changes_survive_a_merge() {
    let world = world();
    let session = Session::running(
        &world,
        "rm -r b src; mkdir b; echo 1 >'b/[a]*'; echo file >src; ln -s a link; chmod +x src",
    );
    sh(
        &world,
        "echo stashed >>a; git stash -q; echo staged >>a; git add a; echo unstaged >>a; echo u >u; echo i >i.log",
    );
    let without_head = |state: String| state.split_once('\n').unwrap().1.to_owned();
    let before = without_head(state(&world));
    session.qcr("merge", &[]).ok();
    assert_eq!(without_head(state(&world)), before);
    assert_eq!(sh(&world, "cat b/* src; readlink link; test -x src"), "1\nfile\na\n");
}

#[test]
fn nothing_is_merged_over_what_is_not_committed() {
    let world = world();
    let session = Session::running(
        &world,
        "echo 10 >>a; echo n >new; mkdir d; echo n >d/n; echo n >n.log; git add -f n.log; rm -r src; echo n >src",
    );
    for (change, file) in [
        ("echo mine >a", "(a)"),
        ("echo mine >a; git add a; seq 9 >a", "(a)"),
        ("git update-index --assume-unchanged a; echo mine >a", "(a)"),
        ("rm a", "(a)"),
        ("chmod +x a", "(a)"),
        ("echo mine >new", "(new)"),
        ("echo mine >n.log", "(n.log)"),
        ("echo mine >d", "(d/n)"),
        ("echo mine >src/mine.log", "(src)"),
    ] {
        sh(&world, change);
        let before = state(&world);
        session.qcr("merge", &[]).fails_with(1, &["in the way", file]);
        assert_eq!(state(&world), before, "{change}");
        sh(
            &world,
            "git update-index --no-assume-unchanged a; git reset -q --hard; git clean -qfdx",
        );
    }
    session.qcr("merge", &[]).ok();
}

#[test]
fn unmerged_work_is_deleted_only_by_force() {
    let world = world();
    let session = Session::running(&world, "echo new >new");
    session.qcr("delete", &[]).fails_with(1, &["not merged", "--force"]);
    session.sh("git switch -q --detach; git add new; git commit -qm new");
    session.qcr("delete", &[]).fails_with(1, &["not merged"]);

    // A fork works in the same worktree, and so inherits it.
    let fork = session.qcr("fork", &[]).ok().trim().to_owned();
    session.qcr("delete", &[]).ok();
    world.qcr(&["session", "delete", &fork]).fails_with(1, &["not merged"]);
    world.qcr(&["session", "delete", &fork, "--force"]).ok();
    assert!(!session.path.exists() && world.sessions().is_empty());
    assert_eq!(sh(&world, "git branch"), "* main\n");
}

#[test]
fn a_worktree_deleted_by_hand_keeps_its_commits_and_comes_back() {
    let world = world();
    let session = Session::running(&world, "echo new >new");
    session.sh("git add new; git commit -qm new");
    fs::remove_dir_all(&session.path).unwrap();
    Session::with(&world, []);
    session.qcr("delete", &[]).fails_with(1, &["not merged"]);
    assert_eq!(session.qcr("diff", &["--names"]).ok(), "added new\n");
    assert_eq!(session.qcr("merge", &[]).ok(), "merged new\n");

    world.model.script([Reply::shell("cp new copy"), Reply::text("Done.")]);
    assert!(session.qcr("resume", &["go on"]).exits(0).stderr.contains("is back"));
    assert_eq!(session.qcr("merge", &[]).ok(), "merged copy\n");
    session.qcr("delete", &[]).ok();
}

#[test]
fn no_other_directory_is_merged_in_the_worktrees_place() {
    let world = world();
    let elsewhere = world.write(world.root.join("elsewhere/private"), "x").with_file_name(".git");
    let session = Session::with(&world, []);
    session.sh(&format!("echo {} >$(git rev-parse --git-dir)/gitdir", elsewhere.display()));
    session.qcr("merge", &[]).fails_with(1, &["not in a git checkout"]);
    session.qcr("delete", &[]).fails_with(1, &["--force"]);
    assert!(!world.exists("private"));
}

#[test]
fn a_start_that_cannot_work_says_why_and_leaves_nothing() {
    let world = World::new();
    let start = |more: &[&str]| world.qcr(&[&["--worktree", "-p", "hi"], more].concat());
    start(&[]).fails_with(1, &["no commits yet"]);
    sh(&world, "git commit -q --allow-empty -m first");
    start(&["--provider", "nonesuch"]).fails_with(1, &["nonesuch"]);
    assert_eq!(
        sh(&world, "git branch; git worktree list | wc -l; ls $QCR_HOME/worktrees"),
        "* main\n1\n"
    );
    start(&["--ephemeral"]).exits(2);
    sh(&world, "rm -r .git");
    start(&[]).fails_with(1, &["not in a git checkout"]);
    assert!(world.sessions().is_empty());

    world.model.script([Reply::text("Hello.")]);
    world.qcr(&["-p", "plain"]).ok();
    world.qcr(&["session", "merge", "plain"]).fails_with(1, &["has no worktree"]);
}

#[test]
fn another_branch_at_home_must_be_named() {
    let world = world();
    let session = Session::running(&world, "echo new >new");
    sh(&world, "git switch -qc other");
    session.qcr("merge", &[]).fails_with(1, &["started from main", "--into other"]);
    session.qcr("merge", &["--into", "main"]).fails_with(1, &["is on other"]);
    session.qcr("merge", &["--into", "other"]).ok();
    assert_eq!(sh(&world, "git diff --name-only main other"), "new\n");

    sh(&world, "git switch -q --detach");
    Session::running(&world, "echo more >more").qcr("merge", &[]).ok();
    assert_eq!(sh(&world, "git diff --name-only other HEAD; git status --short"), "more\n");
}

#[test]
fn a_session_keeps_its_subdirectory_and_may_start_in_another_worktree() {
    let world = world();
    let outer = Session::with(&world, []);
    world.model.script([write("here", "x"), Reply::text("Done.")]);
    let mut start = world.command(&["-w", "-p", "inner"]);
    Running::start(start.current_dir(outer.path.join("src"))).finish().ok();
    let inner = Session::latest(&world);
    assert_eq!(inner.qcr("merge", &[]).ok(), "merged src/here\n");
    assert!(outer.path.join("src/here").exists() && !world.exists("src/here"));
    assert_eq!(
        world.qcr(&["session", "list", "--project", "--json"]).json().as_array().unwrap().len(),
        2
    );

    outer.qcr("merge", &[]).ok();
    outer.qcr("delete", &[]).ok();
    inner.sh("echo later >later");
    inner.qcr("merge", &[]).ok();
    assert!(world.exists("src/here") && world.exists("later"));
}

#[test]
fn filtered_files_and_submodules_are_left_to_git() {
    let world = world();
    sh(
        &world,
        "git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'; \
        echo '*.enc filter=rot' >.gitattributes; echo plain >x.enc; \
        git init -q lib; git -C lib commit -q --allow-empty -m lib; git add -A 2>&1; git commit -qm more",
    );
    let session = Session::running(&world, "echo new >new");
    assert_eq!(session.qcr("merge", &[]).ok(), "merged new\n");
    assert_eq!(sh(&world, "cat x.enc; git status --short; git ls-files lib"), "plain\nlib\n");

    let before = state(&world);
    session.sh("echo secret >y.enc; git init -q nested; touch nested/file");
    session.qcr("merge", &[]).fails_with(1, &["nested", "y.enc", "`git merge`"]);
    session.sh("rm -rf nested; git add y.enc; git commit -qm secret");
    session.qcr("merge", &[]).fails_with(1, &["y.enc"]);
    assert_eq!(state(&world), before);
}

#[test]
fn a_session_at_work_is_merged_only_on_request_and_goes_on() {
    let (world, gate) = (world(), Gate::default());
    let held = Reply::stream().wait(&gate).say("Done.").finish("stop");
    world.model.script([write("new", "new"), held]);
    world.qcr(&["-w", "-p", "go", "--detach"]).ok();
    let session = Session::latest(&world);
    world.model.request(1);
    session.qcr("merge", &[]).fails_with(1, &["at work", "--now"]);
    session.qcr("delete", &["--force"]).fails_with(1, &["still has work"]);
    assert_eq!(session.qcr("merge", &["--now"]).ok(), "merged new\n");
    gate.open();
    session.qcr("wait", &[]).ok();
}

#[test]
fn the_projects_settings_trust_and_records_carry_over() {
    let world = committed(World::asking());
    let rules = json!({"permissions": {"allow": ["WriteFile(**)"], "deny": ["ReadFile(b)"]}});
    world.write(".qcr/settings.json", rules.to_string());
    world.write(".qcr/QCR.md", "Remember the milk.");
    world.qcr(&["trust", "--yes"]).ok();
    let calls = [
        write("new", "needle"),
        Reply::call("ReadFile", json!({"path": "b"})),
        Reply::call("Grep", json!({"pattern": "needle"})),
        write(world.project.join("new").to_str().unwrap(), "x"),
    ];
    world.model.script(calls.into_iter().chain([Reply::text("Done.")]));
    world.qcr(&["-w", "-p", "go"]).exits(3);
    let (session, request) = (Session::latest(&world), world.model.last_request());
    assert!(request.said_by("system").concat().contains("Remember the milk."));
    let results = request.tool_results();
    assert!(results[1].contains("Refused") && results[2].contains("new"), "{results:?}");
    assert!(session.path.join("new").exists() && !world.exists("new"));

    let usage = world.qcr(&["usage", "--project", "--by", "project", "--json"]).ok();
    assert!(usage.contains(world.project.to_str().unwrap()), "{usage}");
    assert_eq!(world.sessions()[0]["project"], world.project.to_str().unwrap());
    world.model.script([write("more", "x"), Reply::text("Done.")]);
    world.qcr(&["--continue", "-p", "more"]).ok();
    assert!(session.path.join("more").exists());
    session.qcr("undo", &[]).ok();
    assert!(!session.path.join("more").exists() && session.path.join("new").exists());
}

#[test]
fn a_new_rule_of_the_project_reaches_a_waiting_worktree() {
    let world = committed(World::asking());
    world.model.script([Reply::shell("touch new"), Reply::text("Done.")]);
    world.qcr(&["-w", "-p", "go", "--detach"]).ok();
    world.question();
    world.qcr(&["config", "set", "--project", "permissions.deny", r#"["Shell(touch:*)"]"#]).ok();
    eventually("the call is refused", || (world.model.requests().len() == 2).then_some(()));
    assert!(world.model.last_request().tool_results()[0].contains("Refused"));
}

#[test]
#[cfg(target_os = "linux")]
fn the_sandbox_lets_a_worktree_commit_and_keeps_it_from_home() {
    let world = committed(World::new().with("QCR_APPROVAL_MODE", "workspace"));
    if !world.can_run("bwrap --unshare-all --ro-bind / / --proc /proc true") {
        return;
    }
    world.write(".env", "KEY=hunter2");
    let home = world.project.display();
    let session = Session::with(
        &world,
        [
            Reply::shell(
                "echo new >new; git add -A && git -c user.name=A -c user.email=a@example.com commit -qm Inside",
            ),
            Reply::shell(&format!(
                "echo x >{home}/a; cat {home}/.env; ls $QCR_HOME/qcr.db; echo x >../.qcr-project"
            )),
        ],
    );
    let results = world.model.last_request().tool_results();
    assert!(!results[1].contains("hunter2") && results[1].contains("cannot access"), "{results:?}");
    assert_eq!(session.qcr("merge", &[]).ok(), "merged new\n");
    assert_eq!(sh(&world, "git log -1 --format=%s; git status --short"), "Inside\n?? .env\n");
    assert_eq!(world.sessions()[0]["project"], home.to_string());
}

#[test]
fn a_merge_that_was_cut_off_is_taken_back_around_the_users_edits() {
    let world = world();
    let session = Session::running(&world, "seq 20 >a; echo theirs >b; echo new >new; rm src/c");
    let to = session.sh("git add -A; git commit -qm work; git rev-parse HEAD");
    let from = sh(&world, "git rev-parse HEAD");
    world.qcr(&["daemon", "stop"]).ok();
    let action =
        json!({"advance": {"checkout": world.project, "from": from.trim(), "to": to.trim()}});
    let step = json!({"began_at": qcr_core::event::now(), "action": action});
    world.database().execute("UPDATE worktrees SET step = ?", [step.to_string()]).unwrap();
    sh(
        &world,
        "seq 12 >a; echo mine >b; : >new; rm -r src; touch .git/index.lock .git/refs/heads/main.lock",
    );

    world.qcr(&["daemon", "start"]).ok();
    let status = || sh(&world, "git --no-optional-locks status --short");
    eventually("the merge is taken back", || (status() == " M b\n").then_some(()));
    session.qcr("merge", &[]).fails_with(1, &["in the way", "(b)"]);
    sh(&world, "git checkout b");
    session.qcr("merge", &[]).ok();
    assert_eq!((status(), sh(&world, "git rev-parse HEAD")), (String::new(), to));
}

#[test]
fn making_merging_and_removing_survive_a_kill_half_way() {
    let world = world();
    sh(
        &world,
        "mkdir many; for n in $(seq 400); do echo $n >many/$n; done; git add -A; git commit -qm many",
    );
    world.qcr(&["daemon", "start"]).ok();
    // The client brings the daemon back and repeats its call.
    let cut_off = |args: &[&str], has_begun: &dyn Fn() -> bool| {
        let (daemon, client) = (world.daemon_pid(), world.spawn(args));
        let began = std::time::Instant::now();
        while !has_begun() {
            assert!(began.elapsed().as_secs() < 60, "{args:?} never began");
            std::thread::yield_now();
        }
        crate::support::signal(daemon, rustix::process::Signal::KILL);
        client.finish()
    };
    world.model.respond(|_| Some(Reply::text("Done.")));
    cut_off(&["-w", "-p", "go"], &|| world.exists(".git/worktrees")).ok();
    let session = Session::latest(&world);
    assert_eq!(session.sh("git status --short; ls many | wc -l"), "400\n");

    session.sh("echo first >0; sed -i s/$/x/ many/*");
    cut_off(&["session", "merge", &session.id], &|| world.exists("0")).ok();
    assert_eq!(
        sh(&world, "git status --short; git log --oneline | wc -l; cat many/* | grep -c x"),
        "3\n400\n"
    );

    let is_thinned = || fs::read_dir(session.path.join("many")).map_or(0, Iterator::count) < 400;
    cut_off(&["session", "delete", &session.id], &is_thinned);
    assert!(world.sessions().is_empty());
    assert_eq!(
        sh(
            &world,
            "git branch; find .git -name '*.lock'; ls $QCR_HOME/worktrees; git fsck --no-dangling"
        ),
        "* main\n"
    );
}

#[test]
fn files_that_a_sparse_checkout_leaves_out_are_not_merged_as_deleted() {
    let world = world();
    let line = "git update-index --skip-worktree src/c; rm src/c b; echo new >d";
    let session = Session::running(&world, line);
    let diff = session.qcr("diff", &[]).ok();
    assert!(diff.contains("+new") && !diff.contains("src/c"), "{diff}");
    session.qcr("merge", &[]).ok();
    assert_eq!(sh(&world, "git diff --name-status HEAD^"), "D\tb\nA\td\n");
}

#[test]
fn an_index_that_only_git_can_read_is_named_with_the_way_out() {
    let world = world();
    let session = Session::running(&world, "echo new >d");
    sh(&world, "git update-index --split-index");
    session.qcr("merge", &[]).fails_with(1, &["--no-split-index"]);
    sh(&world, "git update-index --no-split-index");
    session.qcr("merge", &[]).ok();
}

#[test]
fn work_is_merged_in_a_repository_whose_references_are_in_a_reftable() {
    let world = World::new();
    // Before 2.45, git ignores the variable and this tests the usual format.
    sh(&world, "rm -rf .git; GIT_DEFAULT_REF_FORMAT=reftable git init -q");
    let world = committed(world);
    let session = Session::running(&world, "echo new >d");
    session.qcr("merge", &[]).ok();
    session.qcr("delete", &[]).ok();
    assert_eq!(
        sh(&world, "git show HEAD:d; git status --short; git branch --list 'qcr-*'"),
        "new\n"
    );
}

#[test]
fn ignored_files_that_are_nowhere_else_are_deleted_only_by_force() {
    let world = world();
    sh(&world, "printf '%s\\n' .env notes/ target/ '*.pyc' >>.git/info/exclude; echo A=1 >.env");
    let session = Session::with(&world, []);
    session.sh("mkdir -p target notes/empty; touch target/app src/c.pyc; echo A=1 >.env");
    for (change, file, back) in [
        ("echo A=2 >.env", "(.env)", "echo A=1 >.env"),
        ("echo mine >notes/todo", "(notes/todo)", "rm notes/todo"),
        ("mkdir new; echo mine >new/a.log", "(new/a.log)", "rm -r new"),
    ] {
        session.sh(change);
        session.qcr("delete", &[]).fails_with(1, &["ignored files", file, "--force"]);
        session.sh(back);
    }
    session.qcr("delete", &[]).ok();
    let session = Session::running(&world, "echo mine >a.log");
    session.qcr("delete", &["--force"]).ok();
    assert!(!session.path.exists());
}

#[test]
fn a_deny_rule_holds_for_its_path_in_every_checkout() {
    let world = world();
    world.write("private/notes", "hunter2");
    let at_home = |name: &str| world.project.join(name).display().to_string();
    let deny =
        ["Read(private/**)".into(), "Read(src/c)".into(), format!("Write({})", at_home("made"))];
    world.settings(&json!({"permissions": {"deny": deny}}));
    let read = |path: &str| Reply::call("ReadFile", json!({ "path": path }));
    let calls = [
        read(&at_home("private/notes")),
        Reply::shell(&format!("cat {}", at_home("private/notes"))),
        read("src/c"),
        write("made/new", "new"),
        read(&at_home("a")),
        write("new", "new"),
    ];
    let session = Session::with(&world, calls);
    let results = world.model.last_request().tool_results();
    let refused: Vec<_> = results.iter().map(|result| result.starts_with("Refused")).collect();
    assert_eq!(refused, [true, true, true, true, false, false], "{results:?}");
    let copy = ("ReadFile", json!({"path": session.path.join("src/c")}));
    assert!(world.try_tools(&[], [copy])[0].starts_with("Refused"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_sandboxed_worktree_moves_its_own_branch_and_nothing_of_the_homes() {
    let world = committed(World::new().with("QCR_APPROVAL_MODE", "workspace"));
    if !world.can_run("bwrap --unshare-all --ro-bind / / --proc /proc true") {
        return;
    }
    world.write("private/notes", "hunter2");
    world.write("diary/monday", "hunter2");
    let settings =
        json!({"permissions": {"deny": ["Read(private/**)"]}, "sandbox": {"hidden": ["diary"]}});
    world.settings(&settings);
    sh(&world, "git config user.name A; git config user.email a@example.com; git branch other");
    let (session, home) = (Session::with(&world, []), world.project.display());
    // From a file, so that the sandbox has the say and not the gate.
    let run = |line: &str| {
        fs::write(session.path.join("try.log"), line).unwrap();
        world.model.script([Reply::shell("sh try.log"), Reply::text("Done.")]);
        session.qcr("resume", &["go on"]).ok();
        world.model.last_request().tool_results().pop().unwrap()
    };
    // With loose refs, and then with packed ones.
    for (name, pack) in [("one", "true"), ("two", "git pack-refs --all")] {
        sh(&world, &format!("echo {name} >>a; git commit -qam {name}; {pack}"));
        sh(&world, "echo staged >b; git add b");
        let commit = format!("touch {name}; git add -A; git commit -qm {name}");
        assert_eq!(
            run(&format!("{commit}; git merge -q --no-edit main; git status -s")),
            "[No output]"
        );
        let all = || (state(&world), sh(&world, "git for-each-ref; git symbolic-ref HEAD"));
        let before = all();
        let output = run(&format!(
            "git update-ref refs/heads/main HEAD; git branch -D other; git tag t; git pack-refs --all
            cd {home}; git reset -q; git switch -q other; touch .git/MERGE_HEAD
            cat b private/notes diary/monday"
        ));
        assert!(output.contains("staged") && !output.contains("hunter2"), "{output}");
        assert_eq!(all(), before);
        assert_eq!(session.qcr("merge", &[]).ok(), format!("merged {name}\n"));
        sh(&world, "git reset -q --hard");
    }
}

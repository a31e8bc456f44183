//! Keeping the disk in check: `qcr session prune`, and the limits on checkpoints and saved output.

use std::fs;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{Reply, World};

/// Makes all sessions that match an SQL condition 40 days older.
pub fn age(world: &World, condition: &str) {
    let sql = format!(
        "UPDATE sessions SET updated_at = updated_at - ?1,
             summary = json_set(summary, '$.updated_at', updated_at - ?1) WHERE {condition}"
    );
    world.database().execute(&sql, [40 * 86_400_000_i64]).unwrap();
}

fn prune(world: &World, flags: &[&str]) -> Value {
    world.qcr(&[&["session", "prune", "--json"], flags].concat()).json()
}

fn column<'a>(sessions: &'a Value, key: &str) -> Vec<&'a str> {
    sessions.as_array().unwrap().iter().map(|session| session[key].as_str().unwrap()).collect()
}

fn titles(world: &World) -> Vec<String> {
    let all = world.qcr(&["session", "list", "--all", "--json"]).json();
    let mut titles: Vec<_> = column(&all, "title").into_iter().map(String::from).collect();
    titles.sort();
    titles
}

fn bytes_under(world: &World, directory: &str) -> u64 {
    let du = world.program("du").arg("-sk").arg(world.qcr_home().join(directory)).output().unwrap();
    String::from_utf8(du.stdout).unwrap().split('\t').next().unwrap().parse::<u64>().unwrap() << 10
}

#[test]
fn only_old_sessions_that_nothing_depends_on_go_and_only_when_asked() {
    let world = World::new();
    let git = "git -c user.name=n -c user.email=n@example.com commit -qm first --allow-empty";
    assert!(world.program("sh").args(["-c", git]).status().unwrap().success());
    let turn = |args: &[&str], calls: Vec<Reply>| {
        world.model.script(calls.into_iter().chain([Reply::text("done")]));
        world.qcr(&[&["-p"], args].concat()).ok();
    };
    let task = Reply::call("Task", json!({"task": "child"}));
    turn(&["parent"], vec![task, Reply::shell("touch made; seq 30000"), Reply::text("found")]);
    turn(&["merged", "--worktree"], vec![]);
    turn(&["unmerged", "--worktree"], vec![Reply::shell("touch work")]);
    turn(&["scheduled"], vec![]);
    world.qcr(&["cron", "add", "1h", "look", "--resume", "scheduled"]).ok();
    turn(
        &["serving"],
        vec![Reply::call("Shell", json!({"command": "sleep 600", "run_in_background": true}))],
    );
    world
        .model
        .script([Reply::call("AskUser", json!({"question": "Which?", "options": ["a", "b"]}))]);
    world.detach("asking");
    world.question();
    age(&world, "true");
    turn(&["recent"], vec![]);
    let all = titles(&world);

    let asked = world.qcr(&["session", "prune"]).exits(1);
    assert!(asked.stdout.contains("parent") && asked.stderr.contains("--yes"), "{asked:?}");
    assert!(
        world.qcr(&["session", "prune", "--dry-run"]).ok().ends_with("Would delete 2 sessions.\n")
    );
    assert_eq!(prune(&world, &[])["deleted"], false);
    assert_eq!(prune(&world, &["--yes", "--older-than", "2 Months"])["sessions"], json!([]));
    let mut elsewhere = world.command(&["session", "prune", "--yes", "--project"]);
    assert_eq!(elsewhere.current_dir(&world.home).output().unwrap().stdout, b"Nothing to prune.\n");
    for (age, words) in [("3m", "3mo or 3min"), ("30", "a unit")] {
        assert!(
            world
                .qcr(&["session", "prune", "-y", "--older-than", age])
                .exits(2)
                .stderr
                .contains(words)
        );
    }
    assert_eq!(titles(&world), all);

    let pruned = prune(&world, &["--yes", "--project"]);
    assert_eq!(column(&pruned["sessions"], "title"), ["parent", "merged"]);
    let reasons = [
        "has unmerged work in its worktree",
        "has a scheduled job",
        "has a background job",
        "waits for an answer",
    ];
    assert_eq!(column(&pruned["kept"], "reason"), reasons);
    assert_eq!(titles(&world), ["asking", "recent", "scheduled", "serving", "unmerged"]);
    let count = |directory| fs::read_dir(world.qcr_home().join(directory)).unwrap().count();
    assert_eq!([count("worktrees"), count("outputs")], [1, 1]);
}

#[test]
fn ten_thousand_sessions_go_in_seconds_and_leave_no_word_in_a_smaller_file() {
    let world = World::new();
    world.model.script([Reply::text("zyzzyva"), Reply::text("aardvark")]);
    world.qcr(&["-p", "old"]).ok();
    let copies = "
        WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
        INSERT INTO sessions (id, project, title, status, updated_at, summary, env)
        SELECT 'old-' || i, project, title, status, updated_at, summary, env FROM sessions, n;
        INSERT INTO events SELECT key, cursor, at, event FROM events, sessions
        WHERE key > 1 AND event LIKE '{\"replied%';";
    world.database().execute_batch(copies).unwrap();
    age(&world, "true");
    world.qcr(&["-p", "new"]).ok();
    world.qcr(&["session", "search", "zyzzyva"]).ok();

    let started = Instant::now();
    let pruned = prune(&world, &["--yes"]);
    assert!(started.elapsed() < Duration::from_secs(45), "{:?}", started.elapsed());
    assert_eq!(pruned["sessions"].as_array().unwrap().len(), 10_000);
    let file = fs::read(world.qcr_home().join("qcr.db")).unwrap();
    assert!(pruned["database_bytes_before"].as_u64().unwrap() > 10 << 20 && file.len() < 1 << 20);
    assert_eq!(pruned["database_bytes"], file.len());
    assert!(!String::from_utf8_lossy(&file).contains("zyzzyva"));
    assert!(world.qcr(&["session", "search", "aardvark"]).ok().contains("new"));
}

#[test]
fn the_oldest_checkpoints_go_and_an_undo_that_needs_one_says_so() {
    let world = World::new();
    world.settings(&json!({"checkpoints": {"keep": 2}}));
    let id = world.api().create();
    let noise = "head -c 2000000 /dev/urandom >file";
    for line in [noise, "echo 2 >file", "echo 3 >file", "echo 4 >file", "echo 5 >file"] {
        world.model.script([Reply::shell(line), Reply::text("done")]);
        world.qcr(&["-p", line, "--resume", &id]).ok();
    }
    assert!(bytes_under(&world, "checkpoints") < 1 << 20);
    let dropped = &["dropped", "checkpoints.keep"];
    world.qcr(&["session", "rewind", &id, "2"]).fails_with(1, dropped);
    assert!(world.qcr(&["session", "diff", &id]).stderr.contains("dropped"));
    for text in ["4\n", "3\n", "2\n"] {
        assert_eq!(world.qcr(&["session", "undo", &id]).exits(0).stderr, "");
        assert_eq!(world.read("file"), text);
    }
    world.qcr(&["session", "undo", &id]).fails_with(1, dropped);
    world.qcr(&["session", "rewind", &id, "2", "--conversation"]).ok();
    assert!(world.qcr(&["session", "show", &id]).ok().contains(noise));
}

#[test]
fn the_oldest_saved_output_goes_when_a_session_has_too_much() {
    let world = World::new();
    let id = world.api().create();
    let outputs = world.qcr_home().join("outputs").join(&id);
    // They take no room on the disk.
    let files = [("archive.md", 200), ("oldest.txt", 60), ("older.txt", 60), ("old.txt", 60)];
    for ((name, mebibytes), seconds) in files.into_iter().zip(1..) {
        let file = fs::File::create(world.write(outputs.join(name), "")).unwrap();
        file.set_len(mebibytes << 20).unwrap();
        file.set_modified(std::time::UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
    }
    world.model.script([Reply::shell("seq 30000"), Reply::text("done")]);
    world.qcr(&["-p", "go", "--resume", &id]).ok();
    assert_eq!(files.map(|(name, _)| outputs.join(name).exists()), [true, false, true, true]);
}

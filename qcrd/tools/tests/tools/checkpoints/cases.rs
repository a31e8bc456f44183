//! Whose change it was, what is covered, and the limits.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use qcr_core::gate::Effect;
use qcr_tools::checkpoints::TakeBack;

use super::{Agent, PLAIN, add_to, left};
use crate::session::RUNTIME;

const SKIP: TakeBack = TakeBack { skip_conflicts: true, ..PLAIN };

fn changed(agent: &Agent) -> Vec<String> {
    agent.ledger().diff(&..).unwrap().into_iter().map(|file| file.name).collect()
}

/// Waits until the file system's clock is well past the last change, so that times are trusted.
fn let_files_age(agent: &Agent, by: Duration) {
    let (probe, since) = (agent.root().with_file_name("probe"), SystemTime::now());
    loop {
        fs::write(&probe, "now").unwrap();
        if probe.metadata().unwrap().modified().unwrap() > since + by {
            return;
        }
        std::thread::yield_now();
    }
}

#[test]
fn changes_show_once_times_are_trusted_even_if_size_and_date_are_kept() {
    let mut agent = Agent::new();
    agent.by_hand(
        "mkdir -p a/b a/c; echo one > a/b/same; echo x > a/c/gone; touch -r a/b/same date",
    );
    let before = agent.snapshot();
    let_files_age(&agent, Duration::from_millis(30));
    agent.shell("true");
    agent.restart();
    agent.shell("echo two > a/b/same; touch -r date a/b/same; rm a/c/gone; touch a/new");
    assert_eq!(changed(&agent), ["a/b/same", "a/c/gone", "a/new"]);
    agent.rewind(1, PLAIN);
    assert_eq!(agent.snapshot(), before);
}

#[test]
fn commands_cover_unignored_files_and_file_tools_any_file() {
    let mut agent = Agent::new();
    agent.by_hand(
        "mkdir -p .git/info sub target; echo mine > .git/info/exclude; echo 'target/' > .gitignore
         printf '*.log\\n!keep.log\\n' > sub/.gitignore; echo old > target/old",
    );
    agent.shell("touch mine target/new sub/a.log sub/keep.log a.log .git/HEAD; mkfifo pipe");
    assert_eq!(changed(&agent), ["a.log", "sub/keep.log"]);

    agent.by_hand("rm pipe");
    let before = agent.snapshot();
    agent.file_tool(Effect::Remove, "target", "rm -r target");
    agent.file_tool(Effect::Write, "../x/y/outside", "mkdir -p ../x/y; touch ../x/y/outside");
    agent.file_tool(Effect::MakeDirectory, "made/deep", "mkdir -p made/deep");
    assert_eq!(left(&agent.rewind(2, PLAIN)), [""; 0]);
    assert_eq!(agent.snapshot(), before);
    assert!(!agent.session.path("../x").exists());
}

#[test]
fn a_file_that_only_comes_into_view_or_leaves_it_is_not_touched() {
    let mut agent = Agent::new();
    agent.by_hand("mkdir -p d/e f; touch d/.env d/e/built f/g; printf '.env\\ne/\\n' > .gitignore");
    let before = agent.snapshot();
    let_files_age(&agent, Duration::from_millis(30));
    agent.shell("echo f > .gitignore");
    assert_eq!(changed(&agent), [".gitignore"]);
    agent.shell("echo secret > d/.env");
    agent.rewind(1, PLAIN);
    assert_eq!(agent.snapshot(), before);
}

#[test]
fn odd_names_exact_bytes_and_locked_directories_come_back() {
    let mut agent = Agent::new();
    agent.by_hand(
        "echo '* text=auto eol=lf ident' > .gitattributes; printf 'a\\r\\n$Id$\\r\\n' > crlf
         mkdir locked; echo x > locked/$'\\xff\\n'; chmod 400 locked/*; chmod 500 locked",
    );
    let before = agent.snapshot();
    agent.shell("chmod -R u+w locked; rm -r locked crlf");
    agent.rewind(1, PLAIN);
    assert_eq!(agent.snapshot(), before);
    agent.rewind(2, PLAIN);
    assert!(!agent.session.path("locked").exists());
}

#[test]
fn a_hard_link_survives_and_a_new_one_is_not_written_through() {
    let mut agent = Agent::new();
    agent.by_hand("echo one > a; ln a ../twin; echo two > b; echo three > c");
    let before = agent.snapshot();
    agent.shell("echo more >> a; ln -f b c");
    agent.rewind(1, PLAIN);
    assert_eq!(agent.snapshot(), before);
    assert_eq!(agent.session.get("../twin"), "one\n");
    assert_eq!(agent.session.path("a").metadata().unwrap().nlink(), 2);
}

#[test]
fn nothing_is_written_through_a_link_that_replaced_a_directory() {
    let mut agent = Agent::new();
    agent.by_hand("mkdir d ../elsewhere; echo x > d/file");
    agent.shell("rm d/file");
    agent.by_hand("rmdir d; ln -s ../elsewhere d");
    assert_eq!(left(&agent.rewind(1, SKIP)), ["d/file Blocked"]);
    assert!(!agent.session.path("../elsewhere/file").exists());
}

#[test]
fn a_directory_with_files_of_others_stays_and_is_named() {
    let mut agent = Agent::new();
    agent.shell("mkdir -p clone/.git; touch clone/.git/HEAD clone/file");
    let outcome = agent.rewind(1, PLAIN);
    assert!(outcome.applied);
    assert_eq!(left(&outcome), ["clone NotEmpty"]);
    assert!(agent.session.path("clone/.git/HEAD").exists());
    assert!(!agent.session.path("clone/file").exists());
}

#[test]
fn the_diff_leaves_out_what_the_user_did_between_turns() {
    let mut agent = Agent::new();
    agent.by_hand("seq 1 30 > file");
    agent.shell("sed -i s/^2$/two/ file");
    agent.by_hand("sed -i s/^15$/mine/ file; touch other");
    agent.shell("sed -i s/^29$/late/ file");
    let files = agent.ledger().diff(&..).unwrap();
    let lines: Vec<_> =
        files[0].diff.lines().skip(2).filter(|l| l.starts_with(['+', '-'])).collect();
    assert_eq!((files.len(), lines), (1, vec!["-2", "+two", "-29", "+late"]));
}

#[test]
fn another_sessions_edit_during_a_command_is_not_the_commands() {
    let mut agent = Agent::new();
    let mut other = agent.colleague();
    let after = agent.begin_command();
    agent.by_hand("touch early");
    other.file_tool(Effect::Write, "theirs", "touch theirs");
    agent.by_hand("touch late");
    RUNTIME.block_on(after);
    assert_eq!(changed(&agent), ["early", "late"]);
    assert_eq!(changed(&other), ["theirs"]);
}

#[test]
fn a_change_made_while_two_commands_ran_is_taken_back_only_on_request() {
    let mut agent = Agent::new();
    let mut other = agent.colleague();
    let after = agent.begin_command();
    agent.by_hand("touch sure");
    other.shell("touch unsure");
    RUNTIME.block_on(after);
    assert_eq!(left(&agent.rewind(1, SKIP)), ["unsure Unsure"]);
    assert!(!agent.session.path("sure").exists() && agent.session.path("unsure").exists());
    other.rewind(1, TakeBack { include_unsure: true, ..PLAIN });
    assert!(!agent.session.path("unsure").exists());
}

#[test]
fn what_changes_long_after_a_crash_is_not_taken_for_the_commands_work() {
    let mut agent = Agent::new();
    agent.by_hand("echo old | tee by-command by-user > /dev/null");
    let (after, state) = (agent.begin_command(), agent.session.cx.places.qcr_home.clone());
    agent.by_hand("echo new > by-command; cp -a ../.qcr ../at-the-crash");
    RUNTIME.block_on(after);
    fs::remove_dir_all(&state).unwrap();
    fs::rename(state.with_file_name("at-the-crash"), state).unwrap();
    let_files_age(&agent, Duration::from_millis(450));
    agent.by_hand("echo mine > by-user");
    agent.restart();
    assert_eq!(left(&agent.rewind(1, SKIP)), ["by-user Unsure"]);
    assert_eq!(
        [agent.session.get("by-command"), agent.session.get("by-user")],
        ["old\n", "mine\n"]
    );
}

#[test]
fn a_file_too_large_to_copy_is_told_of_and_never_removed() {
    let mut agent = Agent::new();
    agent.by_hand("truncate -s 17M big");
    assert_eq!(agent.shell("touch small"), None);
    assert!(agent.shell("mv big moved").unwrap().contains("no copy could be kept of big"));
    assert_eq!(left(&agent.rewind(1, SKIP)), ["big Unkept", "moved Unkept"]);
    assert!(agent.session.path("moved").exists() && !agent.session.path("small").exists());
}

#[test]
fn a_whole_home_directory_is_not_scanned_and_says_so() {
    let mut agent = Agent::new();
    Arc::make_mut(&mut agent.session.cx.places).home = Some(agent.root());
    assert!(agent.shell("touch by-command").unwrap().contains("whole home directory"));
    agent.session.cx.turn -= 1;
    assert_eq!(agent.shell("true"), None);
    agent.file_tool(Effect::Write, "by-tool", "touch by-tool");
    assert_eq!(changed(&agent), ["by-tool"]);
    assert_eq!(agent.ledger().history().unwrap().gaps(&..).len(), 1);
}

#[test]
fn a_store_that_cannot_be_written_does_not_stop_the_call() {
    let mut agent = Agent::new();
    agent.by_hand("touch ../.qcr");
    assert!(agent.shell("touch file").unwrap().contains("cannot be undone"));
}

#[test]
fn forgetting_a_session_frees_what_only_it_needed() {
    let mut agent = Agent::new();
    let mut other = agent.colleague();
    let stored = |agent: &Agent| {
        let mut files = Default::default();
        add_to(&mut files, &agent.session.cx.places.qcr_home.join("checkpoints"));
        files.values().map(|(_, bytes)| bytes.len()).sum::<usize>()
    };
    let forget = |agent: &Agent| {
        agent.checkpoints.forget(&agent.root(), &agent.session.cx.session).unwrap();
        agent.checkpoints.sweep().unwrap();
    };
    agent.by_hand("echo kept > file");
    agent.shell("head -c 100000 /dev/urandom > noise");
    agent.shell("rm noise");
    other.shell("rm file");
    assert!(stored(&agent) > 100_000);
    forget(&agent);
    assert!(stored(&agent) < 10_000);
    other.rewind(1, PLAIN);
    assert_eq!(agent.session.get("file"), "kept\n");
    forget(&other);
    assert_eq!(stored(&agent), 0);
}

#[test]
fn undo_edit_steps_back_through_any_tool_and_not_past_a_rewind() {
    let mut agent = Agent::new();
    agent.file_tool(Effect::Write, "d/file", "mkdir d; echo 1 > d/file");
    agent.shell("echo 2 > d/file");
    agent.file_tool(Effect::Remove, "d", "rm -r d");
    assert!(agent.undo_edit("d/file").unwrap().starts_with("Brought back d/file."));
    agent.shell("echo 3 > d/file; ln -s nowhere link");
    assert!(agent.undo_edit("link").unwrap().contains("link to nowhere"));
    agent.rewind(5, PLAIN);
    assert!(agent.undo_edit("d/file").unwrap().contains("-2\n+1\n"));
    assert!(agent.undo_edit("d/file").unwrap().starts_with("Removed the new d/file."));
    assert!(agent.undo_edit("d/file").unwrap_err().to_string().contains("left to undo"));
}

#[test]
fn editing_a_whole_tree_copies_ignored_files_only_if_it_starts_among_them() {
    let mut agent = Agent::new();
    agent.by_hand("echo target > .gitignore; mkdir target; echo old > file; cp file target");
    agent.file_tool(Effect::Write, ".", "echo new > file; cp file target");
    assert_eq!(changed(&agent), ["file"]);
    agent.file_tool(Effect::Write, "target", "echo newer > target/file");
    assert_eq!(changed(&agent), ["file", "target/file"]);
}

#[test]
fn a_moved_repository_is_told_of_and_not_torn_apart() {
    let mut agent = Agent::new();
    agent.by_hand("mkdir -p old/.git; touch old/file");
    let [old, new] = ["old", "new"].map(|name| agent.session.path(name));
    let after = agent.begin(vec![Effect::Remove(old), Effect::Write(new)]);
    agent.by_hand("mv old new");
    assert!(RUNTIME.block_on(after).unwrap().contains("no copy could be kept of old/.git"));
    let outcome = agent.rewind(1, PLAIN);
    assert!(!outcome.applied && left(&outcome).contains(&"new/.git Unkept".into()));
}

#[test]
fn one_file_under_two_cases_of_a_name_is_not_removed() {
    let mut agent = Agent::new();
    agent.by_hand("echo x > name");
    agent.shell("mv name Name");
    // Where case counts, a link gives both names the one file.
    agent.by_hand("test -e name || ln Name name");
    assert_eq!(left(&agent.rewind(1, SKIP)), ["Name Recased", "name Recased"]);
    assert_eq!(agent.session.get("Name"), "x\n");
}

#[test]
fn a_store_inside_the_project_does_not_record_itself() {
    let mut agent = Agent::new();
    Arc::make_mut(&mut agent.session.cx.places).qcr_home = agent.root().join("state");
    agent.restart();
    agent.shell("touch file state/log");
    assert_eq!(changed(&agent), ["file"]);
}

#[test]
fn a_project_that_was_deleted_whole_comes_back() {
    let mut agent = Agent::new();
    agent.by_hand("rmdir .git; mkdir d; echo x > d/file");
    let before = agent.snapshot();
    agent.shell("rm -r ../project");
    agent.rewind(1, PLAIN);
    assert_eq!(agent.snapshot(), before);
}

//! Help, completions and man pages.

use std::fs;

use crate::support::{Reply, Running, World};

#[test]
fn bash_completes_subcommands_and_flags() {
    let world = World::new();
    world.write("qcr.bash", world.qcr(&["completions", "bash"]).ok());
    let complete = |words: &str| {
        let script = format!(
            "source qcr.bash; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _qcr qcr \"${{COMP_WORDS[COMP_CWORD]}}\" \"${{COMP_WORDS[COMP_CWORD - 1]}}\"; echo \"${{COMPREPLY[*]}}\""
        );
        Running::start(world.program("bash").args(["-c", &script])).finish().ok().to_owned()
    };
    assert_eq!(complete("qcr session rew"), "rewind\n");
    assert_eq!(complete("qcr --approval"), "--approval-mode\n");
    world.qcr(&["completions", "csh"]).exits(2);
    assert!(!world.qcr_home().exists());
}

#[test]
fn every_command_has_a_man_page_that_says_what_it_does() {
    let world = World::new();
    world.qcr(&["manual", "share"]).ok();
    for page in fs::read_dir(world.project.join("share/man/man1")).unwrap() {
        let text = world.read(page.unwrap().path());
        let name = text.split(".SH NAME\n").nth(1).unwrap().lines().next().unwrap();
        assert!(name.contains(" \\- "), "{name} has no description");
    }
    assert!(world.read("share/man/man1/qcr-session-rewind.1").contains("before a turn"));
    assert!(world.read("share/doc/qcr/licenses/grammars.md").contains("MIT"));
}

#[test]
fn a_mistyped_command_or_an_unquoted_prompt_reaches_no_model() {
    let world = World::new();
    for (args, advice) in [
        (&["sessions"][..], "`qcr session`"),
        (&["sesion", "list"], "`qcr session list`"),
        (&["status", "--json"], "`qcr daemon status`"),
        (&["login"], "`qcr auth login`"),
        (&["fix", "the", "bug"], "in quotes"),
        (&["-p", "fix", "the", "bug"], "in quotes"),
    ] {
        world.qcr(args).fails_with(2, &[advice]);
    }
    assert!(world.model.requests().is_empty());
    world.model.script([Reply::text("All well."), Reply::text("Hi.")]);
    assert_eq!(world.qcr(&["--", "status"]).ok(), "All well.\n");
    assert_eq!(world.qcr(&["hello"]).ok(), "Hi.\n");
}

#[test]
fn an_empty_list_says_how_to_fill_it() {
    let world = World::new();
    for (args, advice) in
        [(["job", "ls"], "`qcr cron list`"), (["session", "worktrees"], "`qcr --worktree`")]
    {
        let run = world.qcr(&args).exits(0);
        assert!(run.stdout.is_empty() && run.stderr.contains(advice), "{run:#?}");
    }
}

#[test]
fn the_inbox_tells_a_sessions_id_from_an_items_and_gives_a_diff_as_json() {
    let world = World::new();
    world.model.script([Reply::shell("echo hi >made"), Reply::text("Made.")]);
    crate::inbox::unwatched(&world, &["night job"]);
    let item = world.inbox().remove(0);
    let refused = world.qcr(&["inbox", "diff", item["session_id"].as_str().unwrap()]);
    assert!(refused.exits(1).stderr.contains("is a session's id"));
    let files = world.qcr(&["inbox", "diff", item["id"].as_str().unwrap(), "--json"]).json();
    assert_eq!(files[0]["path"], "made");
}

//! Help, completions and man pages.

use std::fs;

use crate::support::{Running, World};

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

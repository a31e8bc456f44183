//! The terminal is left as it was found, and used sparingly.

use std::fs::File;

use rustix::fs::{FlockOperation, flock};
use rustix::process::Signal;

use super::window::{QCR, Window, ctrl};
use crate::support::{Reply, World, signal};
use crate::upgrade::{Install, SLOW, THIS, wait_for_release};

#[test]
fn the_input_box_works_before_the_daemon_answers() {
    let world = World::new();
    let lock = File::open(world.write(world.qcr_home().join("qcrd.lock"), "")).unwrap();
    flock(&lock, FlockOperation::LockExclusive).unwrap();
    let window = Window::open(&world, &[]);
    window.wait_for("Ask anything");
    window.type_text("early");
    assert!(!window.screen().contains("scripted"));
}

#[test]
fn sigterm_restores_the_terminal_from_the_full_screen() {
    let world = World::new();
    let mut window = Window::chat(&world);
    window.press(ctrl('o'));
    window.wait_for("Transcript");
    assert!(window.look(|screen| screen.alternate_screen() && screen.hide_cursor()));
    signal(window.pid(), Signal::TERM);
    window.exit_code();
    window.wait_until_restored();
}

#[test]
fn ctrl_z_gives_the_shell_a_sane_terminal_and_fg_brings_the_draft_back() {
    let world = World::new().with("PS1", "shell$ ");
    let window =
        Window::run(Window::command(&world, "bash", &["--norc", "--noediting", "-i"]), 80, 24);
    window.wait_for("shell$");
    window.press(format!("{QCR}\n"));
    window.wait_for("scripted ·");
    window.type_text("draft");
    window.press(ctrl('z'));
    window.wait_for("Stopped");
    window.wait_until_restored();
    window.press("fg\n");
    window.wait_for("› draft");
    window.type_text(" goes on");
    assert_eq!(window.caret_row(), "› draft goes on");
}

#[test]
fn a_terminal_that_vanishes_without_a_signal_ends_the_client_and_not_the_turn() {
    let world = World::new();
    world.model.script([Reply::stream().say("Busy").hang()]);
    let mut command = Window::command(&world, QCR, &["work"]);
    command.set_controlling_tty(false);
    let mut window = Window::run(command, 80, 24);
    window.wait_for("Busy");
    window.close();
    assert_eq!(window.exit_code(), 0);
    assert_eq!(world.sessions()[0]["state"], "running");
}

#[test]
fn leaving_without_a_daemon_restores_the_terminal() {
    let world = World::new();
    world.model.script([Reply::text("Done.")]);
    let mut window = Window::open(&world, &["work"]);
    window.wait_for_answer("Done.");
    world.qcr(&["daemon", "stop"]).ok();
    window.wait_for("qcrd was stopped");
    window.press(ctrl('d'));
    assert_eq!(window.exit_code(), 0);
    window.wait_until_restored();
}

#[test]
fn no_color_leaves_out_every_colour() {
    for (no_color, has_colours) in [("", true), ("1", false)] {
        let world = World::new().with("NO_COLOR", no_color);
        world.model.script([Reply::shell("true"), Reply::text("```rust\nfn main() {}\n```")]);
        let window = Window::open(&world, &["work"]);
        window.wait_for_answer("fn main");
        window.press(ctrl('o'));
        window.wait_for("Transcript");
        assert_eq!(window.output().contains("[38;"), has_colours);
    }
}

#[test]
fn a_burst_of_tokens_is_drawn_in_few_frames_and_each_word_once() {
    let world = World::new();
    let words = (0..5000)
        .map(|number| format!("w{number:04}{}", if number % 10 == 9 { "\n" } else { " " }));
    world
        .model
        .script([words.fold(Reply::stream(), |reply, word| reply.say(&word)).finish("stop")]);
    let started = std::time::Instant::now();
    let window = Window::open(&world, &["go"]);
    window.wait_for_answer("w4999");
    let frames = window.output().matches("\x1b[?2026l").count() as u128;
    assert!(frames <= 2 + started.elapsed().as_millis() / 25, "{frames} frames");
    let history = window.history();
    let shown =
        history.split_whitespace().filter_map(|word| word.strip_prefix('w')?.parse::<u32>().ok());
    assert!(shown.eq(0..5000));
}

#[cfg(target_os = "linux")]
#[test]
fn an_idle_window_never_wakes_up() {
    let world = World::new();
    world.model.script([Reply::text("Done.")]);
    let window = Window::open(&world, &["work"]);
    window.wait_for_answer("Done.");
    let switches = || {
        let threads = std::fs::read_dir(format!("/proc/{}/task", window.pid())).unwrap().flatten();
        let status: String = threads
            .flat_map(|thread| std::fs::read_to_string(thread.path().join("status")))
            .collect();
        status.lines().filter(|line| line.contains("ctxt_switches")).collect::<String>()
    };
    crate::support::eventually("a quiet spell", || {
        let before = switches();
        // Nothing happening can only be seen by letting time pass.
        std::thread::sleep(std::time::Duration::from_millis(2500));
        (switches() == before).then_some(())
    });
}

#[test]
fn a_chat_of_the_old_release_carries_on_through_an_upgrade() {
    let (world, old) = (World::new(), Install::of("0.0.1"));
    world.model.script([
        Reply::shell(SLOW),
        Reply::text("First answer."),
        Reply::text("Second answer."),
    ]);
    let window = Window::run(Window::command(&world, &old.client(), &["slow work"]), 80, 30);
    world.pid_from("pid");
    window.type_text("half a thought");

    world.qcr(&["inbox"]).ok();
    world.write("go", "");
    wait_for_release(&world, THIS);
    window.wait_for("First answer.");
    window.submit(", finished");
    window.wait_for_answer("Second answer.");

    assert_eq!(world.read("log"), "start\nend\n");
    assert_eq!(window.history().matches("First answer.").count(), 1);
    assert!(world.model.last_request().text.contains("half a thought, finished"));
    assert_eq!(world.model.requests().len(), 3);
}

//! The dashboard.

use serde_json::json;

use super::window::{DOWN, ENTER, UP, Window};
use crate::support::{Reply, World};
use crate::teams::{create, enabled, on_task, part, send, spawn};

#[test]
fn sessions_can_be_approved_cancelled_and_attached_from_the_dashboard() {
    let world = World::asking();
    world.model.script([
        Reply::shell("touch made"),
        Reply::stream().say("Slowly").hang(),
        Reply::text("Quick."),
        Reply::text("Made it."),
    ]);
    let waiting = world.detach("needs a yes");
    world.question();
    world.detach("slow job");
    world.model.request(1);
    world.qcr(&["-p", "finished job"]).ok();

    let window = Window::open(&world, &["attach"]);
    let screen = window
        .wait_for("finished job")
        .replace(&waiting[..8], "<id>")
        .replace(world.root.to_str().unwrap(), "");
    let is_time = |word: &&str| {
        word.len() == 5 && word.as_bytes()[2] == b':' || word.len() == 10 && word.starts_with("20")
    };
    let padded: String = screen.lines().map(|line| format!("{line:80}\n")).collect();
    let times = screen.split_whitespace().filter(is_time);
    let masked = times.fold(padded, |text, time| text.replace(&format!("{time:10}"), "<time>    "));
    insta::assert_snapshot!(Vec::from_iter(masked.lines().map(str::trim_end)).join("\n"));

    window.press("a");
    window.wait_for("› 1. Yes");
    window.press(ENTER);
    window.wait_for("Made it.");
    assert!(world.exists("made"));

    window.press("/");
    window.submit("slow");
    window.wait_for("› slow job");
    window.press("x");
    window.wait_for("⊘ stopped");
    window.press(ENTER);
    window.wait_for_answer("● Slowly");
    assert!(!window.look(vt100::Screen::alternate_screen));
}

#[test]
fn new_work_starts_from_the_dashboard_and_the_chat_waits_behind_it() {
    let world = World::new();
    world.model.script([Reply::text("First answer."), Reply::text("Second answer.")]);
    let window = Window::open(&world, &["first job"]);
    window.wait_for_answer("First answer.");
    window.submit("/sessions");
    window.wait_for("› ✓ done");
    window.press("n");
    window.submit("second job");
    window.wait_for("Second answer.");
    window.press(DOWN);
    window.wait_for("First answer.");
    window.press(ENTER);
    window.wait_for("Ask anything");
    assert_eq!(window.history().matches("First answer.").count(), 1);

    let id = world.sessions()[0]["id"].as_str().unwrap().to_owned();
    window.submit("/sessions");
    window.wait_for("second job");
    world.qcr(&["session", "delete", &id]).ok();
    window.wait_for_no("second job");
}

#[test]
fn the_dashboard_shows_a_team_and_attaches_to_a_teammate() {
    let world = enabled(World::new());
    let replies = [
        on_task("ClaimTask", "1"),
        Reply::calls([send("lead", "Parsing\u{1b}[2J now")]),
        Reply::text("Ann pauses."),
        on_task("CompleteTask", "1"),
    ];
    part(&world, "ann", replies);
    let tasks = json!([{"title": "Parse"}, {"title": "Print", "depends_on": ["1"]}]);
    part(&world, "lead", [Reply::calls([create(tasks), spawn("ann")])]);
    world.qcr(&["-p", "split the job"]).ok();

    let window = Window::open(&world, &["attach"]);
    let screen = window.wait_for("Tasks: 0 of 2 done");
    let row = |start: &str| screen.lines().find(|row| row.contains(start)).expect(&screen);
    assert!(row("Teammates").contains("ann: "), "{screen}");
    assert!(row("● 1 Parse").ends_with("ann"), "{screen}");
    assert!(row("○ 2 Print").ends_with("waits for 1"), "{screen}");
    assert!(row("ann → lead").ends_with("[2J now"), "{screen}");

    window.press("/");
    window.submit("teammate");
    window.wait_for("Ann pauses.");
    window.press(ENTER);
    window.wait_for_answer("● Ann pauses.");
    window.submit("finish it");
    window.wait_for_answer("● idle");
    assert!(world.qcr(&["team"]).ok().contains("1/2"));
}

#[test]
fn unseen_work_comes_first_with_its_files_until_it_is_dismissed() {
    let world = World::new();
    world.model.script([
        Reply::shell("seq 3 >made.txt"),
        Reply::text("Made."),
        Reply::text("Seen."),
    ]);
    crate::inbox::unwatched(&world, &["night job"]);
    world.qcr(&["-p", "watched job"]).ok();

    let window = Window::open(&world, &["attach"]);
    window.wait_for("1 unseen");
    // The inbox may arrive before the list.
    window.wait_for("watched job");
    window.press(UP);
    let screen = window.wait_for("made.txt +3 -0");
    assert!(screen.find("night job") < screen.find("watched job"), "{screen}");
    assert_eq!(world.inbox().len(), 1, "a glance is not a look");
    window.press("d");
    window.wait_for_no("unseen");
    assert!(world.inbox().is_empty());
}

//! Long histories, and the full-screen transcript.

use super::window::{ENTER, PAGE_UP, Window, ctrl};
use crate::support::{Gate, Reply, World};

/// A session of one real turn, whose prompt and reply are then repeated in the database.
fn long_session(world: &World, turns: u32) -> String {
    world.model.script([Reply::text("The oldest answer.")]);
    world.qcr(&["-p", "hello"]).ok();
    let id = world.sessions()[0]["id"].as_str().unwrap().to_owned();
    world.qcr(&["daemon", "stop"]).ok();
    let repeat = format!(
        "WITH RECURSIVE turns (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM turns WHERE n < {turns})
         INSERT INTO events (session, cursor, at, event)
         SELECT session, (SELECT max(cursor) FROM events) + row_number() OVER (ORDER BY n, cursor),
                at, replace(event, 'The oldest answer', 'Answer ' || n)
         FROM turns, events WHERE event LIKE '{{\"input_delivered%' OR event LIKE '{{\"replied%';
         UPDATE sessions
         SET summary = json_set(summary, '$.cursor', (SELECT max(cursor) FROM events))"
    );
    world.database().execute_batch(&repeat).unwrap();
    id
}

#[test]
fn the_view_stays_put_while_text_streams_into_ten_thousand_messages() {
    let (world, gate) = (World::new().with("QCR_CONTEXT_WINDOW", "10000000"), Gate::default());
    let id = long_session(&world, 5000);
    world.model.script([Reply::stream()
        .say("Starting.\n\n")
        .wait(&gate)
        .say(&"More.\n\n".repeat(100))
        .say("The end.")
        .finish("stop")]);
    let window = Window::open(&world, &["--resume", &id]);
    window.wait_for_answer("Answer 5000.");
    assert!(window.history().matches("Answer ").count() <= 100, "opening it read more than a page");
    window.submit("go on");
    window.wait_for("Starting.");
    window.type_text("typing meanwhile");
    assert!(!window.output().contains("\x1b[2J"));

    window.press(ctrl('o'));
    window.wait_until("the transcript", |screen| {
        screen.contains("Transcript") && screen.contains("Answer 5000.")
    });
    window.wait_for("● Starting.");
    window.press(PAGE_UP);
    let scrolled = window.wait_for_no("Answer 5000.");
    gate.open();
    window.wait_until("the turn's end", |_| window.output().contains("qcr: Done"));
    window.press("/");
    let searching = window.wait_for("Search the whole history");
    assert!(scrolled.lines().take(20).eq(searching.lines().take(20)), "{scrolled}\n{searching}");

    window.press(["OLDEST answer", ENTER].concat());
    window.wait_for("● The oldest answer.");
    window.press("G");
    window.wait_for("The end.");
    window.press("q");
    window.wait_for("› typing meanwhile");
    assert_eq!(window.history().matches("More.").count(), 100);
    assert_eq!(
        window.output().matches("\x1b[2J").count(),
        1,
        "only the alternate screen is cleared"
    );
    assert!(!window.output().contains("\x1b[3J"));
}

#[test]
fn the_transcript_unfolds_output_and_reaches_behind_a_compaction() {
    let world = World::new();
    world.model.script([
        Reply::shell("seq 8"),
        Reply::text("Counted."),
        Reply::text("We counted to eight."),
    ]);
    let window = Window::sized(&world, &["count"], 60, 26);
    assert!(!window.wait_for_answer("Counted.").contains("│ 1\n"));
    window.submit("/compact the numbers");
    window.wait_for_answer("Compacted");
    assert!(world.model.request(2).text.contains("the numbers"));
    window.press(ctrl('o'));
    insta::assert_snapshot!(window.wait_for("We counted to eight."));
    window.press("/nowhere\r");
    window.wait_for("No more matches");
}

//! A clock that was a year ahead, and is set right. Jumps forward are among the tests of schedules.

use crate::inbox::unwatched;
use crate::notifications::{recording, told};
use crate::support::{Reply, World, eventually};

const YEAR: i64 = 365 * 86_400_000;

fn set_clock_back(world: &World) {
    world.qcr(&["daemon", "stop"]).ok();
    let moved = format!(
        "UPDATE schedules SET record = json_set(record, '$.due', (record ->> 'due') + {YEAR});
         UPDATE events SET at = at + {YEAR};
         UPDATE sessions SET updated_at = updated_at + {YEAR};
         UPDATE spending SET at = at + {YEAR};
         UPDATE unseen_turns SET at = at + {YEAR};
         UPDATE notified SET at = at + {YEAR};"
    );
    world.database().execute_batch(&moved).unwrap();
    world.qcr(&["daemon", "start"]).ok();
}

#[test]
fn jobs_do_not_wait_a_year_for_their_next_firing() {
    let world = World::new();
    for when in ["1h", "0 9 1 1 *"] {
        world.qcr(&["cron", "add", when, "look"]).ok();
    }
    let days = || {
        let jobs = world.qcr(&["cron", "list", "--json"]).json();
        let next = |at: usize| jobs[at]["next_at"].as_str().unwrap().parse::<jiff::Timestamp>();
        [0, 1].map(|at| next(at).unwrap().as_second())
    };
    let before = days();
    set_clock_back(&world);
    let is_as_before = |after: [i64; 2]| after[0] - before[0] < 600 && after[1] == before[1];
    eventually("the firings to come back", || is_as_before(days()).then_some(()));
}

#[test]
fn later_work_is_still_notified_and_no_work_twice() {
    let world = recording(World::new());
    world.model.script([Reply::text("one"), Reply::text("two"), Reply::text("three")]);
    unwatched(&world, &["go"]);
    told(&world, 1);
    set_clock_back(&world);
    unwatched(&world, &["more", "--continue"]);
    assert!(told(&world, 2)[1].to_string().contains("two"));
    unwatched(&world, &["another"]);
    assert!(told(&world, 3)[2].to_string().contains("three"));
}

#[test]
fn a_runs_budget_counts_no_earlier_run() {
    let world = World::new();
    let costly = || Reply::stream().say("done").finish_with_usage("stop", 900, 0);
    world.model.script([costly(), costly(), Reply::shell("true"), Reply::text("within")]);
    world.qcr(&["-p", "go"]).ok();
    world.qcr(&["-c", "-p", "more"]).ok();
    set_clock_back(&world);
    assert_eq!(world.qcr(&["-c", "-p", "again", "--max-tokens", "1000"]).ok(), "within\n");
}

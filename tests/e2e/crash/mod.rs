//! `kill -9` at random moments of mixed work, and then a check of every promise about crashes.
//!
//! The long run: `QCR_TEST_KILLS=1000 cargo test --test e2e crash:: -- --nocapture`.
//! `QCR_TEST_SEED` picks other work and other delays; where a kill falls also depends on timing.

mod checks;
mod model;
mod user;

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use qcr_core::event::{InputKind, Origin, QuestionKind};
use qcr_core::state::State;
use qcr_proto::Home;
use serde_json::json;

use self::model::Witness;
use self::user::User;
use crate::support::{Logs, World, eventually, knob};
use crate::teams;

/// Each round has a new home, so that logs stay short and a failure is quick to read.
const KILLS_IN_ROUND: u64 = 50;
/// How many more kills may be spent on hitting the activities that the others missed.
const SPARE_KILLS: u64 = 300;

/// What a kill can cut off. Most kills fall in several.
const ACTIVITIES: [&str; 12] = [
    "start-up",
    "a call from a client",
    "stream",
    "command",
    "approval",
    "compaction",
    "cron",
    "team",
    "sub-agent",
    "steering",
    "queued prompt",
    "budget",
];

#[derive(Debug, Default)]
struct Tally {
    kills: u64,
    hits: BTreeMap<&'static str, u64>,
}

#[test]
#[expect(clippy::print_stdout)]
fn kills_lose_no_input_repeat_no_command_spoil_no_request_and_leave_no_orphan() {
    let (wanted, seed) = (knob("QCR_TEST_KILLS", 25), knob("QCR_TEST_SEED", 1));
    let (mut random, mut tally) = (Rng::with_seed(seed), Tally::default());
    let (started, mut checked) = (Instant::now(), checks::Checked::default());
    let is_enough = |tally: &Tally| tally.kills >= wanted && tally.hits.len() == ACTIVITIES.len();
    while !is_enough(&tally) {
        assert!(tally.kills < wanted + SPARE_KILLS, "an activity was never hit: {tally:?}");
        let last = tally.kills + KILLS_IN_ROUND;
        let is_over = |tally: &Tally| tally.kills == last || is_enough(tally);
        round(&mut random, &mut tally, &mut checked, is_over);
        println!("{} kills in {:.0?}", tally.kills, started.elapsed());
    }
    println!("seed {seed}: the kills fell in {:#?}\n{checked:#?}", tally.hits);
}

fn round(
    random: &mut Rng,
    tally: &mut Tally,
    checked: &mut checks::Checked,
    is_over: impl Fn(&Tally) -> bool,
) {
    let world = teams::enabled(World::new());
    world.settings(&json!({"auto_compress_threshold": 12}));
    let witness = Witness::attach(&world.model, random.fork());
    let mut user = User::new(&world, random.fork());
    let jobs = [
        world.add_job(&["1s", "tick"]),
        world.add_job(&["1s", "tock", "--session", user.scheduled_session()]),
    ];
    world.kill_daemon();

    let (mut logs, is_calling) = (Logs::default(), user.is_calling.clone());
    let daemon = thread::scope(|scope| {
        let is_working = Flag(Arc::new(AtomicBool::new(true)));
        let (user, goes_on) = (&mut user, is_working.0.clone());
        let user = scope.spawn(move || user.work_while(&goes_on));
        while !is_over(tally) && !user.is_finished() {
            let (daemon, is_starting) = run_for_a_while(&world, &witness, random);
            let mut hits = Vec::from_iter(is_starting.then_some("start-up"));
            if !is_starting && is_calling.load(Ordering::SeqCst) {
                hits.push("a call from a client");
            }
            let killed_at = daemon.kill();
            hits.extend(witness.streaming_at(killed_at));
            // What a daemon only inherited was cut off by an earlier kill.
            let before = cursors(&logs);
            logs.catch_up(&world);
            for (id, log) in &logs.sessions {
                hits.extend(activities(&log.state, before.get(id) != Some(&log.events.len())));
            }
            for activity in ACTIVITIES.into_iter().filter(|activity| hits.contains(activity)) {
                *tally.hits.entry(activity).or_default() += 1;
            }
            tally.kills += 1;
            world.model.forget();
        }
        Daemon::ready(&world)
    });

    for job in &jobs {
        world.qcr(&["cron", "pause", job]).ok();
    }
    eventually("all work to end", || {
        user.answer_all();
        logs.catch_up(&world);
        let is_at_rest = checks::is_at_rest(&world, &logs, &jobs);
        // A run or a parcel that has just been settled may have added to a log.
        let before = cursors(&logs);
        logs.catch_up(&world);
        (is_at_rest && before == cursors(&logs)).then_some(())
    });
    checks::all(&world, &logs, &user, &witness, &jobs, checked);
    drop(daemon);
}

/// Returns when it is time for the kill, and tells whether the daemon is still starting.
fn run_for_a_while(world: &World, witness: &Witness, random: &mut Rng) -> (Daemon, bool) {
    let (requests, delay) = (random.u64(..8), Duration::from_micros(random.u64(..25_000)));
    if random.u8(..10) == 0 {
        let daemon = Daemon::spawn(world);
        thread::sleep(delay);
        return (daemon, !Daemon::listens(world));
    }
    // Counting requests, and not only time, gives a slow machine the same mix as a fast one.
    let (daemon, target) = (Daemon::ready(world), witness.requests() + requests);
    eventually("requests to the model", || (witness.requests() >= target).then_some(()));
    thread::sleep(delay);
    (daemon, false)
}

fn cursors(logs: &Logs) -> BTreeMap<String, usize> {
    logs.sessions.iter().map(|(id, log)| (id.clone(), log.events.len())).collect()
}

/// What a session was in the middle of, if it `has_moved` under the daemon that was killed.
fn activities(state: &State, has_moved: bool) -> Vec<&'static str> {
    let Some(turn) = state.turn.as_ref().filter(|_| has_moved) else { return Vec::new() };
    let summary = &state.summary;
    let (question, origin) = (summary.question.as_deref(), &summary.origin);
    let is_queued = |kind| summary.queued.iter().any(|input| input.kind == kind);
    let mut running = turn.calls.iter().filter(|open| open.result.is_none());
    let found = [
        ("command", running.any(|open| open.started.is_some() && open.call.name == "Shell")),
        ("approval", question.is_some_and(|it| matches!(it.kind, QuestionKind::Approval(_)))),
        ("budget", question.is_some_and(|it| it.allowance.is_some())),
        ("cron", summary.schedule.is_some()),
        ("team", matches!(origin, Origin::Teammate { .. })),
        ("sub-agent", matches!(origin, Origin::Parent { .. })),
        ("steering", is_queued(InputKind::Steer)),
        ("queued prompt", is_queued(InputKind::Prompt)),
    ];
    found.into_iter().filter_map(|(name, holds)| holds.then_some(name)).collect()
}

/// qcrd as a child of the test, so that a kill needs no client and can fall in its start-up.
struct Daemon(Child);

impl Daemon {
    fn spawn(world: &World) -> Self {
        // A child of the last one holds the lock and the socket between its fork and its exec.
        // Clients try again when that happens, as does a service manager.
        let lock = File::open(Home::at(&world.qcr_home()).unwrap().lock_file()).unwrap();
        eventually("the last daemon's lock", || lock.try_lock().ok());
        lock.unlock().unwrap();
        Self(world.program(env!("CARGO_BIN_EXE_qcrd")).current_dir("/").spawn().unwrap())
    }

    fn ready(world: &World) -> Self {
        let mut daemon = Self::spawn(world);
        eventually("the daemon's socket", || {
            assert_eq!(daemon.0.try_wait().unwrap(), None, "qcrd cannot start after a kill");
            Self::listens(world).then_some(())
        });
        daemon
    }

    fn listens(world: &World) -> bool {
        UnixStream::connect(Home::at(&world.qcr_home()).unwrap().socket()).is_ok()
    }

    fn kill(mut self) -> Instant {
        self.0.kill().unwrap();
        Instant::now()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

/// Lowered when it is dropped, so that the user's thread ends after a failure too.
struct Flag(Arc<AtomicBool>);

impl Drop for Flag {
    fn drop(&mut self) {
        self.0.store(false, Ordering::SeqCst);
    }
}

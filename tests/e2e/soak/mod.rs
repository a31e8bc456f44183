//! Many turns on one daemon, with clients coming and going: what it holds must not grow.
//!
//! The long run: `QCR_TEST_TURNS=10000 cargo test --test e2e soak:: -- --nocapture`.

mod visitor;

use std::fs;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;

use self::visitor::Visitor;
use crate::mcp;
use crate::support::{Http, PATIENCE, World, knob};

const VISITORS: u64 = 3;
/// Longer than the daemon waits before it gives memory back.
const REST: Duration = Duration::from_millis(1_200);

/// What the daemon holds.
#[derive(Clone, Copy, Debug)]
struct Held {
    memory_kib: usize,
    descriptors: usize,
    threads: usize,
    children: usize,
    runtime_files: usize,
}

#[test]
#[expect(clippy::print_stdout)]
fn memory_descriptors_threads_and_children_end_near_where_they_began() {
    let (turns, seed) = (knob("QCR_TEST_TURNS", 90), knob("QCR_TEST_SEED", 1));
    let world = mcp::serving(World::new(), mcp::entry("plain"));
    world.model.respond(visitor::model);
    let (http, pid, mut random) = (world.serve(), world.daemon_pid(), Rng::with_seed(seed));
    let mut held_after = |turns| {
        visit(&world, &http, turns, &mut random);
        thread::sleep(REST);
        Held::by(pid, &world)
    };

    // Caches fill, and each kind of turn makes what it makes only once.
    let warm_up = (turns / 10).max(VISITORS * visitor::KINDS.len() as u64);
    let (started, before) = (Instant::now(), held_after(warm_up));
    println!("after a warm-up of {warm_up} turns: {before:?}");
    let (mut done, mut after) = (0, before);
    while done < turns {
        let more = (turns - done).min(1_000);
        (done, after) = (done + more, held_after(more));
        println!("after {done} more, in {:.0?}: {after:?}", started.elapsed());
    }
    let deadline = Instant::now() + PATIENCE;
    while !after.is_near(before) {
        assert!(Instant::now() < deadline, "{before:?} grew to {after:?}");
        thread::sleep(REST / 10);
        after = Held::by(pid, &world);
    }
    println!("at the end: {after:?}");
    assert_eq!(world.daemon_pid(), pid, "the daemon was replaced");
}

fn visit(world: &World, http: &Http, turns: u64, random: &mut Rng) {
    thread::scope(|scope| {
        for index in 0..VISITORS {
            let (random, share) = (random.fork(), (turns + index) / VISITORS);
            scope.spawn(move || Visitor::new(world, http, random).take_turns(share));
        }
    });
}

impl Held {
    fn by(pid: u32, world: &World) -> Self {
        let process = Path::new("/proc").join(pid.to_string());
        let status = fs::read_to_string(process.join("status")).unwrap();
        let field = |name: &str| {
            let line = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
            line.trim_end_matches("kB").trim().parse().unwrap()
        };
        let entries = |path: &Path| fs::read_dir(path).unwrap().flatten().map(|entry| entry.path());
        // Zombies count too.
        let parent = pid.to_string();
        let is_child = |stat: &String| {
            stat.rsplit(") ").next().and_then(|rest| rest.split(' ').nth(1)) == Some(&parent)
        };
        let stats = entries(Path::new("/proc")).flat_map(|it| fs::read_to_string(it.join("stat")));
        Self {
            // The program's own pages are left out: they are read in as its code is first run.
            memory_kib: field("RssAnon:"),
            descriptors: entries(&process.join("fd")).count(),
            threads: field("Threads:"),
            children: stats.filter(is_child).count(),
            runtime_files: entries(&world.root.join("runtime")).flat_map(|it| entries(&it)).count(),
        }
    }

    /// Idle threads and connections come and go. SQLite's cache may not have been full before.
    fn is_near(self, before: Self) -> bool {
        self.memory_kib <= before.memory_kib + 4_096
            && self.descriptors <= before.descriptors + 3
            && self.threads <= before.threads + 3
            && self.children <= before.children
            && self.runtime_files <= before.runtime_files
    }
}

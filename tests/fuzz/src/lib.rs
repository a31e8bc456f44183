//! Seeded property tests, and inputs for parsers: real samples with a few things done to them.
//!
//! `PROPTEST_CASES` makes a run longer, and `PROPTEST_RNG_SEED` makes it another run. A failure
//! is shrunk to the fewest and smallest changes that still fail.

// A failed test is a panic.
#![allow(clippy::panic)]

mod json;
mod text;

use std::time::{Duration, Instant};

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};

pub use self::json::json;
pub use self::text::text;

/// Inputs are small, so only a parser that runs away takes this long, even on a loaded machine.
const TIME_LIMIT: Duration = Duration::from_secs(20);

/// Fixed in its seed, and with this many cases, unless the environment says otherwise.
pub fn config(cases: u32) -> Config {
    let own = Config { cases, rng_seed: RngSeed::Fixed(1), ..Config::default() };
    Config { failure_persistence: None, ..proptest::test_runner::contextualize_config(own) }
}

/// Checks that `property` neither panics nor takes long, on 200 values.
pub fn holds<S: Strategy>(values: S, property: impl Fn(S::Value)) {
    run(config(200), values, property);
}

/// The same on a tenth as many, for a property that waits for the disk or for another program.
pub fn holds_for_some<S: Strategy>(values: S, property: impl Fn(S::Value)) {
    let config = config(200);
    run(Config { cases: config.cases.div_ceil(10), ..config }, values, property);
}

fn run<S: Strategy>(config: Config, values: S, property: impl Fn(S::Value)) {
    let check = |value| {
        let started = Instant::now();
        property(value);
        assert!(started.elapsed() < TIME_LIMIT, "one case took {:?}", started.elapsed());
        Ok(())
    };
    let config = Config { max_shrink_iters: 300, max_shrink_time: 30_000, ..config };
    if let Err(failure) = TestRunner::new(config).run(&values, check) {
        panic!("{failure}");
    }
}

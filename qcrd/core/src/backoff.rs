//! The wait that a provider's rate limit puts on all who use one key there.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

const FIRST: Duration = Duration::from_millis(500);
const LONGEST: Duration = Duration::from_secs(30);
/// A longer wait is the user's to decide on.
pub const MAX_RETRY_AFTER: Duration = Duration::from_secs(5 * 60);
/// Time for the sessions that someone watches to get their requests in, or be refused again.
const HEAD_START: Duration = Duration::from_millis(500);

#[derive(Clone, Default)]
pub struct Backoff(Arc<Mutex<Hold>>);

#[derive(Default)]
struct Hold {
    until: Option<Instant>,
    /// Waits since a request last got through.
    in_a_row: u32,
}

impl Backoff {
    /// A request was refused for its rate.
    pub fn refused(&self, retry_after: Option<Duration>) {
        let (mut hold, now) = (self.hold(), Instant::now());
        // Requests that were sent together are refused together, which is one refusal.
        let is_new = hold.until.is_none_or(|until| until <= now);
        let wait = retry_after.or_else(|| is_new.then(|| growing_delay(hold.in_a_row)));
        hold.in_a_row += u32::from(is_new);
        let until = wait.filter(|wait| *wait <= MAX_RETRY_AFTER).map(|wait| now + wait);
        hold.until = hold.until.max(until);
    }

    pub fn accepted(&self) {
        self.hold().in_a_row = 0;
    }

    /// `None` once even the last in line may go.
    pub fn remaining(&self) -> Option<Duration> {
        let (until, now) = (self.hold().until?, Instant::now());
        (now < until + HEAD_START).then(|| until - now)
    }

    /// `goes_first` is asked when the wait ends, so it counts a client that attaches meanwhile.
    pub async fn wait(&self, goes_first: impl Fn() -> bool) {
        while let Some(until) = self.remaining().and_then(|_| self.hold().until) {
            if until > Instant::now() {
                sleep_until(until).await;
            }
            if !goes_first() {
                sleep_until(until + HEAD_START.mul_f64(1.0 + fastrand::f64())).await;
            }
            if self.hold().until == Some(until) {
                return;
            }
        }
    }

    fn hold(&self) -> MutexGuard<'_, Hold> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Jitter keeps many sessions from coming back in the same instant.
pub fn growing_delay(failures: u32) -> Duration {
    (FIRST * (1 << failures.min(10))).min(LONGEST).mul_f64(0.75 + fastrand::f64() / 4.0)
}

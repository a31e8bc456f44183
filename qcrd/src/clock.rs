//! Waiting for a time of day.

use std::time::Duration;

use qcr_core::event::now;

pub const MINUTE: i64 = 60_000;

/// Sleeps until `time`, or the next full minute. Timers stand still while the machine sleeps and
/// know nothing of a clock that is set, so the clock is read again then, by all who wait at once.
pub async fn doze(time: Option<i64>) {
    let now = now();
    let wait = time.map_or(MINUTE, |time| time - now).clamp(0, MINUTE - now.rem_euclid(MINUTE));
    tokio::time::sleep(Duration::from_millis(wait.unsigned_abs())).await;
}

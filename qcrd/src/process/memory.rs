//! Giving memory back to the system.

use std::time::Duration;

use crate::activity::Count;

/// A script's turns follow each other sooner, and would only take the memory again.
const REST: Duration = Duration::from_secs(1);

/// Frees what the allocator has kept, each time that the work has been over for a moment.
pub async fn give_back_at_rest(working: Count) {
    loop {
        working.some().await;
        working.none().await;
        if tokio::time::timeout(REST, working.some()).await.is_err() {
            trim();
        }
    }
}

/// glibc by itself returns only the top of its heaps, so one peak would last for good.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "no crate wraps it")]
fn trim() {
    // SAFETY: it takes no pointer, and locks each heap while it works.
    unsafe { libc::malloc_trim(0) };
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn trim() {}

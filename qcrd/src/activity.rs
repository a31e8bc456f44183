//! Counting what keeps the daemon alive.

use tokio::sync::watch;

/// How many of something there are, with a way to wait for none or for some.
#[derive(Clone, Default)]
pub struct Count(watch::Sender<u32>);

/// Counts as one until it is dropped.
pub struct Counted(watch::Sender<u32>);

impl Count {
    pub fn add(&self) -> Counted {
        self.0.send_modify(|count| *count += 1);
        Counted(self.0.clone())
    }

    pub fn get(&self) -> u32 {
        *self.0.borrow()
    }

    pub async fn none(&self) {
        self.until(|count| count == 0).await;
    }

    pub async fn some(&self) {
        self.until(|count| count > 0).await;
    }

    async fn until(&self, reached: fn(u32) -> bool) {
        // Waiting fails only without a sender, and `self` is one.
        self.0.subscribe().wait_for(|count| reached(*count)).await.ok();
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

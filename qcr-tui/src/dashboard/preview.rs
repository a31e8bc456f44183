//! The last few events of the selected session.

use qcr_proto::v1::{Event, Session};

use crate::daemon::{Daemon, Result};
use crate::tasks::Tasks;
use crate::text::Row;
use crate::transcript::Feed;

const EVENTS: u32 = 30;

/// Fetches rather than follows, so that a glance does not count as a client.
#[derive(Default)]
pub struct Preview {
    pages: Tasks<Result<Vec<Event>>>,
    /// The session and the cursor last asked for.
    asked: (String, u64),
    is_fetching: bool,
    events: Vec<Event>,
    /// The events as rows, and the width that they were laid out for.
    rows: Option<(Vec<Row>, usize)>,
}

impl Preview {
    /// Catches up with `session`, with one call at a time however fast it changes.
    pub fn sync(&mut self, daemon: &Daemon, session: &Session) {
        if self.asked.0 != session.id {
            *self = Self::default();
        }
        if !self.is_fetching && self.asked.1 != session.cursor {
            (self.asked, self.is_fetching) = ((session.id.clone(), session.cursor), true);
            let (daemon, id) = (daemon.clone(), session.id.clone());
            self.pages.enqueue(async move { daemon.events(&id, 0, EVENTS).await });
        }
    }

    pub async fn update(&mut self) -> Result<()> {
        let page = self.pages.next().await;
        self.is_fetching = false;
        (self.events, self.rows) = (page?, None);
        Ok(())
    }

    pub fn view(&mut self, width: usize, height: usize) -> Vec<Row> {
        self.rows.take_if(|(_, laid_out)| *laid_out != width);
        let (rows, _) = self.rows.get_or_insert_with(|| {
            let mut feed = Feed::new(width);
            self.events.iter().for_each(|event| feed.event(event));
            ([feed.take_finished(), feed.live()].concat(), width)
        });
        rows[rows.len().saturating_sub(height)..].to_vec()
    }
}

//! Work that nobody has seen, and notices.

use qcr_client::{Rpc, Watch};
use qcr_proto::v1::inbox_item::Kind;
use qcr_proto::v1::{
    CountedChange, GetInboxChangesRequest, InboxItem, WatchInboxRequest, WatchInboxResponse,
};
use ratatui::text::Span;
use rust_i18n::t;

use crate::daemon::{Daemon, Result, call};
use crate::tasks::Tasks;
use crate::text::{self, Row, format, theme};
use crate::transcript::note;

const FILE_ROWS: usize = 5;
const NOTICE_ROWS: usize = 3;

#[derive(Default)]
pub struct Inbox {
    pub items: Vec<InboxItem>,
    /// The ids and times of the work whose files were last asked for.
    asked: Vec<(String, i64)>,
    fetches: Tasks<Result<(String, Vec<CountedChange>)>>,
    files: Vec<(String, Vec<CountedChange>)>,
}

impl Inbox {
    /// The ids of what a key would dismiss: the session's work, or else the oldest notice.
    pub fn dismissable(&self, session: Option<&str>) -> Vec<String> {
        let mut chosen: Vec<_> = self.work_of(session).collect();
        if chosen.is_empty() {
            chosen.extend(self.items.iter().find(|item| notice(item).is_some()));
        }
        chosen.into_iter().map(|item| item.id.clone()).collect()
    }

    /// How many items are no questions.
    pub fn unseen(&self) -> usize {
        self.items.iter().filter(|item| !matches!(item.kind, Some(Kind::Question(_)))).count()
    }

    /// Fetches the files of the selected session's work.
    pub fn sync(&mut self, daemon: &Daemon, session: Option<&str>) {
        let wanted = self.work_of(session).map(|item| (item.id.clone(), item.updated_at)).collect();
        if self.asked == wanted {
            return;
        }
        (self.asked, self.fetches, self.files) = (wanted, Tasks::default(), Vec::new());
        for (id, _) in self.asked.clone() {
            let daemon = daemon.clone();
            self.fetches.enqueue(async move {
                let request = GetInboxChangesRequest { id: id.clone(), with_diffs: false };
                Ok((id, call!(daemon.look, inbox.get_inbox_changes, request).await?.files))
            });
        }
    }

    pub async fn update(&mut self) -> Result<()> {
        let fetched = self.fetches.next().await?;
        self.files.push(fetched);
        Ok(())
    }

    pub fn notices(&self, width: usize) -> Vec<Row> {
        let rows = self.items.iter().filter_map(notice).flat_map(|text| note::warning(text, width));
        text::fold(rows.collect(), NOTICE_ROWS)
    }

    /// What the session's unseen work cost and changed.
    pub fn details(&self, session: &str, width: usize) -> Vec<Row> {
        let mut rows = Vec::new();
        for item in self.work_of(Some(session)) {
            let Some(Kind::Work(work)) = &item.kind else { continue };
            let heading = if work.failed {
                Span::styled(t!("dashboard.unseen_failed", count = work.turns), theme::BAD)
            } else {
                Span::styled(t!("dashboard.unseen_done", count = work.turns), theme::GOOD)
            };
            let cost = format::cost(work.usage.as_ref()).map(|cost| format!(" · {cost}"));
            rows.push(text::fit(
                [heading, Span::styled(cost.unwrap_or_default(), theme::FAINT)],
                width,
            ));
            let files =
                self.files.iter().filter(|(id, _)| *id == item.id).flat_map(|(_, files)| files);
            rows.extend(text::fold(files.map(|file| file_row(file, width)).collect(), FILE_ROWS));
        }
        rows
    }

    fn work_of(&self, session: Option<&str>) -> impl Iterator<Item = &InboxItem> {
        self.items.iter().filter(move |item| {
            let own = item.session.as_ref().is_some_and(|own| Some(own.id.as_str()) == session);
            own && matches!(item.kind, Some(Kind::Work(_)))
        })
    }
}

fn notice(item: &InboxItem) -> Option<&str> {
    if let Some(Kind::Notice(text)) = &item.kind { Some(text) } else { None }
}

fn file_row(file: &CountedChange, width: usize) -> Row {
    let path = file.change.as_ref().map_or("", |change| &change.path);
    let added = Span::styled(format!(" +{}", file.added_lines), theme::GOOD);
    let removed = Span::styled(format!(" -{}", file.removed_lines), theme::BAD);
    text::fit(["  ".into(), path.into(), added, removed], width)
}

/// The next list.
pub async fn watch(
    daemon: &Daemon,
    stream: &mut Watch<WatchInboxResponse>,
) -> Result<Vec<InboxItem>> {
    let open = |rpc: Rpc, q| async move { rpc.inbox().watch_inbox(q).await };
    Ok(stream.next(&daemon.client, &WatchInboxRequest {}, open).await?.items)
}

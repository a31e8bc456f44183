//! `InboxService`.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use qcr_proto::v1;
use qcr_proto::v1::inbox_item::Kind;
use qcr_proto::v1::inbox_service_server::InboxService;
use tonic::{Request, Response, Status};

use super::status::{Reply, from_person, status};
use super::{checkpoints, decode, encode};
use crate::inbox::{About, ChangedFile, Inbox, Item};
use crate::sessions::SessionError;

const WATCH_GATHER: Duration = Duration::from_millis(100);

pub struct Service(pub Arc<Inbox>);

#[tonic::async_trait]
impl InboxService for Service {
    type WatchInboxStream = BoxStream<'static, Result<v1::WatchInboxResponse, Status>>;

    async fn list_inbox(&self, _: Request<v1::ListInboxRequest>) -> Reply<v1::ListInboxResponse> {
        Ok(Response::new(v1::ListInboxResponse { items: items(&self.0)? }))
    }

    async fn watch_inbox(
        &self,
        _: Request<v1::WatchInboxRequest>,
    ) -> Reply<Self::WatchInboxStream> {
        let start = (self.0.clone(), self.0.watch(), None);
        let lists = stream::try_unfold(start, |(inbox, mut changes, sent)| async move {
            loop {
                if sent.is_some() {
                    changes.changed().await.map_err(|_| SessionError::Exiting)?;
                    tokio::time::sleep(WATCH_GATHER).await;
                    changes.mark_unchanged();
                }
                let list = v1::WatchInboxResponse { items: items(&inbox)? };
                if sent.as_ref() != Some(&list) {
                    return Ok(Some((list.clone(), (inbox, changes, Some(list)))));
                }
            }
        });
        Ok(Response::new(lists.boxed()))
    }

    async fn get_inbox_changes(
        &self,
        request: Request<v1::GetInboxChangesRequest>,
    ) -> Reply<v1::GetInboxChangesResponse> {
        let (inbox, v1::GetInboxChangesRequest { id, with_diffs }) =
            (self.0.clone(), request.into_inner());
        let found = tokio::task::spawn_blocking(move || inbox.changes(&id)).await;
        let (files, partial) = found.map_err(|_| SessionError::Crashed)??;
        let counted = |ChangedFile { mut change, added, removed }| {
            if !with_diffs {
                change.diff.clear();
            }
            let change = Some(checkpoints::file(change));
            v1::CountedChange { change, added_lines: added, removed_lines: removed }
        };
        let files = files.into_iter().map(counted).collect();
        Ok(Response::new(v1::GetInboxChangesResponse { files, partial }))
    }

    async fn dismiss_inbox(
        &self,
        request: Request<v1::DismissInboxRequest>,
    ) -> Reply<v1::DismissInboxResponse> {
        self.0.dismiss(&from_person(request)?.ids).map_err(status)?;
        Ok(Response::new(v1::DismissInboxResponse {}))
    }

    async fn test_notifications(
        &self,
        request: Request<v1::TestNotificationsRequest>,
    ) -> Reply<v1::TestNotificationsResponse> {
        let v1::TestNotificationsRequest { directory, environment } = from_person(request)?;
        let env = decode::env(environment.unwrap_or_default());
        let result = |(channel, error): (&str, Option<String>)| v1::NotificationResult {
            channel: channel.into(),
            error: error.unwrap_or_default(),
        };
        let results = self.0.test(directory.as_ref(), env).await?.into_iter().map(result).collect();
        Ok(Response::new(v1::TestNotificationsResponse { results }))
    }
}

fn items(inbox: &Inbox) -> Result<Vec<v1::InboxItem>, Status> {
    Ok(inbox.items()?.into_iter().map(item).collect())
}

fn item(Item { id, at, session, about }: Item) -> v1::InboxItem {
    let session = session.map(encode::session);
    let kind = match about {
        About::Question(_) => Kind::Question(
            session.as_ref().and_then(|session| session.question.clone()).unwrap_or_default(),
        ),
        About::Notice(text) => Kind::Notice(text),
        About::Work(work) => Kind::Work(v1::UnseenWork {
            failed: work.failed,
            turns: work.turns,
            text: work.text,
            usage: Some(encode::usage(work.usage)),
            schedule_id: work.schedule.unwrap_or_default(),
        }),
    };
    v1::InboxItem { id, updated_at: at, session, kind: Some(kind) }
}

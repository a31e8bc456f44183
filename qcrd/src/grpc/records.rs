//! `RecordService`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::stream::{self, BoxStream, StreamExt};
use qcr_core::id::SessionId;
use qcr_core::paths::follow_links;
use qcr_core::text::one_line;
use qcr_proto::v1::record_service_server::RecordService;
use qcr_proto::{MAX_IMPORT_BYTES, v1};
use qcr_store::{Hit, Speaker};
use tonic::{Code, Request, Response, Status, Streaming};

use super::status::{Reply, from_person, status, with_code};
use super::{decode, encode, usage};
use crate::sessions::records::{Fork, RecordError};
use crate::sessions::{Pruning, Sessions, Verdict};

const MAX_QUERY_BYTES: usize = 1_000;
const PIECE_BYTES: usize = 1 << 20;

pub struct Service(pub Arc<Sessions>);

impl Service {
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Sessions) -> Result<T, Status> + Send + 'static,
    ) -> Result<T, Status> {
        let sessions = self.0.clone();
        let done = tokio::task::spawn_blocking(move || work(&sessions)).await;
        done.map_err(|error| Status::internal(error.to_string()))?
    }
}

#[tonic::async_trait]
impl RecordService for Service {
    type ExportSessionStream = BoxStream<'static, Result<v1::ExportSessionResponse, Status>>;

    async fn search_sessions(
        &self,
        request: Request<v1::SearchSessionsRequest>,
    ) -> Reply<v1::SearchSessionsResponse> {
        let v1::SearchSessionsRequest { query, directory, limit } = request.into_inner();
        if query.len() > MAX_QUERY_BYTES {
            return Err(Status::invalid_argument(
                "the query is over 1,000 bytes; give a few words",
            ));
        }
        let search = move |sessions: &Sessions| {
            let (project, limit) =
                (project(sessions, &directory)?, decode::page_size(limit) as usize);
            let found =
                sessions.store().search(&query, project.as_deref(), limit + 1).map_err(status)?;
            let has_more = found.len() > limit;
            let hits = found.into_iter().take(limit).map(|found| hit(sessions, found)).collect();
            Ok(v1::SearchSessionsResponse { hits, has_more })
        };
        self.blocking(search).await.map(Response::new)
    }

    async fn fork_session(
        &self,
        request: Request<v1::ForkSessionRequest>,
    ) -> Reply<v1::ForkSessionResponse> {
        let v1::ForkSessionRequest { session_id, new_session_id, turns, title, environment } =
            from_person(request)?;
        let env = environment.map(decode::env);
        let new = v1::CreateSessionRequest { session_id: new_session_id, ..Default::default() };
        let title = Some(one_line(&title, 200)).filter(|title| !title.is_empty());
        let fork =
            Fork { source: session_id.into(), id: decode::new_session(new)?.id, turns, title, env };
        let view = self.blocking(|sessions| Ok(sessions.fork(fork)?)).await?;
        self.0.store().sync().await.map_err(status)?;
        Ok(Response::new(v1::ForkSessionResponse { session: Some(encode::session(view)) }))
    }

    async fn export_session(
        &self,
        request: Request<v1::ExportSessionRequest>,
    ) -> Reply<Self::ExportSessionStream> {
        let request = request.into_inner();
        let export = match request.format() {
            v1::ExportFormat::Markdown => Sessions::export_markdown,
            v1::ExportFormat::Json | v1::ExportFormat::Unspecified => Sessions::export_json,
        };
        let id = SessionId::from(request.session_id);
        let document = self.blocking(move |sessions| Ok(export(sessions, &id)?)).await?;
        let mut sent = 0;
        let pieces = std::iter::from_fn(move || {
            let text = document[sent..document.floor_char_boundary(sent + PIECE_BYTES)].to_owned();
            sent += text.len();
            (!text.is_empty()).then_some(Ok(v1::ExportSessionResponse { text }))
        });
        Ok(Response::new(stream::iter(pieces).boxed()))
    }

    async fn import_session(
        &self,
        request: Request<Streaming<v1::ImportSessionRequest>>,
    ) -> Reply<v1::ImportSessionResponse> {
        let mut pieces = from_person(request)?;
        let v1::ImportSessionRequest { session, data: mut file } =
            pieces.message().await?.unwrap_or_default();
        let missing = || Status::invalid_argument("the first message must have `session`");
        let session = session.ok_or_else(missing)?;
        if session.worktree {
            return Err(Status::invalid_argument(
                "an imported session gets no worktree of its own; leave `worktree` unset",
            ));
        }
        let new = decode::new_session(session)?;
        while let Some(piece) = pieces.message().await? {
            if file.len() + piece.data.len() > MAX_IMPORT_BYTES {
                return Err(Status::invalid_argument(
                    "the file is over 256 MiB; import a shorter session",
                ));
            }
            file.extend(piece.data);
        }
        let (view, warnings) =
            self.blocking(move |sessions| Ok(sessions.import(new, &file)?)).await?;
        self.0.store().sync().await.map_err(status)?;
        Ok(Response::new(v1::ImportSessionResponse {
            session: Some(encode::session(view)),
            warnings,
        }))
    }

    async fn prune_sessions(
        &self,
        request: Request<v1::PruneSessionsRequest>,
    ) -> Reply<v1::PruneSessionsResponse> {
        let v1::PruneSessionsRequest { idle_since, directory, dry_run, session_ids } =
            from_person(request)?;
        let prune = move |sessions: &Sessions| {
            let (project, size) =
                (project(sessions, &directory)?, || sessions.store().size().map_err(status));
            let only = session_ids.into_iter().map(SessionId::from).collect();
            let database_bytes_before = size()?;
            let verdicts = sessions.prune(Pruning {
                idle_since,
                project: project.as_deref(),
                only,
                dry_run,
            })?;
            let (pruned, kept) =
                verdicts.into_iter().map(old_session).partition(|old| old.reason.is_empty());
            Ok(v1::PruneSessionsResponse {
                pruned,
                kept,
                database_bytes_before,
                database_bytes: size()?,
            })
        };
        self.blocking(prune).await.map(Response::new)
    }

    async fn get_usage(
        &self,
        request: Request<v1::GetUsageRequest>,
    ) -> Reply<v1::GetUsageResponse> {
        let request = request.into_inner();
        let sum = move |sessions: &Sessions| {
            usage::get(sessions, &request, project(sessions, &request.directory)?.as_deref())
        };
        self.blocking(sum).await.map(Response::new)
    }
}

impl From<RecordError> for Status {
    fn from(error: RecordError) -> Self {
        let code = match error {
            RecordError::Session(error) => return error.into(),
            RecordError::NoSuchTurn { .. }
            | RecordError::NotASession(_)
            | RecordError::TooLarge(_)
            | RecordError::Newer => Code::InvalidArgument,
            RecordError::Outputs { .. } | RecordError::Encode(_) => Code::Internal,
        };
        with_code(code, &error)
    }
}

/// The project that holds `directory`, unless that is empty.
fn project(sessions: &Sessions, directory: &str) -> Result<Option<PathBuf>, Status> {
    let resolved = (!directory.is_empty()).then(|| follow_links(Path::new(directory))).transpose();
    let resolved =
        resolved.map_err(|error| Status::invalid_argument(format!("directory: {error}")))?;
    Ok(resolved.map(|directory| sessions.workshop().main_project(&directory)))
}

fn old_session(Verdict { row, kept }: Verdict) -> v1::OldSession {
    v1::OldSession {
        id: row.id.to_string(),
        project: row.summary.main_project().to_string_lossy().into(),
        updated_at: row.summary.updated_at,
        title: row.summary.title,
        reason: kept.unwrap_or_default(),
    }
}

fn hit(sessions: &Sessions, Hit { row, cursor, speaker, snippet }: Hit) -> v1::SearchHit {
    let speaker = match speaker {
        Speaker::User => v1::Speaker::User,
        Speaker::Agent => v1::Speaker::Agent,
        Speaker::Tool => v1::Speaker::Tool,
    };
    let session = Some(encode::session(sessions.view(row)));
    v1::SearchHit { session, cursor, speaker: speaker.into(), snippet }
}

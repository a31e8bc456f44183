//! `SessionService`.

use std::path::Path;
use std::sync::Arc;

use futures_util::stream::BoxStream;
use qcr_core::agent::{Command, EnvChange};
use qcr_core::event::Answer;
use qcr_core::id::SessionId;
use qcr_core::paths::follow_links;
use qcr_core::settings;
use qcr_core::state::Status as State;
use qcr_proto::v1::session_service_server::SessionService;
use qcr_proto::v1::{self, SessionState};
use qcr_store::Filter;
use tonic::{Request, Response, Status};

use super::status::{Reply, from_person, status};
use super::{decode, editor, encode, streams};
use crate::sessions::{Sessions, View};
use crate::worktrees::Worktrees;

pub struct Service(pub Arc<Sessions>, pub Arc<Worktrees>);

impl Service {
    async fn submit(&self, mut request: v1::PromptRequest) -> Result<v1::PromptResponse, Status> {
        let id = SessionId::from(&request.session_id);
        let open_files = std::mem::take(&mut request.open_files);
        let (mut input, env) = decode::input(request)?;
        if !open_files.is_empty() && input.kind.is_message() {
            let gap = if input.data.is_empty() { "" } else { "\n\n" };
            input.data = [&input.data, gap, &editor::describe(&self.0, &id, &open_files)?].concat();
        }
        let input_id = input.id.to_string();
        let after = self.0.send(&id, |respond| Command::Submit { input, env, respond }).await?;
        // The turn is already under way: only the acknowledgement waits for the disk.
        self.0.store().sync().await.map_err(status)?;
        Ok(v1::PromptResponse { input_id, after })
    }
}

#[tonic::async_trait]
impl SessionService for Service {
    type WatchSessionsStream = BoxStream<'static, Result<v1::WatchSessionsResponse, Status>>;
    type FollowStream = BoxStream<'static, Result<v1::FollowResponse, Status>>;

    async fn create_session(
        &self,
        request: Request<v1::CreateSessionRequest>,
    ) -> Reply<v1::CreateSessionResponse> {
        let request = from_person(request)?;
        let (in_worktree, new) = (request.worktree, decode::new_session(request)?);
        let view = match in_worktree {
            true => self.0.view(self.1.create(new).await?),
            false => self.0.create(new)?,
        };
        Ok(Response::new(v1::CreateSessionResponse { session: Some(encode::session(view)) }))
    }

    async fn preview_session(
        &self,
        request: Request<v1::PreviewSessionRequest>,
    ) -> Reply<v1::PreviewSessionResponse> {
        let v1::PreviewSessionRequest { directory, environment, options } = request.into_inner();
        let new = decode::new_session(v1::CreateSessionRequest {
            directory,
            environment,
            options,
            ..Default::default()
        })?;
        let places = self.0.workshop().new_places(&new.id, &new.directory, &new.env);
        let loaded = places.ok().and_then(|places| settings::load(&places, &new.env).ok());
        let settings = loaded.map(|loaded| loaded.settings).unwrap_or_default();
        let tools = self.0.workshop().tools.of_session(&settings, &new.choices.options);
        let tools = tools.specs().iter().map(|spec| spec.name.clone()).collect();
        let language = settings.language.unwrap_or_default();
        let mut response = v1::PreviewSessionResponse { language, tools, ..Default::default() };
        match self.0.first_events(&new) {
            Ok((_, summary)) => {
                response.session =
                    Some(encode::session(View { summary: Arc::new(summary), ..View::default() }));
            }
            Err(error) => {
                (response.problem, response.needs_provider) = (error.to_string(), error.needs_key())
            }
        }
        Ok(Response::new(response))
    }

    async fn get_session(
        &self,
        request: Request<v1::GetSessionRequest>,
    ) -> Reply<v1::GetSessionResponse> {
        let view = self.0.view(self.0.find(&request.get_ref().query)?);
        Ok(Response::new(v1::GetSessionResponse { session: Some(encode::session(view)) }))
    }

    async fn list_sessions(
        &self,
        request: Request<v1::ListSessionsRequest>,
    ) -> Reply<v1::ListSessionsResponse> {
        let request = request.into_inner();
        let directory =
            (!request.directory.is_empty()).then(|| follow_links(Path::new(&request.directory)));
        let directory = directory
            .transpose()
            .map_err(|error| Status::invalid_argument(format!("directory: {error}")))?;
        let project = directory.map(|directory| self.0.workshop().main_project(&directory));
        let filter = Filter {
            project: project.as_deref(),
            status: match request.state() {
                SessionState::Idle => Some(State::Idle),
                SessionState::Running => Some(State::Running),
                SessionState::Waiting => Some(State::Waiting),
                SessionState::Unspecified | SessionState::Damaged => None,
            },
            only_started_by_person: request.only_started_by_person,
            with_latest_runs: request.with_latest_runs,
            only_damaged: request.state() == SessionState::Damaged,
            after: decode::page_token(&request.page_token)?,
        };
        let page =
            self.0.store().list(&filter, decode::page_size(request.page_size)).map_err(status)?;
        Ok(Response::new(v1::ListSessionsResponse {
            sessions: page.rows.into_iter().map(|row| encode::session(self.0.view(row))).collect(),
            next_page_token: page
                .next
                .map(|(time, key)| format!("{time}:{key}"))
                .unwrap_or_default(),
        }))
    }

    async fn watch_sessions(
        &self,
        _: Request<v1::WatchSessionsRequest>,
    ) -> Reply<Self::WatchSessionsStream> {
        Ok(Response::new(streams::watch(self.0.clone())?))
    }

    async fn update_session(
        &self,
        request: Request<v1::UpdateSessionRequest>,
    ) -> Reply<v1::UpdateSessionResponse> {
        let request = from_person(request)?;
        let env = request.environment.map(|env| EnvChange::Replace(decode::env(env)));
        let env = env.or(request
            .ssh_auth_sock
            .filter(|path| !path.contains('\0'))
            .map(EnvChange::SshAuthSock));
        let view = self
            .0
            .configure(&request.session_id.into(), decode::choices(request.options)?, env)
            .await?;
        Ok(Response::new(v1::UpdateSessionResponse { session: Some(encode::session(view)) }))
    }

    async fn delete_session(
        &self,
        request: Request<v1::DeleteSessionRequest>,
    ) -> Reply<v1::DeleteSessionResponse> {
        let (sessions, id) = (self.0.clone(), from_person(request)?.session_id.into());
        let deleted = tokio::task::spawn_blocking(move || sessions.delete(&id)).await;
        deleted.map_err(|error| Status::internal(error.to_string()))??;
        Ok(Response::new(v1::DeleteSessionResponse {}))
    }

    async fn list_events(
        &self,
        request: Request<v1::ListEventsRequest>,
    ) -> Reply<v1::ListEventsResponse> {
        let v1::ListEventsRequest { session_id, before, page_size } = request.into_inner();
        let (row, before) =
            (self.0.row(&session_id.into())?, if before == 0 { u64::MAX } else { before });
        let entries = self
            .0
            .store()
            .events_before(&row, before, decode::page_size(page_size))
            .map_err(status)?;
        Ok(Response::new(v1::ListEventsResponse {
            events: entries.into_iter().map(encode::event).collect(),
        }))
    }

    async fn follow(&self, request: Request<v1::FollowRequest>) -> Reply<Self::FollowStream> {
        Ok(Response::new(streams::follow(&self.0, request.into_inner())?))
    }

    async fn prompt(&self, request: Request<v1::PromptRequest>) -> Reply<v1::PromptResponse> {
        self.submit(from_person(request)?).await.map(Response::new)
    }

    async fn steer(&self, request: Request<v1::SteerRequest>) -> Reply<v1::SteerResponse> {
        let v1::SteerRequest { session_id, input_id, text, environment } = from_person(request)?;
        let kind = v1::InputKind::Steer.into();
        let prompt = v1::PromptRequest {
            session_id,
            input_id,
            text,
            kind,
            environment,
            ..Default::default()
        };
        Ok(Response::new(v1::SteerResponse { input_id: self.submit(prompt).await?.input_id }))
    }

    async fn withdraw(&self, request: Request<v1::WithdrawRequest>) -> Reply<v1::WithdrawResponse> {
        let v1::WithdrawRequest { session_id, input_id } = from_person(request)?;
        let text = self
            .0
            .send(&session_id.into(), |respond| Command::Withdraw { id: input_id.into(), respond })
            .await?;
        Ok(Response::new(v1::WithdrawResponse { text }))
    }

    async fn cancel(&self, request: Request<v1::CancelRequest>) -> Reply<v1::CancelResponse> {
        let v1::CancelRequest { session_id, input_id } = from_person(request)?;
        let only = (!input_id.is_empty()).then(|| input_id.into());
        let cancelled =
            self.0.send(&session_id.into(), |respond| Command::Cancel { only, respond }).await?;
        Ok(Response::new(v1::CancelResponse { cancelled }))
    }

    async fn answer(&self, request: Request<v1::AnswerRequest>) -> Reply<v1::AnswerResponse> {
        let request = from_person(request)?;
        let answer = Answer {
            decision: decode::decision(request.decision())?,
            question_id: request.question_id.into(),
            reason: decode::reason(request.reason)?,
        };
        let env = request.environment.map(decode::env);
        super::answers::answer(&self.0, &request.session_id.into(), answer, env).await?;
        self.0.store().sync().await.map_err(status)?;
        Ok(Response::new(v1::AnswerResponse {}))
    }
}

//! A chat's tie to its session: what is sent to the daemon, and what comes back.

use futures_util::StreamExt;
use futures_util::future::OptionFuture;
use qcr_client::{Error, Follower, new_id};
use qcr_proto::v1::event::Kind;
use qcr_proto::v1::{
    CancelRequest, Delta, Environment, Event, FollowResponse, Input, InputKind,
    PreviewSessionResponse, PromptRequest, Session, SessionOptions, SessionState, SteerRequest,
    UpdateSessionRequest, WithdrawRequest,
};
use tonic::Code;

use crate::daemon::{self, Daemon, Result, call};
use crate::errands::Errand;
use crate::tasks::Tasks;
use crate::transcript::typed;
use crate::widgets::Answer;

/// Attaching shows this many events, however long the history is.
const RECENT_EVENTS: u32 = 100;

pub struct Link {
    pub daemon: Daemon,
    /// Until the session is made, a preview of it.
    pub session: Session,
    /// Inputs that the daemon has not yet reported back.
    pub sending: Vec<Input>,
    /// Why the session cannot be followed just now.
    pub outage: Option<String>,
    /// The last event seen.
    pub cursor: u64,
    /// Chosen here, so that every attempt at making the session makes the same one.
    id: String,
    exists: bool,
    /// What the user has chosen in this terminal.
    options: SessionOptions,
    /// Set if this shell made or resumed the session. Attaching leaves the session its own.
    environment: Option<Environment>,
    tasks: Tasks<Result<Reply>>,
}

/// What the chat has to act on.
pub enum News {
    /// Events from before this client attached.
    History(Vec<Event>),
    /// New events and live text. The session's new state is in the link.
    Live(Vec<Event>, Vec<Delta>),
    /// Text for the input box, and why it was not sent, if that is the case.
    Returned(String, Option<Error>),
    /// No provider is set up.
    NeedsProvider,
    Problem(String),
    /// The session is stored, as this errand needs.
    Stored(Errand),
}

enum Reply {
    Previewed(PreviewSessionResponse),
    /// The input is stored, in a session that was made for it if there was none.
    Sent(Option<Session>),
    Unsent(Input, Error),
    Stored(Option<Session>, Errand),
    Withdrawn(Vec<String>),
    History(Vec<Event>),
    Live(FollowResponse),
    Lost(Error),
    Done,
}

impl Link {
    /// For a session that is made at its first input.
    pub fn create(daemon: &Daemon, options: SessionOptions) -> Self {
        let session = Session { directory: daemon.shell.directory.clone(), ..Session::default() };
        let mut link = Self { id: new_id(), exists: false, options, ..Self::new(daemon, session) };
        link.preview();
        link
    }

    pub fn resume(daemon: &Daemon, session: Session) -> Self {
        let mut link = Self::new(daemon, session);
        link.follow(true);
        link
    }

    pub fn attach(daemon: &Daemon, session: Session) -> Self {
        let mut link = Self { environment: None, ..Self::resume(daemon, session) };
        if let Some(socket) = daemon.shell.environment.variables.get("SSH_AUTH_SOCK") {
            link.update(UpdateSessionRequest {
                ssh_auth_sock: Some(socket.clone()),
                ..Default::default()
            });
        }
        link
    }

    fn new(daemon: &Daemon, session: Session) -> Self {
        Self {
            daemon: daemon.clone(),
            id: session.id.clone(),
            session,
            sending: Vec::new(),
            outage: None,
            cursor: 0,
            exists: true,
            options: SessionOptions::default(),
            environment: Some(daemon.shell.environment.clone()),
            tasks: Tasks::default(),
        }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn exists(&self) -> bool {
        self.exists
    }

    pub fn is_sub_agent(&self) -> bool {
        !self.session.parent_id.is_empty()
    }

    /// A turn is under way, or about to be.
    pub fn is_busy(&self) -> bool {
        matches!(self.session.state(), SessionState::Running | SessionState::Waiting)
            || !self.sending.is_empty()
    }

    /// The choices to carry into a fresh session.
    pub fn options(&self) -> SessionOptions {
        SessionOptions { title: None, ..self.options.clone() }
    }

    /// The user's inputs that the model has not seen yet, the oldest first.
    pub fn undelivered(&self) -> impl Iterator<Item = &Input> {
        self.session.queued.iter().filter(|input| is_users(input)).chain(&self.sending)
    }

    pub fn send(&mut self, kind: InputKind, text: &str) {
        let input =
            Input { id: new_id(), kind: kind.into(), text: text.into(), attachments: Vec::new() };
        self.sending.push(input.clone());
        let options = (!self.exists).then(|| self.options.clone());
        let environment = self.environment.clone();
        self.enqueue(async move |daemon, id| {
            Ok(match deliver(daemon, id, &input, options, environment).await {
                Ok(created) => Reply::Sent(created),
                Err(error) => Reply::Unsent(input, error),
            })
        });
    }

    /// Makes the session if need be, for an errand that cannot do without it.
    pub fn store_for(&mut self, errand: Errand) {
        let options = (!self.exists).then(|| self.options.clone());
        self.enqueue(async move |daemon, id| {
            let create = OptionFuture::from(options.map(|options| daemon.create(id, options)));
            Ok(Reply::Stored(create.await.transpose()?, errand))
        });
    }

    /// Stops the turn, and takes back the steering text that it left unread.
    pub fn cancel(&mut self) {
        self.enqueue(async |daemon, id| {
            let request = CancelRequest { session_id: id.clone(), input_id: String::new() };
            call!(daemon.ask, sessions.cancel, request).await?;
            let queued = queued(daemon, &id).await?.into_iter();
            withdraw(daemon, &id, queued.filter(|input| input.kind() == InputKind::Steer)).await
        });
    }

    pub fn withdraw_last(&mut self) {
        self.enqueue(async |daemon, id| {
            withdraw(daemon, &id, queued(daemon, &id).await?.into_iter().rfind(is_users)).await
        });
    }

    pub fn answer(&mut self, answer: Answer) {
        self.enqueue(async move |daemon, _| {
            daemon.answer(answer.request, answer.needs_environment).await.map(|()| Reply::Done)
        });
    }

    /// Changes the options that are set in `changes`.
    pub fn configure(&mut self, changes: SessionOptions) {
        let options = &mut self.options;
        options.provider = changes.provider.clone().or(options.provider.take());
        options.model = changes.model.clone().or(options.model.take());
        options.approval_mode = changes.approval_mode.or(options.approval_mode);
        options.title = changes.title.clone().or(options.title.take());

        if self.exists || !self.sending.is_empty() {
            self.update(UpdateSessionRequest { options: Some(changes), ..Default::default() });
        } else {
            self.preview();
        }
    }

    /// The settings have changed. A session that exists reports what follows from that itself.
    pub fn refresh(&mut self) {
        if !self.exists {
            self.preview();
        }
    }

    fn update(&mut self, request: UpdateSessionRequest) {
        self.enqueue(async |daemon, session_id| {
            let request = UpdateSessionRequest { session_id, ..request };
            call!(daemon.ask, sessions.update_session, request).await.map(|_| Reply::Done)
        });
    }

    fn preview(&mut self) {
        let options = self.options.clone();
        self.enqueue(async |daemon, _| daemon.preview(options).await.map(Reply::Previewed));
    }

    fn enqueue(&mut self, call: impl AsyncFnOnce(&Daemon, String) -> Result<Reply> + 'static) {
        let (daemon, id) = (self.daemon.clone(), self.id.clone());
        self.tasks.enqueue(async move { call(&daemon, id).await });
    }

    fn follow(&mut self, has_history: bool) {
        let id = self.id.clone();
        let mut follower: Option<Follower> =
            (!has_history).then(|| self.daemon.client.follow(&id, 0, true));
        let replies = self.daemon.repeat(async move |daemon| {
            if let Some(follower) = &mut follower {
                return follower.next().await.map(Reply::Live);
            }
            // The language must be known before history is printed in it.
            let language = daemon.preview(SessionOptions::default());
            let (_, events) = tokio::try_join!(language, daemon.events(&id, 0, RECENT_EVENTS))?;
            follower = Some(daemon.client.follow(
                &id,
                events.last().map_or(0, |event| event.cursor),
                true,
            ));
            Ok(Reply::History(events))
        });
        self.tasks.watch(replies.map(|reply| reply.or_else(|error| Ok(Reply::Lost(error)))));
    }

    /// Waits for the daemon. `None` means that only this link's own state changed.
    pub async fn next(&mut self) -> Option<News> {
        let reply = self.tasks.next().await;
        self.apply(reply)
    }

    /// Lets the requests under way finish. Whatever could not be sent is returned.
    pub async fn finish(&mut self) -> Vec<News> {
        if !self.exists && self.sending.is_empty() {
            return Vec::new();
        }
        let replies = self.tasks.finish().await;
        let mut news: Vec<_> = replies.into_iter().filter_map(|reply| self.apply(reply)).collect();
        let unconfirmed = self.sending.iter().map(|input| typed(input.kind(), &input.text));
        news.extend(unconfirmed.filter(|_| !self.exists).map(|text| News::Returned(text, None)));
        news
    }

    fn apply(&mut self, reply: Result<Reply>) -> Option<News> {
        match reply {
            Ok(Reply::Previewed(preview)) => {
                if let Some(session) = preview.session.filter(|_| !self.exists) {
                    self.session = session;
                }
                match preview.problem.as_str() {
                    _ if preview.needs_provider => Some(News::NeedsProvider),
                    "" => None,
                    _ => Some(News::Problem(preview.problem)),
                }
            }
            Ok(Reply::Sent(Some(session))) if !self.exists => {
                (self.session, self.exists) = (session, true);
                self.follow(false);
                None
            }
            Ok(Reply::Sent(_) | Reply::Done) => None,
            Ok(Reply::Stored(created, errand)) => {
                self.apply(Ok(Reply::Sent(created)));
                Some(News::Stored(errand))
            }
            Ok(Reply::Unsent(input, error)) => {
                self.sending.retain(|other| other.id != input.id);
                Some(News::Returned(typed(input.kind(), &input.text), Some(error)))
            }
            Ok(Reply::Withdrawn(texts)) => Some(News::Returned(texts.join("\n"), None)),
            Ok(Reply::History(events)) => {
                self.saw(&events);
                Some(News::History(events))
            }
            Ok(Reply::Live(update)) => {
                self.saw(&update.events);
                if let Some(session) = update.session {
                    self.session = session;
                }
                Some(News::Live(update.events, update.deltas))
            }
            Ok(Reply::Lost(error)) => {
                self.outage = Some(daemon::outage(&error));
                None
            }
            Err(error) => Some(News::Problem(error.to_string())),
        }
    }

    fn saw(&mut self, events: &[Event]) {
        self.outage = None;
        for event in events {
            self.cursor = event.cursor;
            if let Some(Kind::InputQueued(input) | Kind::InputDelivered(input)) = &event.kind {
                self.sending.retain(|sent| sent.id != input.id);
            }
        }
    }
}

/// Makes the session first if `options` are given, and returns it then.
async fn deliver(
    daemon: &Daemon,
    session_id: String,
    input: &Input,
    options: Option<SessionOptions>,
    environment: Option<Environment>,
) -> Result<Option<Session>> {
    let created = match options {
        Some(options) => Some(daemon.create(session_id.clone(), options).await?),
        None => None,
    };
    let (input_id, text, kind) = (input.id.clone(), input.text.clone(), input.kind);
    if input.kind() == InputKind::Steer {
        call!(daemon.ask, sessions.steer, SteerRequest { session_id, input_id, text, environment })
            .await?;
    } else {
        let request =
            PromptRequest { session_id, input_id, text, kind, environment, ..Default::default() };
        daemon.prompt(request).await?;
    }
    Ok(created)
}

/// News of a job waits in the same queue, but is not the user's to take back.
fn is_users(input: &Input) -> bool {
    input.kind() != InputKind::Report
}

/// Asks anew, because the stream may not yet show an input that was just sent.
async fn queued(daemon: &Daemon, session_id: &str) -> Result<Vec<Input>> {
    Ok(daemon.session(session_id).await?.queued)
}

async fn withdraw(
    daemon: &Daemon,
    session_id: &str,
    inputs: impl IntoIterator<Item = Input>,
) -> Result<Reply> {
    let mut texts = Vec::new();
    for input in inputs {
        let request = WithdrawRequest { session_id: session_id.into(), input_id: input.id.clone() };
        match call!(daemon.ask, sessions.withdraw, request).await {
            Ok(withdrawn) => texts.push(typed(input.kind(), &withdrawn.text)),
            // The model got it first, as the transcript shows.
            Err(error) if error.code() == Some(Code::FailedPrecondition) => {}
            Err(error) if texts.is_empty() => return Err(error),
            // The rest stay queued, where they are in sight.
            Err(_) => break,
        }
    }
    Ok(Reply::Withdrawn(texts))
}

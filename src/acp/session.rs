//! The task of one session that the editor has open.
//!
//! It pulls news from the daemon only once the last has gone out, and takes orders meanwhile. So an
//! editor that stops reading costs no memory, slows no turn, and can still cancel.

use std::time::Duration;

use agent_client_protocol_schema::v1::{self as acp, ErrorCode, RequestId, StopReason};
use qcr_client::{Follower, Shell, new_id};
use qcr_proto::v1::event::Kind;
use qcr_proto::v1::{
    CancelRequest, Decision, FollowResponse, InputKind, PromptRequest, Question, SessionMcpServer,
    SessionOptions, SessionState, SetSessionMcpServersRequest, question,
};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};

use super::daemon::{self, Daemon, call, refusal};
use super::questions::{Asked, Pick};
use super::teller::Teller;
use super::turns::Turns;
use super::wire::{self, Editor, failure};
use super::{commands, pickers, prompt};

/// Opening waits this long for providers to list their models. A later list comes as an update.
const MODELS_PATIENCE: Duration = Duration::from_millis(300);
/// Between looks for a daemon that is stopped or cannot be reached.
const OUTAGE_PAUSE: Duration = Duration::from_secs(1);

pub struct Opening {
    pub request: RequestId,
    pub how: How,
    pub mcp_servers: Vec<acp::McpServer>,
}

pub enum How {
    /// In this directory.
    New(String, SessionOptions),
    Load,
    Resume,
}

pub enum Order {
    Open(Opening),
    Prompt(RequestId, Vec<acp::ContentBlock>),
    SetMode(RequestId, SessionOptions),
    SetOption(RequestId, SessionOptions),
    Close(RequestId),
    /// Whatever is under way, or only the prompt of this request.
    Cancel(Option<RequestId>),
    /// The editor's response to a request for permission.
    Answer(RequestId, Value),
}

/// What is looked up beside the turn, since it may be slow.
enum Found {
    Models(Vec<String>),
    Commands(Vec<acp::AvailableCommand>),
    ServerProblems(Vec<String>),
}

pub struct Task {
    daemon: Daemon,
    id: String,
    /// This editor made the session, so its environment goes with each prompt.
    is_own: bool,
    servers: Vec<SessionMcpServer>,
    follower: Follower,
    /// Set while the daemon is away.
    retry_at: Option<Instant>,
    /// The `session/load`s that are answered once the history has been told.
    loading: Vec<RequestId>,
    teller: Teller,
    turns: Turns,
    asked: Option<Asked>,
    commands: Vec<acp::AvailableCommand>,
    lookups: JoinSet<acp::Result<Found>>,
}

pub fn not_open() -> acp::Error {
    let problem = "that session is not open; use session/new, session/load or session/resume";
    wire::error(ErrorCode::ResourceNotFound, problem)
}

impl Task {
    pub fn new(daemon: Daemon, id: String, has_notices: bool) -> Self {
        let mut teller = Teller::default();
        teller.has_notices = has_notices;
        Self {
            follower: daemon.0.follow(&id, 0, true),
            daemon,
            id,
            is_own: false,
            servers: Vec::new(),
            retry_at: None,
            loading: Vec::new(),
            teller,
            turns: Turns::default(),
            asked: None,
            commands: Vec::new(),
            lookups: JoinSet::new(),
        }
    }

    pub async fn run(
        mut self,
        opening: Opening,
        mut orders: mpsc::Receiver<Order>,
        editor: Editor,
    ) {
        self.obey(Order::Open(opening)).await;
        let mut is_open = self.teller.session.id == self.id;
        while is_open {
            let has_output = !self.teller.out.is_empty();
            let news = async {
                if let Some(time) = self.retry_at {
                    sleep_until(time).await;
                }
                self.follower.next().await
            };
            tokio::select! {
                () = editor.drain(&mut self.teller.out), if has_output => {}
                news = news, if !has_output => match news {
                    Ok(news) => self.hear(news),
                    Err(error) => is_open = self.lose(&refusal(error)),
                },
                Some(Ok(found)) = self.lookups.join_next(), if self.loading.is_empty() => {
                    found.map_or_else(wire::log, |found| self.learn(found));
                }
                order = orders.recv() => match order {
                    Some(order) => self.obey(order).await,
                    None => break,
                },
            }
        }
        orders.close();
        while let Some(order) = orders.recv().await {
            if let Order::Open(Opening { request, .. })
            | Order::Prompt(request, _)
            | Order::SetMode(request, _)
            | Order::SetOption(request, _)
            | Order::Close(request) = order
            {
                self.teller.out.respond(request, Err::<(), _>(not_open()));
            }
        }
        editor.drain(&mut self.teller.out).await;
    }

    async fn obey(&mut self, order: Order) {
        // `None` where the response is someone else's to send.
        let (request, result) = match order {
            Order::Open(opening) => {
                (opening.request.clone(), self.open(opening).await.map(|()| None))
            }
            Order::Prompt(request, blocks) => (request.clone(), self.prompt(request, blocks).await),
            Order::SetMode(request, options) => {
                (request, self.configure(options).await.map(|()| Some(json!({}))))
            }
            Order::SetOption(request, options) => {
                let result = self.configure(options).await;
                (request, result.map(|()| Some(json!({"configOptions": self.options()}))))
            }
            Order::Close(request) => (request, self.close().await.map(|()| Some(json!({})))),
            Order::Cancel(request) => return self.cancel(request).await,
            Order::Answer(request, result) => return self.take_answer(&request, result).await,
        };
        if let Some(result) = result.transpose() {
            self.teller.out.respond(request, result);
        }
    }

    async fn open(&mut self, Opening { request, how, mcp_servers }: Opening) -> acp::Result<()> {
        self.daemon.wake().await?;
        let (is_new, replays) = (matches!(how, How::New(..)), matches!(how, How::Load));
        let session = match how {
            How::New(directory, options) => {
                self.daemon.create(&self.id, directory, options).await?
            }
            How::Load | How::Resume => self.daemon.attach(&self.id).await?,
        };
        if session.state() == SessionState::Damaged {
            return Err(failure(session.fault));
        }
        let (servers, refused): (Vec<_>, Vec<_>) =
            mcp_servers.into_iter().map(daemon::mcp_server).partition(Result::is_ok);
        self.servers = servers.into_iter().flatten().collect();
        if !is_new || !self.servers.is_empty() {
            self.give_servers().await?;
        }

        self.is_own |= is_new;
        self.withdraw_question(Decision::Superseded);
        self.follower =
            self.daemon.0.follow(&self.id, if replays { 0 } else { session.cursor }, true);
        let (daemon, directory) = (self.daemon.clone(), session.directory.clone());
        self.teller.begin(session);

        self.lookups = JoinSet::new();
        self.lookups
            .spawn(async move { pickers::models(&daemon, directory).await.map(Found::Models) });
        match timeout(MODELS_PATIENCE, self.lookups.join_next()).await {
            Ok(Some(Ok(Ok(Found::Models(models))))) => self.teller.models = models,
            Ok(Some(Ok(Err(error)))) => wire::log(error),
            _ => {}
        }
        self.commands.clear();
        self.look_up_commands();
        let (daemon, id) = (self.daemon.clone(), self.id.clone());
        self.lookups.spawn(async move {
            let refused = refused.into_iter().filter_map(Result::err).map(|error| error.message);
            Ok(Found::ServerProblems(refused.chain(daemon.start_servers(id).await?).collect()))
        });

        if replays {
            self.loading.push(request);
        } else {
            self.respond_opened(request, is_new);
        }
        Ok(())
    }

    fn respond_opened(&mut self, request: RequestId, is_new: bool) {
        let modes = pickers::modes(&self.teller.session);
        let mut response = json!({"modes": modes, "configOptions": self.options()});
        if is_new {
            response["sessionId"] = self.id.clone().into();
        }
        self.teller.out.respond(request, Ok(response));
    }

    /// Returns the response, if the prompt needs no turn.
    async fn prompt(
        &mut self,
        request: RequestId,
        blocks: Vec<acp::ContentBlock>,
    ) -> acp::Result<Option<Value>> {
        let session = self.teller.session.clone();
        let prompt = prompt::compose(blocks, &session.directory)?;
        self.daemon.wake().await?;
        self.retry_at = None;
        let Some(prompt) = commands::run(prompt, &self.daemon, &session, &mut self.teller).await?
        else {
            return Ok(Some(json!(acp::PromptResponse::new(StopReason::EndTurn))));
        };
        let awaits_words = |asked: &&Asked| {
            matches!(asked.question.kind, Some(question::Kind::Choice(_)))
                && prompt.kind() == InputKind::Unspecified
                && prompt.images.is_empty()
        };
        if let Some(asked) = self.asked.as_ref().filter(awaits_words) {
            let words = format!("{}\n\n{}", prompt.text, prompt.data).trim().into();
            self.answer(&asked.question, Decision::Allow, words).await?;
            self.turns.add(request, session.turn_input_id);
            return Ok(None);
        }

        // A daemon that restarts while the session is idle forgets them, as it does keys.
        if !self.servers.is_empty() {
            self.give_servers().await?;
        }
        let environment = self.is_own.then(Shell::environment);
        let prompt =
            PromptRequest { session_id: session.id, input_id: new_id(), environment, ..prompt };
        let input_id = prompt.input_id.clone();
        call!(self.daemon, sessions.prompt, prompt).await?;
        self.turns.add(request, input_id);
        // The prompt may wait behind a question that the editor has dismissed.
        if self.asked.as_ref().is_some_and(Asked::is_dismissed) {
            self.withdraw_question(Decision::Superseded);
        }
        Ok(None)
    }

    async fn configure(&mut self, options: SessionOptions) -> acp::Result<()> {
        self.daemon.wake().await?;
        self.teller.state(self.daemon.configure(&self.id, options).await?);
        Ok(())
    }

    async fn cancel(&mut self, request: Option<RequestId>) {
        let mut inputs = self.turns.cancel(request.as_ref());
        // With no prompt of its own, the editor means the turn that it has been watching.
        if request.is_none() && self.turns.is_empty() {
            inputs.push(String::new());
        }
        for input_id in inputs {
            let request = CancelRequest { session_id: self.id.clone(), input_id };
            if let Err(error) = call!(self.daemon, sessions.cancel, request).await {
                self.teller.notice(&format!("the turn may go on: {}", error.message));
                self.turns.release(&Err(error), &mut self.teller.out);
            }
        }
    }

    /// The protocol has a close cancel the editor's own work. Other clients' turns go on.
    async fn close(&mut self) -> acp::Result<()> {
        if !self.turns.is_empty() {
            self.cancel(None).await;
            self.turns.release(&Ok(StopReason::Cancelled), &mut self.teller.out);
        }
        self.withdraw_question(Decision::Superseded);
        if std::mem::take(&mut self.servers).is_empty() {
            Ok(())
        } else {
            self.give_servers().await
        }
    }

    async fn take_answer(&mut self, request: &RequestId, result: Value) {
        let Some(asked) = &mut self.asked else { return };
        let question = asked.question.clone();
        let problem = match asked.pick(request, result) {
            Some(Pick::Answer(decision, words)) => {
                match self.answer(&question, decision, words).await {
                    // Not found: someone else answered first.
                    Err(error) if error.code != ErrorCode::ResourceNotFound => error.message,
                    _ => return,
                }
            }
            Some(Pick::OwnWords) => {
                self.teller.remark("send your answer as the next message");
                return self.turns.release(&Ok(StopReason::EndTurn), &mut self.teller.out);
            }
            Some(Pick::Nothing) if self.turns.is_awaited() => "the editor gave no answer".into(),
            Some(Pick::Nothing) | None => return,
        };
        self.teller.notice(&format!("{problem}; the question waits in `qcr inbox`"));
    }

    async fn answer(
        &self,
        question: &Question,
        decision: Decision,
        words: String,
    ) -> acp::Result<()> {
        self.daemon.wake().await?;
        let client = &self.daemon.0;
        crate::questions::answer(client, &self.id, question, decision, words).await.map_err(refusal)
    }

    async fn give_servers(&self) -> acp::Result<()> {
        let (session_id, servers) = (self.id.clone(), self.servers.clone());
        let request = SetSessionMcpServersRequest { session_id, servers };
        call!(self.daemon, mcp.set_session_mcp_servers, request).await.map(drop)
    }

    fn hear(&mut self, news: FollowResponse) {
        self.retry_at = None;
        for event in &news.events {
            if let Some(Kind::Answered(answer)) = &event.kind
                && self.asked.as_ref().is_some_and(|asked| asked.question.id == answer.question_id)
            {
                self.withdraw_question(answer.decision());
            }
            let is_own = self.turns.event(event);
            self.teller.event(event, is_own);
        }
        let caught_up = news.session.map(|session| {
            let question = session.question.clone();
            self.teller.state(session);
            question
        });
        news.deltas.iter().for_each(|delta| self.teller.delta(delta));
        let Some(question) = caught_up else { return };

        if self.teller.session.state() == SessionState::Damaged {
            self.lose(&failure(&self.teller.session.fault));
            return;
        }
        for request in std::mem::take(&mut self.loading) {
            self.respond_opened(request, false);
        }
        if self.asked.as_ref().map(|asked| &asked.question) != question.as_ref() {
            self.withdraw_question(Decision::Superseded);
            self.asked = question.map(|question| Asked::put(question, &mut self.teller));
        }
        // A turn may have started a server with prompts, or written a command.
        if self.turns.settle(&mut self.teller.out) {
            self.look_up_commands();
        }
    }

    /// Fails the requests that wait for news, and tells whether the session may come back.
    fn lose(&mut self, error: &acp::Error) -> bool {
        self.retry_at = Some(Instant::now() + OUTAGE_PAUSE);
        self.withdraw_question(Decision::Superseded);
        self.turns.release(&Err(error.clone()), &mut self.teller.out);
        let was_loading = !self.loading.is_empty();
        for request in self.loading.drain(..) {
            self.teller.out.respond(request, Err::<(), _>(error.clone()));
        }
        !was_loading && error.code != ErrorCode::ResourceNotFound
    }

    fn learn(&mut self, found: Found) {
        match found {
            Found::Models(models) => self.teller.offer_models(models),
            Found::Commands(commands) if commands == self.commands => {}
            Found::Commands(commands) => {
                self.commands.clone_from(&commands);
                let update = acp::AvailableCommandsUpdate::new(commands);
                self.teller.update(acp::SessionUpdate::AvailableCommandsUpdate(update));
            }
            Found::ServerProblems(problems) => {
                problems.iter().for_each(|problem| self.teller.notice(problem));
                self.look_up_commands();
            }
        }
    }

    fn look_up_commands(&mut self) {
        let (daemon, id) = (self.daemon.clone(), self.id.clone());
        self.lookups.spawn(async move { commands::list(&daemon, id).await.map(Found::Commands) });
    }

    fn withdraw_question(&mut self, decision: Decision) {
        if let Some(asked) = self.asked.take() {
            asked.close(decision, &mut self.teller);
        }
    }

    fn options(&self) -> Vec<acp::SessionConfigOption> {
        pickers::options(&self.teller.session, &self.teller.models)
    }
}

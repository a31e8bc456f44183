//! The task of one session that the editor has open.
//!
//! It pulls news from the daemon only once the last has gone out, and takes orders meanwhile. So an
//! editor that stops reading costs no memory, slows no turn, and can still cancel.

mod answers;
mod news;
mod open;

use agent_client_protocol_schema::v1::{self as acp, RequestId, StopReason};
use qcr_client::{Follower, Shell, new_id};
use qcr_proto::v1::{
    CancelRequest, Decision, InputKind, PromptRequest, SessionMcpServer, SessionOptions, question,
};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use self::open::Found;
use super::daemon::{Daemon, call, refusal};
use super::orders::{Opening, Order, not_open};
use super::questions::Asked;
use super::teller::Teller;
use super::turns::Turns;
use super::wire::{self, Editor};
use super::{commands, prompt};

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
}

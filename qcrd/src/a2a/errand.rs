//! Following a remote agent's task to its end, and relaying its questions.

use std::time::{Duration, Instant};

use qcr_core::event::{Answer, Question, QuestionKind};
use qcr_core::text::{head, one_line};
use qcr_core::tool::{Choice, Context, Output, ToolError};
use serde_json::json;

use super::client::{Client, ClientError, MAX_ANSWER_BYTES, Updates};
use super::question::Asked;
use super::rpc::{Code, Method};
use super::wire::{Artifact, Message, Part, Role, State, Status, Update, Version, text_of};

/// An agent that is out of reach for longer is given up. A restart takes far less.
const MAX_OUTAGE: Duration = Duration::from_secs(10 * 60);
const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
const MAX_ARTIFACTS: usize = 1_000;
const MAX_QUESTION_CHARS: usize = 8_000;

pub struct Errand {
    name: String,
    client: Client,
    cx: Context,
    pub task: String,
    context: String,
    status: Status,
    /// The id and text of each.
    artifacts: Vec<(String, String)>,
    /// Stands in for an answer, if the agent gives no other.
    last_said: String,
    /// A server may show its question once more after it has taken the answer.
    is_answered: bool,
    has_shown: bool,
    updates: Option<Updates>,
    /// The task was just read, so the next request can be for a stream.
    may_subscribe: bool,
    backoff: Backoff,
}

/// Paces requests that bring no news.
#[derive(Default)]
pub struct Backoff {
    pause: Duration,
    failing_since: Option<Instant>,
}

impl Backoff {
    pub async fn wait(&mut self) {
        tokio::time::sleep(self.pause).await;
        self.pause = (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
    }

    /// Passes the error on, unless trying again may help.
    pub fn bear(&mut self, error: ClientError) -> Result<(), ClientError> {
        let since = self.failing_since.get_or_insert_with(Instant::now);
        // A server that is going down says so with an internal error.
        let may_pass = matches!(error, ClientError::Unreachable(_)) || error.is(Code::Internal);
        if may_pass && since.elapsed() < MAX_OUTAGE { Ok(()) } else { Err(error) }
    }
}

impl Errand {
    /// `task` is empty if the work is yet to be given.
    pub fn new(name: String, client: Client, cx: Context, task: String) -> Self {
        Self {
            name,
            client,
            cx,
            task,
            context: String::new(),
            status: Status::default(),
            artifacts: Vec::new(),
            last_said: String::new(),
            is_answered: false,
            has_shown: false,
            updates: None,
            may_subscribe: false,
            backoff: Backoff::default(),
        }
    }

    /// Sends a message and takes in the first result. The same `occasion` gives the same message
    /// id, by which the agent can tell a repeat.
    pub async fn say(&mut self, occasion: &str, part: Part) -> Result<(), ClientError> {
        let message = Message {
            message_id: self
                .cx
                .session
                .child(&format!("{}/{occasion}", self.cx.call).into())
                .to_string(),
            parts: vec![part],
            context_id: self.context.clone(),
            task_id: self.task.clone(),
            ..Message::default()
        };
        let mut updates = self.client.send(&message).await?;
        let first = updates.next().await?;
        self.updates = Some(updates);
        self.take(first.ok_or(ClientError::Unreachable("it hung up without a word".into()))?)
    }

    pub async fn attend(mut self) -> Result<Result<Output, ToolError>, ClientError> {
        while !self.status.state.is_final() && self.status.state != State::AuthRequired {
            if self.status.state != State::InputRequired || self.is_answered {
                self.listen().await?;
            } else if !self.relay().await? {
                let asked = format!("asked a question that was not answered: {}", self.said());
                return Ok(Err(ToolError::Failed(format!("{} {asked}", self.name))));
            }
        }
        let (name, said) = (&self.name, self.said());
        let texts = self.artifacts.iter().map(|(_, text)| text.as_str());
        let made = texts.collect::<Vec<_>>().join("\n\n");
        if self.status.state != State::Completed {
            let state = self.status.state.name(Version::V0_3);
            let text = format!("{name} did not finish; its task is {state}: {said}\n\n{made}");
            return Ok(Err(ToolError::Failed(text.trim_end().into())));
        }
        let answer = match (made.is_empty(), said.is_empty() || said == made) {
            (true, true) => self.last_said,
            (false, true) => made,
            (_, false) => format!("{made}\n\n{said}"),
        };
        Ok(Ok(Output::text(format!("{answer}\n\n[from the remote agent {name}]").trim_start())))
    }

    /// Puts the agent's question to the user. False if the work cannot go on.
    async fn relay(&mut self) -> Result<bool, ClientError> {
        let status = self.status.clone();
        let asked = status.message.as_ref().and_then(|message| Asked::read(&message.parts));
        let call_id = self.cx.call.clone();
        let kind = asked.as_ref().map(|asked| asked.kind(call_id.clone())).unwrap_or_else(|| {
            let said = Some(self.said()).filter(|said| !said.trim().is_empty());
            let question = head(said.as_deref().unwrap_or("It needs input."), MAX_QUESTION_CHARS);
            let choice =
                Choice { question: question.into(), options: Vec::new(), multi_select: false };
            QuestionKind::Choice { call_id, choice }
        });
        let (asker, from) = (self.cx.asker.clone(), format!("remote agent {}", self.name));
        let moved_on = async {
            while self.status == status {
                self.listen().await?;
            }
            Ok(true)
        };
        let reaction = tokio::select! {
            reaction = asker.ask(&from, Question::new(kind)) => reaction,
            // Someone answered it over there.
            moved_on = moved_on => return moved_on,
        };
        // Only the end of the turn closes it unanswered.
        let Some((Answer { question_id, decision, reason }, _)) = reaction else {
            return std::future::pending().await;
        };
        let is_qcr = asked.is_some();
        let part = match asked {
            Some(asked) => asked.answer(decision.allows(), &reason),
            None if decision.allows() => Part::Text(reason),
            None => return Ok(false),
        };
        self.is_answered = true;
        while let Err(error) = self.say(question_id.as_str(), part.clone()).await {
            // A qcr takes some answers only from its own terminal. Failing would cancel its work.
            if is_qcr && error.is(Code::Unsupported) {
                self.show(&format!("Waiting for {}, which {error}", self.name), false);
                return Ok(true);
            }
            if let ClientError::Refused { .. } = error
                && !error.is(Code::Internal)
            {
                // That is no fault if the question had just been closed.
                self.updates = Some(self.request(Method::Get).await?);
                self.listen().await?;
                return if self.status == status { Err(error) } else { Ok(true) };
            }
            self.backoff.bear(error)?;
            self.backoff.wait().await;
        }
        Ok(true)
    }

    /// Waits for the next result. When a stream ends it reads the task, and then asks for another.
    async fn listen(&mut self) -> Result<(), ClientError> {
        let next = async {
            if let Some(updates) = &mut self.updates {
                return updates.next().await;
            }
            let subscribes = self.may_subscribe && self.client.streams;
            self.may_subscribe = !subscribes;
            if !subscribes {
                self.backoff.wait().await;
            }
            let method = if subscribes { Method::Subscribe } else { Method::Get };
            let updates = self.request(method).await?;
            self.updates.insert(updates).next().await
        };
        let error = match next.await {
            Ok(Some(update)) => return self.take(update),
            result => result.err(),
        };
        self.updates = None;
        match error {
            // A stream is refused for a task that has just ended, and reading the task tells.
            Some(error @ ClientError::Refused { .. }) if !self.may_subscribe => {
                self.backoff.bear(ClientError::Unreachable(error.to_string()))
            }
            Some(error) => self.backoff.bear(error),
            None => Ok(()),
        }
    }

    async fn request(&self, method: Method) -> Result<Updates, ClientError> {
        let mut params = json!({"id": self.task});
        if method == Method::Get {
            params["historyLength"] = 1.into();
        }
        self.client.call(method, params).await
    }

    fn take(&mut self, update: Update) -> Result<(), ClientError> {
        self.backoff.failing_since = None;
        let (task, context) = match update {
            Update::Task(task) => {
                self.artifacts.clear();
                task.artifacts.iter().try_for_each(|artifact| self.keep(artifact, false))?;
                let mut said = task.history.iter().filter(|one| one.role == Role::Agent);
                if let Some(message) = said.next_back() {
                    self.last_said = text_of(&message.parts);
                }
                self.enter(task.status);
                (task.id, task.context_id)
            }
            // An agent may answer at once, and make no task.
            Update::Message(message) => {
                let state = if self.task.is_empty() { State::Completed } else { State::Working };
                self.enter(Status { state, message: Some(message), timestamp: None });
                return Ok(());
            }
            Update::Status(update) => {
                self.enter(update.status);
                (update.task_id, update.context_id)
            }
            Update::Artifact(update) => {
                self.show(&text_of(&update.artifact.parts), update.append);
                self.keep(&update.artifact, update.append)?;
                (update.task_id, update.context_id)
            }
        };
        if self.task.is_empty() {
            self.task = task;
        }
        self.context = context;
        Ok(())
    }

    fn enter(&mut self, status: Status) {
        if status.state != self.status.state {
            self.backoff.pause = FIRST_PAUSE;
        }
        // Some servers stamp a status each time that they show it.
        if (status.state, &status.message) == (self.status.state, &self.status.message) {
            return;
        }
        (self.status, self.is_answered) = (status, false);
        let said = self.said();
        if self.status.state == State::Working && !said.is_empty() {
            self.show(&one_line(&said, 200), false);
            self.last_said = said;
        }
    }

    fn show(&mut self, text: &str, goes_on: bool) {
        let gap = if std::mem::replace(&mut self.has_shown, true) && !goes_on { "\n" } else { "" };
        (self.cx.progress)(&format!("{gap}{text}"));
    }

    fn keep(&mut self, artifact: &Artifact, append: bool) -> Result<(), ClientError> {
        let (id, text) = (head(&artifact.artifact_id, 200), text_of(&artifact.parts));
        match self.artifacts.iter_mut().find(|(known, _)| known == id) {
            Some((_, kept)) if append => *kept += &text,
            Some((_, kept)) => *kept = text,
            None => self.artifacts.push((id.into(), text)),
        }
        let bytes: usize = self.artifacts.iter().map(|(_, text)| text.len()).sum();
        if bytes > MAX_ANSWER_BYTES || self.artifacts.len() > MAX_ARTIFACTS {
            return Err(ClientError::TooLarge);
        }
        Ok(())
    }

    fn said(&self) -> String {
        self.status.message.as_ref().map(|message| text_of(&message.parts)).unwrap_or_default()
    }
}

//! A person who keeps several sessions busy, and notes what the daemon acknowledged.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use qcr_client::{Error, Rpc};
use qcr_proto::v1::{
    AnswerRequest, ApprovalMode, Budget, CancelRequest, Decision, GetSessionRequest, InputKind,
    ListSessionsRequest, PromptRequest, Session, SessionOptions, SessionState, SteerRequest,
    question,
};
use tonic::{Code, Response, Status};

use super::model::LEAD;
use crate::support::{Api, World};

/// How many replies the session with a budget can pay for. The model reports 110 tokens for each.
pub const BUDGETED_REPLIES: u64 = 3;

pub struct User {
    api: Api,
    random: Rng,
    sessions: Vec<String>,
    /// One that got no answer, and is to be sent again.
    unanswered: Option<Sent>,
    count: u64,
    pub is_calling: Arc<AtomicBool>,
    /// Those that were acknowledged.
    pub inputs: Vec<Sent>,
    pub answers: Vec<AnswerRequest>,
}

#[derive(Clone, Debug)]
pub struct Sent {
    pub session: String,
    /// Its id, and its text.
    pub name: String,
    pub kind: InputKind,
}

impl User {
    pub fn new(world: &World, random: Rng) -> Self {
        let (api, plain) = (world.api(), SessionOptions::default);
        let budget = Budget { tokens: Some(BUDGETED_REPLIES * 110), cost_usd: None };
        let options = [
            plain(),
            SessionOptions { approval_mode: Some(ApprovalMode::Suggest.into()), ..plain() },
            SessionOptions { budget: Some(budget), ..plain() },
            SessionOptions { system_prompt: Some(LEAD.into()), ..plain() },
        ];
        let sessions: Vec<_> = options.map(|options| api.create_with(options)).into();
        api.turn(&sessions[3], api.prompt(&sessions[3], "Form a team."));
        let (inputs, answers, is_calling) = Default::default();
        Self { api, random, sessions, unanswered: None, count: 0, is_calling, inputs, answers }
    }

    pub fn scheduled_session(&self) -> &str {
        &self.sessions[0]
    }

    pub fn work_while(&mut self, goes_on: &AtomicBool) {
        while goes_on.load(Ordering::SeqCst) {
            if self.random.u8(..4) == 0 {
                self.answer_all();
            } else if let Some(input) = self.unanswered.take().or_else(|| self.next_input()) {
                self.send(input);
            }
            thread::sleep(Duration::from_millis(self.random.u64(2..15)));
        }
    }

    pub fn answer_all(&mut self) {
        let request =
            ListSessionsRequest { state: SessionState::Waiting.into(), ..Default::default() };
        let waiting =
            self.call(request, |rpc, q| async move { rpc.sessions().list_sessions(q).await });
        let waiting = waiting.map(|list| list.unwrap().sessions).unwrap_or_default();
        // A sub-agent's question is asked by its parent.
        for Session { id, question, .. } in waiting.into_iter().filter(|it| it.parent_id.is_empty())
        {
            let Some(question) = question else { continue };
            let is_approval = matches!(question.kind, Some(question::Kind::Approval(_)));
            let is_no = is_approval && self.random.u8(..4) == 0;
            let answer = AnswerRequest {
                session_id: id,
                question_id: question.id,
                decision: if is_no { Decision::Deny } else { Decision::Allow }.into(),
                ..Default::default()
            };
            match self.call(answer.clone(), |rpc, q| async move { rpc.sessions().answer(q).await })
            {
                Some(Ok(_)) => self.answers.push(answer),
                // A restart between the two calls may have put another question in its place.
                Some(Err(error)) => assert_eq!(error.code(), Some(Code::NotFound), "{error}"),
                None => {}
            }
        }
    }

    fn next_input(&mut self) -> Option<Sent> {
        let session = self.random.choice(&self.sessions).unwrap().clone();
        let request = GetSessionRequest { query: session.clone() };
        let found = self.call(request, |rpc, q| async move { rpc.sessions().get_session(q).await });
        let found = found?.unwrap().session.unwrap();
        if self.random.u8(..40) == 0 {
            let request = CancelRequest { session_id: session, ..Default::default() };
            self.call(request, |rpc, q| async move { rpc.sessions().cancel(q).await })?.unwrap();
            return None;
        }
        // Sending faster than the daemon works would only make the end long.
        if !found.queued.is_empty() && found.state() != SessionState::Idle {
            return None;
        }
        let kind = match self.random.u8(..10) {
            0 => InputKind::Compact,
            1..4 => InputKind::Steer,
            _ => InputKind::Prompt,
        };
        self.count += 1;
        Some(Sent { session, name: format!("input-{}", self.count), kind })
    }

    fn send(&mut self, input: Sent) {
        let (session_id, input_id, text) =
            (input.session.clone(), input.name.clone(), input.name.clone());
        // A session at rest keeps its key in memory alone, so a shell brings it each time.
        let environment = self.api.new_session.environment.clone();
        let answered = if input.kind == InputKind::Steer {
            let request = SteerRequest { session_id, input_id, text, environment };
            let sent = self.call(request, |rpc, q| async move { rpc.sessions().steer(q).await });
            sent.map(Result::unwrap).is_some()
        } else {
            let kind = input.kind.into();
            let request = PromptRequest {
                session_id,
                input_id,
                text,
                kind,
                environment,
                ..Default::default()
            };
            let sent = self.call(request, |rpc, q| async move { rpc.sessions().prompt(q).await });
            sent.map(Result::unwrap).is_some()
        };
        if answered { self.inputs.push(input) } else { self.unanswered = Some(input) }
    }

    /// `None` if the daemon was not there to answer.
    fn call<Q: Clone, A, F>(
        &self,
        request: Q,
        send: impl Fn(Rpc, Q) -> F,
    ) -> Option<Result<A, Error>>
    where
        F: Future<Output = Result<Response<A>, Status>>,
    {
        let noted = |rpc, request| {
            let call = send(rpc, request);
            async {
                self.is_calling.store(true, Ordering::SeqCst);
                let response = call.await;
                self.is_calling.store(false, Ordering::SeqCst);
                response
            }
        };
        let result = self.api.call(request, noted);
        (!matches!(result, Err(Error::Stopped | Error::Unreachable(_)))).then_some(result)
    }
}

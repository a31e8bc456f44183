//! Sending the prompt, following its turns to their end, and cancelling them on a signal.

use std::time::Duration;

use qcr_client::show::short_id;
use qcr_client::{Client, Shell, new_id};
use qcr_proto::v1::event::Kind;
use qcr_proto::v1::{
    CancelRequest, ListEventsRequest, MuteJobsRequest, Outcome, PreviewSessionRequest,
    PromptRequest, Replied, Session, SessionState, StopReason, TurnEnded,
};
use tokio::signal::unix::{SignalKind, signal};

use super::ask::Asker;
use super::{json, team, text};
use crate::exit::{Error, Result, as_turn};
use crate::flags::{Format, OneShot, TurnArgs};
use crate::output::{self, brief, note};
use crate::{sessions, teams};

/// Ctrl-C must end this program even if the daemon is stuck.
const CANCEL_LIMIT: Duration = Duration::from_secs(5);
/// A stuck daemon must not keep `qcr -p` from ending.
const LEAVE_LIMIT: Duration = Duration::from_secs(1);

/// The turn that this program started, and those that its team's mail starts.
struct Run<'a> {
    client: &'a Client,
    options: &'a OneShot,
    session: Session,
    input_id: String,
    /// The last reply, which is the answer once the turn has ended.
    reply: Option<Replied>,
    end: Option<TurnEnded>,
    /// So the turn may have left background jobs, or teammates at work.
    called_tools: bool,
}

pub async fn run_on(client: &Client, mut args: TurnArgs, prompt: PromptRequest) -> Result {
    let options = std::mem::take(&mut args.one_shot);
    let (session, input_id) = (Session::default(), new_id());
    let mut run = Run {
        client,
        options: &options,
        session,
        input_id,
        reply: None,
        end: None,
        called_tools: false,
    };
    let result = run.perform(args, prompt).await;
    if run.called_tools && !options.ephemeral {
        leave_jobs(client, &run.session.id).await;
    }
    // A script that asked for JSON gets its result object whatever went wrong.
    if options.output_format.unwrap_or_default() != Format::Text
        && (!options.detach || result.is_err())
    {
        let printed = output::json(&json::result(
            &run.session.id,
            run.answer(),
            run.end.as_ref(),
            result.as_ref().err(),
        ));
        return result.and(printed.map_err(Error::from));
    }
    result
}

impl Run<'_> {
    async fn perform(&mut self, args: TurnArgs, prompt: PromptRequest) -> Result {
        let mut shell = Shell::current()?;
        if self.options.trust_project {
            shell.environment.variables.insert("QCR_TRUST_PROJECT".into(), shell.directory.clone());
        }
        self.session = sessions::open(self.client, args, &shell).await?;
        if !self.session.worktree.is_empty() {
            let (id, path) = (short_id(&self.session.id), brief(&self.session.worktree, 4096));
            note(&format!("Working in {path}; `qcr session merge {id}` brings the work home."));
        }
        let format = self.options.output_format.unwrap_or_default();
        if format == Format::StreamJson && !self.options.detach {
            output::json(&json::init(&self.session, &self.tool_names(&shell).await?))?;
        }
        // From here there is a turn to cancel. A signal during the call is seen just after it.
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let prompt = PromptRequest {
            session_id: self.session.id.clone(),
            input_id: self.input_id.clone(),
            environment: Some(shell.environment),
            ..prompt
        };
        let sent = self
            .client
            .call(prompt, |rpc, q| async move { rpc.sessions().prompt(q).await })
            .await?;
        if self.options.detach {
            return Ok(match format {
                Format::Text => output::line(&self.session.id),
                _ => output::json(
                    &serde_json::json!({"type": "detached", "session_id": self.session.id}),
                ),
            }?);
        }
        tokio::select! {
            result = self.follow(sent.after, format) => return self.left_early(result),
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        self.cancel().await
    }

    async fn follow(&mut self, mut after: u64, format: Format) -> Result {
        let mut text = text::Printer::new(format == Format::Text, self.options.verbose);
        let mut asker = Asker::new(self.client, &self.input_id);
        let mut result = Ok(());
        loop {
            let end;
            (end, after) = self.follow_turn(after, format, &mut text, &mut asker).await?;
            result = as_turn(end.outcome(), &end.reason).and(result);
            let is_whole = matches!(end.outcome(), Outcome::Done | Outcome::Unattended);
            self.end = Some(team::with_earlier(end, self.end.take()));
            if !is_whole || !self.called_tools || !self.session.lead_id.is_empty() {
                break;
            }
            match team::next_turn(self.client, &self.session.id, after, &mut asker).await? {
                Some(input_id) => (self.input_id, asker.input_id) = (input_id.clone(), input_id),
                None => break,
            }
        }
        if asker.denied_teammate {
            result = result.and(as_turn(Outcome::Unattended, team::DENIED));
        }
        result.and(text.finish(self.answer()).map_err(Error::from))
    }

    /// Returns how the turn ended, and at which cursor.
    async fn follow_turn(
        &mut self,
        after: u64,
        format: Format,
        text: &mut text::Printer,
        asker: &mut Asker<'_>,
    ) -> Result<(TurnEnded, u64)> {
        let mut lines = (format == Format::StreamJson)
            .then(|| json::Printer::new(&self.session.id, self.options.include_partial_messages));
        let deltas = text.streams() || self.options.include_partial_messages;
        let mut follower = self.client.follow(&self.session.id, after, deltas);
        // Other clients' turns may come first.
        let mut started = false;
        loop {
            let update = tokio::select! {
                update = follower.next() => update?,
                typed = asker.typed() => {
                    asker.answer(typed).await?;
                    continue;
                }
            };
            for event in update.events {
                match &event.kind {
                    Some(Kind::TurnStarted(turn)) => started = turn.input_id == self.input_id,
                    Some(Kind::InputWithdrawn(input)) if input.input_id == self.input_id => {
                        as_turn(Outcome::Cancelled, "the prompt was withdrawn")?;
                    }
                    _ => {}
                }
                if !started {
                    continue;
                }
                text.event(&event)?;
                lines.as_mut().map(|lines| lines.event(&event)).transpose()?;
                match event.kind {
                    Some(Kind::Replied(reply)) => {
                        self.called_tools |= !reply.calls.is_empty();
                        self.reply = Some(reply);
                    }
                    Some(Kind::TurnEnded(end)) => return Ok((end, event.cursor)),
                    _ => {}
                }
            }
            for delta in update.deltas.iter().filter(|_| started) {
                text.delta(delta)?;
                lines.as_mut().map(|lines| lines.delta(delta)).transpose()?;
            }
            if let Some(session) = update.session {
                if session.state() == SessionState::Damaged {
                    return Err(Error::Failed(session.fault));
                }
                if !session.fault.is_empty() && session.fault != self.session.fault {
                    note(&format!("qcr: {} (trying again)", brief(&session.fault, 500)));
                }
                asker.update(&session).await?;
                self.session = session;
            }
        }
    }

    /// A closed output, as with `| head`, is no success while the turn still runs.
    fn left_early(&self, result: Result) -> Result {
        let (Err(Error::Output(error)), None) = (&result, &self.end) else { return result };
        let id = short_id(&self.session.id);
        Err(Error::Failed(format!(
            "cannot write the output ({error}), and the turn goes on; see `qcr attach {id}`"
        )))
    }

    /// What the model said last, if it had finished its work by then.
    fn answer(&self) -> Option<&Replied> {
        let ended = self.end.as_ref().is_some_and(|end| end.outcome() != Outcome::Cancelled);
        self.reply.as_ref().filter(|reply| {
            ended && reply.calls.is_empty() && reply.stop_reason() != StopReason::Interrupted
        })
    }

    async fn cancel(&mut self) -> Result {
        let (client, session_id) = (self.client, self.session.id.clone());
        let request =
            CancelRequest { session_id: session_id.clone(), input_id: self.input_id.clone() };
        let latest = ListEventsRequest { session_id, ..Default::default() };
        let is_lead = self.session.lead_id.is_empty();
        let cancel = async {
            // First, so that no mail wakes the lead again.
            if is_lead {
                teams::stop(client, &request.session_id, None).await?;
            }
            client.call(request, |rpc, q| async move { rpc.sessions().cancel(q).await }).await?;
            let page =
                client.call(latest, |rpc, q| async move { rpc.sessions().list_events(q).await });
            Ok::<_, Error>(page.await?)
        };
        let id = short_id(&self.session.id);
        let reason = match tokio::time::timeout(CANCEL_LIMIT, cancel).await {
            Ok(Ok(page)) => {
                self.end = page.events.into_iter().find_map(|event| match event.kind {
                    Some(Kind::TurnEnded(end)) if end.input_id == self.input_id => Some(end),
                    _ => None,
                });
                "cancelled".into()
            }
            Ok(Err(error)) => {
                format!("the turn may go on ({error}); try `qcr session cancel {id}`")
            }
            Err(_) => {
                format!("qcrd did not answer, so the turn may go on; try `qcr session cancel {id}`")
            }
        };
        as_turn(Outcome::Cancelled, &reason)
    }

    async fn tool_names(&self, shell: &Shell) -> Result<Vec<String>> {
        let environment = Some(shell.environment.clone());
        let request = PreviewSessionRequest {
            directory: self.session.directory.clone(),
            environment,
            options: None,
        };
        Ok(self
            .client
            .call(request, |rpc, q| async move { rpc.sessions().preview_session(q).await })
            .await?
            .tools)
    }
}

/// For a one-shot run that has its answer: the jobs that it leaves start no turn behind its back.
async fn leave_jobs(client: &Client, session: &str) {
    let request = MuteJobsRequest { session_id: session.into() };
    let mute = client.call(request, |rpc, q| async move { rpc.jobs().mute_jobs(q).await });
    match tokio::time::timeout(LEAVE_LIMIT, mute).await {
        Ok(Ok(muted)) if muted.running > 0 => note(&format!(
            "qcr: background jobs still running: {}; see `qcr job list {}`",
            muted.running,
            short_id(session)
        )),
        // Jobs end with their daemon, and the turn's own result tells of one that is stuck or gone.
        _ => {}
    }
}

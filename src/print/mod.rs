//! `qcr -p`: one turn, for people and for scripts.

mod ask;
mod json;
mod stdin;
mod team;
mod text;

use std::time::Duration;

use qcr_client::show::short_id;
use qcr_client::{Client, Ephemeral, Shell, new_id};
use qcr_proto::MAX_PROMPT_BYTES;
use qcr_proto::v1::event::Kind;
use qcr_proto::v1::{
    CancelRequest, CreateSessionRequest, ListEventsRequest, Outcome, PreviewSessionRequest,
    PromptRequest, Replied, Session, SessionOptions, SessionState, StopReason, TurnEnded,
};
use tokio::signal::unix::{SignalKind, signal};

use self::ask::Asker;
pub use self::json::{arguments, message, usage};
use crate::cli::{Format, OneShot, TurnArgs};
use crate::commands::team::watch;
use crate::exit::{Error, Result, as_turn};
use crate::output::{self, brief, note};
use crate::sessions;

/// Ctrl-C must end this program even if the daemon is stuck.
const CANCEL_LIMIT: Duration = Duration::from_secs(5);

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

pub async fn run(client: Client, mut args: TurnArgs) -> Result {
    let text = match (args.print.take().flatten(), args.prompt.take()) {
        (Some(_), Some(_)) => {
            return Err(Error::Usage(
                "there are two prompts; put the whole prompt in quotes".into(),
            ));
        }
        (text, positional) => text.or(positional).unwrap_or_default(),
    };
    if args.one_shot.include_partial_messages
        && args.one_shot.output_format != Some(Format::StreamJson)
    {
        return Err(Error::Usage(
            "--include-partial-messages needs --output-format stream-json".into(),
        ));
    }
    let data = stdin::read().await?;
    if text.trim().is_empty() && data.trim().is_empty() {
        return Err(Error::Usage(
            "there is no prompt; try `qcr -p \"explain this project\"`".into(),
        ));
    }
    if text.len() + data.len() > MAX_PROMPT_BYTES {
        return Err(Error::Failed(
            "the prompt and piped input are over 8 MiB; put them in a file and name that".into(),
        ));
    }
    let prompt = PromptRequest {
        text,
        data,
        max_turns: args.one_shot.max_turns,
        budget: args.budget.budget(),
        until: args.until.take(),
        ..Default::default()
    };
    if !args.one_shot.ephemeral {
        return run_on(&client, args, prompt).await;
    }
    let daemon = Ephemeral::start(client.home()).await?;
    let result = run_on(&Client::new(daemon.home().clone()).never_starting(), args, prompt).await;
    let stopped = daemon.stop().await;
    result.and(
        stopped.map_err(|error| {
            Error::Failed(format!("the private daemon left files behind: {error}"))
        }),
    )
}

async fn run_on(client: &Client, mut args: TurnArgs, prompt: PromptRequest) -> Result {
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
        crate::commands::job::leave(client, &run.session.id).await;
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
        self.session = open_session(self.client, args, &shell).await?;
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
                watch::stop(client, &request.session_id, None).await?;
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

async fn open_session(client: &Client, args: TurnArgs, shell: &Shell) -> Result<Session> {
    let resumed = sessions::to_resume(client, &args, shell).await?;
    let options = args.options();
    match resumed {
        // The prompt itself brings the environment.
        Some(session) if options == SessionOptions::default() => Ok(session),
        Some(session) => sessions::take_over(client, &session.id, options, shell).await,
        None => {
            let request = CreateSessionRequest {
                session_id: new_id(),
                directory: shell.directory.clone(),
                environment: Some(shell.environment.clone()),
                options: Some(options),
                worktree: args.worktree,
            };
            let made = client
                .call(request, |rpc, q| async move { rpc.sessions().create_session(q).await });
            Ok(made.await?.session.unwrap_or_default())
        }
    }
}

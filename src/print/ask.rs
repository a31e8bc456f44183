//! Approvals during `qcr -p`: asked on the terminal, or denied at once if there is none.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};

use nix::unistd::{getpgrp, tcgetpgrp};
use qcr_client::Client;
use qcr_client::show::printable;
use qcr_proto::v1::question::Kind;
use qcr_proto::v1::{Approval, Decision, Question, Session};
use rustix::termios::{QueueSelector, tcflush};
use tokio::task::JoinHandle;
use tonic::Code;

use crate::exit::{Error, Result};
use crate::output::{brief, note};
use crate::questions;

pub struct Asker<'a> {
    client: &'a Client,
    /// The session that the last question came from.
    session_id: String,
    /// The turn that this program follows.
    pub input_id: String,
    /// A teammate's call was denied because there was nobody to ask.
    pub denied_teammate: bool,
    /// The last question seen, which is dealt with once.
    seen: String,
    /// The question on the screen.
    open: Option<Question>,
    terminal: Option<Terminal>,
}

struct Terminal {
    file: File,
    /// The wait for a line. A question that was answered elsewhere leaves it to the next.
    reading: Option<JoinHandle<io::Result<String>>>,
}

impl<'a> Asker<'a> {
    pub fn new(client: &'a Client, input_id: &str) -> Self {
        let (session_id, input_id) = (String::new(), input_id.into());
        Self {
            client,
            session_id,
            input_id,
            denied_teammate: false,
            seen: String::new(),
            open: None,
            terminal: None,
        }
    }

    pub async fn update(&mut self, session: &Session) -> Result {
        let current = session.question.as_ref();
        if self.open.take_if(|open| current.is_none_or(|current| current.id != open.id)).is_some() {
            note("\n(answered elsewhere)");
        }
        let Some(question) = current.filter(|question| question.id != self.seen) else {
            return Ok(());
        };
        self.seen.clone_from(&question.id);
        self.session_id.clone_from(&session.id);
        let id = &question.id;
        let is_teammates = !session.lead_id.is_empty() && session.turn_input_id != self.input_id;
        if is_teammates {
            note(&format!("qcr: a question from {}", brief(&session.title, 80)));
        }
        self.terminal = self.terminal.take().or_else(Terminal::open);
        if let Some(terminal) = &mut self.terminal {
            // Reading from the background would stop this program.
            if !terminal.is_ours() {
                note(&format!(
                    "{}\nqcr: waiting for `qcr approve {id}` or `qcr deny {id}`",
                    questions::describe(question)
                ));
                return Ok(());
            }
            terminal.ask(&format!("{}\n{}", questions::describe(question), choices(question)))?;
            self.open = Some(question.clone());
            return Ok(());
        }
        match &question.kind {
            _ if session.turn_input_id != self.input_id && !is_teammates => {
                note(&format!(
                    "qcr: an earlier turn waits for `qcr approve {id}` or `qcr deny {id}`"
                ));
                Ok(())
            }
            Some(Kind::Pause(pause)) if pause.over_budget => {
                note(&format!("qcr: {}", printable(&pause.reason)));
                self.send(question, Decision::DenyUnattended, String::new()).await
            }
            Some(Kind::Pause(pause)) => {
                Err(Error::Failed(format!("{}; go on with `qcr approve {id}`", pause.reason)))
            }
            _ => {
                self.denied_teammate |= is_teammates;
                self.send(question, Decision::DenyUnattended, String::new()).await
            }
        }
    }

    /// The next line typed in answer to the open question. Silence, or a closed terminal, is no answer.
    pub async fn typed(&mut self) -> String {
        if let (Some(_), Some(terminal)) = (&self.open, &mut self.terminal)
            && let Some(reading) = &mut terminal.reading
        {
            let read = reading.await;
            terminal.reading = None;
            if let Ok(Ok(line)) = read {
                return line;
            }
        }
        std::future::pending().await
    }

    pub async fn answer(&mut self, typed: String) -> Result {
        let (Some(question), Some(terminal)) = (self.open.take(), &mut self.terminal) else {
            return Ok(());
        };
        let (word, rest) = typed.trim().split_once([' ', ',', ':']).unwrap_or((typed.trim(), ""));
        let decision = match (word.to_lowercase().as_str(), rest) {
            _ if !word.is_empty() && matches!(question.kind, Some(Kind::Choice(_))) => {
                return self.send(&question, Decision::Allow, typed.trim().into()).await;
            }
            ("a" | "always", "")
                if approval(&question).is_some_and(|asked| !asked.rules.is_empty()) =>
            {
                Decision::AllowAlways
            }
            ("y" | "yes", "") => Decision::Allow,
            ("s" | "session", "")
                if approval(&question).is_some_and(|asked| !asked.session_scope.is_empty()) =>
            {
                Decision::AllowForSession
            }
            ("n" | "no", _) => Decision::Deny,
            _ => {
                terminal.ask(&choices(&question))?;
                self.open = Some(question);
                return Ok(());
            }
        };
        self.send(&question, decision, rest.trim().into()).await
    }

    async fn send(&self, question: &Question, decision: Decision, reason: String) -> Result {
        match questions::answer(self.client, &self.session_id, question, decision, reason).await {
            Err(error) if error.code() == Some(Code::NotFound) => note("(answered elsewhere)"),
            result => result?,
        }
        Ok(())
    }
}

impl Terminal {
    /// `None` if nobody could see a question or type an answer.
    fn open() -> Option<Self> {
        if !io::stdin().is_terminal() && !io::stderr().is_terminal() {
            return None;
        }
        let file = File::options().read(true).write(true).open("/dev/tty").ok()?;
        Some(Self { file, reading: None })
    }

    fn is_ours(&self) -> bool {
        tcgetpgrp(&self.file) == Ok(getpgrp())
    }

    /// Reads only one line, so that what is typed ahead for the shell afterwards reaches it.
    fn ask(&mut self, text: &str) -> io::Result<()> {
        // Keys typed before the question appeared were not meant for it.
        tcflush(&self.file, QueueSelector::IFlush)?;
        self.reading.take_if(|reading| reading.is_finished());
        self.file.write_all(text.as_bytes())?;
        if self.reading.is_none() {
            let mut reader = BufReader::new(self.file.try_clone()?);
            self.reading = Some(tokio::task::spawn_blocking(move || {
                let mut line = Vec::new();
                reader.read_until(b'\n', &mut line)?;
                Ok(String::from_utf8_lossy(&line).into_owned())
            }));
        }
        Ok(())
    }
}

fn approval(question: &Question) -> Option<&Approval> {
    if let Some(Kind::Approval(approval)) = &question.kind { Some(approval) } else { None }
}

fn choices(question: &Question) -> String {
    if matches!(question.kind, Some(Kind::Choice(_))) {
        return "A number, or your own answer > ".into();
    }
    let mut choices = String::from("Go ahead? y: yes; ");
    if let Some(Approval { session_scope, rules, .. }) = approval(question) {
        if !session_scope.is_empty() {
            choices += &format!("s: yes to {} for this session; ", printable(session_scope));
        }
        if !rules.is_empty() {
            choices += "a: always; ";
        }
    }
    choices + "n [reason]: no > "
}

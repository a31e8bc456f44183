//! What keys and commands do in the chat.

use std::mem;

use qcr_client::show::{mode_name, parse_mode};
use qcr_proto::v1::question::Kind;
use qcr_proto::v1::{ApprovalMode, InputKind, SessionOptions};
use rust_i18n::t;

use super::commands::{self, Mistake, Request, Verb};
use super::{Chat, Dialog};
use crate::errands::{Errand, agents, changes, jobs, mcp, rewind, schedules, trust};
use crate::keys::{Action, Context, Input};
use crate::screen::Wish;
use crate::setup::Setup;
use crate::transcript::{self, Pager};
use crate::widgets::{Field, Item, Outcome, Picker, QuestionPanel};

/// In the order in which a key cycles through them: tightening never passes through `auto`.
const MODES: [ApprovalMode; 4] =
    [ApprovalMode::Suggest, ApprovalMode::ReadOnly, ApprovalMode::Workspace, ApprovalMode::Auto];

impl Chat {
    pub fn contexts(&self) -> &'static [Context] {
        use Context::*;
        match (&self.dialog, &self.question) {
            (Some(Dialog::Transcript(pager)), _) => pager.contexts(),
            (Some(_), _) => Field::CONTEXTS,
            _ if self.errands.is_open() => self.errands.contexts(),
            (None, Some(question)) if question.wants_reason() => &[Select, Scroll, Editor],
            (None, Some(question)) if self.is_on_question() && question.ready_at().is_none() => {
                &[Confirmation, Scroll, Chat, Editor]
            }
            _ if self.composer.is_completing() => &[Autocomplete, Chat, Editor],
            _ => &[Scroll, Chat, Editor],
        }
    }

    /// Whether keys go to the question before the draft.
    pub(super) fn is_on_question(&self) -> bool {
        let is_on = |question: &QuestionPanel| {
            self.is_answering || self.composer.is_empty() || question.wants_reason()
        };
        self.question.as_ref().is_some_and(is_on)
    }

    pub fn handle(&mut self, input: &Input) -> Option<Wish> {
        let may_leave = mem::take(&mut self.may_leave);
        if self.dialog.is_some() {
            self.handle_dialog(input);
            return None;
        }
        if self.errands.is_open() {
            if let Some(errand) = self.errands.handle(input) {
                self.start(errand);
            }
            self.question.iter_mut().for_each(QuestionPanel::hold_off);
            return None;
        }
        if self.handle_question(input) {
            return None;
        }
        let Input::Action(action) = input else { return self.edit(input) };
        match action {
            Action::Submit if self.composer.enter(&self.link.session.directory) => {
                return self.submit(false);
            }
            Action::Queue if self.question.is_some() => {
                self.is_answering = !self.is_answering;
                self.question.iter_mut().for_each(QuestionPanel::invite);
            }
            Action::Cancel if self.link.is_sub_agent() => {
                self.start(Errand::with(self.link.session.parent_id.clone(), agents::attach))
            }
            Action::ToggleTodos => self.shows_todos = !self.shows_todos,
            Action::Queue if self.link.is_busy() && !self.composer.text().trim().is_empty() => {
                return self.submit(true);
            }
            Action::Interrupt if !self.composer.is_empty() => self.put_draft_away(),
            Action::Cancel | Action::Interrupt
                if self.link.is_busy() && self.link.outage.is_none() =>
            {
                self.link.cancel()
            }
            Action::Interrupt if may_leave => return Some(Wish::Leave),
            Action::Interrupt => self.may_leave = true,
            Action::Exit if self.composer.is_empty() => return Some(Wish::Leave),
            Action::Up if self.composer.is_empty() && self.link.undelivered().next().is_some() => {
                self.link.withdraw_last()
            }
            Action::CycleMode => {
                let current =
                    MODES.iter().position(|&mode| mode == self.link.session.approval_mode());
                self.set_mode(MODES[(current.unwrap_or(0) + 1) % MODES.len()]);
            }
            Action::PickModel => return self.run(Verb::Model, ""),
            Action::Sessions => return Some(Wish::Dashboard),
            Action::ExternalEditor => return Some(Wish::Edit(self.composer.text().into())),
            Action::Search => self.search_history(),
            Action::ToggleTranscript => {
                let pager = Pager::new(
                    &self.link.daemon,
                    self.link.id(),
                    self.link.cursor,
                    self.feed.width,
                );
                self.dialog = Some(Dialog::Transcript(Box::new(pager)));
            }
            Action::Submit => {}
            _ => return self.edit(input),
        }
        None
    }

    /// Returns whether the question took the input.
    fn handle_question(&mut self, input: &Input) -> bool {
        let is_on_question = self.is_on_question();
        let Some(question) = &mut self.question else { return false };
        if question.scroll(input) {
            return true;
        }
        match if is_on_question { question.handle(input) } else { Outcome::Dismissed } {
            Outcome::Done(answer) => self.link.answer(answer),
            Outcome::Pending => {}
            Outcome::Dismissed if *input == Input::Action(Action::Queue) => return false,
            Outcome::Dismissed => {
                if !self.composer.is_empty() || !matches!(input, Input::Action(_)) {
                    question.hold_off();
                }
                // An Enter that came too early for the question must not send the draft instead.
                return mem::take(&mut self.is_answering)
                    && *input == Input::Action(Action::Submit);
            }
        }
        true
    }

    fn handle_dialog(&mut self, input: &Input) {
        let stays = match &mut self.dialog {
            Some(Dialog::Transcript(pager)) => pager.handle(input),
            Some(Dialog::Setup(setup)) => setup.handle(input),
            Some(Dialog::History(picker)) => picker.handle(input).settle(|text| {
                // The draft is one undo away.
                self.composer.set(&text);
            }),
            Some(Dialog::Mode(picker)) => picker.handle(input).settle(|mode| self.set_mode(mode)),
            None => false,
        };
        if !stays {
            self.dialog = None;
            self.reveal();
        }
    }

    fn edit(&mut self, input: &Input) -> Option<Wish> {
        if let Err(error) = self.composer.handle(input, &self.link.session.directory) {
            self.feed.error(error);
        }
        // Plugins and servers come and go, so the list is fetched whenever it is about to be read.
        if *input == Input::Char('/') && self.composer.text() == "/" {
            self.facts.list_commands(self.place());
        }
        None
    }

    fn start(&mut self, errand: Errand) {
        self.errands.start(&errand, self.place());
    }

    fn put_draft_away(&mut self) {
        if let Err(error) = self.composer.put_away() {
            self.feed.error(error);
        }
    }

    /// Sends the draft. During a turn it steers, unless it is to wait for a turn of its `own`.
    pub(super) fn submit(&mut self, own: bool) -> Option<Wish> {
        let draft = self.composer.text();
        // A command is unknown only if the daemon's latest list lacks it.
        if let Err(Mistake::Unknown { .. }) = commands::parse(draft, &self.composer.added) {
            self.unchecked = Some((draft.into(), own));
            self.facts.list_commands(self.place());
            return None;
        }
        self.send_draft(own)
    }

    pub(super) fn send_draft(&mut self, own: bool) -> Option<Wish> {
        let draft = self.composer.text().to_owned();
        let request = commands::parse(&draft, &self.composer.added);
        let request = request.map_err(|mistake| self.feed.error(mistake)).ok()?;
        self.put_draft_away();
        // A reply to any other question is a new prompt, which takes the question's place.
        // One that is asked for a sub-agent or a server belongs to a turn that is still running.
        let question = self.link.session.question.as_ref().filter(|asked| asked.from.is_empty());
        let question = question.and_then(|question| question.kind.as_ref());
        let steers =
            !own && self.link.is_busy() && matches!(question, None | Some(Kind::Approval(_)));
        match request {
            Request::Prompt(text) => {
                self.link.send(if steers { InputKind::Steer } else { InputKind::Prompt }, text)
            }
            Request::Shell(command) => self.link.send(InputKind::Command, command),
            Request::Command(verb, argument) => return self.run(verb, argument),
        }
        None
    }

    fn run(&mut self, verb: Verb, argument: &str) -> Option<Wish> {
        let named = Some(argument.to_owned());
        match verb {
            Verb::Help => return Some(Wish::Help),
            Verb::Leave => return Some(Wish::Leave),
            Verb::Sessions => return Some(Wish::Dashboard),
            Verb::Clear => return Some(Wish::NewSession(self.link.options())),
            Verb::Diff => self.start(Errand::new(changes::show)),
            Verb::Undo => self.start(Errand::new(rewind::undo)),
            Verb::Rewind => self.start(Errand::new(rewind::pick_turn)),
            Verb::Agents => self.start(Errand::new(agents::pick)),
            Verb::Jobs => self.start(Errand::new(jobs::pick)),
            Verb::Loop if argument.is_empty() => self.start(Errand::new(schedules::pick)),
            Verb::Loop => match schedules::repeat(argument) {
                Some(errand) => self.link.store_for(errand),
                None => {
                    self.composer.restore(&format!("/loop {argument}"));
                    self.feed.error(t!("loop.usage"));
                }
            },
            Verb::Mcp => self.start(Errand::new(mcp::show)),
            Verb::Trust => self.start(Errand::new(trust::show)),
            Verb::Plan => self.link.send(InputKind::Plan, argument),
            Verb::Compact if !self.link.exists() => self.feed.info(&t!("chat.nothing_to_compact")),
            Verb::Compact => self.link.send(InputKind::Compact, argument),
            Verb::Cost => self.start(Errand::new(super::cost::show)),
            Verb::Title => self.configure(SessionOptions { title: named, ..Default::default() }),
            Verb::Model if argument.is_empty() => {
                self.dialog = Some(Dialog::Setup(Box::new(Setup::models(
                    &self.link.daemon,
                    &self.link.session,
                ))));
            }
            Verb::Model => self.configure(SessionOptions { model: named, ..Default::default() }),
            Verb::Mode => match parse_mode(argument) {
                Some(mode) => self.set_mode(mode),
                None if argument.is_empty() => self.pick_mode(),
                None => self.feed.error(t!(
                    "mistake.mode",
                    name = argument,
                    modes = MODES.map(mode_name).join(", ")
                )),
            },
        }
        None
    }

    pub(super) fn configure(&mut self, changes: SessionOptions) {
        // A session that exists says so itself, in every terminal. The mode is on the status line.
        if !self.link.exists() && changes.approval_mode.is_none() {
            self.feed.print(transcript::changes(&changes, self.feed.width));
        }
        self.link.configure(changes);
    }

    fn set_mode(&mut self, mode: ApprovalMode) {
        self.configure(SessionOptions { approval_mode: Some(mode.into()), ..Default::default() });
    }

    fn pick_mode(&mut self) {
        let items = MODES
            .map(|mode| Item::new(mode_name(mode), t!(format!("mode.{}", mode_name(mode))), mode));
        let current = self.link.session.approval_mode();
        let picker =
            Picker::new(t!("chat.pick_mode"), items.into()).selecting(|&mode| mode == current);
        self.dialog = Some(Dialog::Mode(picker));
    }

    fn search_history(&mut self) {
        match self.composer.history.entries() {
            Ok(entries) => {
                let item = |text: String| {
                    Item::new(&text[..text.floor_char_boundary(500)], "", text.clone())
                };
                let items = entries.into_iter().map(item).collect();
                self.dialog = Some(Dialog::History(Picker::new(t!("chat.pick_history"), items)));
            }
            Err(error) => self.feed.error(error),
        }
    }
}

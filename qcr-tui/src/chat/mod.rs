//! The chat: one session, drawn inline.
//!
//! This file holds its state and takes the daemon's news; `input` takes keys, and `view` draws.

mod commands;
mod completion;
mod composer;
mod cost;
mod facts;
mod files;
mod help;
mod history;
mod input;
mod link;
mod status;
mod view;

use qcr_client::show::short_id;
use qcr_proto::VERSION;
use qcr_proto::v1::event::Kind;
use qcr_proto::v1::{ApprovalMode, Delta, Event, Session, SessionOptions};
use ratatui::text::Span;
use rust_i18n::t;

use self::composer::Composer;
use self::facts::{Fact, Facts};
use self::history::History;
pub use self::link::Link;
use self::link::News;
use crate::daemon;
use crate::errands::{End, Errand, Errands, Place, trust};
use crate::external::EditError;
use crate::keys::Keymap;
use crate::screen::Wish;
use crate::setup::Setup;
use crate::tasks::maybe;
use crate::text::{self, Row, format, theme};
use crate::transcript::{Feed, Pager};
use crate::widgets::{Picker, QuestionPanel, TeamPanel};

pub struct Chat {
    link: Link,
    feed: Feed,
    composer: Composer,
    /// The session's own, or else a teammate's.
    question: Option<QuestionPanel>,
    /// Watched only while the session may lead one.
    team: TeamPanel,
    /// The user has turned from a draft to the question. With no draft, it has the keys anyway.
    is_answering: bool,
    dialog: Option<Dialog>,
    /// What they show waits behind a dialog.
    errands: Errands,
    facts: Facts,
    /// What to ask the daemon once it has answered at all, and so has set the language.
    first_errand: Option<Errand>,
    /// A draft with an unknown command, which waits for the daemon's list, and whether it is queued.
    unchecked: Option<(String, bool)>,
    shows_todos: bool,
    /// The last key was a Ctrl+C with nothing to stop, so another one leaves.
    may_leave: bool,
    /// What a prompt given on the command line asked of the main loop.
    opening_wish: Option<Wish>,
}

/// Something that takes all keys until it is closed.
enum Dialog {
    Transcript(Box<Pager>),
    History(Picker<String>),
    Mode(Picker<ApprovalMode>),
    Setup(Box<Setup>),
}

impl Dialog {
    /// Waits for what the dialog has asked of the daemon.
    async fn update(&mut self) -> Option<SessionOptions> {
        match self {
            Self::Transcript(pager) => pager.update().await,
            Self::Setup(setup) => return setup.update().await,
            Self::History(_) | Self::Mode(_) => std::future::pending().await,
        }
        None
    }
}

impl Chat {
    pub fn new(link: Link, prompt: Option<String>, width: usize) -> Self {
        let mut chat = Self {
            feed: Feed::new(width),
            composer: Composer::new(History::new(link.daemon.client.home().path())),
            link,
            question: None,
            team: TeamPanel::default(),
            is_answering: false,
            dialog: None,
            errands: Errands::default(),
            facts: Facts::default(),
            first_errand: None,
            unchecked: None,
            shows_todos: true,
            may_leave: false,
            opening_wish: None,
        };
        chat.feed.print(chat.banner());
        if let Some(prompt) = prompt.filter(|prompt| !prompt.trim().is_empty()) {
            chat.composer.set(&prompt);
            chat.opening_wish = chat.submit(false);
        }
        chat
    }

    pub fn session_id(&self) -> &str {
        self.link.id()
    }

    /// Asks whether to trust the project, if something in it waits for that.
    pub fn offer_trust(&mut self) {
        self.first_errand = Some(Errand::new(trust::offer));
    }

    fn place(&self) -> Place {
        let (daemon, session) = (self.link.daemon.clone(), self.link.session.clone());
        Place { daemon, session, width: self.feed.width }
    }

    pub fn banner(&self) -> Vec<Row> {
        let session = &self.link.session;
        let mut spans = vec![
            Span::styled("qcr ", theme::SELECTED),
            Span::styled(format!("{VERSION} · {}", format::path(&session.directory)), theme::FAINT),
        ];
        if !session.title.is_empty() {
            spans.extend([
                Span::styled(" · ", theme::FAINT),
                Span::styled(&session.title, theme::STRONG),
            ]);
        }
        let rows = text::wrap(spans, self.feed.width);
        [vec![Row::default()], rows].concat()
    }

    pub fn take_finished(&mut self) -> Vec<Row> {
        self.feed.take_finished()
    }

    pub fn show_help(&mut self, keys: &Keymap) {
        self.feed.print(help::help(keys, &self.composer.added, self.feed.width));
    }

    /// The chat is in front again. The key that brought it back must not answer a question too.
    pub fn reveal(&mut self) {
        self.question.iter_mut().for_each(QuestionPanel::hold_off);
        self.errands.hold_off();
    }

    /// Takes the draft back from the user's editor.
    pub fn edited(&mut self, draft: Result<String, EditError>) {
        match draft {
            Ok(draft) => self.composer.set(&draft),
            Err(error) => self.feed.error(error),
        }
        self.reveal();
    }

    /// Waits until something has changed. It may be dropped in a `select!`.
    pub async fn update(&mut self) -> Option<Wish> {
        if self.opening_wish.is_some() {
            return self.opening_wish.take();
        }
        let is_typing = !self.composer.is_empty();
        tokio::select! {
            news = self.link.next() => {
                if let Some(errand) = self.first_errand.take() {
                    self.errands.start_unasked(&errand, self.place());
                }
                return self.apply(news?);
            }
            end = self.errands.update(is_typing) => return self.conclude(end.transpose()?),
            fact = self.facts.next() => return self.learn(fact),
            () = self.team.update() => {
                if !self.team.has_teammates() {
                    self.team.rest();
                }
                let is_asking = self.sync_question();
                return Wish::alert(&self.team.asking().filter(|_| is_asking)?);
            }
            () = self.composer.update() => {}
            chosen = maybe(self.dialog.as_mut().map(Dialog::update)) => {
                let options = chosen?;
                self.dialog = None;
                self.reveal();
                self.configure(options);
            }
        }
        None
    }

    fn conclude(&mut self, end: daemon::Result<End>) -> Option<Wish> {
        match end {
            Ok(End::Print(rows)) => self.feed.print(rows),
            Ok(End::Changed(rows)) => {
                self.feed.print(rows);
                self.link.refresh();
                self.facts.count_jobs(self.place());
            }
            Ok(End::Returned(rows, prompt)) => {
                self.feed.print(rows);
                self.composer.restore(&prompt);
            }
            Ok(End::Attach(session)) => return Some(Wish::Attach(session)),
            Err(error) => self.feed.error(error),
        }
        None
    }

    fn learn(&mut self, fact: daemon::Result<Fact>) -> Option<Wish> {
        match fact {
            Ok(Fact::RunningJobs(count)) => self.facts.running_jobs = count,
            Ok(Fact::Commands(added)) => {
                self.composer.set_added(commands::unhidden(added), &self.link.session.directory);
                let (draft, own) = self.unchecked.take()?;
                return if draft == self.composer.text() { self.send_draft(own) } else { None };
            }
            Err(error) => {
                self.unchecked = None;
                self.feed.error(error);
            }
        }
        None
    }

    fn apply(&mut self, news: News) -> Option<Wish> {
        match news {
            News::Live(events, deltas) => return self.follow(events, &deltas),
            News::History(events) => {
                self.facts.count_jobs(self.place());
                self.watch_team();
                if events.first().is_some_and(|event| event.cursor > 1) {
                    self.feed.info(&t!("chat.earlier"));
                }
                events.into_iter().for_each(|event| self.show(event));
            }
            News::Returned(text, error) => {
                self.composer.restore(&text);
                // The walk-through is already mending what is wrong.
                if let Some(error) =
                    error.filter(|_| !matches!(self.dialog, Some(Dialog::Setup(_))))
                {
                    self.feed.error(error);
                }
            }
            News::NeedsProvider => {
                self.dialog = Some(Dialog::Setup(Box::new(Setup::first_run(&self.link.daemon))))
            }
            News::Problem(problem) => self.feed.error(problem),
            News::Stored(errand) => self.errands.start(&errand, self.place()),
        }
        None
    }

    /// Returns a notification if a turn ended or a question came up.
    fn follow(&mut self, events: Vec<Event>, deltas: &[Delta]) -> Option<Wish> {
        let has_ended = events.iter().any(|event| matches!(event.kind, Some(Kind::TurnEnded(_))));
        if events.iter().any(Facts::concerns_jobs) {
            self.facts.count_jobs(self.place());
        }
        let spawns = |event: &Event| matches!(&event.kind, Some(Kind::CallFinished(call)) if call.tool == "SpawnTeammate");
        if events.iter().any(spawns) {
            self.watch_team();
        }
        events.into_iter().for_each(|event| self.show(event));
        deltas.iter().for_each(|delta| self.feed.delta(delta));
        let is_asking = self.sync_question();
        let teammate = self.asking_teammate().filter(|_| is_asking);
        // A sub-agent's parent speaks for it.
        Wish::alert(teammate.as_ref().unwrap_or(&self.link.session))
            .filter(|_| (has_ended || is_asking) && !self.link.is_sub_agent())
    }

    /// Asks for the team anew, since an answer on its way may be from before the first teammate.
    fn watch_team(&mut self) {
        if self.link.session.lead_id.is_empty() && !self.team.has_teammates() {
            self.team.rest();
            self.team.sync(&self.link.daemon, &self.link.session);
        }
    }

    /// The session's own question goes first.
    fn asking_teammate(&self) -> Option<Session> {
        self.team.asking().filter(|_| self.link.session.question.is_none())
    }

    /// Returns whether there is a new question.
    fn sync_question(&mut self) -> bool {
        let teammate = self.asking_teammate();
        let asker = teammate.as_ref().unwrap_or(&self.link.session);
        let is_asking = QuestionPanel::sync(&mut self.question, Some(asker));
        if let Some(question) = self.question.as_mut().filter(|_| is_asking) {
            if teammate.is_none() {
                question.omit_plan();
            }
            self.is_answering = false;
            if self.composer.is_empty() {
                question.invite();
            }
        }
        is_asking
    }

    fn show(&mut self, event: Event) {
        self.feed.event(&event);
        if let Some(Dialog::Transcript(pager)) = &mut self.dialog {
            pager.append(event);
        }
    }

    /// Sends what is still on its way and saves the draft. Returns the last rows to print.
    pub async fn close(mut self) -> Vec<Row> {
        for end in self.errands.finish().await {
            self.conclude(end);
        }
        for news in self.link.finish().await {
            self.apply(news);
        }
        self.feed.print(self.feed.live());
        if !self.composer.is_empty() {
            match self.composer.put_away() {
                Ok(()) => self.feed.info(&t!("chat.draft_saved")),
                Err(error) => self.feed.error(error),
            }
        }
        if self.link.exists() && !self.link.is_sub_agent() {
            let id = short_id(self.link.id());
            let (words, command) = if self.link.is_busy() || self.team.is_busy() {
                (t!("chat.left_running"), format!("qcr attach {id}"))
            } else {
                (t!("chat.left_idle"), format!("qcr --resume {id}"))
            };
            let merge = (!self.link.session.worktree.is_empty())
                .then(|| (t!("chat.left_worktree"), format!("qcr session merge {id}")));
            let rows = [(words, command)].into_iter().chain(merge).flat_map(|(words, command)| {
                let spans = [Span::raw(words), " ".into(), Span::styled(command, theme::SELECTED)];
                text::wrap(spans, self.feed.width)
            });
            self.feed.print([Row::default()].into_iter().chain(rows).collect());
        }
        self.feed.take_finished()
    }
}

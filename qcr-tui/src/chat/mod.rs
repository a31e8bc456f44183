//! The chat: one session, drawn inline.
//!
//! This file holds its state and takes the daemon's news; `input` takes keys, and `view` draws.

mod commands;
mod completion;
mod composer;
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
use qcr_proto::v1::{ApprovalMode, Delta, Event, SessionOptions};
use ratatui::text::Span;
use rust_i18n::t;

use self::composer::Composer;
use self::history::History;
pub use self::link::Link;
use self::link::News;
use crate::external::EditError;
use crate::keys::Keymap;
use crate::screen::Wish;
use crate::setup::Setup;
use crate::tasks::maybe;
use crate::text::{self, Row, format, theme};
use crate::transcript::{Feed, Pager};
use crate::widgets::{Picker, QuestionPanel};

pub struct Chat {
    link: Link,
    feed: Feed,
    composer: Composer,
    question: Option<QuestionPanel>,
    /// The user has turned from a draft to the question. With no draft, it has the keys anyway.
    is_answering: bool,
    dialog: Option<Dialog>,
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
            is_answering: false,
            dialog: None,
            may_leave: false,
            opening_wish: None,
        };
        chat.print_banner();
        if let Some(prompt) = prompt.filter(|prompt| !prompt.trim().is_empty()) {
            chat.composer.set(&prompt);
            chat.opening_wish = chat.submit(false);
        }
        chat
    }

    pub fn session_id(&self) -> &str {
        self.link.id()
    }

    fn print_banner(&mut self) {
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
        self.feed.print([vec![Row::default()], rows].concat());
    }

    pub fn take_finished(&mut self) -> Vec<Row> {
        self.feed.take_finished()
    }

    pub fn show_help(&mut self, keys: &Keymap) {
        self.feed.print(help::help(keys, self.feed.width));
    }

    /// The chat is in front again. The key that brought it back must not answer a question too.
    pub fn reveal(&mut self) {
        self.question.iter_mut().for_each(QuestionPanel::hold_off);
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
        tokio::select! {
            news = self.link.next() => return self.apply(news?),
            () = self.composer.update() => {}
            chosen = maybe(self.dialog.as_mut().map(Dialog::update)) => {
                let options = chosen?;
                self.dialog = None;
                self.configure(options);
            }
        }
        None
    }

    fn apply(&mut self, news: News) -> Option<Wish> {
        match news {
            News::Live(events, deltas) => return self.follow(events, &deltas),
            News::History(events) => {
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
        }
        None
    }

    /// Returns a notification if a turn ended or a question came up.
    fn follow(&mut self, events: Vec<Event>, deltas: &[Delta]) -> Option<Wish> {
        let has_ended = events.iter().any(|event| matches!(event.kind, Some(Kind::TurnEnded(_))));
        events.into_iter().for_each(|event| self.show(event));
        deltas.iter().for_each(|delta| self.feed.delta(delta));
        let is_asking = QuestionPanel::sync(&mut self.question, Some(&self.link.session));
        if let Some(question) = self.question.as_mut().filter(|_| is_asking) {
            question.omit_plan();
            self.is_answering = false;
        }
        Wish::alert(&self.link.session).filter(|_| has_ended || is_asking)
    }

    fn show(&mut self, event: Event) {
        self.feed.event(&event);
        if let Some(Dialog::Transcript(pager)) = &mut self.dialog {
            pager.append(event);
        }
    }

    /// Sends what is still on its way and saves the draft. Returns the last rows to print.
    pub async fn close(mut self) -> Vec<Row> {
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
        if self.link.exists() {
            let id = short_id(self.link.id());
            let (words, command) = if self.link.is_busy() {
                (t!("chat.left_running"), format!("qcr attach {id}"))
            } else {
                (t!("chat.left_idle"), format!("qcr --resume {id}"))
            };
            let rows = text::wrap(
                [Span::raw(words), " ".into(), Span::styled(command, theme::SELECTED)],
                self.feed.width,
            );
            self.feed.print([vec![Row::default()], rows].concat());
        }
        self.feed.take_finished()
    }
}

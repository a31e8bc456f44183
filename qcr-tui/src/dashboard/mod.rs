//! The dashboard: every session, live, with the ones that need the user first.

mod inbox;
mod list;
mod preview;
mod view;

use futures_util::StreamExt;
use qcr_client::{Error, new_id};
use qcr_proto::v1::{
    CancelRequest, DismissInboxRequest, InboxItem, ListSessionsRequest, ListSessionsResponse,
    PromptRequest, Session, SessionOptions, SessionState, WatchSessionsRequest,
    WatchSessionsResponse,
};
use rust_i18n::t;
use tonic::{Status, Streaming};

use self::inbox::Inbox;
use self::list::List;
use self::preview::Preview;
use crate::daemon::{self, Daemon, Result, call};
use crate::keys::{Action, Context, Input};
use crate::screen::Wish;
use crate::tasks::Tasks;
use crate::text::Row;
use crate::transcript::note;
use crate::widgets::{Field, Outcome, QuestionPanel, TeamPanel};

/// The next page is fetched when fewer sessions than this lie below the selected one.
const LOOK_AHEAD: usize = 60;
const PAGE_STEP: isize = 10;

pub struct Dashboard {
    daemon: Daemon,
    tasks: Tasks<Result<Reply>>,
    list: List,
    inbox: Inbox,
    preview: Preview,
    team: TeamPanel,
    /// The session of the chat behind the dashboard, which sends its own notifications.
    current: Option<String>,
    /// Where the next page of the list starts, unless it is complete or being fetched.
    next_page: Option<String>,
    is_loaded: bool,
    /// The question of the selected session.
    question: Option<QuestionPanel>,
    focus: Focus,
    outage: Option<String>,
    /// Why the last request failed. It shows until the next key.
    error: Option<String>,
}

enum Focus {
    List,
    Question,
    Filter(Field),
    NewWork(Field),
}

enum Reply {
    /// The first page, and every session that is running or waiting.
    Opened(ListSessionsResponse),
    Page(ListSessionsResponse),
    Changed(WatchSessionsResponse),
    Inbox(Vec<InboxItem>),
    Lost(Error),
    Started(Box<Session>),
    NotStarted(String, Error),
    Done,
}

impl Dashboard {
    pub fn new(daemon: &Daemon, current: Option<&str>) -> Self {
        let mut tasks = Tasks::default();
        let mut stream = None;
        let replies = daemon.repeat(async move |daemon| watch(daemon, &mut stream).await);
        tasks.watch(replies.map(|reply| reply.or_else(|error| Ok(Reply::Lost(error)))));
        let mut stream = qcr_client::Watch::default();
        let lists = daemon.repeat(async move |daemon| inbox::watch(daemon, &mut stream).await);
        // The stream of sessions tells of an outage.
        tasks.watch(lists.map(|list| Ok(list.map_or(Reply::Done, Reply::Inbox))));
        Self {
            daemon: daemon.clone(),
            tasks,
            list: List::default(),
            inbox: Inbox::default(),
            preview: Preview::default(),
            team: TeamPanel::default(),
            current: current.map(String::from),
            next_page: None,
            is_loaded: false,
            question: None,
            focus: Focus::List,
            outage: None,
            error: None,
        }
    }

    pub fn contexts(&self) -> &'static [Context] {
        match (&self.focus, &self.question) {
            (Focus::List, _) => &[Context::Dashboard, Context::Scroll],
            (Focus::Question, Some(question)) if !question.wants_reason() => {
                &[Context::Confirmation, Context::Scroll, Context::Dashboard]
            }
            _ => Field::CONTEXTS,
        }
    }

    pub fn handle(&mut self, input: &Input) -> Option<Wish> {
        self.error = None;
        if self.question.as_mut().is_some_and(|question| question.scroll(input)) {
            return None;
        }
        let mut wish = None;
        match &mut self.focus {
            Focus::List => wish = self.act(input),
            Focus::Question => self.answer(input),
            Focus::Filter(_) if matches!(input, Input::Action(Action::Up | Action::Down)) => {
                wish = self.act(input)
            }
            Focus::Filter(field) => {
                let outcome = field.handle(input);
                self.list.set_filter(if matches!(outcome, Outcome::Dismissed) {
                    ""
                } else {
                    field.text()
                });
                if !matches!(outcome, Outcome::Pending) {
                    self.focus = Focus::List;
                }
            }
            Focus::NewWork(field) => match field.handle(input) {
                Outcome::Pending => {}
                Outcome::Dismissed => self.focus = Focus::List,
                Outcome::Done(text) if text.is_empty() => {
                    wish = Some(Wish::NewSession(SessionOptions::default()))
                }
                Outcome::Done(text) => self.start(text),
            },
        }
        self.follow_selection();
        wish
    }

    fn act(&mut self, input: &Input) -> Option<Wish> {
        let Input::Action(action) = input else { return None };
        match action {
            Action::Up => self.list.step(-1),
            Action::Down => self.list.step(1),
            Action::PageUp => self.list.step(-PAGE_STEP),
            Action::PageDown => self.list.step(PAGE_STEP),
            Action::Accept => return Some(Wish::Attach(Box::new(self.list.selected()?.clone()))),
            Action::Answer => {
                self.question.as_mut()?.invite();
                self.focus = Focus::Question;
            }
            Action::Cancel => {
                let request = CancelRequest {
                    session_id: self.list.selected()?.id.clone(),
                    input_id: String::new(),
                };
                self.enqueue(async |daemon| {
                    call!(daemon.ask, sessions.cancel, request).await.map(|_| Reply::Done)
                });
            }
            Action::MarkSeen => {
                let request =
                    DismissInboxRequest { ids: self.inbox.dismissable(self.list.selected_id()) };
                self.enqueue(async |daemon| {
                    call!(daemon.ask, inbox.dismiss_inbox, request).await.map(|_| Reply::Done)
                });
            }
            Action::NewSession => self.ask_for_work(""),
            Action::Search => {
                self.focus =
                    Focus::Filter(Field::new(t!("picker.filter")).holding(self.list.filter()))
            }
            Action::Dismiss if !self.list.filter().is_empty() => self.list.set_filter(""),
            Action::Dismiss | Action::Interrupt => return Some(Wish::Back),
            Action::Exit => return Some(Wish::Leave),
            _ => {}
        }
        None
    }

    fn answer(&mut self, input: &Input) {
        let leaves =
            matches!(input, Input::Action(Action::Dismiss | Action::Interrupt | Action::Answer));
        match self.question.as_mut().map(|question| question.handle(input)) {
            Some(Outcome::Done(answer)) => {
                self.focus = Focus::List;
                self.enqueue(async move |daemon| {
                    daemon
                        .answer(answer.request, answer.needs_environment)
                        .await
                        .map(|()| Reply::Done)
                });
            }
            Some(Outcome::Dismissed) if leaves => self.focus = Focus::List,
            // A digit in the middle of some text is no answer.
            Some(Outcome::Dismissed) if !matches!(input, Input::Action(_)) => {
                self.question.iter_mut().for_each(QuestionPanel::hold_off)
            }
            _ => {}
        }
    }

    fn ask_for_work(&mut self, draft: &str) {
        self.focus = Focus::NewWork(Field::new(t!("dashboard.new_placeholder")).holding(draft));
    }

    /// Starts work in this shell's directory, and stays on the dashboard.
    fn start(&mut self, text: String) {
        self.focus = Focus::List;
        self.enqueue(async |daemon| {
            let started = async {
                let session = daemon.create(new_id(), SessionOptions::default()).await?;
                let (session_id, input_id, text) = (session.id.clone(), new_id(), text.clone());
                daemon
                    .prompt(PromptRequest { session_id, input_id, text, ..Default::default() })
                    .await?;
                Ok(Reply::Started(Box::new(session)))
            };
            started.await.or_else(|error| Ok(Reply::NotStarted(text, error)))
        });
    }

    fn enqueue(&mut self, call: impl AsyncFnOnce(&Daemon) -> Result<Reply> + 'static) {
        let daemon = self.daemon.clone();
        self.tasks.enqueue(async move { call(&daemon).await });
    }

    /// Waits until something has changed. It may be dropped in a `select!`.
    pub async fn update(&mut self) -> Option<Wish> {
        let reply = tokio::select! {
            reply = self.tasks.next() => reply,
            result = self.preview.update() => result.map(|()| Reply::Done),
            result = self.inbox.update() => result.map(|()| Reply::Done),
            () = self.team.update() => Ok(Reply::Done),
        };
        let mut wish = None;
        match reply {
            Ok(Reply::Opened(page)) => {
                // Sessions may have been deleted while the stream was down.
                self.list.clear();
                (self.outage, self.is_loaded) = (None, true);
                self.add(page);
                self.list.mark(&self.inbox.items);
            }
            Ok(Reply::Inbox(items)) => {
                self.inbox.items = items;
                if self.is_loaded {
                    self.list.mark(&self.inbox.items);
                }
            }
            Ok(Reply::Page(page)) => self.add(page),
            Ok(Reply::Changed(changes)) => {
                wish = changes.changed.iter().find_map(|session| self.alert(session));
                self.list.apply(changes.changed, &changes.deleted_ids);
            }
            Ok(Reply::Started(session)) => {
                self.list.select(session.id.clone());
                self.list.apply(vec![*session], &[]);
            }
            Ok(Reply::NotStarted(text, error)) => {
                self.ask_for_work(&text);
                self.error = Some(error.to_string());
            }
            Ok(Reply::Lost(error)) => self.outage = Some(daemon::outage(&error)),
            Ok(Reply::Done) => {}
            Err(error) => self.error = Some(error.to_string()),
        }
        self.follow_selection();
        wish
    }

    fn add(&mut self, page: ListSessionsResponse) {
        self.next_page = Some(page.next_page_token).filter(|token| !token.is_empty());
        self.list.apply(page.sessions, &[]);
    }

    /// A notification, if `session` has just stopped working.
    fn alert(&self, session: &Session) -> Option<Wish> {
        let was_running = self.list.get(&session.id)?.state() == SessionState::Running;
        let is_news = was_running && self.current.as_ref() != Some(&session.id);
        is_news.then(|| Wish::alert(session)).flatten()
    }

    /// Brings the preview, the team, the question and the paging in line with the selected session.
    fn follow_selection(&mut self) {
        if let Some(session) = self.list.selected() {
            self.preview.sync(&self.daemon, session);
            self.team.sync(&self.daemon, session);
        }
        self.inbox.sync(&self.daemon, self.list.selected_id());
        let is_new = QuestionPanel::sync(&mut self.question, self.list.selected());
        if matches!(self.focus, Focus::Question) && (is_new || self.question.is_none()) {
            self.focus = Focus::List;
        }
        if let Some(page_token) = self.next_page.take_if(|_| self.list.remaining() < LOOK_AHEAD) {
            let request = ListSessionsRequest { page_token, page_size: 500, ..Default::default() };
            self.enqueue(async |daemon| {
                call!(daemon.look, sessions.list_sessions, request).await.map(Reply::Page)
            });
        }
    }

    /// Sends what is still on its way. Returns rows that say what failed.
    pub async fn close(mut self, width: usize) -> Vec<Row> {
        let failures = self.tasks.finish().await.into_iter().filter_map(|reply| match reply {
            Ok(Reply::NotStarted(text, error)) => Some(format!("{error}\n{text}")),
            Err(error) => Some(error.to_string()),
            Ok(_) => None,
        });
        failures.flat_map(|failure| note::error(&failure, width)).collect()
    }
}

/// The next change. Without a stream, it opens one and lists the sessions.
async fn watch(
    daemon: &Daemon,
    stream: &mut Option<Streaming<WatchSessionsResponse>>,
) -> Result<Reply> {
    if let Some(open) = stream
        && let Ok(Some(changes)) = open.message().await
    {
        return Ok(Reply::Changed(changes));
    }
    // Whatever broke the stream will show again here if it lasts.
    let mut open = call!(daemon.look, sessions.watch_sessions, WatchSessionsRequest {}).await?;
    let active = open.message().await?.ok_or_else(|| Status::unavailable("the stream ended"))?;
    daemon.preview(SessionOptions::default()).await?;
    let mut page =
        call!(daemon.look, sessions.list_sessions, ListSessionsRequest::default()).await?;
    page.sessions.extend(active.changed);
    *stream = Some(open);
    Ok(Reply::Opened(page))
}

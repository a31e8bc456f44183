//! The main loop.

use std::io;
use std::time::Duration;

use crossterm::event::Event;
use qcr_client::{Client, Shell};
use qcr_proto::v1::Session;
use rustix::io::Errno;
use rustix::process::{Signal as Kill, kill_current_process_group};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{Instant, sleep_until};

use crate::chat::{Chat, Link};
use crate::daemon::Daemon;
use crate::dashboard::Dashboard;
use crate::keys::{Action, Input, Keymap};
use crate::screen::{Canvas, Wish};
use crate::tasks::maybe;
use crate::terminal::Terminal;
use crate::text::{Frame, Row};
use crate::transcript::note;
use crate::{Error, Start, external};

/// What the daemon sends within this time is drawn as one frame. Keys are drawn at once.
const FRAME_TIME: Duration = Duration::from_millis(25);

pub struct App {
    daemon: Daemon,
    signals: Signals,
    terminal: Terminal,
    keys: Keymap,
    /// Goes on following its session behind the dashboard.
    chat: Option<Chat>,
    /// The chat whose sub-agent is in front. It too goes on following its session.
    parent: Option<Chat>,
    dashboard: Option<Dashboard>,
    /// Rows for the scrollback that belong to no open chat.
    notes: Vec<Row>,
    drawn_at: Instant,
    /// When to draw next. Unset while nothing changes, so that no timer runs.
    due: Option<Instant>,
}

struct Signals {
    resize: Signal,
    hangup: Signal,
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    fn listen() -> io::Result<Self> {
        Ok(Self {
            resize: signal(SignalKind::window_change())?,
            hangup: signal(SignalKind::hangup())?,
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }
}

impl App {
    pub fn open(client: Client, start: Start, limits: crate::Limits) -> Result<Self, Error> {
        let (keys, problems) = Keymap::load(client.home().path(), dirs::home_dir().as_deref());
        let mut daemon = Daemon::new(client, Shell::current()?, limits);
        daemon.makes_worktrees = matches!(start, Start::New { worktree: true, .. });
        let signals = Signals::listen()?;
        let terminal = Terminal::open()?;
        let width = terminal.size().width;
        let notes =
            problems.iter().flat_map(|problem| note::error(&problem.to_string(), width)).collect();
        // Someone who merely looks in is not asked about the project.
        let starts_work = matches!(start, Start::New { .. } | Start::Resume { .. });
        let (link, prompt) = match start {
            Start::New { options, prompt, .. } => (Some(Link::create(&daemon, options)), prompt),
            Start::Resume { session, prompt } => (Some(Link::resume(&daemon, session)), prompt),
            Start::Attach { session } => (Some(Link::attach(&daemon, session)), None),
            Start::Dashboard => (None, None),
        };
        let mut chat = link.map(|link| Chat::new(link, prompt, width));
        chat.iter_mut().filter(|_| starts_work).for_each(Chat::offer_trust);
        let dashboard = chat.is_none().then(|| Dashboard::new(&daemon, None));
        Ok(Self {
            daemon,
            signals,
            terminal,
            keys,
            chat,
            parent: None,
            dashboard,
            notes,
            drawn_at: Instant::now(),
            due: None,
        })
    }

    pub async fn run(mut self) -> Result<(), Error> {
        let served = self.serve().await;
        self.close_all().await;
        self.notes.push(Row::default());
        let drawn = self.terminal.draw_inline(self.notes, Frame::default());
        match served.and(drawn) {
            // A closed window is one more way of leaving.
            Err(error) if Errno::from_io_error(&error) == Some(Errno::IO) => Ok(()),
            result => Ok(result?),
        }
    }

    async fn serve(&mut self) -> io::Result<()> {
        self.draw()?;
        loop {
            let mut urgent = false;
            let wish = tokio::select! {
                biased;
                event = self.terminal.read() => {
                    urgent = true;
                    match event {
                        Some(event) => self.key(event).await?,
                        None => Some(Wish::Leave),
                    }
                }
                _ = self.signals.hangup.recv() => Some(Wish::Leave),
                _ = self.signals.terminate.recv() => Some(Wish::Leave),
                _ = self.signals.interrupt.recv() => Some(Wish::Leave),
                _ = self.signals.resize.recv() => {
                    urgent = true;
                    self.terminal.invalidate();
                    None
                }
                () = maybe(self.due.map(sleep_until)) => {
                    urgent = true;
                    None
                }
                wish = maybe(self.dashboard.as_mut().map(Dashboard::update)) => wish,
                wish = maybe(self.chat.as_mut().map(Chat::update)) => wish,
                wish = maybe(self.parent.as_mut().map(Chat::update)) => wish,
            };
            if let Some(wish) = wish
                && !self.grant(wish).await?
            {
                return Ok(());
            }
            if urgent && !self.terminal.has_input() {
                self.draw()?;
            } else {
                self.due = Some(self.drawn_at + FRAME_TIME);
            }
        }
    }

    async fn key(&mut self, event: Event) -> io::Result<Option<Wish>> {
        let contexts = match (&self.dashboard, &self.chat) {
            (Some(dashboard), _) => dashboard.contexts(),
            (None, chat) => chat.as_ref().map(Chat::contexts).unwrap_or_default(),
        };
        let input = match event {
            Event::Key(key) => self.keys.press(key, contexts),
            Event::Paste(text) => Some(Input::Paste(text)),
            _ => None,
        };
        match input {
            Some(Input::Action(Action::Redraw)) => self.terminal.invalidate(),
            Some(Input::Action(Action::Suspend)) => {
                self.terminal.lend(async { kill_current_process_group(Kill::TSTP) }).await??;
            }
            Some(input) => {
                return Ok(match (&mut self.dashboard, &mut self.chat) {
                    (Some(dashboard), _) => dashboard.handle(&input),
                    (None, chat) => chat.as_mut().and_then(|chat| chat.handle(&input)),
                });
            }
            None => {}
        }
        Ok(None)
    }

    /// Returns whether to go on.
    async fn grant(&mut self, wish: Wish) -> io::Result<bool> {
        match (wish, &mut self.chat) {
            (Wish::Leave, _) | (Wish::Back, None) => return Ok(false),
            (Wish::Back, Some(_)) => self.close_dashboard().await,
            (Wish::Attach(session), Some(chat)) if chat.session_id() == session.id => {
                self.close_dashboard().await
            }
            (Wish::Attach(session), _) => self.attach(*session).await,
            (Wish::NewSession(options), _) => {
                self.switch_to(Link::create(&self.daemon, options)).await
            }
            (Wish::Dashboard, chat) => {
                self.dashboard =
                    Some(Dashboard::new(&self.daemon, chat.as_ref().map(Chat::session_id)));
            }
            (Wish::Notify(message), _) => self.terminal.notify(&message)?,
            (Wish::Help, Some(chat)) => chat.show_help(&self.keys),
            (Wish::Edit(draft), Some(chat)) => {
                chat.edited(self.terminal.lend(external::edit(&draft)).await?);
                // A Ctrl+C in the editor was not meant for us.
                self.signals.interrupt = signal(SignalKind::interrupt())?;
            }
            (Wish::Help | Wish::Edit(_), None) => {}
        }
        Ok(true)
    }

    /// Moving between a session and its sub-agents keeps the session's chat as it is.
    async fn attach(&mut self, session: Session) {
        self.close_dashboard().await;
        if self.parent.is_none() {
            self.parent = self.chat.take_if(|chat| chat.session_id() == session.parent_id);
            self.notes.extend(self.parent.iter_mut().flat_map(Chat::take_finished));
        }
        match self.parent.as_ref().map(Chat::session_id) {
            Some(id) if id == session.id => {
                self.close_chat().await;
                self.chat = self.parent.take();
                self.notes.extend(self.chat.iter().flat_map(Chat::banner));
                self.chat.iter_mut().for_each(Chat::reveal);
            }
            Some(id) if id == session.parent_id => {
                self.close_chat().await;
                self.open_chat(Link::attach(&self.daemon, session));
            }
            _ => self.switch_to(Link::attach(&self.daemon, session)).await,
        }
    }

    async fn switch_to(&mut self, link: Link) {
        self.close_all().await;
        self.open_chat(link);
    }

    fn open_chat(&mut self, link: Link) {
        self.chat = Some(Chat::new(link, None, self.terminal.size().width));
    }

    async fn close_dashboard(&mut self) {
        if let Some(dashboard) = self.dashboard.take() {
            self.notes.extend(dashboard.close(self.terminal.size().width).await);
            self.chat.iter_mut().for_each(Chat::reveal);
        }
    }

    async fn close_all(&mut self) {
        self.close_dashboard().await;
        self.close_chat().await;
        self.chat = self.parent.take();
        self.close_chat().await;
    }

    async fn close_chat(&mut self) {
        if let Some(chat) = self.chat.take() {
            self.notes.extend(chat.close().await);
        }
    }

    fn draw(&mut self) -> io::Result<()> {
        let size = self.terminal.measure();
        let canvas = Canvas { width: size.width, height: size.height, keys: &self.keys };
        self.drawn_at = Instant::now();
        if let Some(dashboard) = &mut self.dashboard {
            self.due = dashboard.next_change();
            return self.terminal.draw_full(dashboard.view(canvas));
        }
        let Some(chat) = &mut self.chat else { return Ok(()) };
        self.due = chat.next_change();
        if let Some(frame) = chat.full_view(canvas) {
            return self.terminal.draw_full(frame);
        }
        let live = chat.view(canvas);
        self.notes.extend(chat.take_finished());
        self.terminal.draw_inline(std::mem::take(&mut self.notes), live)
    }
}

//! The whole history on the full screen, fetched a page at a time as you scroll or search.

use std::collections::VecDeque;

use qcr_proto::v1::Event;
use ratatui::text::Span;
use rust_i18n::t;

use super::search::Query;
use super::{Detail, render};
use crate::daemon::{self, Daemon};
use crate::keys::{Action, Context, Input};
use crate::screen::Canvas;
use crate::tasks::Tasks;
use crate::text::{self, Frame, Row, theme};
use crate::widgets::{Field, Outcome};

const PAGE_EVENTS: u32 = 250;

pub struct Pager {
    daemon: Daemon,
    session_id: String,
    pages: Tasks<daemon::Result<Vec<Event>>>,
    is_fetching: bool,
    /// The cursor of the oldest event here.
    oldest: u64,
    /// The events that show, each with its number of rows.
    entries: VecDeque<(Event, usize)>,
    rows: VecDeque<Row>,
    /// How many rows at the end show what is not in the log yet.
    in_flight: usize,
    width: usize,
    height: usize,
    /// The first row on screen. Without one, the view follows the end.
    top: Option<usize>,
    field: Option<Field>,
    query: Option<Query>,
    /// The row of the current match.
    found: Option<usize>,
    quest: Option<Quest>,
    message: Option<String>,
}

/// Something that may need every older page.
#[derive(Clone, Copy)]
enum Quest {
    Top,
    /// A match above this row.
    Match {
        above: usize,
    },
}

impl Pager {
    /// Shows the events up to the cursor `last`. Later ones come through [`Self::append`].
    pub fn new(daemon: &Daemon, session_id: &str, last: u64, width: usize) -> Self {
        Self {
            daemon: daemon.clone(),
            session_id: session_id.into(),
            pages: Tasks::default(),
            is_fetching: false,
            oldest: last + 1,
            entries: VecDeque::new(),
            rows: VecDeque::new(),
            in_flight: 0,
            width,
            height: 1,
            top: None,
            field: None,
            query: None,
            found: None,
            quest: None,
            message: None,
        }
    }

    pub fn contexts(&self) -> &'static [Context] {
        if self.field.is_some() { Field::CONTEXTS } else { &[Context::Transcript, Context::Scroll] }
    }

    /// Replaces what is shown after the last event.
    fn set_in_flight(&mut self, rows: Vec<Row>) {
        self.rows.truncate(self.rows.len() - self.in_flight);
        self.in_flight = rows.len();
        self.rows.extend(rows);
    }

    pub fn append(&mut self, event: Event) {
        self.set_in_flight(Vec::new());
        let rows = render(&event, Detail::Whole, self.width);
        if !rows.is_empty() {
            self.entries.push_back((event, rows.len()));
            self.rows.extend(rows);
        }
    }

    /// Waits for an older page and adds it, without moving what is on screen.
    pub async fn update(&mut self) {
        let page = self.pages.next().await;
        self.is_fetching = false;
        let events = match page {
            Ok(events) => events,
            Err(error) => return self.give_up(daemon::outage(&error)),
        };
        self.oldest = events.first().map_or(1, |event| event.cursor);
        let before = self.rows.len();
        for event in events.into_iter().rev() {
            let rows = render(&event, Detail::Whole, self.width);
            if !rows.is_empty() {
                self.entries.push_front((event, rows.len()));
                rows.into_iter().rev().for_each(|row| self.rows.push_front(row));
            }
        }
        let added = self.rows.len() - before;
        [&mut self.top, &mut self.found].into_iter().flatten().for_each(|row| *row += added);
        if let Some(Quest::Match { above }) = &mut self.quest {
            *above += added;
        }
        self.pursue();
    }

    /// Returns false when the user closes it.
    pub fn handle(&mut self, input: &Input) -> bool {
        (self.message, self.quest) = (None, None);
        if let Some(field) = &mut self.field {
            match field.handle(input) {
                Outcome::Pending => return true,
                Outcome::Dismissed => {}
                Outcome::Done(text) => {
                    (self.query, self.found) = (Query::new(&text), None);
                    self.find_older(self.rows.len());
                }
            }
            self.field = None;
            return true;
        }
        let Input::Action(action) = input else { return true };
        let top = self.top();
        match action {
            Action::Up => self.scroll_to(top.saturating_sub(1)),
            Action::Down => self.scroll_to(top + 1),
            Action::PageUp => self.scroll_to(top.saturating_sub(self.height)),
            Action::PageDown => self.scroll_to(top + self.height),
            Action::Bottom => self.top = None,
            Action::Top => {
                self.quest = Some(Quest::Top);
                self.pursue();
            }
            Action::Search => self.field = Some(Field::new(t!("pager.search"))),
            Action::OlderMatch => self.find_older(self.found.unwrap_or(self.rows.len())),
            Action::NewerMatch => {
                match self.find(self.found.map_or(top, |row| row + 1)..self.rows.len()) {
                    Some(row) => self.show_match(row),
                    None => self.give_up(t!("pager.no_match").into()),
                }
            }
            Action::Dismiss | Action::ToggleTranscript | Action::Interrupt | Action::Exit => {
                return false;
            }
            _ => {}
        }
        true
    }

    fn top(&self) -> usize {
        let last = self.rows.len().saturating_sub(self.height);
        self.top.map_or(last, |top| top.min(last))
    }

    fn scroll_to(&mut self, top: usize) {
        self.top = (top + self.height < self.rows.len()).then_some(top);
    }

    fn find(&self, mut rows: impl Iterator<Item = usize>) -> Option<usize> {
        let query = self.query.as_ref()?;
        rows.find(|&row| row < self.rows.len() && query.starts_in(&self.rows, row))
    }

    fn find_older(&mut self, above: usize) {
        self.quest = self.query.is_some().then_some(Quest::Match { above });
        self.pursue();
    }

    fn show_match(&mut self, row: usize) {
        (self.found, self.quest) = (Some(row), None);
        self.top = Some(row.saturating_sub(self.height / 2));
    }

    fn give_up(&mut self, message: String) {
        (self.message, self.quest) = (Some(message), None);
    }

    /// Takes the quest as far as the rows here allow, and fetches more if it goes on.
    fn pursue(&mut self) {
        match self.quest {
            Some(Quest::Top) if self.oldest == 1 => (self.top, self.quest) = (Some(0), None),
            Some(Quest::Match { above }) => match self.find((0..above).rev()) {
                Some(row) => self.show_match(row),
                None if self.oldest == 1 => self.give_up(t!("pager.no_match").into()),
                None => self.quest = Some(Quest::Match { above: 0 }),
            },
            _ => {}
        }
        if self.quest.is_some() {
            self.fetch();
        }
    }

    fn fetch(&mut self) {
        if self.oldest > 1 && !std::mem::replace(&mut self.is_fetching, true) {
            let (daemon, id, before) = (self.daemon.clone(), self.session_id.clone(), self.oldest);
            self.pages.enqueue(async move { daemon.events(&id, before, PAGE_EVENTS).await });
        }
    }

    /// Lays everything out again, and keeps the same entry at the top.
    fn resize(&mut self, width: usize) {
        let old_top = self.top;
        (self.width, self.found, self.quest) = (width, None, None);
        self.set_in_flight(Vec::new());
        self.rows.clear();
        let mut old_start = 0;
        for (event, count) in std::mem::take(&mut self.entries) {
            if old_top.is_some_and(|top| top >= old_start) {
                self.top = Some(self.rows.len());
            }
            old_start += count;
            self.append(event);
        }
    }

    /// `alert` is shown in place of the hints.
    pub fn view(&mut self, canvas: Canvas, in_flight: Vec<Row>, alert: Option<&str>) -> Frame {
        if canvas.width != self.width {
            self.resize(canvas.width);
        }
        self.set_in_flight(in_flight);
        let footer = match &mut self.field {
            Some(field) => field.view(canvas.width),
            None => vec![self.footer(canvas, alert)].into(),
        };
        self.height = canvas.less(footer.rows.len() + 1).height.max(1);
        // Stay a screen ahead of the reader. After an error, a key tries again.
        if self.top() < self.height && self.message.is_none() {
            self.fetch();
        }
        let shown = (self.top()..self.rows.len()).take(self.height).map(|row| match &self.query {
            Some(query) => query.mark(&self.rows, row),
            None => self.rows[row].clone(),
        });
        let mut frame = Frame::from(shown.collect::<Vec<_>>());
        frame.pad(self.height);
        frame.push(text::rule(canvas.width));
        frame.append(footer);
        frame
    }

    fn footer(&self, canvas: Canvas, alert: Option<&str>) -> Row {
        let hints = [
            (Action::Dismiss, t!("hint.back")),
            (Action::Search, t!("hint.search")),
            if self.query.is_some() {
                (Action::OlderMatch, t!("hint.older"))
            } else {
                (Action::Top, t!("hint.top"))
            },
            if self.query.is_some() {
                (Action::NewerMatch, t!("hint.newer"))
            } else {
                (Action::Bottom, t!("hint.end"))
            },
        ];
        let hints = canvas
            .keys
            .hints(&hints.map(|(action, meaning)| (Context::Transcript, action, meaning)));
        let left = match self.message.as_deref().or(alert) {
            _ if self.quest.is_some() => Span::styled(t!("pager.loading"), theme::ACCENT),
            Some(message) => Span::styled(message, theme::ATTENTION),
            None => Span::styled(hints, theme::FAINT),
        };
        text::spread(vec![left], vec![Span::styled(t!("pager.title"), theme::STRONG)], canvas.width)
    }
}

//! The sessions on the dashboard, in the order in which they need the user.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use jiff::ZonedDateTime;
use qcr_client::show::short_id;
use qcr_proto::v1::inbox_item::Kind;
use qcr_proto::v1::{InboxItem, Session, SessionState};
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Span;
use rust_i18n::t;

use crate::text::{self, Row, format, theme};
use crate::widgets::session_state;

#[derive(Default)]
pub struct List {
    sessions: HashMap<String, Session>,
    /// The ids of those that pass the filter, in order.
    shown: Vec<String>,
    filter: String,
    /// Those with a question or unseen work in the inbox.
    marked: HashSet<String>,
    /// By id, so that a key never lands on a session that has just moved under it.
    selected: Option<String>,
}

impl List {
    /// Keeps the filter and the selection, for the sessions that come next.
    pub fn clear(&mut self) {
        self.sessions.clear();
        self.shown.clear();
    }

    pub fn get(&self, id: &str) -> Option<&Session> {
        self.sessions.get(id)
    }

    pub fn selected(&self) -> Option<&Session> {
        self.get(self.selected.as_ref()?)
    }

    pub fn selected_id(&self) -> Option<&str> {
        self.selected.as_deref()
    }

    pub fn select(&mut self, id: String) {
        self.selected = Some(id);
    }

    pub fn filter(&self) -> &str {
        &self.filter
    }

    pub fn count(&self, state: SessionState) -> usize {
        self.sessions.values().filter(|session| session.state() == state).count()
    }

    /// How many are listed below the selected one.
    pub fn remaining(&self) -> usize {
        self.shown.len().saturating_sub(self.position() + 1)
    }

    /// A sub-agent or teammate is part of its parent's work, and is listed only while it has an item.
    pub fn mark(&mut self, items: &[InboxItem]) {
        let items = items.iter().filter(|item| !matches!(item.kind, Some(Kind::Notice(_))));
        let sessions = items.filter_map(|item| item.session.clone());
        let (own, children): (Vec<_>, Vec<_>) =
            sessions.partition(|session| session.parent_id.is_empty());
        self.marked = own.iter().chain(&children).map(|session| session.id.clone()).collect();
        self.sessions.retain(|_, session| session.parent_id.is_empty());
        self.sessions.extend(children.into_iter().map(|session| (session.id.clone(), session)));
        self.apply(own, &[]);
    }

    pub fn apply(&mut self, changed: Vec<Session>, deleted: &[String]) {
        for session in changed.into_iter().filter(|session| session.parent_id.is_empty()) {
            // A page of the list may be older than what the stream has said since.
            if self.get(&session.id).is_none_or(|known| known.cursor <= session.cursor) {
                self.sessions.insert(session.id.clone(), session);
            }
        }
        self.sessions.retain(|id, _| !deleted.contains(id));
        self.arrange();
    }

    pub fn set_filter(&mut self, filter: &str) {
        self.filter = filter.to_lowercase();
        self.arrange();
    }

    pub fn step(&mut self, step: isize) {
        let index = self.position().saturating_add_signed(step);
        self.selected = self.shown.get(index).or(self.shown.last()).cloned();
    }

    fn position(&self) -> usize {
        self.shown.iter().position(|id| Some(id) == self.selected.as_ref()).unwrap_or(0)
    }

    fn arrange(&mut self) {
        let passes = |session: &&Session| {
            let text =
                || format!("{} {} {}", session.title, session.project, session.id).to_lowercase();
            self.filter.split_whitespace().all(|word| text().contains(word))
        };
        let mut shown: Vec<_> = self.sessions.values().filter(passes).collect();
        shown.sort_by_key(|session| match session.state() {
            SessionState::Waiting => (0, Reverse(session.updated_at), &session.id),
            // Running sessions change all the time, and would keep swapping places.
            SessionState::Running => (2, Reverse(session.turn_started_at), &session.id),
            _ if self.marked.contains(&session.id) => (1, Reverse(session.updated_at), &session.id),
            _ => (3, Reverse(session.updated_at), &session.id),
        });
        self.shown = shown.into_iter().map(|session| session.id.clone()).collect();
        self.step(0);
    }

    /// A heading and at most `height` sessions.
    pub fn view(&self, width: usize, height: usize, now: &ZonedDateTime) -> Vec<Row> {
        let headings = [
            t!("dashboard.state"),
            t!("dashboard.session"),
            t!("dashboard.project"),
            t!("dashboard.active"),
            t!("dashboard.cost"),
        ];
        let mut rows = vec![columns(
            "  ".into(),
            headings.map(|name| Span::styled(name, theme::FAINT)),
            width,
        )];
        let position = self.position();
        let first =
            position.saturating_sub(height / 2).min(self.shown.len().saturating_sub(height));
        for (index, id) in self.shown.iter().enumerate().skip(first).take(height) {
            let session = &self.sessions[id];
            let is_unseen = self.marked.contains(id) && session.state() != SessionState::Waiting;
            let (marker, style) = match (index == position, is_unseen) {
                (true, _) => ("› ", theme::SELECTED),
                (false, true) => ("• ", theme::STRONG),
                (false, false) => ("  ", theme::PLAIN),
            };
            let project =
                Path::new(&session.project).file_name().unwrap_or_default().to_string_lossy();
            let cells = [
                session_state(session),
                Span::styled(
                    if session.title.is_empty() { short_id(id) } else { &session.title },
                    style,
                ),
                Span::raw(project),
                Span::styled(format::moment(session.updated_at, now), theme::FAINT),
                Span::styled(
                    format::cost(session.usage.as_ref()).unwrap_or_default(),
                    theme::FAINT,
                ),
            ];
            rows.push(columns(Span::styled(marker, style), cells, width));
        }
        rows
    }
}

fn columns(marker: Span<'static>, cells: [Span; 5], width: usize) -> Row {
    use Constraint::{Fill, Length};
    let layout = Layout::horizontal([Length(13), Fill(2), Fill(1), Length(11), Length(8)]);
    let area = Rect::new(0, 0, width.saturating_sub(marker.width()) as u16, 1);
    let mut row = Row::from(marker);
    for (cell, area) in cells.into_iter().zip(layout.areas::<5>(area)) {
        row.extend(text::spread(vec![cell], Vec::new(), area.width.into()).spans);
    }
    row
}

#[cfg(test)]
mod tests {
    use qcr_proto::v1::Usage;

    use super::*;

    fn session(id: &str, state: SessionState, hours_ago: i64) -> Session {
        Session {
            id: id.into(),
            title: format!("The {id} one"),
            project: "/code/shop".into(),
            state: state.into(),
            updated_at: now().timestamp().as_millisecond() - hours_ago * 3_600_000,
            usage: Some(Usage { input_tokens: 1, cost_usd: Some(0.25), ..Usage::default() }),
            ..Session::default()
        }
    }

    fn now() -> ZonedDateTime {
        "2026-03-04T12:00:00Z"
            .parse::<jiff::Timestamp>()
            .unwrap()
            .to_zoned_datetime(jiff::tz::TimeZone::UTC)
    }

    #[test]
    fn sessions_that_need_the_user_come_first_and_the_selection_stays_put() {
        let mut list = List::default();
        list.apply(
            vec![session("old", SessionState::Idle, 50), session("new", SessionState::Idle, 0)],
            &[],
        );
        list.apply(
            vec![
                session("busy", SessionState::Running, 1),
                session("stuck", SessionState::Waiting, 2),
            ],
            &[],
        );
        insta::assert_snapshot!(text::plain(&list.view(60, 10, &now())));
        list.set_filter("SHOP stuck");
        assert_eq!((list.selected().unwrap().id.as_str(), list.remaining()), ("stuck", 0));
    }
}

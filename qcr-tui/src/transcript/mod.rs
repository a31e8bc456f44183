//! A session's events as rows: folded in a [`Feed`], and whole in the [`Pager`].

mod feed;
pub mod note;
mod pager;
mod search;
pub mod todos;
mod tool;

use qcr_client::show::mode_name;
pub use qcr_client::show::typed;
use qcr_proto::v1::event::Kind;
use qcr_proto::v1::{
    Decision, Event, Input, InputKind, Outcome, Replied, Retracted, SessionOptions, StopReason,
    TurnEnded,
};
use ratatui::text::Span;
use rust_i18n::t;

pub use self::feed::Feed;
pub use self::pager::Pager;
use crate::text::{self, Row, format, markdown, theme};

/// The cells that the marker at the start of each entry takes.
pub const MARGIN: usize = 2;
/// The first events of a log say how the session was made, which is no change to report.
const CREATION_EVENTS: u64 = 2;
/// A shorter turn ends without a line of its own, unless there is a price to tell.
const LONG_TURN_MS: u64 = 60_000;

/// How much of a long entry to show.
#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Folded,
    Whole,
}

impl Detail {
    /// The most rows to show of something that is folded to `rows`.
    fn limit(self, rows: usize) -> usize {
        if self == Self::Folded { rows } else { usize::MAX }
    }
}

/// Each entry starts with a blank row. Bookkeeping makes no rows.
fn render(event: &Event, detail: Detail, width: usize) -> Vec<Row> {
    match &event.kind {
        Some(Kind::InputDelivered(input)) if input.kind() == InputKind::Report => {
            note::info(&input.text, width)
        }
        Some(Kind::InputDelivered(input)) => prompt(input, detail, width),
        Some(Kind::Replied(reply)) => {
            let text = markdown::render(&reply.text, width.saturating_sub(MARGIN));
            [reasoning(&reply.reasoning, detail, width), answer(text, true), stop(reply, width)]
                .concat()
        }
        Some(Kind::CallFinished(call)) => tool::finished(call, detail, width),
        Some(Kind::Retracted(retracted)) => retraction(retracted, width),
        Some(Kind::Answered(answer)) if answer.decision() == Decision::AllowForSession => {
            note::info(&t!("event.allowed_for_session"), width)
        }
        Some(Kind::Answered(answer)) if answer.decision() == Decision::AllowAlways => {
            note::info(&t!("event.allowed_always"), width)
        }
        Some(Kind::Rewound(_)) => note::info(&t!("event.rewound"), width),
        Some(Kind::Notice(notice)) => note::warning(&notice.text, width),
        Some(Kind::Compacted(compacted)) => {
            let mut rows = note::info(&t!("event.compacted"), width);
            if detail == Detail::Whole {
                rows.extend(answer(
                    markdown::render(&compacted.summary, width.saturating_sub(MARGIN)),
                    true,
                ));
            }
            rows
        }
        Some(Kind::Configured(configured)) if event.cursor > CREATION_EVENTS => {
            configured.options.iter().flat_map(|options| changes(options, width)).collect()
        }
        Some(Kind::TurnEnded(ended)) => turn_end(ended, width),
        _ => Vec::new(),
    }
}

fn prompt(input: &Input, detail: Detail, width: usize) -> Vec<Row> {
    let room = width.saturating_sub(MARGIN);
    let rows = text::wrap([Span::styled(typed(input.kind(), &input.text), theme::STRONG)], room);
    let mut rows = text::fold(rows, detail.limit(20));
    if !input.attachments.is_empty() {
        let attached = t!("event.attached", files = input.attachments.join(", "));
        rows.extend(text::wrap([Span::styled(attached, theme::FAINT)], room));
    }
    entry(Span::styled("› ", theme::SELECTED), rows)
}

fn reasoning(reasoning: &str, detail: Detail, width: usize) -> Vec<Row> {
    thought(text::fold(reasoning_rows(reasoning, width), detail.limit(3)))
}

/// The end of reasoning that is still arriving.
fn live_reasoning(reasoning: &str, width: usize) -> Vec<Row> {
    let recent = text::tail(reasoning, 8 << 10);
    thought(text::last(reasoning_rows(recent, width), 3))
}

fn reasoning_rows(reasoning: &str, width: usize) -> Vec<Row> {
    let lines = reasoning.lines().filter(|line| !line.trim().is_empty());
    lines
        .flat_map(|line| {
            text::wrap([Span::styled(line, theme::REASONING)], width.saturating_sub(MARGIN))
        })
        .collect()
}

fn thought(rows: Vec<Row>) -> Vec<Row> {
    entry(Span::styled("∴ ", theme::FAINT), rows)
}

/// Rows of the model's text, which either start its entry or continue it.
fn answer(rows: Vec<Row>, starts: bool) -> Vec<Row> {
    if starts { entry("● ".into(), rows) } else { text::indent(&" ".repeat(MARGIN).into(), rows) }
}

/// Says why a reply is not whole.
fn stop(reply: &Replied, width: usize) -> Vec<Row> {
    match reply.stop_reason() {
        StopReason::Length => note::warning(&t!("event.length"), width),
        StopReason::Refusal => note::warning(&t!("event.refusal"), width),
        StopReason::Interrupted => {
            answer(vec![Span::styled(t!("event.cut_off"), theme::FAINT).into()], false)
        }
        StopReason::Complete | StopReason::Unspecified => Vec::new(),
    }
}

fn retraction(retracted: &Retracted, width: usize) -> Vec<Row> {
    // Without a retry, the end of the turn gives the reason.
    let Some(wait) = retracted.retry_in_ms else { return Vec::new() };
    let wait = format::duration(wait.max(1000));
    note::warning(&t!("event.retry", reason = retracted.reason, wait = wait), width)
}

pub fn changes(options: &SessionOptions, width: usize) -> Vec<Row> {
    let changes = [
        options.provider.as_ref().map(|name| t!("event.provider", name = name)),
        options.model.as_ref().map(|name| t!("event.model", name = name)),
        options.approval_mode.map(|_| t!("event.mode", name = mode_name(options.approval_mode()))),
        options.title.as_ref().map(|name| t!("event.title", name = name)),
    ];
    let changes: Vec<_> = changes.into_iter().flatten().collect();
    if changes.is_empty() { Vec::new() } else { note::info(&changes.join(" · "), width) }
}

fn turn_end(ended: &TurnEnded, width: usize) -> Vec<Row> {
    let is_priced = ended.usage.is_some_and(|usage| usage.cost_usd > Some(0.0));
    match ended.outcome() {
        Outcome::Done if ended.duration_ms < LONG_TURN_MS && !is_priced => Vec::new(),
        Outcome::Done => {
            let worked =
                t!("event.worked", time = format::duration(ended.duration_ms)).into_owned();
            let parts: Vec<_> =
                [Some(worked), format::cost(ended.usage.as_ref())].into_iter().flatten().collect();
            note::info(&parts.join(" · "), width)
        }
        Outcome::Cancelled => note::info(&t!("event.cancelled"), width),
        Outcome::Failed => note::error(&ended.reason, width),
        _ => note::warning(&ended.reason, width),
    }
}

/// A blank row, then `rows` to the right of `marker`; nothing if there are none.
pub fn entry(marker: Span<'static>, rows: Vec<Row>) -> Vec<Row> {
    let gap = (!rows.is_empty()).then(Row::default);
    gap.into_iter().chain(text::hang(marker, rows)).collect()
}

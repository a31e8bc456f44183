//! `/diff`: what the session changed in files.

use qcr_proto::v1::{FileChange, FileChangeKind, GetDiffRequest};
use ratatui::text::Span;
use rust_i18n::t;

use super::step::{End, Place, Step};
use crate::daemon::{Result, call};
use crate::text::{self, Row, diff, theme};
use crate::transcript::{MARGIN, entry, note};

pub async fn show(place: Place) -> Result<Step> {
    let Place { daemon, session, width } = &place;
    if session.id.is_empty() {
        return Ok(place.say(&t!("changes.none")));
    }
    let request = GetDiffRequest { session_id: session.id.clone(), checkpoint: None };
    let found = call!(daemon.ask, checkpoints.get_diff, request).await?;
    let room = width.saturating_sub(MARGIN);
    let files = found.files.iter().flat_map(|change| entry("  ".into(), file(change, room)));
    let total = match found.files.len() {
        0 => t!("changes.none"),
        count => t!("changes.total", count = count),
    };
    let rows = [files.collect(), warnings(&found.warnings, *width), note::info(&total, *width)];
    Ok(Step::End(End::Print(rows.concat())))
}

/// A file's name and its diff.
pub(super) fn file(change: &FileChange, width: usize) -> Vec<Row> {
    [heading(change, width), diff::render(&change.diff, width)].concat()
}

pub(super) fn heading(change: &FileChange, width: usize) -> Vec<Row> {
    let kind = match change.kind() {
        FileChangeKind::Added => Span::styled(t!("changes.added"), theme::GOOD),
        FileChangeKind::Deleted => Span::styled(t!("changes.deleted"), theme::BAD),
        _ => Span::styled(t!("changes.modified"), theme::ACCENT),
    };
    let mut spans = vec![kind, " ".into(), Span::styled(&change.path, theme::STRONG)];
    if !change.diff.is_empty() {
        spans.extend(diff::summary(&change.diff));
    }
    if !change.note.is_empty() {
        spans.push(Span::styled(format!(" · {}", change.note), theme::FAINT));
    }
    text::wrap(spans, width)
}

pub(super) fn warnings(warnings: &[String], width: usize) -> Vec<Row> {
    warnings.iter().flat_map(|warning| note::warning(warning, width)).collect()
}

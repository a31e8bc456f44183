//! The rows that say how a session is doing.

use std::time::Duration;

use qcr_client::show::mode_name;
use qcr_proto::v1::{ApprovalMode, Session};
use ratatui::text::Span;
use rust_i18n::t;

use crate::text::{self, Row, format, theme};

pub const SPINNER_STEP: Duration = Duration::from_millis(120);
const SPINNER: [&str; 8] = ["⠋", "⠙", "⠸", "⢰", "⣠", "⣄", "⡆", "⠇"];

/// Model, mode and branch on the left; jobs, context, cost and clients on the right.
pub fn status_line(session: &Session, jobs: usize, width: usize) -> Row {
    if session.model.is_empty() {
        return Row::default();
    }
    let mode = session.approval_mode();
    let mode_style = if mode == ApprovalMode::Auto { theme::KEYWORD } else { theme::ACCENT };
    let context = session.context_tokens.saturating_mul(100).checked_div(session.context_window);
    let context = (session.context_tokens > 0).then(|| match context {
        Some(used) => Span::styled(
            t!("status.context", used = format!("{used}%")),
            if used >= 80 { theme::KEYWORD } else { theme::FAINT },
        ),
        None => Span::styled(
            t!("status.tokens", count = format::tokens(session.context_tokens)),
            theme::FAINT,
        ),
    });
    let clients = (session.clients > 1)
        .then(|| Span::styled(t!("status.clients", count = session.clients), theme::ACCENT));
    let cost = format::cost(session.usage.as_ref()).map(|cost| Span::styled(cost, theme::FAINT));
    let jobs = match jobs {
        0 => None,
        1 => Some(t!("status.job")),
        count => Some(t!("status.jobs", count = count)),
    };
    let right =
        joined([jobs.map(|jobs| Span::styled(jobs, theme::ACCENT)), context, cost, clients]);

    // A long model name gives way first: the mode must stay in sight.
    let room = width.saturating_sub(right.iter().map(Span::width).sum::<usize>() + 16);
    let model = text::fit([Span::raw(&session.model)], room.max(8)).to_string();
    let branch = (!session.branch.is_empty()).then(|| Span::styled(&session.branch, theme::FAINT));
    let left = joined([
        Some(Span::styled(format!("  {model}"), theme::FAINT)),
        Some(Span::styled(mode_name(mode), mode_style)),
        branch,
    ]);
    text::spread(left, right, width)
}

fn joined<const N: usize>(parts: [Option<Span>; N]) -> Vec<Span> {
    let parts =
        parts.into_iter().flatten().flat_map(|part| [Span::styled(" · ", theme::FAINT), part]);
    parts.skip(1).collect()
}

/// A spinner, what is going on, and for how long.
pub fn activity(doing: &str, started_at: i64, hint: &str) -> Row {
    let now = jiff::Timestamp::now().as_millisecond();
    let elapsed = if started_at == 0 { 0 } else { now.abs_diff(started_at) };
    let spinner =
        SPINNER[(now.unsigned_abs() / SPINNER_STEP.as_millis() as u64) as usize % SPINNER.len()];
    Row::from(vec![
        Span::styled(format!("{spinner} {doing}"), theme::ACCENT),
        Span::styled(format!(" {} · {hint}", format::duration(elapsed)), theme::FAINT),
    ])
}

#[cfg(test)]
mod tests {
    use qcr_proto::v1::Usage;

    use super::*;

    #[test]
    fn a_narrow_status_line_keeps_the_mode_and_the_figures() {
        let session = Session {
            model: "vendor/a-model-with-a-long-name".into(),
            branch: "main".into(),
            context_tokens: 25_000,
            context_window: 100_000,
            usage: Some(Usage { input_tokens: 1, cost_usd: Some(0.42), ..Usage::default() }),
            clients: 2,
            ..Session::default()
        };
        insta::assert_snapshot!(text::plain(
            &[90, 60].map(|width| status_line(&session, 0, width))
        ));
    }
}

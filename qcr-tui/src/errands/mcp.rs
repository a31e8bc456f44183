//! `/mcp`: how each MCP server is doing.

use qcr_proto::v1::{ListMcpServersRequest, McpServer, McpServerState};
use ratatui::text::Span;
use rust_i18n::t;

use super::changes::warnings;
use super::step::{End, Place, Step};
use crate::daemon::{Result, call};
use crate::text::{self, Row, format, theme};
use crate::transcript::{MARGIN, entry, note};

const LOG_LINES: usize = 5;

pub async fn show(place: Place) -> Result<Step> {
    let (daemon, (directory, environment)) = (&place.daemon, place.project());
    // A server that is not running has no tools to show.
    let request =
        ListMcpServersRequest { directory, environment, start: true, ..Default::default() };
    let listed = call!(daemon.ask, mcp.list_mcp_servers, request).await?;
    let mut rows = warnings(&listed.warnings, place.width);
    if listed.servers.is_empty() {
        rows.extend(note::info(&t!("mcp.none"), place.width));
    }
    rows.extend(listed.servers.iter().flat_map(|listed| server(listed, place.width)));
    Ok(Step::End(End::Changed(rows)))
}

fn server(server: &McpServer, width: usize) -> Vec<Row> {
    let (marker, style, state) = match server.state() {
        McpServerState::Ready => ("✓ ", theme::GOOD, t!("mcp.ready")),
        McpServerState::Starting => ("○ ", theme::ACCENT, t!("mcp.starting")),
        McpServerState::Failed => ("✗ ", theme::BAD, t!("mcp.failed")),
        McpServerState::NeedsLogin => ("! ", theme::KEYWORD, t!("mcp.needs_login")),
        McpServerState::Disabled => ("⊘ ", theme::FAINT, t!("mcp.disabled")),
        McpServerState::Stopped | McpServerState::Unspecified => {
            ("· ", theme::FAINT, t!("mcp.stopped"))
        }
    };
    let room = width.saturating_sub(MARGIN);
    let source = format!(" · {}", format::path(&server.source));
    let heading = [
        Span::styled(&server.name, theme::STRONG),
        Span::styled(format!(" {state}"), style),
        Span::styled(source, theme::FAINT),
    ];
    let mut rows = text::wrap(heading, room);
    rows.push(text::fit([Span::styled(&server.target, theme::FAINT)], room));
    if !server.problem.is_empty() {
        rows.extend(text::wrap([Span::styled(&server.problem, style)], room));
    }
    let prompts: Vec<_> = server.prompts.iter().map(|name| format!("/{name}")).collect();
    for (label, names) in [(t!("mcp.tools"), &server.tools), (t!("mcp.prompts"), &prompts)] {
        if !names.is_empty() {
            let label = Span::styled(format!("{label} "), theme::ACCENT);
            rows.extend(text::item(label, [names.join(", ").into()], room));
        }
    }
    let log = &server.log[server.log.len().saturating_sub(LOG_LINES)..];
    let line = |line| text::fit([Span::styled(format!("│ {line}"), theme::FAINT)], room);
    rows.extend(log.iter().map(line));
    entry(Span::styled(marker, style), rows)
}

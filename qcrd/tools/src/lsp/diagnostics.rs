//! A server's diagnostics. One may give them when asked, publish them, or do each for a part.

use std::path::PathBuf;
use std::time::Duration;

use lsp_types::{
    Diagnostic, DiagnosticSeverity, FullDocumentDiagnosticReport, NumberOrString, Position,
};
use qcr_core::text::one_line;
use tokio::time::Instant;

use super::documents::naming;
use super::error::Error;
use super::server::Server;
use super::sources::{Sources, shorten};
use super::status::{Diagnostics, Status};
use super::typescript;

/// One diagnostic, with what its line held at the time.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    severity: DiagnosticSeverity,
    pub file: PathBuf,
    position: Position,
    pub message: String,
    pub line: String,
    place: String,
}

/// Asks for the diagnostics of `files`, which are open. Empty if the server only publishes them.
pub async fn pull(
    server: &Server,
    files: &[PathBuf],
    limit: Duration,
) -> Result<Diagnostics, Error> {
    let mut all = Diagnostics::new();
    if !server.connection.status().pulls {
        return Ok(all);
    }
    for file in files {
        let (params, found) = (naming(file), all.entry(file.clone()).or_default());
        if typescript::is(server.capabilities()) {
            for params in typescript::requests(&params["textDocument"]["uri"]) {
                let answer: typescript::Answer =
                    server.request("workspace/executeCommand", &params, limit).await?;
                found.extend(answer.diagnostics());
            }
        } else {
            let report: Option<FullDocumentDiagnosticReport> =
                server.request("textDocument/diagnostic", &params, limit).await?;
            found.extend(report.unwrap_or_default().items);
        }
    }
    Ok(all)
}

/// What the server has published, and whether it was done with that by `deadline`.
pub async fn pushed(server: &Server, deadline: Instant) -> Result<(Diagnostics, bool), Error> {
    if typescript::is(server.capabilities()) {
        return Ok((Diagnostics::new(), true));
    }
    let is_whole = server.connection.until(deadline, Status::reported_at).await?;
    Ok((server.connection.status().pushed.clone(), is_whole))
}

/// Those at least as grave as `mildest` in files that the session may read, the gravest first.
pub fn findings(
    diagnostics: impl IntoIterator<Item = (PathBuf, Vec<Diagnostic>)>,
    mildest: DiagnosticSeverity,
    sources: &mut Sources,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (file, diagnostics) in diagnostics {
        for Diagnostic { range, severity, code, message, .. } in diagnostics {
            let severity = severity.unwrap_or(DiagnosticSeverity::ERROR);
            if severity > mildest || !sources.may_read(&file) {
                continue;
            }
            let code = code.map(|code| match code {
                NumberOrString::Number(number) => format!(" [{number}]"),
                NumberOrString::String(name) => format!(" [{}]", one_line(&name, 60)),
            });
            findings.push(Finding {
                severity,
                position: range.start,
                message: one_line(&message, 400) + &code.unwrap_or_default(),
                line: shorten(sources.line(&file, range.start.line).unwrap_or_default()),
                place: sources.place(&file, range.start),
                file: file.clone(),
            });
        }
    }
    findings.sort();
    findings.dedup();
    findings
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { place, message, line, .. } = self;
        let severity = format!("{:?}", self.severity).to_lowercase();
        write!(f, "{place}: {severity}: {message}")?;
        if line.is_empty() { Ok(()) } else { write!(f, "\n    {line}") }
    }
}

//! The text format: the answer on standard output, and progress on standard error.

use std::io::{self, IsTerminal, Write};

use qcr_client::show::{printable, unseen};
use qcr_proto::v1::event::Kind;
use qcr_proto::v1::{CallStatus, Delta, DeltaKind, Event, Replied};

use crate::output::{self, brief, note};

const LINE_CHARS: usize = 200;

pub struct Printer {
    prints_answer: bool,
    verbose: bool,
    /// On a terminal, text is shown as it comes. A pipe gets only the answer, which cannot be retracted.
    streams: bool,
    attempt: u64,
    shown: usize,
    mid_line: bool,
}

impl Printer {
    pub fn new(prints_answer: bool, verbose: bool) -> Self {
        let streams = prints_answer && io::stdout().is_terminal();
        Self { prints_answer, verbose, streams, attempt: 0, shown: 0, mid_line: false }
    }

    pub fn streams(&self) -> bool {
        self.streams
    }

    pub fn delta(&mut self, delta: &Delta) -> io::Result<()> {
        if delta.kind() == DeltaKind::Text {
            self.stream(delta.attempt, delta.offset, &delta.text)
        } else {
            Ok(())
        }
    }

    pub fn event(&mut self, event: &Event) -> io::Result<()> {
        let remark = match &event.kind {
            Some(Kind::Replied(reply)) => {
                self.stream(reply.attempt, 0, &reply.text)?;
                return self.end_line();
            }
            Some(Kind::CallStarted(call)) => {
                format!("• {} {}", brief(&call.tool, 64), brief(&call.subject, LINE_CHARS))
            }
            Some(Kind::CallFinished(call)) if call.status() == CallStatus::Denied => {
                format!("• {} {} (denied)", brief(&call.tool, 64), brief(&call.subject, LINE_CHARS))
            }
            Some(Kind::CallFinished(call)) if self.verbose || call.status() != CallStatus::Ok => {
                format!("  {}: {}", brief(&call.tool, 64), brief(&call.content, LINE_CHARS))
            }
            Some(Kind::Retracted(failed)) => match failed.retry_in_ms {
                Some(wait) => format!(
                    "qcr: retrying in {:.1} s: {}",
                    wait as f64 / 1000.0,
                    brief(&failed.reason, LINE_CHARS)
                ),
                None => return self.end_line(),
            },
            Some(Kind::Notice(notice)) => format!("qcr: {}", printable(notice.text.trim())),
            Some(Kind::Compacted(_)) => {
                "qcr: older history was replaced by a summary, to make room".into()
            }
            _ => return Ok(()),
        };
        self.end_line()?;
        note(&remark);
        Ok(())
    }

    pub fn finish(&mut self, answer: Option<&Replied>) -> io::Result<()> {
        match answer {
            Some(reply) if self.prints_answer && !self.streams && !reply.text.is_empty() => {
                output::line(reply.text.strip_suffix('\n').unwrap_or(&reply.text))
            }
            _ => self.end_line(),
        }
    }

    fn stream(&mut self, attempt: u64, offset: u64, text: &str) -> io::Result<()> {
        if !self.streams {
            return Ok(());
        }
        if self.attempt != attempt {
            self.end_line()?;
            (self.attempt, self.shown) = (attempt, 0);
        }
        let new = unseen(self.shown, offset, text);
        if !new.is_empty() {
            self.shown += new.len();
            self.mid_line = !new.ends_with('\n');
            let mut out = io::stdout().lock();
            out.write_all(printable(new).as_bytes())?;
            out.flush()?;
        }
        Ok(())
    }

    fn end_line(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.mid_line) { output::line("") } else { Ok(()) }
    }
}

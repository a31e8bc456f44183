//! What the model is told of a job: when it looks, and when the job ends unwatched.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use qcr_core::event::{Input, InputKind};
use qcr_core::id::InputId;
use qcr_core::text::{one_line, tail};
use qcr_exec::Ending;
use tokio::sync::oneshot;

use super::{Excerpt, Job, Jobs, News, Progress, State};
use crate::sandbox::explain_block;

const REPORT_CHARS: usize = 4_000;

impl Jobs {
    /// Awaits `first`, then gives the output that the model has not seen and the job's state.
    pub(crate) async fn look(&self, job: &Job, first: impl AsyncFnOnce(u64)) -> String {
        let mut told = job.told.lock().await;
        first(told.offset).await;
        let text = {
            let progress = job.progress();
            let Excerpt { skipped, text, next } = progress.printed.since(told.offset);
            (told.offset, told.end) = (next, progress.state != State::Running);
            let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
            let quiet = if text.is_empty() { " No new output." } else { "" };
            let status = job.status(&progress, &text);
            format!("{}{text}{gap}[{status}{quiet}]", job.omission(skipped, &progress))
        };
        if told.end {
            let (done, withdrawn) = oneshot::channel();
            self.announce(News::Seen {
                session: job.session.clone(),
                report: job.report_id(),
                done,
            });
            withdrawn.await.ok();
        }
        text
    }

    pub(super) async fn report(&self, job: &Arc<Job>) {
        let told = job.told.lock().await;
        let report = (!told.end).then(|| {
            let progress = job.progress();
            let unread = progress.printed.since(told.offset);
            let text = tail(&unread.text, REPORT_CHARS);
            let skipped = unread.skipped + (unread.text.len() - text.len()) as u64;
            let (command, omission) =
                (one_line(&job.command, 200), job.omission(skipped, &progress));
            Input {
                id: job.report_id(),
                data: format!("$ {command}\n{omission}{text}"),
                // Someone who stops a job does not want more work for it.
                held: progress.state == State::Stopped || job.muted.load(Ordering::Relaxed),
                ..Input::new(InputKind::Report, job.status(&progress, text))
            }
        });
        self.announce(News::Ended(job.clone(), report));
    }
}

impl Job {
    fn report_id(&self) -> InputId {
        format!("job-{}", self.id).into()
    }

    fn status(&self, progress: &Progress, output: &str) -> String {
        let failed = matches!(progress.state, State::Ended(Some(end)) if end != Ending::Exited(0));
        let block = explain_block(output, failed).filter(|_| self.sandboxed);
        let block = block.map(|words| format!(" {words}")).unwrap_or_default();
        format!("Background job {} {}.{block}", self.id, progress.state)
    }

    fn omission(&self, skipped: u64, Progress { printed, .. }: &Progress) -> String {
        let (file, saved) = (self.output_file.display(), printed.saved);
        match skipped {
            0 => String::new(),
            _ if saved == printed.total => {
                format!("[{skipped} bytes omitted. The whole output is in {file}]\n")
            }
            _ => format!("[{skipped} bytes omitted. The first {saved} are in {file}]\n"),
        }
    }
}

//! Takes the news of background jobs to their sessions.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use qcr_core::agent::{Command, CommandError};
use qcr_core::backoff::growing_delay;
use qcr_core::event::{Input, InputKind};
use qcr_core::id::{InputId, SessionId};
use qcr_core::text::one_line;
use qcr_tools::jobs::{Job, News};

use super::{SessionError, Sessions};
use crate::process::socket::remove;

/// A model that answers each job's end with a new job would otherwise never rest.
const MAX_WAKES: u32 = 10;

impl Sessions {
    /// Runs for as long as the daemon. Each running job has a file in `records`, by which the next
    /// daemon knows what died with this one.
    pub async fn relay_jobs(self: &Arc<Self>, records: PathBuf) {
        warn(self.report_lost_jobs(&records).await);
        let record = |job: &Job| records.join(format!("{}.{}", job.session, job.id));
        let mut at_work = HashMap::new();
        while let Some(news) = self.workshop().jobs.next_news().await {
            match news {
                News::Started(job) => {
                    at_work.insert(
                        job.id.clone(),
                        (self.working.add(), self.steps().join(&job.session)),
                    );
                    let command = one_line(&job.command, 200);
                    warn(
                        fs::create_dir_all(&records)
                            .and_then(|()| fs::write(record(&job), command)),
                    );
                }
                News::Ended(job, report) => {
                    if let Some(report) = report {
                        warn(self.report(&job.session, report).await);
                    }
                    warn(remove(&record(&job)));
                    at_work.remove(&job.id);
                }
                News::Seen { session, report, done } => {
                    warn(self.withdraw_report(&session, report).await);
                    drop(done);
                }
            }
        }
    }

    async fn report_lost_jobs(self: &Arc<Self>, records: &Path) -> io::Result<()> {
        if !records.exists() {
            return Ok(());
        }
        for record in fs::read_dir(records)? {
            let (path, name) = record.map(|record| (record.path(), record.file_name()))?;
            let Some((session, job)) = name.to_str().and_then(|name| name.split_once('.')) else {
                continue;
            };
            let text = format!("Background job {job} is gone: it ended with the qcrd that ran it.");
            let report = Input {
                id: format!("lost-{job}").into(),
                data: format!("$ {}", fs::read_to_string(&path)?),
                held: true,
                ..Input::new(InputKind::Report, text)
            };
            warn(self.report(&session.to_owned().into(), report).await);
            remove(&path)?;
        }
        Ok(())
    }

    async fn report(
        self: &Arc<Self>,
        id: &SessionId,
        mut input: Input,
    ) -> Result<(), SessionError> {
        // A deleted session has nobody to tell.
        let Some(row) = self.store().session(id)? else { return Ok(()) };
        input.held |= row.summary.wakes >= MAX_WAKES;
        let mut failures = 0;
        loop {
            let input = input.clone();
            match self.send(id, |respond| Command::Submit { input, env: None, respond }).await {
                // The disk may be full because of this very job.
                Err(SessionError::Command(CommandError::Save(error))) => {
                    tracing::warn!(session = %id, "the end of a background job must wait: {error}");
                    tokio::time::sleep(growing_delay(failures)).await;
                    failures += 1;
                }
                sent => return sent.map(drop),
            }
        }
    }

    async fn withdraw_report(
        self: &Arc<Self>,
        session: &SessionId,
        id: InputId,
    ) -> Result<(), SessionError> {
        match self.send(session, |respond| Command::Withdraw { id, respond }).await {
            Ok(_) | Err(SessionError::Command(CommandError::NotQueued)) => Ok(()),
            Err(error) => Err(error),
        }
    }
}

fn warn(result: Result<(), impl std::fmt::Display>) {
    if let Err(error) = result {
        tracing::warn!("a session may not hear of its background job: {error}");
    }
}

//! `JobService`.

use std::sync::Arc;
use std::time::Duration;

use qcr_core::id::SessionId;
use qcr_core::text::{head, one_line};
use qcr_exec::Ending;
use qcr_proto::v1::job_service_server::JobService;
use qcr_proto::v1::{self, JobState};
use qcr_tools::jobs::{Excerpt, Job, Progress, State};
use tonic::{Request, Response, Status};

use super::status::{Reply, from_person};
use crate::sessions::Sessions;

/// Keeps a list of any jobs within one message.
const COMMAND_CHARS: usize = 2_000;

pub struct Service(pub Arc<Sessions>);

impl Service {
    fn job(&self, id: &str) -> Result<Arc<Job>, Status> {
        let found = self.0.workshop().jobs.list(None).into_iter().find(|job| job.id == id);
        found.ok_or_else(|| {
            Status::not_found(format!(
                "there is no job {:?}; see `qcr job list`",
                one_line(id, 100)
            ))
        })
    }

    fn session(&self, id: String) -> Result<SessionId, Status> {
        Ok(self.0.row(&id.into())?.id)
    }
}

#[tonic::async_trait]
impl JobService for Service {
    async fn list_jobs(
        &self,
        request: Request<v1::ListJobsRequest>,
    ) -> Reply<v1::ListJobsResponse> {
        let id = Some(request.into_inner().session_id).filter(|id| !id.is_empty());
        let session = id.map(|id| self.session(id)).transpose()?;
        let jobs = self.0.workshop().jobs.list(session.as_ref());
        let jobs = jobs.iter().map(|job| encode(job, &job.progress())).collect();
        Ok(Response::new(v1::ListJobsResponse { jobs }))
    }

    async fn read_job(&self, request: Request<v1::ReadJobRequest>) -> Reply<v1::ReadJobResponse> {
        let v1::ReadJobRequest { job_id, offset, wait_ms } = request.into_inner();
        let job = self.job(&job_id)?;
        let news = job.until(|printed| printed.total > offset);
        // Having nothing new is an answer too.
        tokio::time::timeout(Duration::from_millis(wait_ms.into()), news).await.ok();
        let progress = job.progress();
        let Excerpt { skipped, text, next } = progress.printed.since(offset);
        Ok(Response::new(v1::ReadJobResponse {
            job: Some(encode(&job, &progress)),
            text,
            skipped_bytes: skipped,
            next_offset: next,
        }))
    }

    async fn stop_job(&self, request: Request<v1::StopJobRequest>) -> Reply<v1::StopJobResponse> {
        let job = self.job(&from_person(request)?.job_id)?;
        job.stop().await;
        Ok(Response::new(v1::StopJobResponse { job: Some(encode(&job, &job.progress())) }))
    }

    async fn mute_jobs(
        &self,
        request: Request<v1::MuteJobsRequest>,
    ) -> Reply<v1::MuteJobsResponse> {
        let session = self.session(from_person(request)?.session_id)?;
        let jobs = &self.0.workshop().jobs;
        jobs.mute(&session);
        let running = jobs.list(Some(&session)).iter().filter(|job| job.is_running()).count();
        Ok(Response::new(v1::MuteJobsResponse { running: running as u32 }))
    }
}

fn encode(job: &Job, progress: &Progress) -> v1::Job {
    let (state, exit_code) = match progress.state {
        State::Running => (JobState::Running, None),
        State::Ended(Some(Ending::Exited(code))) => (JobState::Ended, Some(code)),
        State::Ended(_) => (JobState::Ended, None),
        State::Stopped => (JobState::Stopped, None),
    };
    v1::Job {
        id: job.id.clone(),
        session_id: job.session.to_string(),
        command: head(&job.command, COMMAND_CHARS).into(),
        directory: job.directory.display().to_string(),
        sandboxed: job.sandboxed,
        state: state.into(),
        exit_code,
        status: progress.state.to_string(),
        started_at: job.started_at,
        ended_at: progress.ended_at.unwrap_or_default(),
        output_bytes: progress.printed.total,
        output_file: job.output_file.display().to_string(),
    }
}

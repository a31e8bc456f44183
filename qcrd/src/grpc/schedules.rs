//! `ScheduleService`.

use std::sync::Arc;

use qcr_core::event::Terms;
use qcr_core::id::{SessionId, random_hex};
use qcr_proto::v1::schedule_service_server::ScheduleService;
use qcr_proto::v1::{self, ScheduleRunState, ScheduleState};
use qcr_store::schedules::{Fate, Run, Schedule, Standing};
use tonic::{Code, Request, Response, Status};

use super::status::{Reply, from_person, with_code};
use super::{budgets, decode, encode};
use crate::schedules::{ScheduleError, Schedules, plan};

const MAX_COMMAND_BYTES: usize = 64 << 10;

pub struct Service(pub Arc<Schedules>);

#[tonic::async_trait]
impl ScheduleService for Service {
    async fn create_schedule(
        &self,
        request: Request<v1::CreateScheduleRequest>,
    ) -> Reply<v1::CreateScheduleResponse> {
        let v1::CreateScheduleRequest { schedule_id, spec, environment, options } =
            from_person(request)?;
        let draft = draft(schedule_id, spec.unwrap_or_default())?;
        let shell = environment.map(decode::env).unwrap_or_default();
        let made = self.0.create(draft, &shell, decode::choices(options)?).await?;
        let [run_budget, day_budget] = self.0.budgets(&made)?.map(budgets::encode).map(Some);
        let schedule = Some(self.schedule(made)?);
        Ok(Response::new(v1::CreateScheduleResponse { schedule, run_budget, day_budget }))
    }

    async fn list_schedules(
        &self,
        request: Request<v1::ListSchedulesRequest>,
    ) -> Reply<v1::ListSchedulesResponse> {
        let v1::ListSchedulesRequest { session_id, include_ended } = request.into_inner();
        let mut all = self.0.list(session(session_id).as_ref())?;
        all.retain(|schedule| include_ended || schedule.ended_at().is_none());
        let schedules = all.into_iter().map(|one| self.schedule(one)).collect::<Result<_, _>>()?;
        Ok(Response::new(v1::ListSchedulesResponse { schedules }))
    }

    async fn list_schedule_runs(
        &self,
        request: Request<v1::ListScheduleRunsRequest>,
    ) -> Reply<v1::ListScheduleRunsResponse> {
        let runs = self.0.runs(&request.get_ref().schedule_id)?;
        let runs = runs.into_iter().map(|run| self.run(run)).collect::<Result<_, _>>()?;
        Ok(Response::new(v1::ListScheduleRunsResponse { runs }))
    }

    async fn pause_schedule(
        &self,
        request: Request<v1::PauseScheduleRequest>,
    ) -> Reply<v1::PauseScheduleResponse> {
        let paused = self.0.pause(&from_person(request)?.schedule_id).await?;
        Ok(Response::new(v1::PauseScheduleResponse { schedule: Some(self.schedule(paused)?) }))
    }

    async fn resume_schedule(
        &self,
        request: Request<v1::ResumeScheduleRequest>,
    ) -> Reply<v1::ResumeScheduleResponse> {
        let v1::ResumeScheduleRequest { schedule_id, environment } = from_person(request)?;
        let resumed = self.0.resume(&schedule_id, environment.map(decode::env)).await?;
        Ok(Response::new(v1::ResumeScheduleResponse { schedule: Some(self.schedule(resumed)?) }))
    }

    async fn delete_schedule(
        &self,
        request: Request<v1::DeleteScheduleRequest>,
    ) -> Reply<v1::DeleteScheduleResponse> {
        let deleted = self.0.delete(&from_person(request)?.schedule_id).await?;
        Ok(Response::new(v1::DeleteScheduleResponse { schedule: Some(self.schedule(deleted)?) }))
    }
}

impl Service {
    fn schedule(&self, schedule: Schedule) -> Result<v1::Schedule, ScheduleError> {
        let (mode, model) = match &schedule.session {
            None => (schedule.options.mode, schedule.options.model.clone().unwrap_or_default()),
            Some(id) => {
                let sessions = self.0.sessions()?;
                let summary = sessions.view(sessions.row(id)?).summary;
                let usual = summary.situation.mode;
                (plan::mode(&schedule, usual).or(Some(usual)), summary.model.clone())
            }
        };
        let next_at = schedule.due.filter(|_| schedule.standing == Standing::Active);
        let next_local = next_at.map(|time| plan::show(&schedule, time)).unwrap_or_default();
        let (state, reason) = match schedule.standing {
            Standing::Active => (ScheduleState::Active, String::new()),
            Standing::Paused(reason) => (ScheduleState::Paused, reason),
            Standing::Ended { reason, .. } => (ScheduleState::Ended, reason),
        };
        Ok(v1::Schedule {
            id: schedule.id,
            spec: Some(v1::ScheduleSpec {
                when: schedule.when,
                time_zone: schedule.zone,
                prompt: schedule.prompt,
                session_id: schedule.session.unwrap_or_default().to_string(),
                directory: schedule.directory.display().to_string(),
                budget: schedule.terms.budget.map(budgets::encode),
                day_budget: schedule.day_budget.map(budgets::encode),
                until: schedule.terms.until,
                condition: schedule.condition,
                watch: schedule.watch,
                once: schedule.once,
            }),
            state: state.into(),
            reason,
            approval_mode: encode::mode(mode.unwrap_or_default()),
            provider: model.provider,
            model: model.model,
            by_model: schedule.by_model,
            created_at: schedule.created_at,
            next_at,
            next_local,
            jitter_ms: schedule.jitter,
            last_run_at: schedule.last_run_at,
            expires_at: schedule.expires_at,
            run: schedule.open.map(|run| self.run(run)).transpose()?,
        })
    }

    fn run(&self, run: Run) -> Result<v1::ScheduleRun, ScheduleError> {
        let (state, outcome) = match run.fate {
            Fate::Open if self.is_waiting(&run)? => (ScheduleRunState::Waiting, 0),
            Fate::Open => (ScheduleRunState::Running, 0),
            Fate::Skipped => (ScheduleRunState::Skipped, 0),
            Fate::Unmet => (ScheduleRunState::Unmet, 0),
            Fate::Ended(outcome) => (ScheduleRunState::Ended, encode::outcome(outcome)),
        };
        let session = run.session.filter(|_| run.after.is_some());
        Ok(v1::ScheduleRun {
            number: run.number,
            state: state.into(),
            outcome,
            reason: run.reason,
            firings: run.firings,
            due_at: run.due,
            started_at: run.started_at,
            ended_at: run.ended_at,
            late: run.is_late,
            session_id: session.unwrap_or_default().to_string(),
            usage: Some(encode::usage(run.usage)),
        })
    }

    fn is_waiting(&self, run: &Run) -> Result<bool, ScheduleError> {
        let sessions = self.0.sessions()?;
        let row = sessions.store().session(&run.session.clone().unwrap_or_default())?;
        let asks = row.is_some_and(|row| sessions.view(row).summary.question.is_some());
        Ok(asks || !run.reason.is_empty())
    }
}

fn draft(id: String, spec: v1::ScheduleSpec) -> Result<Schedule, Status> {
    let id = if id.is_empty() { random_hex(8) } else { id };
    if id.len() != 8 || !id.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f')) {
        return Err(Status::invalid_argument("schedule_id must be 8 hex digits, or empty"));
    }
    let is_unusable = |line: &String| {
        line.trim().is_empty() || line.contains('\0') || line.len() > MAX_COMMAND_BYTES
    };
    if spec.condition.as_ref().is_some_and(is_unusable) {
        return Err(Status::invalid_argument("the --if command must be 1 byte to 64 KiB of text"));
    }
    let (budget, until) = (budgets::decode(spec.budget)?, budgets::until(spec.until)?);
    Ok(Schedule {
        id,
        when: spec.when,
        zone: spec.time_zone,
        once: spec.once,
        prompt: spec.prompt,
        session: session(spec.session_id),
        directory: spec.directory.into(),
        terms: Terms { budget, until, ..Terms::default() },
        day_budget: budgets::decode(spec.day_budget)?,
        condition: spec.condition,
        watch: spec.watch,
        ..Schedule::default()
    })
}

fn session(id: String) -> Option<SessionId> {
    (!id.is_empty()).then(|| id.into())
}

impl From<ScheduleError> for Status {
    fn from(error: ScheduleError) -> Self {
        use ScheduleError::*;
        let code = match error {
            Session(error) => return error.into(),
            NotFound(_) => Code::NotFound,
            Ambiguous(_) | NoPrompt | LongPrompt | NoTrigger | When(_) | Watch(_) => {
                Code::InvalidArgument
            }
            Ended(_) | Disabled | Ephemeral | SubAgent | Environment(_) => Code::FailedPrecondition,
            Full => Code::ResourceExhausted,
        };
        with_code(code, &error)
    }
}

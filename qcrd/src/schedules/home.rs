//! Where a schedule runs: its environment, and the fresh sessions that are made from it.

use std::sync::Arc;

use qcr_core::env::{Env, TRUST_VARIABLE};
use qcr_core::event::{Options, Origin};
use qcr_core::id::SessionId;
use qcr_core::state::Status;
use qcr_store::schedules::Schedule;

use super::ScheduleError;
use crate::sessions::{Choices, ModelChoice, NewSession, SessionEnv, SessionError, Sessions};

/// Names the file with the environment of a schedule that has no session.
fn own_file(schedule: &Schedule) -> SessionId {
    format!("schedule-{}", schedule.id).into()
}

pub fn env(sessions: &Sessions, schedule: &Schedule) -> Result<SessionEnv, SessionError> {
    let Some(session) = &schedule.session else {
        let saved = sessions.environments().get(&own_file(schedule))?;
        let stored = || SessionEnv { variables: Arc::new(schedule.env.clone()), is_whole: false };
        return Ok(if saved.is_whole { saved } else { stored() });
    };
    Ok(sessions.environments().get(session)?)
}

/// Makes the environment outlive the daemon. `shell` is for a schedule with no session.
pub fn keep_env(
    sessions: &Sessions,
    schedule: &Schedule,
    shell: &Env,
) -> Result<(), ScheduleError> {
    let environments = sessions.environments();
    let Some(session) = &schedule.session else {
        let shell = shell.filtered(|name| name != TRUST_VARIABLE);
        return environments.save(&own_file(schedule), &shell).map_err(ScheduleError::Environment);
    };
    environments.remember(session, environments.get(session)?);
    Ok(())
}

/// For a schedule that has ended or is deleted.
pub fn release_env(sessions: &Sessions, schedule: &Schedule) -> Result<(), SessionError> {
    let environments = sessions.environments();
    match &schedule.session {
        None => environments.unsave(&own_file(schedule)),
        Some(id) if sessions.view(sessions.row(id)?).summary.status() == Status::Idle => {
            environments.remember(id, environments.get(id)?);
            environments.unsave(id);
        }
        Some(_) => {}
    }
    Ok(())
}

pub fn fresh_session(schedule: &Schedule, id: SessionId, env: &Env) -> NewSession {
    let origin = Some(Origin::Schedule(schedule.id.clone()));
    let options = Options { origin, ..schedule.options.clone() };
    let (provider, model) = options.model.clone().map(|name| (name.provider, name.model)).unzip();
    NewSession {
        id,
        directory: schedule.directory.clone(),
        env: env.clone(),
        choices: Choices { model: ModelChoice { provider, model }, options },
    }
}

/// Whether a fresh session would lack its key or its server's URL, because a reboot took them.
pub fn lacks_key(sessions: &Sessions, schedule: &Schedule, env: &SessionEnv) -> bool {
    let (workshop, variables) = (sessions.workshop(), &env.variables);
    let lacks = || {
        let places = workshop.new_places(&SessionId::default(), &schedule.directory, variables)?;
        let kit = workshop.equip(places, variables, &schedule.options);
        kit.map(|kit| workshop.lost_variable(&kit, variables).is_some())
    };
    !env.is_whole && lacks().unwrap_or_else(|error| error.needs_key())
}

//! Where a schedule runs: its environment, and the fresh sessions that are made from it.

use std::sync::Arc;

use qcr_core::env::{Env, TRUST_VARIABLE};
use qcr_core::event::{Options, Origin};
use qcr_core::gate::Mode;
use qcr_core::id::SessionId;
use qcr_core::state::Status;
use qcr_core::tool::Context;
use qcr_store::schedules::Schedule;

use super::ScheduleError;
use crate::sessions::{
    Choices, ModelChoice, NewSession, SessionEnv, SessionError, Sessions, child_env,
};

/// Stands for the session of a schedule that has none, in the names of its files.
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
        None => {
            environments.unsave(&own_file(schedule));
            // The sandbox's /tmp.
            let outputs = sessions.workshop().outputs(&own_file(schedule));
            if outputs.exists() {
                std::fs::remove_dir_all(&outputs).map_err(|source| SessionError::OutputsLeft {
                    path: outputs.display().to_string(),
                    source,
                })?;
            }
        }
        Some(id) if sessions.view(sessions.row(id)?).summary.status() == Status::Idle => {
            environments.remember(id, environments.get(id)?);
            environments.unsave(id);
        }
        Some(_) => {}
    }
    Ok(())
}

/// What its `--if` command runs in. It is confined if a model that edits its files is.
pub fn context(sessions: &Sessions, schedule: &Schedule) -> Result<Context, SessionError> {
    let (workshop, env) = (sessions.workshop(), env(sessions, schedule)?.variables);
    let id = schedule.session.clone().unwrap_or_else(|| own_file(schedule));
    let usual = sessions.summary(&id)?.map(|summary| summary.situation.mode);
    let mode = match (schedule.terms.mode.or(schedule.options.mode).or(usual), usual) {
        (Some(Mode::Auto), _) => Mode::Auto,
        (_, Some(Mode::Workspace)) => Mode::Workspace,
        (own, _) => own.unwrap_or_default(),
    };
    let places = workshop.new_places(&id, &schedule.directory, &env)?;
    let settings = workshop.settings(Some(&schedule.directory), &env)?;
    let env = child_env(&places, &env, &settings);
    Ok(Context { settings: settings.into(), ..Context::new(places.into(), env.into(), mode) })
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

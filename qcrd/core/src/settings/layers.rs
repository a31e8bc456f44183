//! Laying the project's file and the environment over the user's file.

use std::path::Path;
use std::str::FromStr;

use serde_json::Value;

use super::file::SettingsFile;
use super::project::ProjectFile;
use super::{McpFile, Record, Settings, SettingsError, Trust, TrustState};
use crate::env::Env;
use crate::gate::Mode;
use crate::paths::Places;
use crate::text::one_line;

/// A repository decides how many keys it has.
const MAX_WARNINGS: usize = 20;

pub struct Loaded {
    pub settings: Settings,
    /// Keys that had no effect, each with its file and line.
    pub warnings: Vec<String>,
    pub trust: Trust,
}

/// The settings for a session at `places`, as the files are now.
pub fn load(places: &Places, env: &Env) -> Result<Loaded, SettingsError> {
    let user_path = places.user_settings();
    let (mut values, mut warnings) = read_user(&user_path)?;
    let (project, record) = (ProjectFile::read(places)?, Record::read(places)?);
    let user_mode =
        values["approval_mode"].as_str().and_then(|mode| mode.parse().ok()).unwrap_or_default();
    let trust = Trust::of(places, env, project.as_ref(), &record, user_mode);
    if let Some(project) = project {
        warnings.extend(overlay_project(&mut values, project, trust.state, user_mode));
    }
    let mut settings = typed(values, &user_path)?;
    settings.mcp_file = McpFile::read(places.main_project());
    settings.session_mcp_servers = super::mcp::of_session(env);
    settings.project_trusted = trust.state.holds();
    settings.permissions.saved = record.allow;
    overlay_env(&mut settings, env)?;
    Ok(Loaded { settings, warnings, trust })
}

/// The user's own file alone, for the daemon, which belongs to no project.
pub fn load_user(path: &Path) -> Result<Settings, SettingsError> {
    typed(read_user(path)?.0, path)
}

fn read_user(path: &Path) -> Result<(Value, Vec<String>), SettingsError> {
    let file = SettingsFile::read(path)?.map(|file| (file.values, file.warnings));
    let (values, warnings) = file.unwrap_or_default();
    Ok((values.into(), warnings))
}

fn typed(values: Value, path: &Path) -> Result<Settings, SettingsError> {
    serde_json::from_value(values).map_err(|error| SettingsError::Invalid {
        path: path.into(),
        line: 1,
        problem: error.to_string(),
    })
}

/// Returns the file's warnings, and one for each entry that waits for trust.
fn overlay_project(
    values: &mut Value,
    ProjectFile { file, entries }: ProjectFile,
    trust: TrustState,
    user_mode: Mode,
) -> Vec<String> {
    // A model or key named for one provider is not carried to another.
    let provider = file.values.get("model").and_then(|model| model.get("provider"));
    if let Some(Value::Object(model)) = values.get_mut("model").filter(|_| trust.holds())
        && provider.zip(model.get("provider")).is_some_and(|(theirs, own)| theirs != own)
    {
        model.retain(|name, _| name != "model_id" && name != "key");
    }
    let (applied, ignored): (Vec<_>, Vec<_>) =
        entries.iter().partition(|entry| trust.holds() || entry.applies_untrusted(user_mode));
    applied.iter().for_each(|entry| entry.apply(values));
    let why = match trust {
        TrustState::Changed => "the project has changed since you trusted it",
        _ => "the project is not trusted",
    };
    let ignored = ignored.iter().take(MAX_WARNINGS).map(|entry| {
        let key = one_line(&entry.key.to_string(), 100);
        file.warning(entry.key.parts(), &format!("{key:?} is ignored: {why}; see `qcr trust`"))
    });
    file.warnings.iter().cloned().chain(ignored).collect()
}

fn overlay_env(settings: &mut Settings, env: &Env) -> Result<(), SettingsError> {
    const COUNT: &str = "a whole number above 0";
    settings
        .choose_model(env.get("QCR_PROVIDER").map(str::trim), env.get("QCR_MODEL").map(str::trim));
    if let Some(url) = env.get("QCR_MEMORIX_URL") {
        settings.memorix.url = url.trim().into();
    }
    let model = &mut settings.model;
    let max_tokens = variable(env, "QCR_MAX_TOKENS", COUNT, |count| *count > 0)?;
    model.max_tokens = max_tokens.or(model.max_tokens);
    let window = variable(env, "QCR_CONTEXT_WINDOW", COUNT, |count| *count > 0)?;
    model.context_window = window.or(model.context_window);
    let temperature =
        variable(env, "QCR_TEMPERATURE", "a number from 0 to 2", |t| (0.0..=2.0).contains(t))?;
    model.temperature = temperature.or(model.temperature);
    settings.max_turns = variable(env, "QCR_MAX_TURNS", COUNT, |_| true)?.or(settings.max_turns);
    let mode =
        variable(env, "QCR_APPROVAL_MODE", "read-only, suggest, workspace or auto", |_| true)?;
    settings.approval_mode = mode.unwrap_or(settings.approval_mode);
    let teams = variable(env, "QCR_EXPERIMENTAL_AGENT_TEAMS", "1 or 0", |_: &Switch| true)?;
    settings.team.enabled = teams.map_or(settings.team.enabled, |teams| teams.0);
    let plans = variable(env, "QCR_PLAN_APPROVAL", "1 or 0", |_: &Switch| true)?;
    settings.team.plan_approval = plans.map_or(settings.team.plan_approval, |plans| plans.0);
    Ok(())
}

struct Switch(bool);

impl FromStr for Switch {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        match text.to_ascii_lowercase().as_str() {
            "1" | "true" | "yes" | "on" => Ok(Self(true)),
            "0" | "false" | "no" | "off" => Ok(Self(false)),
            _ => Err(()),
        }
    }
}

fn variable<T: FromStr>(
    env: &Env,
    name: &'static str,
    expected: &'static str,
    valid: fn(&T) -> bool,
) -> Result<Option<T>, SettingsError> {
    let parse = |value: &str| {
        let parsed = value.trim().parse().ok().filter(valid);
        parsed.ok_or_else(|| SettingsError::Variable { name, value: value.into(), expected })
    };
    env.get(name).map(parse).transpose()
}

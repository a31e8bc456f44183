//! Laying the project's file and the environment over the user's file.

use std::path::Path;
use std::str::FromStr;

use serde_json::{Map, Value};

use super::Settings;
use super::file::{SettingsError, SettingsFile};
use crate::env::Env;
use crate::gate::Mode;
use crate::paths::Places;

/// What a repository's own file may set. None of these can loosen approvals, send requests
/// elsewhere or run a program. `approval_mode` counts only when it is stricter than the user's.
const PROJECT_KEYS: &[&[&str]] = &[
    &["auto_compress_threshold"],
    &["custom_instructions"],
    &["language"],
    &["max_retries"],
    &["max_turns"],
    &["model", "context_window"],
    &["model", "key"],
    &["model", "max_tokens"],
    &["model", "model_id"],
    &["model", "reasoning_effort"],
    &["model", "temperature"],
];

pub struct Loaded {
    pub settings: Settings,
    /// Keys that had no effect, each with its file and line.
    pub warnings: Vec<String>,
}

/// The settings for a session at `places`, as the files are now.
pub fn load(places: &Places, env: &Env) -> Result<Loaded, SettingsError> {
    let (user_path, project_path) = (places.user_settings(), places.project_settings());
    let (mut values, mut warnings) = read_user(&user_path)?;
    // In the home directory the two are one file.
    if project_path != user_path
        && let Some(mut project) = SettingsFile::read(&project_path)?
    {
        warnings.append(&mut project.warnings);
        overlay_project(&mut values, &project, &mut warnings);
    }
    let mut settings = typed(values, &user_path)?;
    overlay_env(&mut settings, env)?;
    Ok(Loaded { settings, warnings })
}

/// The user's own file alone, for the daemon, which belongs to no project.
pub fn load_user(path: &Path) -> Result<Settings, SettingsError> {
    typed(read_user(path)?.0, path)
}

fn read_user(path: &Path) -> Result<(Map<String, Value>, Vec<String>), SettingsError> {
    Ok(SettingsFile::read(path)?.map(|file| (file.values, file.warnings)).unwrap_or_default())
}

fn typed(values: Map<String, Value>, path: &Path) -> Result<Settings, SettingsError> {
    serde_json::from_value(values.into()).map_err(|error| SettingsError::Invalid {
        path: path.into(),
        line: 1,
        problem: error.to_string(),
    })
}

fn overlay_project(
    values: &mut Map<String, Value>,
    project: &SettingsFile,
    warnings: &mut Vec<String>,
) {
    let mode = |value: Option<&Value>| {
        value.and_then(|value| serde_json::from_value::<Mode>(value.clone()).ok())
    };
    let user_mode = mode(values.get("approval_mode")).unwrap_or_default();
    let known = serde_json::to_value(Settings::default()).unwrap_or_default();
    let mut ignore = |key: &[&str]| {
        let problem = format!(
            "{:?} is ignored: a project may not loosen approvals or redirect requests; set it in your own settings",
            key.join(".")
        );
        warnings.push(project.warning(key, &problem));
    };
    // Unknown keys have their own warning.
    for (key, value) in project.values.iter().filter(|(key, _)| known.get(key).is_some()) {
        let tightens =
            key == "approval_mode" && mode(Some(value)).is_some_and(|mode| mode <= user_mode);
        if tightens || PROJECT_KEYS.contains(&&[key.as_str()][..]) {
            values.insert(key.clone(), value.clone());
        } else if let ("model", Value::Object(model)) = (key.as_str(), value) {
            for (inner, value) in
                model.iter().filter(|(inner, _)| known["model"].get(inner).is_some())
            {
                if PROJECT_KEYS.contains(&&["model", inner][..]) {
                    values.entry("model").or_insert(Map::new().into())[inner] = value.clone();
                } else {
                    ignore(&["model", inner]);
                }
            }
        } else {
            ignore(&[key]);
        }
    }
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
    Ok(())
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

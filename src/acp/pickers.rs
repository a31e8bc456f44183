//! The editor's pickers for the approval mode and the model.

use agent_client_protocol_schema::v1::{
    self as acp, SessionConfigOption, SessionConfigOptionCategory as Category,
    SessionConfigSelectOption,
};
use qcr_client::Shell;
use qcr_client::show::{mode_name, parse_mode};
use qcr_proto::v1::{ApprovalMode, ListModelsRequest, Session, SessionOptions};

use super::daemon::{Daemon, call};
use super::wire::invalid;

const MODES: [(ApprovalMode, &str, &str); 4] = [
    (ApprovalMode::ReadOnly, "Read only", "Refuses changes and commands"),
    (ApprovalMode::Suggest, "Suggest", "Asks before changes and commands"),
    (ApprovalMode::Workspace, "Workspace", "Changes the project, and runs commands in a sandbox"),
    (ApprovalMode::Auto, "Auto", "Asks only about qcr's own settings and private addresses"),
];

pub fn modes(session: &Session) -> acp::SessionModeState {
    let modes = MODES
        .map(|(mode, name, does)| acp::SessionMode::new(mode_name(mode), name).description(does));
    acp::SessionModeState::new(mode_name(session.approval_mode()), modes.into())
}

/// The session's own model is on offer even if `models` lacks it.
pub fn options(session: &Session, models: &[String]) -> Vec<SessionConfigOption> {
    let modes = MODES.map(|(mode, name, does)| {
        SessionConfigSelectOption::new(mode_name(mode), name).description(does)
    });
    let (mode, model) = (mode_name(session.approval_mode()), model(session));
    let models = Some(&model).filter(|own| !models.contains(own)).into_iter().chain(models);
    let models: Vec<_> =
        models.map(|name| SessionConfigSelectOption::new(name.clone(), name)).collect();
    vec![
        SessionConfigOption::select("mode", "Mode", mode, Vec::from(modes))
            .category(Category::Mode),
        SessionConfigOption::select("model", "Model", model, models).category(Category::Model),
    ]
}

pub fn model(session: &Session) -> String {
    format!("{}:{}", session.provider, session.model)
}

/// The models of every provider that is set up, as PROVIDER:MODEL.
pub async fn models(daemon: &Daemon, directory: String) -> acp::Result<Vec<String>> {
    let environment = Some(Shell::environment());
    let request = ListModelsRequest { directory, environment, ..Default::default() };
    let models = call!(daemon, providers.list_models, request).await?.models;
    Ok(models.iter().map(|model| format!("{}:{}", model.provider, model.id)).collect())
}

pub fn mode(name: &str) -> acp::Result<SessionOptions> {
    let unknown = || invalid("no such mode; use read-only, suggest, workspace or auto");
    let mode = parse_mode(name).ok_or_else(unknown)?;
    Ok(SessionOptions { approval_mode: Some(mode.into()), ..Default::default() })
}

pub fn pick(asked: &acp::SetSessionConfigOptionRequest) -> acp::Result<SessionOptions> {
    let acp::SessionConfigOptionValue::ValueId { value } = &asked.value else {
        return Err(invalid("the value must be one of the option's own"));
    };
    match &*asked.config_id.0 {
        "mode" => mode(&value.0),
        "model" => Ok(SessionOptions { model: Some(value.to_string()), ..Default::default() }),
        _ => Err(invalid("no such option; use mode or model")),
    }
}

//! From the wire to the daemon's own types, refusing what is out of bounds.

use qcr_core::env::Env;
use qcr_core::event::{Decision, Input, InputKind, Options, Terms};
use qcr_core::gate::Mode;
use qcr_core::id::{InputId, SessionId};
use qcr_proto::v1;
use tonic::Status;

use super::budgets;
use crate::intake::{self, BadPrompt};
use crate::sessions::{Choices, ModelChoice, NewSession};

const MAX_ID_BYTES: usize = 128;
const MAX_NAME_BYTES: usize = 512;
/// For a system prompt, a title or the reason for a no.
const MAX_NOTE_BYTES: usize = 1 << 20;

pub fn env(environment: v1::Environment) -> Env {
    // No process can be given these.
    let usable = |(name, value): &(String, String)| {
        !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0')
    };
    environment.variables.into_iter().filter(usable).collect()
}

pub fn new_session(request: v1::CreateSessionRequest) -> Result<NewSession, Status> {
    let id = match request.session_id.as_str() {
        "" => SessionId::random(),
        id => SessionId::parse(id)
            .ok_or_else(|| Status::invalid_argument("session_id must be a UUID, or empty"))?,
    };
    let env = request.environment.map(env).unwrap_or_default();
    Ok(NewSession {
        id,
        directory: request.directory.into(),
        env,
        choices: choices(request.options)?,
    })
}

pub fn choices(options: Option<v1::SessionOptions>) -> Result<Choices, Status> {
    let options = options.unwrap_or_default();
    let mode = match options.approval_mode.map(v1::ApprovalMode::try_from) {
        None | Some(Ok(v1::ApprovalMode::Unspecified)) => None,
        Some(Ok(v1::ApprovalMode::ReadOnly)) => Some(Mode::ReadOnly),
        Some(Ok(v1::ApprovalMode::Suggest)) => Some(Mode::Suggest),
        Some(Ok(v1::ApprovalMode::Workspace)) => Some(Mode::Workspace),
        Some(Ok(v1::ApprovalMode::Auto)) => Some(Mode::Auto),
        Some(Err(_)) => return Err(unknown("approval mode")),
    };
    let name = |what, name: Option<String>| {
        let name = name.map(|name| name.trim().to_owned()).filter(|name| !name.is_empty());
        name.map(|name| within(what, name, MAX_NAME_BYTES)).transpose()
    };
    let note = |what, text: Option<String>| {
        text.map(|text| within(what, text, MAX_NOTE_BYTES)).transpose()
    };
    Ok(Choices {
        model: ModelChoice {
            provider: name("provider", options.provider)?,
            model: name("model", options.model)?,
        },
        options: Options {
            mode,
            system_prompt: note("system prompt", options.system_prompt)?,
            title: note("title", options.title)?,
            budget: budgets::decode(options.budget)?,
            ..Options::default()
        },
    })
}

pub fn input(request: v1::PromptRequest) -> Result<(Input, Option<Env>), Status> {
    let kind = match v1::InputKind::try_from(request.kind).map_err(|_| unknown("input kind"))? {
        v1::InputKind::Unspecified | v1::InputKind::Prompt => InputKind::Prompt,
        v1::InputKind::Steer => InputKind::Steer,
        v1::InputKind::Plan => InputKind::Plan,
        v1::InputKind::Command => InputKind::Command,
        v1::InputKind::Compact => InputKind::Compact,
        v1::InputKind::Report => return Err(Status::invalid_argument("only qcrd makes reports")),
    };
    let images = intake::images(&request.images)?;
    let v1::PromptRequest { input_id, text, data, max_turns, environment, budget, until, .. } =
        request;
    if max_turns == Some(0) {
        return Err(Status::invalid_argument("max_turns must be above 0, or unset"));
    }
    let id = match within("input id", input_id, MAX_ID_BYTES)? {
        id if id.is_empty() => InputId::random(),
        id => id.into(),
    };
    let (budget, until) = (budgets::decode(budget)?, budgets::until(until)?);
    let terms = (budget.is_some() || until.is_some())
        .then(|| Box::new(Terms { budget, until, ..Terms::default() }));
    if terms.is_some() && kind == InputKind::Steer {
        return Err(Status::invalid_argument("`budget` and `until` need a turn of their own"));
    }
    let input = Input { id, text, data, images, max_turns, terms, ..Input::new(kind, "") };
    intake::check(&input)?;
    Ok((input, environment.map(env)))
}

impl From<BadPrompt> for Status {
    fn from(error: BadPrompt) -> Self {
        Self::invalid_argument(error.to_string())
    }
}

pub fn decision(decision: v1::Decision) -> Result<Decision, Status> {
    match decision {
        v1::Decision::Allow => Ok(Decision::Allow),
        v1::Decision::AllowForSession => Ok(Decision::AllowForSession),
        v1::Decision::AllowAlways => Ok(Decision::AllowAlways),
        v1::Decision::Deny => Ok(Decision::Deny),
        v1::Decision::DenyUnattended => Ok(Decision::DenyUnattended),
        v1::Decision::Unspecified | v1::Decision::Superseded => {
            Err(Status::invalid_argument("the decision must allow or deny"))
        }
    }
}

pub fn reason(text: String) -> Result<String, Status> {
    within("reason", text, MAX_NOTE_BYTES)
}

/// The page size that was asked for, within bounds.
pub fn page_size(asked: u32) -> u32 {
    if asked == 0 { 100 } else { asked.min(1_000) }
}

pub fn page_token(token: &str) -> Result<Option<(i64, i64)>, Status> {
    if token.is_empty() {
        return Ok(None);
    }
    let parsed =
        token.split_once(':').and_then(|(time, key)| Some((time.parse().ok()?, key.parse().ok()?)));
    parsed
        .map(Some)
        .ok_or_else(|| Status::invalid_argument("page_token must come from the previous page"))
}

fn within(what: &str, text: String, max: usize) -> Result<String, Status> {
    if text.len() > max {
        return Err(Status::invalid_argument(format!(
            "the {what} is over {max} bytes; shorten it"
        )));
    }
    Ok(text)
}

fn unknown(what: &str) -> Status {
    Status::invalid_argument(format!(
        "this qcrd does not know that {what}; run `qcr daemon restart`"
    ))
}

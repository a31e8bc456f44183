//! What a sub-agent or a teammate inherits from the session whose call starts it.

use qcr_core::event::{Options, Origin, ToolLimits};
use qcr_core::gate::Mode;
use qcr_core::tool::Context;

use super::{Choices, ModelChoice, NewSession, SessionError, Sessions};

/// What sets it apart from its parent.
pub struct Offspring {
    pub title: String,
    pub origin: Origin,
    /// Paragraphs for its system prompt, after the parent's own.
    pub roles: Vec<String>,
    /// In place of the parent's.
    pub model: Option<String>,
    /// It is held to the call's, if that is stricter.
    pub mode: Mode,
    pub tools: Option<ToolLimits>,
}

impl Sessions {
    /// Its id derives from the call, so after a crash the call finds the same session.
    pub fn offspring(&self, cx: &Context, new: Offspring) -> Result<NewSession, SessionError> {
        let env = self.environments().get(&cx.session)?.variables;
        let wanted = ModelChoice { provider: None, model: new.model };
        let model =
            self.workshop().choose_model(&cx.places, &env, cx.options.model.as_ref(), &wanted)?;
        let prompts: Vec<_> = cx.options.system_prompt.iter().cloned().chain(new.roles).collect();
        let options = Options {
            mode: Some(new.mode.min(cx.mode)),
            system_prompt: Some(prompts.join("\n\n")),
            title: Some(new.title),
            gateway: cx.options.gateway.clone(),
            origin: Some(new.origin),
            tools: new.tools,
            ..Options::default()
        };
        let model = ModelChoice { provider: Some(model.provider), model: Some(model.model) };
        Ok(NewSession {
            id: cx.session.child(&cx.call),
            directory: cx.places.cwd.clone(),
            env: (*env).clone(),
            choices: Choices { model, options },
        })
    }
}

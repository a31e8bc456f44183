//! What can be wrong with a provider's set-up.

/// Each is one line with the cause and the next step.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(
        "no provider is set up; run `qcr auth login`, or set a key such as OPENAI_API_KEY, or set \
         QCR_API_BASE to a local server"
    )]
    NoProvider,
    #[error("unknown provider {name:?}; {advice}")]
    UnknownProvider { name: String, advice: String },
    #[error(
        "no key for {provider}; {}run `qcr auth login {provider}`",
        .variable.as_ref().map(|name| format!("set {name} or ")).unwrap_or_default()
    )]
    NoKey { provider: String, variable: Option<String> },
    #[error("{origin} holds characters that no key has; set it again")]
    BadKey { origin: String },
    #[error("{provider} has no default model; name one with --model or the model.model_id setting")]
    NoModel { provider: String },
    #[error("{provider} has no URL; set {setting}")]
    NoBase { provider: String, setting: String },
    #[error("{origin} is not a usable URL: {reason}; write it like https://example.com/v1")]
    BadUrl { origin: String, reason: String },
    #[error("the header {name:?} under providers.{provider} is not valid HTTP; correct it")]
    BadHeader { provider: String, name: String },
}

impl SetupError {
    /// Whether a key is all that is missing.
    pub fn needs_key(&self) -> bool {
        matches!(self, Self::NoProvider | Self::NoKey { .. })
    }
}

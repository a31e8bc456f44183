//! What can be wrong with a provider's set-up.

use std::io;
use std::path::PathBuf;

use qcr_core::model::ModelError;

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
    #[error("model.key names {name:?}, but {provider} has no such key; run `{login}`")]
    NoNamedKey { provider: String, name: String, login: String },
    #[error("the key is empty, and {provider} needs one; nothing was saved")]
    EmptyKey { provider: String },
    #[error(
        "{name:?} cannot name a key; use up to 64 letters, digits, dots, dashes or underscores"
    )]
    BadKeyName { name: String },
    #[error("{provider:?} has no saved key named {name:?}; see `qcr auth status`")]
    NotSaved { provider: String, name: String },
    #[error("cannot use {}: {source}; check its permissions and the free space", .path.display())]
    KeyFile { path: PathBuf, source: io::Error },
    #[error("{}:{line} is not valid; mend the file, or delete it and log in again", .path.display())]
    BrokenKeyFile { path: PathBuf, line: usize },
    #[error("{provider} has no device sign-in; save a key with `qcr auth login {provider}`")]
    NoDeviceFlow { provider: String },
    #[error(
        "signing in to {provider} needs an OAuth app's id, and qcr ships none; set \
         providers.{provider}.oauth.client_id, or save a token with `qcr auth login {provider} --key`"
    )]
    NoClientId { provider: String },
    /// A provider's server could not be asked, or refused.
    #[error(transparent)]
    Remote(#[from] ModelError),
}

impl SetupError {
    /// Whether a key is all that is missing.
    pub fn needs_key(&self) -> bool {
        matches!(self, Self::NoProvider | Self::NoKey { .. } | Self::NoNamedKey { .. })
    }
}

//! Keys and sign-ins: where they are kept, and how short-lived tokens are got and renewed.

mod file;
mod oauth;
mod tokens;

pub(crate) use self::file::{DEFAULT_NAME, KeyFile, Saved, Slot, checked_key};
pub(crate) use self::oauth::OAuth;
pub use self::oauth::PendingLogin;
pub(crate) use self::tokens::{Grant, Renewal, Tokens};

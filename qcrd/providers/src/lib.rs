//! Model providers and their wire formats.
//!
//! A provider is data: `providers.json` with the user's settings laid over it. [`Providers`] turns
//! that and a session's environment into a [`qcr_core::model::Model`], which encodes requests and
//! decodes replies with one of the modules under `format`.

mod auth;
mod catalogue;
mod endpoint;
mod error;
mod failure;
mod format;
mod http;
mod listing;
mod model;
mod omission;
mod price;
mod providers;
mod service;
mod setup;
mod stream;
mod survey;
mod url;

pub use auth::PendingLogin;
pub use catalogue::key_variables;
pub use error::SetupError;
pub use providers::{NewKey, Providers};
pub use service::{Method, ServiceClient, ServiceError, ServiceRequest};
pub use survey::{AuthMethod, KeySource, ModelList, ProviderStatus};

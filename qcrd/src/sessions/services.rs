//! What all sessions share.

use std::sync::Arc;

use qcr_core::id::SessionId;
use qcr_core::steps::Steps;
use qcr_store::Store;

use super::envs::Environments;
use super::part::Part;
use super::workshop::Workshop;
use crate::memorix::Memorix;

pub struct Services {
    pub store: Arc<Store>,
    pub environments: Environments,
    pub workshop: Workshop,
    pub parts: Vec<Arc<dyn Part>>,
    pub steps: Steps,
    pub memorix: Arc<Memorix>,
    /// Stops the sub-agent with this id, if there is one.
    pub on_interrupted: Box<dyn Fn(SessionId) + Send + Sync>,
}

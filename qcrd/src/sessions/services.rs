//! What all sessions share.

use std::sync::Arc;

use qcr_store::Store;

use super::envs::Environments;
use super::workshop::Workshop;

pub struct Services {
    pub store: Arc<Store>,
    pub environments: Environments,
    pub workshop: Workshop,
}

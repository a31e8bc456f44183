//! What all sessions share.

use std::sync::Arc;

use qcr_store::Store;

use super::envs::Environments;
use super::workshop::Workshop;
use crate::memorix::Memorix;

pub struct Services {
    pub store: Arc<Store>,
    pub environments: Environments,
    pub workshop: Workshop,
    pub memorix: Arc<Memorix>,
}

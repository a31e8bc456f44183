//! `InboxService`.

use std::sync::Arc;

use qcr_proto::v1::inbox_service_server::InboxService;

use crate::inbox::Inbox;

pub struct Service(pub Arc<Inbox>);

#[tonic::async_trait]
impl InboxService for Service {}

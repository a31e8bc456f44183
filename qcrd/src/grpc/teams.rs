//! `TeamService`.

use std::sync::Arc;

use qcr_proto::v1::team_service_server::TeamService;

use crate::teams::Teams;

pub struct Service(pub Arc<Teams>);

#[tonic::async_trait]
impl TeamService for Service {}

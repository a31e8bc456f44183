//! `ServeService`.

use std::sync::Arc;

use qcr_proto::v1::serve_service_server::ServeService;

use crate::serve::Serve;

pub struct Service(pub Arc<Serve>);

#[tonic::async_trait]
impl ServeService for Service {}

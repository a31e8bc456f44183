//! `ScheduleService`.

use std::sync::Arc;

use qcr_proto::v1::schedule_service_server::ScheduleService;

use crate::schedules::Schedules;

pub struct Service(pub Arc<Schedules>);

#[tonic::async_trait]
impl ScheduleService for Service {}

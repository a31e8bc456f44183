//! `ServeService`.

use std::path::PathBuf;
use std::sync::Arc;

use qcr_proto::v1;
use qcr_proto::v1::serve_service_server::ServeService;
use tonic::{Request, Response, Status};

use super::status::{Reply, from_person};
use super::{decode, encode};
use crate::serve::{self, Flags, Serve, ServeError};
use crate::sessions::{Choices, SessionError};

pub struct Service(pub Arc<Serve>);

#[tonic::async_trait]
impl ServeService for Service {
    async fn start_listener(
        &self,
        request: Request<v1::StartListenerRequest>,
    ) -> Reply<v1::StartListenerResponse> {
        let request = from_person(request)?;
        let Choices { model, options } = decode::choices(request.options)?;
        let (port, bind) = (request.port.map(u16::try_from), request.bind.map(|ip| ip.parse()));
        let web = request.web_directory.map(PathBuf::from);
        if web.as_ref().is_some_and(|path| path.is_relative()) {
            return Err(Status::invalid_argument("web_directory must be an absolute path"));
        }
        let flags = Flags {
            port: port.transpose().map_err(|_| Status::invalid_argument("port is over 65535"))?,
            bind: bind
                .transpose()
                .map_err(|_| Status::invalid_argument("bind is no IP address"))?,
            allowed_hosts: Some(request.allowed_hosts).filter(|hosts| !hosts.is_empty()),
            web,
            provider: model.provider,
            model: model.model,
            mode: options.mode,
            system_prompt: options.system_prompt,
            budget: options.budget,
        };
        let env = request.environment.map(decode::env).unwrap_or_default();
        let (status, token) = self.0.start(request.directory.into(), env, flags).await?;
        Ok(Response::new(v1::StartListenerResponse { listener: Some(listener(status)), token }))
    }

    async fn stop_listener(
        &self,
        request: Request<v1::StopListenerRequest>,
    ) -> Reply<v1::StopListenerResponse> {
        from_person(request)?;
        Ok(Response::new(v1::StopListenerResponse { was_on: self.0.stop().await? }))
    }

    async fn get_listener(
        &self,
        _: Request<v1::GetListenerRequest>,
    ) -> Reply<v1::GetListenerResponse> {
        Ok(Response::new(v1::GetListenerResponse {
            listener: self.0.status().await?.map(listener),
        }))
    }

    async fn rotate_token(
        &self,
        request: Request<v1::RotateTokenRequest>,
    ) -> Reply<v1::RotateTokenResponse> {
        from_person(request)?;
        let (status, token) = self.0.rotate().await?;
        Ok(Response::new(v1::RotateTokenResponse { listener: Some(listener(status)), token }))
    }
}

fn listener(status: serve::Status) -> v1::Listener {
    v1::Listener {
        url: status.url,
        address: status.address,
        project: status.project.display().to_string(),
        approval_mode: status.mode.map(encode::mode).unwrap_or_default(),
        web_directory: status.web.unwrap_or_default().display().to_string(),
        problem: status.problem.unwrap_or_default(),
    }
}

impl From<ServeError> for Status {
    fn from(error: ServeError) -> Self {
        match error {
            ServeError::Session(error) => error.into(),
            other => SessionError::Part(other.into()).into(),
        }
    }
}

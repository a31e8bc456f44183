//! gRPC reflection. Its tables are built for each call, so they cost no start-up time or idle memory.

use std::convert::Infallible;
use std::task::{Context, Poll};

use tonic::Status;
use tonic::body::Body;
use tonic::codegen::http::{Request, Response};
use tonic::codegen::{BoxFuture, Service};
use tonic::server::NamedService;
use tonic_reflection::server::{Builder, Error};

pub fn builder() -> Builder<'static> {
    Builder::configure()
        .register_encoded_file_descriptor_set(qcr_proto::DESCRIPTORS)
        .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
}

#[derive(Clone)]
pub struct OnDemand<S>(pub fn() -> Result<S, Error>);

impl<S: NamedService> NamedService for OnDemand<S> {
    const NAME: &'static str = S::NAME;
}

impl<S> Service<Request<Body>> for OnDemand<S>
where
    S: Service<Request<Body>, Response = Response<Body>, Error = Infallible>,
    S::Future: Send + 'static,
{
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Self::Response, Infallible>;

    /// Generated services are always ready.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        match (self.0)() {
            Ok(mut service) => Box::pin(service.call(request)),
            Err(error) => {
                Box::pin(std::future::ready(Ok(Status::internal(error.to_string()).into_http())))
            }
        }
    }
}

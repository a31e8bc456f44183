//! OAuth's own requests, which go where the server points, by the session's proxies.

use std::time::Duration;

use qcr_http::{Network, host_of, is_private_host, read_into};
use reqwest::Url;
use rmcp::transport::auth::{OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest};

const LIMIT: Duration = Duration::from_secs(30);
const MAX_BODY_BYTES: usize = 1 << 20;

pub struct Client {
    network: Network,
    /// A public server must not send qcr to a private address.
    public_only: bool,
}

impl Client {
    pub async fn new(network: Network, server: &Url) -> Self {
        let found = tokio::net::lookup_host((host_of(server), 0)).await;
        // A name that only a proxy can look up counts as public.
        let is_private = found
            .is_ok_and(|mut all| all.all(|address| is_private_host(&address.ip().to_string())));
        Self { network, public_only: !is_private }
    }
}

impl OAuthHttpClient for Client {
    fn execute(&self, asked: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let mut request = reqwest::Request::try_from(asked.request)?;
            *request.timeout_mut() = Some(LIMIT);
            let (url, host) = (request.url(), host_of(request.url()));
            let client = match self.public_only {
                true if is_private_host(&host) => {
                    return Err(format!("it points to {host}, a private address").into());
                }
                true => self.network.public_client(url).await?,
                false => self.network.client(url).await?,
            };
            let mut response =
                client.execute(request).await.map_err(reqwest::Error::without_url)?;
            let mut body = Vec::new();
            if !read_into(&mut body, &mut response, MAX_BODY_BYTES).await? {
                return Err("the answer is over 1 MiB".into());
            }
            let mut answer = oauth2::HttpResponse::new(body);
            (*answer.status_mut(), *answer.headers_mut()) =
                (response.status(), response.headers().clone());
            Ok(answer)
        })
    }
}

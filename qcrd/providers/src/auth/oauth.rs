//! The OAuth device flow with PKCE, and refreshing what it grants.

use std::time::Duration;

use futures_util::future::BoxFuture;
use oauth2::basic::{
    BasicErrorResponse, BasicRevocationErrorResponse, BasicTokenIntrospectionResponse,
    BasicTokenType,
};
use oauth2::{
    AsyncHttpClient, ClientId, DeviceAuthorizationUrl, EndpointNotSet, EndpointSet, ErrorResponse,
    ExtraTokenFields, HttpRequest, HttpResponse, PkceCodeChallenge, PkceCodeVerifier, RefreshToken,
    RequestTokenError, Scope, StandardDeviceAuthorizationResponse, StandardRevocableToken,
    StandardTokenResponse, TokenResponse, TokenUrl,
};
use qcr_http::Network;
use reqwest::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Saved, Slot};
use crate::catalogue::Provider;
use crate::failure::{Failure, Peer};
use crate::http::{self, SMALL_REQUEST_LIMIT};
use crate::{SetupError, url};

/// A server that names no sensible interval is not asked more often than this.
const MIN_POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, Serialize, Deserialize)]
struct Extras {
    /// Qwen names the host that the token is for.
    resource_url: Option<String>,
}

impl ExtraTokenFields for Extras {}

type Token = StandardTokenResponse<Extras, BasicTokenType>;
type Client<HasUrls = EndpointSet> = oauth2::Client<
    BasicErrorResponse,
    Token,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
    EndpointNotSet,
    HasUrls,
    EndpointNotSet,
    EndpointNotSet,
    HasUrls,
>;

/// A provider's OAuth server.
pub(crate) struct OAuth {
    client: Client,
    scope: Option<String>,
    network: Transport,
    slot: Slot,
}

/// A sign-in that waits for the user to enter a code.
pub struct PendingLogin {
    pub url: String,
    pub user_code: String,
    pub expires_in: Duration,
    oauth: OAuth,
    device: StandardDeviceAuthorizationResponse,
    verifier: PkceCodeVerifier,
}

impl OAuth {
    pub fn new(provider: Provider<'_>, network: Network, slot: Slot) -> Result<Self, SetupError> {
        let id = provider.id;
        let urls =
            provider.oauth(|oauth| &oauth.device_url).zip(provider.oauth(|oauth| &oauth.token_url));
        let (device_url, token_url) =
            urls.ok_or_else(|| SetupError::NoDeviceFlow { provider: id.into() })?;
        let client_id = provider.oauth(|oauth| &oauth.client_id);
        let client_id = client_id.ok_or_else(|| SetupError::NoClientId { provider: id.into() })?;
        let parse = |text, name| url::parse(text, &format!("providers.{id}.oauth.{name}"));
        let client = Client::<EndpointNotSet>::new(ClientId::new(client_id.into()))
            .set_device_authorization_url(DeviceAuthorizationUrl::from_url(parse(
                device_url,
                "device_url",
            )?))
            .set_token_uri(TokenUrl::from_url(parse(token_url, "token_url")?));
        Ok(Self {
            client,
            scope: provider.oauth(|oauth| &oauth.scope).map(String::from),
            network: Transport(network),
            slot,
        })
    }

    pub async fn begin(self) -> Result<PendingLogin, SetupError> {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let request = self
            .client
            .exchange_device_code()
            .add_scopes(self.scope.clone().map(Scope::new))
            .add_extra_param("code_challenge", challenge.as_str())
            .add_extra_param("code_challenge_method", challenge.method().as_str());
        let device: StandardDeviceAuthorizationResponse =
            request.request_async(&self.network).await.map_err(|error| self.explain(error))?;
        let complete = device.verification_uri_complete().map(|uri| uri.secret().as_str());
        let page =
            url::parse(complete.unwrap_or(device.verification_uri()), "the server's sign-in page")?;
        Ok(PendingLogin {
            url: page.into(),
            user_code: device.user_code().secret().clone(),
            expires_in: device.expires_in(),
            oauth: self,
            device,
            verifier,
        })
    }

    /// Trades a refresh token for new tokens. What the server does not replace stays.
    pub async fn refresh(&self, refresh_token: &str, old: &Saved) -> Result<Saved, Failure> {
        let refresh_token = RefreshToken::new(refresh_token.into());
        let token =
            self.client.exchange_refresh_token(&refresh_token).request_async(&self.network).await;
        let new = to_saved(&token.map_err(|error| self.failure(error))?);
        Ok(Saved {
            refresh_token: new.refresh_token.or_else(|| old.refresh_token.clone()),
            api_base: new.api_base.or_else(|| old.api_base.clone()),
            ..new
        })
    }

    fn failure<T: ErrorResponse>(&self, error: RequestTokenError<Failure, T>) -> Failure {
        let cause = match error {
            RequestTokenError::Request(failure) => return failure,
            RequestTokenError::ServerResponse(refusal) => refusal.to_string(),
            // The body could hold a token.
            RequestTokenError::Parse(error, _) => {
                format!("the server's answer is not OAuth, at `{}`", error.path())
            }
            RequestTokenError::Other(cause) => cause,
        };
        Failure::Fatal(format!(
            "the sign-in failed: {cause}; run `{}` again",
            self.slot.login_command()
        ))
    }

    fn explain<T: ErrorResponse>(&self, error: RequestTokenError<Failure, T>) -> SetupError {
        let peer = Peer {
            provider: &self.slot.provider,

            key_advice: "check the provider's oauth settings",
            secrets: Vec::new(),
        };
        self.failure(error).explain(&peer).into()
    }
}

impl PendingLogin {
    /// Waits until the user has agreed, and saves the tokens.
    pub async fn finish(self) -> Result<(), SetupError> {
        let OAuth { client, network, slot, .. } = &self.oauth;
        let sleep = |interval: Duration| tokio::time::sleep(interval.max(MIN_POLL_INTERVAL));
        let request = client
            .exchange_device_access_token(&self.device)
            .add_extra_param("code_verifier", self.verifier.secret());
        let token = request.request_async(network, sleep, None).await;
        slot.save(to_saved(&token.map_err(|error| self.oauth.explain(error))?)).await
    }
}

fn to_saved(token: &Token) -> Saved {
    let now = jiff::Timestamp::now().as_second();
    let api_base = token.extra_fields().resource_url.as_ref().map(|host| {
        let url = if host.contains("://") { host.clone() } else { format!("https://{host}") };
        format!("{}/v1", url.trim_end_matches('/').trim_end_matches("/v1"))
    });
    Saved {
        key: token.access_token().secret().clone(),
        refresh_token: token.refresh_token().map(|token| token.secret().clone()),
        expires_at: token.expires_in().map(|life| now.saturating_add_unsigned(life.as_secs())),
        api_base,
    }
}

/// Carries the OAuth library's requests.
struct Transport(Network);

impl<'c> AsyncHttpClient<'c> for Transport {
    type Error = Failure;
    type Future = BoxFuture<'c, Result<HttpResponse, Failure>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(async move {
            let mut request = reqwest::Request::try_from(request)?;
            *request.timeout_mut() = Some(SMALL_REQUEST_LIMIT);
            let response = self.0.client(request.url()).await?.execute(request).await?;
            let (mut status, headers) = (response.status(), response.headers().clone());
            let body = http::read(response).await?;
            let is_refusal =
                serde_json::from_slice(&body).is_ok_and(|body: Value| body["error"].is_string());
            if is_refusal && !status.is_server_error() {
                // GitHub refuses with 200, where the standard says 400.
                status = StatusCode::BAD_REQUEST;
            } else if !status.is_success() {
                return Err(Failure::from_response(status, &headers, &body));
            }
            let mut response = HttpResponse::new(body);
            *response.status_mut() = status;
            Ok(response)
        })
    }
}

//! OAuth for HTTP servers: signing in once, and using the saved tokens afterwards.

mod callback;
mod http;
mod tokens;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use qcr_http::Network;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession, OAuthClientConfig,
};

use self::callback::Callback;
pub use self::tokens::Tokens;
use super::Error;
use super::launch::Endpoint;

const SIGN_IN_LIMIT: Duration = Duration::from_secs(10 * 60);

/// A sign-in that waits for the user's browser. Dropping it closes its port.
pub struct SignIn {
    session: AuthorizationSession,
    callback: Callback,
    secrets: Vec<String>,
    then: Box<dyn FnOnce() + Send + Sync>,
}

impl SignIn {
    pub(super) async fn begin(
        endpoint: &Endpoint,
        network: &Network,
        qcr_home: &Path,
        challenge: Option<String>,
        then: Box<dyn FnOnce() + Send + Sync>,
    ) -> Result<Self, Error> {
        let (own, tokens) = (&endpoint.oauth, Tokens::new(qcr_home, &endpoint.url));
        let callback = Callback::listen(own.callback_port.unwrap_or_default()).await?;
        let mut manager = manager(endpoint, network).await?;
        let found = manager.resolve_metadata_from_challenge(challenge.as_deref()).await;
        let metadata = found.map_err(failed)?.metadata;
        let takes_document =
            metadata.additional_fields.get("client_id_metadata_document_supported")
                == Some(&true.into());
        manager.set_metadata(metadata);

        let mut scopes = own.scopes.clone();
        if scopes.is_empty() {
            // A server that wants one more scope does not repeat those that it has granted.
            scopes = manager.select_initial_scopes(&[]).await;
            let saved = tokens.read()?.filter(|_| {
                challenge.as_ref().is_some_and(|header| header.contains("insufficient_scope"))
            });
            let mut granted =
                saved.map(|saved| saved.credentials.granted_scopes).unwrap_or_default();
            granted.retain(|scope| !scopes.contains(scope));
            scopes.extend(granted);
        }
        let document = own.client_metadata_url.clone().filter(|_| takes_document);
        let (id, secret) = match own.client_id.clone().or(document) {
            Some(id) => (id, own.client_secret.clone()),
            // Done here, because a secret that comes with the id must be saved for renewals.
            None => {
                let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
                let client = manager.register_client("qcr", &callback.url, &scopes).await;
                let client = client.map_err(|error| {
                    Error::SignIn(format!("{error}; if it needs a client id, set oauth.clientId"))
                })?;
                (client.client_id, client.client_secret)
            }
        };
        let registered_secret = secret.clone().filter(|_| own.client_id.is_none());
        manager.set_credential_store(tokens.with_secret(registered_secret));
        let mut request = AuthorizationRequest::new(&callback.url)
            .with_preregistered_client(id)
            .with_scopes(scopes);
        request = request.with_initial_scope_selection();
        request.client_secret.clone_from(&secret);
        let session = AuthorizationSession::new(manager, request).await;
        let session = session.map_err(|(_, error)| failed(error))?;
        Ok(Self { session, callback, secrets: Vec::from_iter(secret), then })
    }

    /// The page at which the user agrees.
    pub fn url(&self) -> &str {
        self.session.get_authorization_url()
    }

    /// Waits for the browser to come back, and saves the tokens.
    pub async fn finish(self) -> Result<(), Error> {
        let visit = tokio::time::timeout(SIGN_IN_LIMIT, self.callback.visit(self.url())).await;
        let visit =
            visit.map_err(|_| Error::SignIn("no browser came back; try again".into()))??;
        let result = match visit.refusal() {
            Some(refusal) => Err(Error::SignIn(refusal)),
            None => self.session.handle_callback_url(visit.url.as_str()).await.map_err(failed),
        };
        let result = result.map(|_| (self.then)()).map_err(|error| error.without(&self.secrets));
        visit.answer(result.is_ok()).await;
        result
    }
}

/// What adds the saved tokens to requests, and renews them. `None` if there are none.
pub async fn restore(
    endpoint: &Endpoint,
    network: &Network,
    qcr_home: &Path,
) -> Result<Option<AuthorizationManager>, Error> {
    let tokens = Tokens::new(qcr_home, &endpoint.url);
    if endpoint.headers.contains_key(&reqwest::header::AUTHORIZATION) {
        return Ok(None);
    }
    let Some(saved) = tokens.read()? else { return Ok(None) };
    let unusable = |error: AuthError| Error::Start(describe(&error));
    let mut manager = manager(endpoint, network).await?;
    manager.set_credential_store(tokens.with_secret(saved.client_secret.clone()));
    if !manager.initialize_from_store().await.map_err(unusable)? {
        return Ok(None);
    }
    if let Some(secret) = saved.client_secret.or_else(|| endpoint.oauth.client_secret.clone()) {
        let client = OAuthClientConfig::new(saved.credentials.client_id, endpoint.url.as_str());
        manager.configure_client(client.with_client_secret(secret)).map_err(unusable)?;
    }
    Ok(Some(manager))
}

async fn manager(endpoint: &Endpoint, network: &Network) -> Result<AuthorizationManager, Error> {
    let client = Arc::new(http::Client::new(network.clone(), &endpoint.url).await);
    let manager = AuthorizationManager::new_with_oauth_http_client(endpoint.url.clone(), client);
    manager.await.map_err(failed)
}

fn failed(error: AuthError) -> Error {
    Error::SignIn(describe(&error))
}

fn describe(error: &AuthError) -> String {
    match std::error::Error::source(error) {
        Some(source) => format!("{error} ({})", qcr_http::root_cause(source)),
        None => error.to_string(),
    }
}

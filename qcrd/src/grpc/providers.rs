//! `ProviderService`.
//!
//! Only `ListProviders` is open to the daemon's own commands: any other call changes a saved key, or
//! sends one to a URL that the caller's environment picks.

use std::path::Path;
use std::sync::Arc;

use futures_util::stream::{self, BoxStream, StreamExt};
use qcr_core::env::Env;
use qcr_core::event::now;
use qcr_core::settings::Settings;
use qcr_proto::v1;
use qcr_proto::v1::login_response::Step;
use qcr_proto::v1::provider_service_server::ProviderService;
use qcr_providers::{
    AuthMethod, KeySource, ModelList, NewKey, ProviderStatus, Providers, SetupError,
};
use tonic::{Request, Response, Status};

use super::decode;
use super::status::{Reply, from_person, provider_status, status};
use crate::sessions::Sessions;

pub struct Service(pub Arc<Sessions>);

impl Service {
    fn providers(&self) -> &Providers {
        &self.0.workshop().providers
    }

    fn caller(
        &self,
        directory: &str,
        environment: Option<v1::Environment>,
    ) -> Result<(Settings, Env), Status> {
        let env = environment.map(decode::env).unwrap_or_default();
        let settings =
            self.0.workshop().settings(given(directory).map(Path::new), &env).map_err(status)?;
        Ok((settings, env))
    }
}

#[tonic::async_trait]
impl ProviderService for Service {
    type LoginStream = BoxStream<'static, Result<v1::LoginResponse, Status>>;

    async fn list_providers(
        &self,
        request: Request<v1::ListProvidersRequest>,
    ) -> Reply<v1::ListProvidersResponse> {
        let request = request.into_inner();
        let (settings, env) = self.caller(&request.directory, request.environment)?;
        let all = self.providers().status(&settings, &env).map_err(provider_status)?;
        let chosen =
            all.iter().find(|provider| provider.chosen).map(|provider| provider.id.clone());
        let providers = all.into_iter().map(provider).collect();
        Ok(Response::new(v1::ListProvidersResponse {
            providers,
            chosen: chosen.unwrap_or_default(),
        }))
    }

    async fn detect_servers(
        &self,
        request: Request<v1::DetectServersRequest>,
    ) -> Reply<v1::DetectServersResponse> {
        let request = from_person(request)?;
        let (settings, env) = self.caller(&request.directory, request.environment)?;
        let server = |list: ModelList| v1::RunningServer {
            models: models(&list).collect(),
            provider: list.provider,
            title: list.title,
            api_base: list.api_base.unwrap_or_default(),
        };
        let servers =
            self.providers().detect(&settings, &env).await.into_iter().map(server).collect();
        Ok(Response::new(v1::DetectServersResponse { servers }))
    }

    async fn list_models(
        &self,
        request: Request<v1::ListModelsRequest>,
    ) -> Reply<v1::ListModelsResponse> {
        let request = from_person(request)?;
        let (settings, env) = self.caller(&request.directory, request.environment)?;
        let lists = self.0.workshop().providers.models(given(&request.provider), &settings, &env);
        let lists = lists.await.map_err(provider_status)?;
        Ok(Response::new(v1::ListModelsResponse {
            models: lists.iter().flat_map(models).collect(),
            problems: lists
                .iter()
                .flat_map(|list| &list.problem)
                .map(SetupError::to_string)
                .collect(),
        }))
    }

    async fn save_key(&self, request: Request<v1::SaveKeyRequest>) -> Reply<v1::SaveKeyResponse> {
        let v1::SaveKeyRequest { directory, environment, provider, key, name, api_base } =
            from_person(request)?;
        let (settings, env) = self.caller(&directory, environment)?;
        let new = NewKey {
            provider: &provider,
            name: given(&name),
            key: &key,
            api_base: given(&api_base),
        };
        self.providers().save_key(new, &settings, &env).await.map_err(provider_status)?;
        Ok(Response::new(v1::SaveKeyResponse {}))
    }

    async fn login(&self, request: Request<v1::LoginRequest>) -> Reply<Self::LoginStream> {
        let v1::LoginRequest { directory, environment, provider, name } = from_person(request)?;
        let (settings, env) = self.caller(&directory, environment)?;
        let login = self
            .providers()
            .login(&provider, given(&name), &settings, &env)
            .await
            .map_err(provider_status)?;
        let code = v1::DeviceCode {
            url: login.url.clone(),
            user_code: login.user_code.clone(),
            expires_at: now()
                .saturating_add(login.expires_in.as_millis().try_into().unwrap_or(i64::MAX)),
        };
        let done = async move {
            login.finish().await.map(|()| Step::Done(v1::LoginDone {})).map_err(provider_status)
        };
        let steps = stream::iter([Ok(Step::Code(code))]).chain(stream::once(done));
        Ok(Response::new(steps.map(|step| Ok(v1::LoginResponse { step: Some(step?) })).boxed()))
    }

    async fn logout(&self, request: Request<v1::LogoutRequest>) -> Reply<v1::LogoutResponse> {
        let v1::LogoutRequest { provider, name } = from_person(request)?;
        self.providers().logout(&provider, given(&name)).await.map_err(provider_status)?;
        Ok(Response::new(v1::LogoutResponse {}))
    }
}

fn given(field: &str) -> Option<&str> {
    Some(field).filter(|field| !field.is_empty())
}

fn provider(status: ProviderStatus) -> v1::Provider {
    let auth_method = match status.method {
        AuthMethod::Key => v1::AuthMethod::Key,
        AuthMethod::Device { .. } => v1::AuthMethod::Device,
        AuthMethod::None => v1::AuthMethod::None,
    };
    let (key_source, key_variable, key_name) = match status.key {
        Some(KeySource::Variable(name)) => (v1::KeySource::Environment, Some(name), None),
        Some(KeySource::Saved(name)) => (v1::KeySource::Saved, status.key_variable, Some(name)),
        None => (v1::KeySource::Unspecified, status.key_variable, None),
    };
    v1::Provider {
        id: status.id,
        title: status.title,
        auth_method: auth_method.into(),
        key_source: key_source.into(),
        key_variable: key_variable.unwrap_or_default(),
        saved_keys: status.saved_keys,
        key_name: key_name.unwrap_or_default(),
        api_base: status.api_base.unwrap_or_default(),
        default_model: status.default_model.unwrap_or_default(),
        problem: status.problem.map(|problem| problem.to_string()).unwrap_or_default(),
        notice: status.notice.unwrap_or_default(),
        alternative: status.alternative.unwrap_or_default(),
        needs_client_id: status.method == AuthMethod::Device { has_client_id: false },
    }
}

fn models(list: &ModelList) -> impl Iterator<Item = v1::ModelInfo> {
    list.models.iter().map(|(id, facts)| v1::ModelInfo {
        provider: list.provider.clone(),
        id: id.clone(),
        context_window: facts.context_window,
        max_output: facts.max_output,
        price: facts.price.map(|price| v1::ModelPrice {
            input: price.input,
            output: price.output,
            cache_read: price.cache_read,
            cache_write: price.cache_write,
        }),
    })
}

//! What the set-up asks of the daemon.

use futures_util::{TryStreamExt, future, stream};
use qcr_client::Error;
use qcr_proto::v1::login_response::Step;
use qcr_proto::v1::{
    DetectServersRequest, Environment, ListModelsRequest, ListModelsResponse, ListProvidersRequest,
    LoginRequest, Provider, RunningServer, SaveKeyRequest, SessionOptions, UpdateSettingRequest,
};

use crate::daemon::{Daemon, Result, call};
use crate::tasks::Tasks;

pub enum Reply {
    Providers(Vec<Provider>, Vec<RunningServer>),
    Login(Step),
    /// The models of one provider, or of all that are set up.
    Models(Option<Provider>, ListModelsResponse),
    Chosen(SessionOptions),
}

pub struct Calls {
    place: Place,
    tasks: Tasks<Result<Reply>>,
}

/// The directory and environment pick the settings and keys. Neither is stored.
#[derive(Clone)]
struct Place {
    daemon: Daemon,
    directory: String,
    environment: Option<Environment>,
}

impl Calls {
    pub fn new(daemon: &Daemon, directory: &str) -> Self {
        let environment = Some(daemon.shell.environment.clone());
        Self {
            place: Place { daemon: daemon.clone(), directory: directory.into(), environment },
            tasks: Tasks::default(),
        }
    }

    pub async fn next(&mut self) -> Result<Reply> {
        self.tasks.next().await
    }

    /// Drops whatever is under way, which also gives up a sign-in.
    pub fn abandon(&mut self) {
        self.tasks = Tasks::default();
    }

    pub fn providers(&mut self) {
        let Place { daemon, directory, environment } = self.place.clone();
        self.tasks.enqueue(async move {
            let list = ListProvidersRequest {
                directory: directory.clone(),
                environment: environment.clone(),
            };
            let (listed, detected) = tokio::try_join!(
                call!(daemon.ask, providers.list_providers, list),
                call!(
                    daemon.ask,
                    providers.detect_servers,
                    DetectServersRequest { directory, environment }
                ),
            )?;
            Ok(Reply::Providers(listed.providers, detected.servers))
        });
    }

    pub fn models(&mut self, provider: Option<Provider>) {
        self.tasks.enqueue(self.place.clone().models(provider));
    }

    /// Saves the key, then lists the provider's models.
    pub fn save_key(&mut self, provider: &Provider, key: String) {
        let (place, provider) = (self.place.clone(), provider.clone());
        self.tasks.enqueue(async move {
            let Place { daemon, directory, environment } = place.clone();
            let (id, api_base) = (provider.id.clone(), provider.api_base.clone());
            let request = SaveKeyRequest {
                directory,
                environment,
                provider: id,
                key,
                name: String::new(),
                api_base,
            };
            call!(daemon.ask, providers.save_key, request).await?;
            place.models(Some(provider)).await
        });
    }

    pub fn login(&mut self, provider: &str) {
        let Place { daemon, directory, environment } = self.place.clone();
        let request =
            LoginRequest { directory, environment, provider: provider.into(), name: String::new() };
        let opened = stream::once(async move { call!(daemon.ask, providers.login, request).await });
        let responses = opened.map_ok(TryStreamExt::err_into::<Error>).try_flatten();
        self.tasks.watch(
            responses.try_filter_map(|response| future::ok(response.step.map(Reply::Login))),
        );
    }

    /// Saves the choice for new sessions too.
    /// With `is_default`, it is also saved for new sessions.
    pub fn choose(&mut self, provider: String, model: String, is_default: bool) {
        let Place { daemon, directory, environment } = self.place.clone();
        self.tasks.enqueue(async move {
            let settings = [("model.provider", &provider), ("model.model_id", &model)];
            for (key, value) in settings.into_iter().filter(|_| is_default) {
                let request = UpdateSettingRequest {
                    directory: directory.clone(),
                    environment: environment.clone(),
                    key: key.into(),
                    value: Some(value.clone()),
                    project: false,
                };
                call!(daemon.ask, settings.update_setting, request).await?;
            }
            Ok(Reply::Chosen(SessionOptions {
                provider: Some(provider),
                model: Some(model),
                ..Default::default()
            }))
        });
    }
}

impl Place {
    async fn models(self, provider: Option<Provider>) -> Result<Reply> {
        let Self { daemon, directory, environment } = self;
        let id = provider.as_ref().map(|provider| provider.id.clone()).unwrap_or_default();
        let request = ListModelsRequest { directory, environment, provider: id };
        Ok(Reply::Models(provider, call!(daemon.ask, providers.list_models, request).await?))
    }
}

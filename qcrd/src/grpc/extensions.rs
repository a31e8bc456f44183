//! `ExtensionService` and `PluginService`.

use std::path::PathBuf;
use std::sync::Arc;

use qcr_core::env::Env;
use qcr_core::paths::Places;
use qcr_core::settings::{self, Settings};
use qcr_core::text::one_line;
use qcr_extensions::catalogue::Catalogue;
use qcr_extensions::entry::Kind;
use qcr_extensions::plugins::{Config, InstallError, Installer, Scope};
use qcr_extensions::slash;
use qcr_extensions::survey::{Surveyed, survey};
use qcr_proto::v1;
use qcr_proto::v1::extension_service_server::ExtensionService;
use qcr_proto::v1::plugin_service_server::PluginService;
use tonic::{Code, Request, Response, Status};

use super::settings::{caller, refusal};
use super::status::{Reply, from_person, with_code};
use crate::sessions::Sessions;

pub struct Service {
    sessions: Arc<Sessions>,
    installer: Installer,
}

/// What a session made by the caller would have.
struct Caller {
    places: Places,
    settings: Settings,
    /// Without the provider keys.
    env: Env,
}

impl Service {
    pub fn new(sessions: Arc<Sessions>) -> Self {
        Self { sessions, installer: Installer::default() }
    }

    fn caller(
        &self,
        directory: &str,
        environment: Option<v1::Environment>,
    ) -> Result<Caller, Status> {
        let (places, env) = caller(&self.sessions, directory, environment)?;
        let settings = settings::load(&places, &env).map_err(refusal)?.settings;
        let keys = qcr_providers::key_variables(&settings);
        Ok(Caller {
            places,
            settings,
            env: env.filtered(|name| !keys.iter().any(|key| key == name)),
        })
    }
}

impl Caller {
    async fn read<T: Send + 'static>(
        self,
        read: impl FnOnce(&Places, &Settings) -> T + Send + 'static,
    ) -> Result<T, Status> {
        let read = tokio::task::spawn_blocking(move || read(&self.places, &self.settings)).await;
        read.map_err(|error| Status::internal(error.to_string()))
    }

    /// The plugin that has just been put in `folder`, and its problems.
    async fn describe(
        mut self,
        folder: PathBuf,
    ) -> Result<(Option<v1::Plugin>, Vec<String>), Status> {
        // A change to the project's plugins ends its trust.
        self.settings = settings::load(&self.places, &self.env).map_err(refusal)?.settings;
        let (all, _) = self.read(survey).await?;
        let found = all.iter().find(|found| found.plugin.root == folder);
        let problems = found.iter().flat_map(|found| &found.contents.problems);
        Ok((found.map(encode), problems.map(ToString::to_string).collect()))
    }
}

#[tonic::async_trait]
impl ExtensionService for Service {
    async fn list_commands(
        &self,
        request: Request<v1::ListCommandsRequest>,
    ) -> Reply<v1::ListCommandsResponse> {
        let v1::ListCommandsRequest { directory, environment, session_id } = request.into_inner();
        let load =
            |places: &Places, settings: &Settings| Catalogue::load(places, settings, &slash::KINDS);
        let cx = if session_id.is_empty() {
            let Caller { places, env, settings } = self.caller(&directory, environment)?;
            super::mcp::context(places, &env, settings)
        } else {
            super::mcp::session_context(&self.sessions, session_id.into())?
        };
        let (places, settings) = (Places::clone(&cx.places), Settings::clone(&cx.settings));
        let caller = Caller { places, settings, env: Env::default() };
        let catalogue = caller.read(load).await?;
        let commands = catalogue.commands().map(|entry| v1::SlashCommand {
            name: entry.name.clone(),
            description: entry.description.clone(),
            argument_hint: entry.argument_hint.clone(),
        });
        let prompts = self.sessions.workshop().mcp.prompts(&cx).into_iter().map(|prompt| {
            let (argument_hint, name) = (prompt.usage(), prompt.command);
            let description = one_line(&prompt.description.unwrap_or_default(), 200);
            v1::SlashCommand { name, description, argument_hint }
        });
        let mut commands: Vec<_> = commands.chain(prompts).collect();
        commands.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Response::new(v1::ListCommandsResponse { commands }))
    }
}

#[tonic::async_trait]
impl PluginService for Service {
    async fn list_plugins(
        &self,
        request: Request<v1::ListPluginsRequest>,
    ) -> Reply<v1::ListPluginsResponse> {
        let v1::ListPluginsRequest { directory, environment } = request.into_inner();
        let (all, problems) = self.caller(&directory, environment)?.read(survey).await?;
        let problems = problems.iter().chain(all.iter().flat_map(|found| &found.contents.problems));
        Ok(Response::new(v1::ListPluginsResponse {
            plugins: all.iter().map(encode).collect(),
            problems: problems.map(ToString::to_string).collect(),
        }))
    }

    async fn install_plugin(
        &self,
        request: Request<v1::InstallPluginRequest>,
    ) -> Reply<v1::InstallPluginResponse> {
        let v1::InstallPluginRequest { directory, environment, source, name, project } =
            from_person(request)?;
        let (scope, caller) = (scope(project, &directory)?, self.caller(&directory, environment)?);
        let name = Some(name.as_str()).filter(|name| !name.is_empty());
        let folder =
            self.installer.install(&caller.places, &caller.env, scope, &source, name).await;
        let (plugin, problems) = caller.describe(folder.map_err(status)?).await?;
        Ok(Response::new(v1::InstallPluginResponse { plugin, problems }))
    }

    async fn update_plugin(
        &self,
        request: Request<v1::UpdatePluginRequest>,
    ) -> Reply<v1::UpdatePluginResponse> {
        let v1::UpdatePluginRequest { directory, environment, name, project } =
            from_person(request)?;
        let (scope, caller) = (scope(project, &directory)?, self.caller(&directory, environment)?);
        if project && !caller.settings.project_trusted {
            return Err(status(InstallError::Untrusted));
        }
        let folder = self.installer.update(&caller.places, &caller.env, scope, &name).await;
        let (plugin, problems) = caller.describe(folder.map_err(status)?).await?;
        Ok(Response::new(v1::UpdatePluginResponse { plugin, problems }))
    }

    async fn remove_plugin(
        &self,
        request: Request<v1::RemovePluginRequest>,
    ) -> Reply<v1::RemovePluginResponse> {
        let v1::RemovePluginRequest { directory, environment, name, project } =
            from_person(request)?;
        let (places, _) = caller(&self.sessions, &directory, environment)?;
        let folder = self.installer.remove(&places, scope(project, &directory)?, &name).await;
        let path = folder.map_err(status)?.display().to_string();
        Ok(Response::new(v1::RemovePluginResponse { path }))
    }
}

fn scope(project: bool, directory: &str) -> Result<Scope, Status> {
    match (project, directory) {
        (false, _) => Ok(Scope::User),
        (true, "") => Err(Status::invalid_argument("a project's plugin needs a directory")),
        (true, _) => Ok(Scope::Project),
    }
}

fn status(error: InstallError) -> Status {
    let code = match error {
        InstallError::NotListed { .. } | InstallError::NotInstalled { .. } => Code::NotFound,
        InstallError::Installed(_) => Code::AlreadyExists,
        _ => Code::FailedPrecondition,
    };
    with_code(code, &error)
}

fn encode(Surveyed { plugin, source, active, contents }: &Surveyed) -> v1::Plugin {
    let names = |kind: Kind| {
        let entries = contents.entries().filter(|entry| entry.kind == kind);
        entries.map(|entry| entry.name.clone()).collect()
    };
    let keys = |configs: &[Config], key: &str| {
        let objects = configs.iter().filter_map(|config| config.value[key].as_object());
        objects.flat_map(|object| object.keys().cloned()).collect()
    };
    v1::Plugin {
        name: plugin.name.clone(),
        version: plugin.version.clone().unwrap_or_default(),
        description: plugin.description.clone(),
        project: plugin.scope == Scope::Project,
        path: plugin.root.display().to_string(),
        source: source.clone().unwrap_or_default(),
        active: *active,
        commands: names(Kind::Command),
        skills: names(Kind::Skill),
        agents: names(Kind::Agent),
        hooks: keys(&plugin.hooks, "hooks"),
        mcp_servers: keys(&plugin.mcp, "mcpServers"),
    }
}

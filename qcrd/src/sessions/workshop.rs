//! Builds what a turn works with from a directory, an environment and the session's options.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use qcr_core::agent::Kit;
use qcr_core::env::{Env, MCP_VARIABLE, TRUST_VARIABLE};
use qcr_core::event::{Gateway, Options, Situation};
use qcr_core::id::SessionId;
use qcr_core::listener::Listener;
use qcr_core::message::ModelName;
use qcr_core::paths::{Places, follow_links, project_root, worktree_source};
use qcr_core::settings::{self, Settings, SettingsError};
use qcr_core::tool::{Models, Observer, Stamp, ToolError};
use qcr_core::toolbox::Toolbox;
use qcr_extensions::hooks::Hooks;
use qcr_extensions::mcp::Mcp;
use qcr_extensions::plugins;
use qcr_extensions::skills::{GetSkill, Listing};
use qcr_extensions::slash::SlashCommands;
use qcr_providers::Providers;
use qcr_tools::UndoEdit;
use qcr_tools::checkpoints::{Checkpoints, Recorder};
use qcr_tools::jobs::Jobs;

/// In a stored environment: the names of the variables that were left out.
const NOT_STORED: &str = "QCR_NOT_STORED";

/// Each is one line with the cause and the next step.
#[derive(Debug, thiserror::Error)]
pub enum WorkshopError {
    #[error("cannot work in {}: {cause}; start from a directory that exists", path.display())]
    Directory { path: PathBuf, cause: String },
    #[error(
        "this session's server was named by QCR_API_BASE, which this shell lacks; set it, or add `--provider {0}` to use that provider's own"
    )]
    GatewayGone(String),
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error(transparent)]
    Provider(#[from] qcr_providers::SetupError),
}

impl WorkshopError {
    pub fn needs_key(&self) -> bool {
        matches!(self, Self::GatewayGone(_))
            || matches!(self, Self::Provider(error) if error.needs_key())
    }
}

/// A model as a person names it. Either part may be left to the defaults.
#[derive(Default)]
pub struct ModelChoice {
    pub provider: Option<String>,
    pub model: Option<String>,
}

pub struct Workshop {
    pub providers: Arc<Providers>,
    qcr_home: PathBuf,
    outputs: PathBuf,
    pub checkpoints: Arc<Checkpoints>,
    pub tools: Arc<Toolbox>,
    pub hooks: Hooks,
    pub mcp: Mcp,
    pub jobs: Arc<Jobs>,
    pub browsers: qcr_tools::Browsers,
    observers: Arc<[Box<dyn Observer>]>,
    listeners: Arc<[Box<dyn Listener>]>,
}

impl Workshop {
    /// `more_tools` adds those that act on the daemon, and any of the program's own.
    pub fn new(
        qcr_home: &Path,
        state: &Path,
        more_tools: impl FnOnce(Toolbox) -> Toolbox,
        more_listeners: Vec<Box<dyn Listener>>,
    ) -> Self {
        let jobs = Arc::<Jobs>::default();
        let hooks = Hooks::default();
        let checkpoints = Arc::new(Checkpoints::new(state, qcr_home));
        let tools =
            qcr_tools::with_shell(qcr_tools::builtin(), &jobs).with(UndoEdit(checkpoints.clone()));
        let browsers = qcr_tools::Browsers::default();
        let tools = tools.with(qcr_tools::Browser(browsers.clone()));
        let servers = qcr_tools::LanguageServers::default();
        let tools = tools.with(qcr_tools::Lsp(servers.clone()));
        let tools = more_tools(tools.with(GetSkill));
        let mcp = Mcp::default();
        let tools = tools.with_source(mcp.clone());
        let (providers, tools) =
            (Arc::new(Providers::new(qcr_home)), Arc::new(qcr_core::deferred::with_search(tools)));
        let observers: Arc<[Box<dyn Observer>]> = Arc::new([
            Box::new(Recorder(checkpoints.clone())),
            Box::new(qcr_tools::EditErrors(servers)),
        ]);
        let commands = SlashCommands { tools: tools.clone(), observers: observers.clone() };
        let listeners: [Box<dyn Listener>; _] =
            [Box::new(Listing), Box::new(commands), Box::new(hooks.clone()), Box::new(mcp.clone())];
        Self {
            providers,
            qcr_home: qcr_home.into(),
            outputs: state.join("outputs"),
            listeners: listeners.into_iter().chain(more_listeners).collect(),
            mcp,
            tools,
            hooks,
            jobs,
            browsers,
            observers,
            checkpoints,
        }
    }

    pub fn outputs(&self, id: &SessionId) -> PathBuf {
        self.outputs.join(id.as_str())
    }

    /// The places of a session that would be made in `directory`.
    pub fn new_places(
        &self,
        id: &SessionId,
        directory: &Path,
        env: &Env,
    ) -> Result<Places, WorkshopError> {
        let unusable = |cause: String| WorkshopError::Directory { path: directory.into(), cause };
        if !directory.is_absolute() {
            return Err(unusable("the path is not absolute".into()));
        }
        let cwd = directory.canonicalize().map_err(|error| unusable(error.to_string()))?;
        if !cwd.is_dir() {
            return Err(unusable("it is not a directory".into()));
        }
        Ok(self.places(id, &cwd, project_root(&cwd), env))
    }

    pub fn places(&self, id: &SessionId, cwd: &Path, project: &Path, env: &Env) -> Places {
        Places {
            cwd: cwd.into(),
            project: project.into(),
            source: worktree_source(project, &self.qcr_home),
            home: env
                .home()
                .filter(|home| home.is_absolute())
                .and_then(|home| follow_links(home).ok()),
            qcr_home: self.qcr_home.clone(),
            outputs: self.outputs(id),
        }
    }

    /// The project that sessions in `directory` are listed under.
    pub fn main_project(&self, directory: &Path) -> PathBuf {
        let project = project_root(directory);
        worktree_source(project, &self.qcr_home).unwrap_or_else(|| project.into())
    }

    /// The settings that a session in `directory` would have; without one, the user's own.
    pub fn settings(&self, directory: Option<&Path>, env: &Env) -> Result<Settings, WorkshopError> {
        let id = SessionId::default();
        let places = match directory {
            Some(directory) => self.new_places(&id, directory, env)?,
            None => self.places(&id, &self.qcr_home, &self.qcr_home, env),
        };
        Ok(settings::load(&places, env)?.settings)
    }

    /// Fills in what `choice` leaves open: from the `current` model, else the settings and the keys at hand.
    pub fn choose_model(
        &self,
        places: &Places,
        env: &Env,
        current: Option<&ModelName>,
        choice: &ModelChoice,
    ) -> Result<ModelName, WorkshopError> {
        let mut settings = settings::load(places, env)?.settings;
        if let Some(current) = current {
            settings.choose_model(Some(&current.provider), Some(&current.model));
        }
        let (provider, model) = match (choice.provider.as_deref(), choice.model.as_deref()) {
            (None, Some(model)) => self.split_model(model, &settings),
            other => other,
        };
        settings.choose_model(provider, model);
        Ok(self.providers.choose(&settings, env)?)
    }

    /// Reads the settings as they are now.
    pub fn equip(
        &self,
        places: Places,
        env: &Env,
        options: &Options,
    ) -> Result<Kit, WorkshopError> {
        let settings::Loaded { mut settings, warnings, .. } = settings::load(&places, env)?;
        settings.approval_mode = options.mode.unwrap_or(settings.approval_mode);
        let name =
            options.model.clone().map_or_else(|| self.providers.choose(&settings, env), Ok)?;

        let mut provider_env = env.clone();
        if let Some(recorded) = options.gateway.as_ref().filter(|recorded| recorded.base.is_some())
        {
            let present = gateway(&recorded.provider, env);
            if present == *recorded {
                provider_env.set("QCR_PROVIDER", &recorded.provider);
            } else if present.base.is_none() && recorded.provider == name.provider {
                return Err(WorkshopError::GatewayGone(name.provider));
            }
        }
        let model = self.providers.model(&name, &settings, &provider_env)?;
        let fallback = settings.model.fallback.as_deref().map(|fallback| {
            let (provider, model) = self.split_model(fallback, &settings);
            ModelName {
                provider: provider.unwrap_or(&name.provider).into(),
                model: model.unwrap_or(fallback).into(),
            }
        });

        let env = Arc::new(child_env(&places, env, &settings));
        let settings = Arc::new(settings);
        Ok(Kit {
            models: self.models(name, settings.clone(), provider_env),
            observers: self.observers.clone(),
            listeners: self.listeners.clone(),
            tools: self.tools.of_session(&settings, options),
            places: Arc::new(places),
            settings,
            warnings,
            env,
            model,
            fallback,
        })
    }

    fn models(&self, own: ModelName, settings: Arc<Settings>, env: Env) -> Models {
        let providers = self.providers.clone();
        Arc::new(move |provider, model| {
            let mut chosen = Settings::clone(&settings);
            chosen.choose_model(Some(&own.provider), Some(&own.model));
            chosen.choose_model(provider, model);
            let opened = providers
                .choose(&chosen, &env)
                .and_then(|name| providers.model(&name, &settings, &env));
            opened.map_err(|error| ToolError::Failed(error.to_string()))
        })
    }

    /// The part of `env` that may go into the database.
    pub fn storable(&self, env: &Env) -> Env {
        let env = &env.filtered(|name| ![TRUST_VARIABLE, MCP_VARIABLE].contains(&name));
        // A broken file fails the turn, and until then the built-in list is the safe choice.
        let settings =
            settings::load_user(&self.qcr_home.join("settings.json")).unwrap_or_default();
        let keys = qcr_providers::key_variables(&settings);
        let mut stored = env
            .storable(&settings.env.persist)
            .filtered(|name| !keys.iter().any(|key| key == name));
        let lost = env
            .iter()
            .map(|(name, _)| name)
            .filter(|name| stored.get(name).is_none() && env.get(name).is_some());
        let lost =
            env.get(NOT_STORED).map_or_else(|| lost.collect::<Vec<_>>().join(" "), String::from);
        stored.set(NOT_STORED, &lost);
        stored
    }

    /// The variable that gave this model its key or URL, if `env` came from the database without it.
    /// A request made anyway would fail, or go to the provider's public host.
    pub fn lost_variable(&self, kit: &Kit, env: &Env) -> Option<String> {
        let lost = env.get(NOT_STORED)?;
        let wanted = self.providers.variables(&kit.model.name().provider, &kit.settings);
        wanted.into_iter().find(|name| lost.split(' ').any(|lost| lost == name))
    }

    /// "anthropic:claude" names a provider too, but "qwen3:8b" is only a model.
    fn split_model<'a>(
        &self,
        name: &'a str,
        settings: &Settings,
    ) -> (Option<&'a str>, Option<&'a str>) {
        match name.split_once(':') {
            Some((provider, model)) if self.providers.exists(provider, settings) => {
                (Some(provider), Some(model).filter(|model| !model.is_empty()))
            }
            _ => (None, Some(name)),
        }
    }
}

/// What child processes get of `env`: no provider key, unless a setting lists it.
pub fn child_env(places: &Places, env: &Env, settings: &Settings) -> Env {
    let mut withheld = qcr_providers::key_variables(settings);
    withheld.retain(|key| !settings.env.pass_keys.contains(key));
    withheld.extend([TRUST_VARIABLE, MCP_VARIABLE].map(String::from));
    let mut env = env.filtered(|name| !withheld.iter().any(|key| key == name));
    plugins::discover(places, settings).extend_path(&mut env);
    env
}

/// Ties this shell's `QCR_API_BASE`, if it has one, to the provider that was chosen in it.
pub fn gateway(provider: &str, env: &Env) -> Gateway {
    let own = env.get("OPENAI_API_BASE").filter(|_| provider.starts_with("openai"));
    let base = env.get("QCR_API_BASE").or(own).map(|url| Stamp::of(url.as_bytes()));
    Gateway { provider: provider.into(), base }
}

pub fn observe(kit: &Kit) -> Situation {
    let zone = kit.env.time_zone();
    Situation {
        date: jiff::Timestamp::now().to_zoned_datetime(zone).date().to_string(),
        branch: branch(&kit.places.project),
        mode: kit.settings.approval_mode,
        window: kit.model.window(),
    }
}

/// The current branch, which may have no commit yet, or the start of a detached commit's id.
pub fn branch(project: &Path) -> Option<String> {
    let repository = git2::Repository::open(project).ok()?;
    let head = repository.find_reference("HEAD").ok()?;
    match head.symbolic_target().ok()? {
        Some(name) => Some(name.trim_start_matches("refs/heads/").into()),
        None => head.target().map(|commit| format!("{commit:.8}")),
    }
}

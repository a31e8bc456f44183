//! `DoctorService`. Nothing else needs its checks, so they are made in the API's own terms.

use std::sync::Arc;
use std::time::Duration;

use qcr_core::env::Env;
use qcr_core::message::ModelName;
use qcr_core::paths::Places;
use qcr_core::settings::{self, Loaded, Settings};
use qcr_core::text::{nearest, one_line};
use qcr_extensions::catalogue::Catalogue;
use qcr_extensions::entry::Kind;
use qcr_proto::v1::CheckStatus::{Ok as Fine, Problem, Warning};
use qcr_proto::v1::doctor_service_server::DoctorService;
use qcr_proto::v1::{self, Check, CheckStatus};
use qcr_providers::{KeySource, ModelList, Providers};
use qcr_store::{Filter, Store};
use tonic::{Request, Response, Status};

use super::settings::caller;
use super::status::{Reply, from_person};
use crate::sessions::Sessions;

const ANSWER_LIMIT: Duration = Duration::from_secs(10);
const MAX_DAMAGED_SHOWN: u32 = 10;
/// These list something other than the names that they answer to.
const LOOSELY_LISTED: &[&str] = &["azure", "llama-cpp"];

pub struct Service(pub Arc<Sessions>);

#[tonic::async_trait]
impl DoctorService for Service {
    async fn diagnose(&self, request: Request<v1::DiagnoseRequest>) -> Reply<v1::DiagnoseResponse> {
        // It sends a key to a URL that the caller's environment picks.
        let v1::DiagnoseRequest { directory, environment, skip_database } = from_person(request)?;
        let (places, env) = caller(&self.0, &directory, environment)?;
        let mut checks = match settings::load(&places, &env) {
            Ok(loaded) => self.with_settings(&places, &env, loaded).await,
            Err(error) => vec![check("settings", Problem, error)],
        };
        checks.push(shell(&env));
        if !skip_database {
            let store = self.0.store().clone();
            let checked = tokio::task::spawn_blocking(move || database(&store)).await;
            checks.extend(checked.map_err(|error| Status::internal(error.to_string()))?);
        }
        Ok(Response::new(v1::DiagnoseResponse { checks }))
    }
}

impl Service {
    async fn with_settings(&self, places: &Places, env: &Env, loaded: Loaded) -> Vec<Check> {
        let (settings, mut checks) = (&loaded.settings, Vec::new());
        checks.extend(loaded.warnings.iter().map(|warning| check("settings", Warning, warning)));
        if checks.is_empty() {
            let mut files = vec![places.user_settings(), places.project_settings()];
            files.dedup();
            let files: Vec<_> = files
                .iter()
                .filter(|file| file.exists())
                .map(|file| file.to_string_lossy())
                .collect();
            let found = if files.is_empty() {
                "no file, so the defaults apply".into()
            } else {
                files.join(", ")
            };
            checks.push(check("settings", Fine, found));
        }
        let problems = Catalogue::load(places, settings, &Kind::ALL).problems;
        checks.extend(problems.iter().map(|problem| check("extensions", Warning, problem)));
        let (of_provider, of_memorix) = tokio::join!(
            provider(&self.0.workshop().providers, settings, env),
            self.0.memorix().probe(settings, places, env),
        );
        checks.extend(of_provider);
        checks.extend(hooks(places, settings));
        let cx = super::mcp::context(places.clone(), env, settings.clone());
        let servers = self.0.workshop().mcp.faults(&cx).await;
        checks.extend(servers.iter().map(|fault| check("mcp", Warning, fault)));
        checks.extend(of_memorix.map(|probed| match probed {
            Ok(()) => check("memorix", Fine, "it answers"),
            Err(error) => {
                let advice = "turns go on without it; start it, or mend memorix.url";
                check("memorix", Warning, format!("{error} ({advice})"))
            }
        }));
        checks
    }
}

fn check(name: &str, status: CheckStatus, detail: impl ToString) -> Check {
    Check { name: name.into(), status: status.into(), detail: one_line(&detail.to_string(), 1_000) }
}

fn hooks(places: &Places, settings: &Settings) -> Vec<Check> {
    let found = qcr_extensions::hooks::Configured::load(places, settings);
    let loaded = (found.count() > 0).then(|| format!("{} loaded", found.count()));
    let mut checks = Vec::from_iter(loaded.map(|loaded| check("hooks", Fine, loaded)));
    checks.extend(found.problems.iter().map(|problem| check("hooks", Problem, problem)));
    checks.extend(found.unknown_events.iter().map(|event| check("hooks", Warning, event)));
    checks
}

async fn provider(providers: &Providers, settings: &Settings, env: &Env) -> Vec<Check> {
    let chosen = providers
        .choose(settings, env)
        .and_then(|name| Ok((providers.status(settings, env)?, name)));
    let (all, name) = match chosen {
        Ok(chosen) => chosen,
        Err(error) => return vec![check("provider", Problem, error)],
    };
    let Some(status) = all.into_iter().find(|provider| provider.chosen) else { return Vec::new() };
    let place = status.api_base.map(|base| format!(" at {base}")).unwrap_or_default();
    let found = check("provider", Fine, format!("{}{place}", name.provider));
    let key = match (status.problem, status.key) {
        (Some(error), _) if error.needs_key() => return vec![found, check("key", Problem, error)],
        (Some(error), _) => return vec![check("provider", Problem, error)],
        (None, Some(KeySource::Variable(name))) => format!("from {name}"),
        (None, Some(KeySource::Saved(name))) => format!("saved as {name:?}"),
        (None, None) => "none is set, which a server of your own may allow".into(),
    };
    let mut checks = vec![found, check("key", Fine, key)];
    let lists = providers.models(Some(&name.provider), settings, env);
    match tokio::time::timeout(ANSWER_LIMIT, lists).await {
        Ok(Ok(lists)) => checks.extend(lists.iter().flat_map(|list| server(list, &name))),
        Ok(Err(error)) => checks.push(check("server", Problem, error)),
        Err(_) => {
            let detail = format!("no answer in {ANSWER_LIMIT:?}; check the URL and any proxy");
            checks.push(check("server", Problem, detail));
        }
    }
    checks
}

fn server(list: &ModelList, ModelName { provider, model }: &ModelName) -> Vec<Check> {
    if let Some(problem) = list.problem.as_ref().map(ToString::to_string) {
        // Some gateways serve replies but have no list of models.
        return vec![if problem.starts_with(&format!("{provider} answered 404")) {
            check(
                "server",
                Warning,
                format!("it has no list of models, or the URL is wrong: {problem}"),
            )
        } else {
            check("server", Problem, problem)
        }];
    }
    let ids = || list.models.iter().map(|(id, _)| id.as_str());
    let is_meant =
        |id: &str| model == "auto" || id.trim_end_matches(":latest") == model || id == model;
    let verdict = if ids().any(is_meant) {
        check("model", Fine, model)
    } else {
        let near =
            nearest(model, ids()).map(|id| format!(" (the nearest is {id:?})")).unwrap_or_default();
        let is_sure = !LOOSELY_LISTED.contains(&provider.as_str());
        let detail = format!(
            "the server does not list {model:?}{near}; pick one from `qcr models`, or if it is \
             an alias, add it under providers.{provider}.models"
        );
        check("model", if is_sure { Problem } else { Warning }, detail)
    };
    vec![check("server", Fine, "it answers"), verdict]
}

fn shell(env: &Env) -> Check {
    match qcr_exec::find_programs("bash", env.get("PATH").unwrap_or_default()).next() {
        Some(bash) => check("shell", Fine, bash.display()),
        None => check("shell", Warning, "PATH has no bash, so commands run in sh; install bash"),
    }
}

fn database(store: &Store) -> Vec<Check> {
    let filter = Filter { only_damaged: true, ..Filter::default() };
    let found =
        store.faults().and_then(|faults| Ok((faults, store.list(&filter, MAX_DAMAGED_SHOWN)?)));
    let (faults, damaged) = match found {
        Ok(found) => found,
        Err(error) => return vec![check("database", Problem, error)],
    };
    let mut checks = vec![match faults.first() {
        None => check("database", Fine, "sound"),
        Some(fault) => {
            let advice = "`qcr daemon repair` saves all that can still be read";
            check("database", Problem, format!("it is corrupt ({fault}); {advice}"))
        }
    }];
    checks.extend(damaged.rows.iter().map(|row| {
        let (id, fault) = (&row.id, row.fault.as_deref().unwrap_or("it is damaged"));
        let rescue = format!("`qcr session export {id:.8} | qcr session import -` rescues it");
        check("sessions", Warning, format!("{id:.8}: {fault}; {rescue}"))
    }));
    if damaged.next.is_some() {
        checks.push(check("sessions", Warning, "more are damaged; see `qcr session list`"));
    } else if damaged.rows.is_empty() {
        checks.push(check("sessions", Fine, "none is known to be damaged"));
    }
    checks
}

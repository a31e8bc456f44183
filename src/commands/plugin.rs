//! `qcr plugin`.

use clap::{Args, Subcommand};
use qcr_client::{Client, Shell};
use qcr_proto::v1::{
    InstallPluginRequest, ListPluginsRequest, Plugin, RemovePluginRequest, UpdatePluginRequest,
};
use serde_json::{Value, json};

use crate::exit::{Error, Result};
use crate::flags::Listing;
use crate::output::{self, brief, line, note};

const MAX_LINE: usize = 1_000;

#[derive(Subcommand)]
pub enum Command {
    /// Copy a plugin from a folder, a git repository or a marketplace in either
    #[command(alias = "add")]
    Install {
        /// A folder, or a git URL that may end in #BRANCH, #TAG or #COMMIT
        source: String,
        /// Which plugin, if SOURCE is a marketplace
        name: Option<String>,
        #[command(flatten)]
        place: Place,
    },
    /// List plugins and what they hold
    #[command(alias = "ls")]
    List(Listing),
    /// Install a plugin again from where it came
    Update {
        /// Every installed plugin if left out
        name: Option<String>,
        #[command(flatten)]
        place: Place,
    },
    /// Delete a plugin
    #[command(aliases = ["uninstall", "rm", "delete"])]
    Remove {
        /// As `qcr plugin list` shows it
        name: String,
        #[command(flatten)]
        place: Place,
    },
}

#[derive(Args)]
pub struct Place {
    /// In this project's .qcr/plugins, not among your own
    #[arg(long)]
    project: bool,
}

pub async fn run(client: &Client, command: Command) -> Result {
    let Shell { directory, environment } = Shell::current()?;
    let environment = Some(environment);
    let here =
        ListPluginsRequest { directory: directory.clone(), environment: environment.clone() };
    let list = client.call(here, |rpc, q| async move { rpc.plugins().list_plugins(q).await });
    match command {
        Command::Install { source, name, place: Place { project } } => {
            let name = name.unwrap_or_default();
            let request = InstallPluginRequest { directory, environment, source, name, project };
            let done =
                client.call(request, |rpc, q| async move { rpc.plugins().install_plugin(q).await });
            let done = done.await?;
            report("installed", &done.plugin.unwrap_or_default(), &done.problems)
        }
        Command::List(Listing { json }) => {
            let found = list.await?;
            found.problems.iter().for_each(|problem| note(&brief(problem, MAX_LINE)));
            show(&found.plugins, json)
        }
        Command::Update { name, place: Place { project } } => {
            let request =
                UpdatePluginRequest { directory, environment, name: String::new(), project };
            match name {
                Some(name) => update(client, UpdatePluginRequest { name, ..request }).await,
                None => update_all(client, list.await?.plugins, request).await,
            }
        }
        Command::Remove { name, place: Place { project } } => {
            let request = RemovePluginRequest { directory, environment, name, project };
            let done =
                client.call(request, |rpc, q| async move { rpc.plugins().remove_plugin(q).await });
            Ok(line(&format!("removed {}", brief(&done.await?.path, MAX_LINE)))?)
        }
    }
}

async fn update(client: &Client, request: UpdatePluginRequest) -> Result {
    let done =
        client.call(request, |rpc, q| async move { rpc.plugins().update_plugin(q).await }).await?;
    report("updated", &done.plugin.unwrap_or_default(), &done.problems)
}

/// One that fails does not hold the others up.
async fn update_all(
    client: &Client,
    mut plugins: Vec<Plugin>,
    request: UpdatePluginRequest,
) -> Result {
    plugins.retain(|plugin| plugin.project == request.project && !plugin.source.is_empty());
    if plugins.is_empty() {
        note("No plugin here was installed by `qcr plugin install`.");
    }
    let mut failed = Vec::new();
    for Plugin { name, .. } in plugins {
        if let Err(error) =
            update(client, UpdatePluginRequest { name: name.clone(), ..request.clone() }).await
        {
            note(&brief(&format!("{name}: {error}"), MAX_LINE));
            failed.push(name);
        }
    }
    match failed.is_empty() {
        true => Ok(()),
        false => {
            Err(Error::Failed(format!("not updated, and left as before: {}", failed.join(", "))))
        }
    }
}

fn report(verb: &str, plugin: &Plugin, problems: &[String]) -> Result {
    let title = brief(&format!("{} {}", plugin.name, plugin.version), 150);
    line(&format!("{verb} {title}: {}", contents(plugin)))?;
    problems.iter().for_each(|problem| note(&brief(&format!("Left out {problem}"), MAX_LINE)));
    match (plugin.active, plugin.project) {
        (true, _) => {}
        (false, true) => {
            note("It takes effect once you trust the project as it is now: `qcr trust`.")
        }
        (false, false) => note("In this project, the project's plugin of that name is used."),
    }
    Ok(())
}

fn show(plugins: &[Plugin], as_json: bool) -> Result {
    if as_json {
        return Ok(output::json(&plugins.iter().map(to_json).collect())?);
    }
    if plugins.is_empty() {
        note("No plugin is installed. Add one with `qcr plugin install`.");
        return Ok(());
    }
    let row = |plugin: &Plugin| {
        let state = match (plugin.active, plugin.project) {
            (true, _) => "active",
            (false, true) => "untrusted",
            (false, false) => "overridden",
        };
        [
            brief(&plugin.name, 100),
            brief(&plugin.version, 20),
            scope(plugin).into(),
            state.into(),
            contents(plugin),
        ]
    };
    let rows: Vec<_> = plugins.iter().map(row).collect();
    Ok(output::table(["NAME", "VERSION", "SCOPE", "STATE", "HOLDS"], &rows)?)
}

fn scope(plugin: &Plugin) -> &'static str {
    if plugin.project { "project" } else { "user" }
}

fn contents(plugin: &Plugin) -> String {
    let parts = [
        (plugin.commands.len(), "command"),
        (plugin.skills.len(), "skill"),
        (plugin.agents.len(), "agent"),
        (plugin.hooks.len(), "hook"),
        (plugin.mcp_servers.len(), "MCP server"),
    ];
    let counted = parts.iter().filter(|(count, _)| *count > 0);
    let counted = counted
        .map(|(count, what)| format!("{count} {what}{}", if *count == 1 { "" } else { "s" }));
    let text = counted.collect::<Vec<_>>().join(", ");
    if text.is_empty() { "no command, skill, agent, hook or MCP server".into() } else { text }
}

fn to_json(plugin: &Plugin) -> Value {
    json!({
        "name": plugin.name,
        "version": plugin.version,
        "description": plugin.description,
        "scope": scope(plugin),
        "path": plugin.path,
        "source": plugin.source,
        "active": plugin.active,
        "commands": plugin.commands,
        "skills": plugin.skills,
        "agents": plugin.agents,
        "hooks": plugin.hooks,
        "mcp_servers": plugin.mcp_servers,
    })
}

//! `qcr mcp`.

use clap::{Args, Subcommand};
use qcr_client::show::printable;
use qcr_client::{Client, Shell};
use qcr_proto::v1::{
    ListMcpServersRequest, LoginMcpServerRequest, LogoutMcpServerRequest, McpServer,
    McpServerState, UpdateSettingRequest, UpdateSettingResponse,
};
use serde_json::{Map, Value, json};

use crate::exit::{Error, Result};
use crate::flags::Listing;
use crate::output::{self, brief, line, note};

#[derive(Subcommand)]
pub enum Command {
    /// Save a server, in the place of any with its name. Sessions use it from their next turn
    Add(Add),
    /// Take a server out of the settings
    #[command(aliases = ["rm", "delete"])]
    Remove(Entry),
    /// Start the servers that apply here, and show how each is doing
    #[command(alias = "ls")]
    List {
        /// Show them as they are, and start none
        #[arg(long)]
        no_start: bool,
        #[command(flatten)]
        listing: Listing,
    },
    /// Sign in to an HTTP server with your browser
    Login {
        /// As `qcr mcp list` shows it
        name: String,
    },
    /// Forget a server's tokens
    Logout {
        /// As `qcr mcp list` shows it
        name: String,
    },
    /// Print the latest lines that a server wrote to its standard error
    Logs {
        /// As `qcr mcp list` shows it
        name: String,
    },
}

#[derive(Args)]
pub struct Entry {
    /// The server's name, which its tools carry as mcp__NAME__TOOL
    name: String,
    /// Change this project's .qcr/settings.json, not your own file
    #[arg(long)]
    project: bool,
}

#[derive(Args)]
pub struct Add {
    #[command(flatten)]
    entry: Entry,
    /// A variable for the command. '${VAR}' in single quotes keeps a secret out of the file
    #[arg(short, long, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// A header for the URL
    #[arg(short = 'H', long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// Give each session a server of its own
    #[arg(long)]
    per_session: bool,
    /// A URL; or, after --, a command and its arguments
    #[arg(required = true, value_name = "URL | COMMAND")]
    target: Vec<String>,
}

pub async fn run(client: &Client, command: Command) -> Result {
    match command {
        Command::Add(args) => add(client, args).await,
        Command::Remove(entry) => remove(client, entry).await,
        Command::List { no_start, listing } => list(client, !no_start, listing.json).await,
        Command::Login { name } => login(client, name).await,
        Command::Logout { name } => logout(client, name).await,
        Command::Logs { name } => logs(client, name).await,
    }
}

async fn add(client: &Client, Add { entry, env, header, per_session, target }: Add) -> Result {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    if entry.name.is_empty() || !entry.name.chars().all(is_plain) {
        return Err(Error::Usage("a server's name may hold only letters, digits, - and _".into()));
    }
    let is_url = |word: &str| word.starts_with("http://") || word.starts_with("https://");
    let mut server = match target.split_first() {
        Some((url, [])) if is_url(url) && env.is_empty() => {
            json!({"url": url, "headers": pairs(&header, ':', "--header takes 'NAME: VALUE'")?})
        }
        Some((command, args)) if !is_url(command) && header.is_empty() => {
            let env = pairs(&env, '=', "--env takes NAME=VALUE")?;
            json!({"command": command, "args": args, "env": env})
        }
        _ => {
            let usage = "give a URL, with any --header, or a command, with any --env";
            return Err(Error::Usage(usage.into()));
        }
    };
    if per_session {
        server["perSession"] = true.into();
    }
    let saved = update(client, &entry, Some(server.to_string())).await?;
    if entry.project {
        note("qcr: a project's servers run only once it is trusted; see `qcr trust`");
    }
    Ok(line(&format!("saved {} in {}", entry.name, printable(&saved.path)))?)
}

fn pairs(given: &[String], separator: char, usage: &str) -> Result<Map<String, Value>> {
    let pair = |text: &String| match text.split_once(separator) {
        Some((name, value)) if !name.trim().is_empty() => {
            Ok((name.trim().into(), value.trim_start().into()))
        }
        _ => Err(Error::Usage(usage.into())),
    };
    given.iter().map(pair).collect()
}

async fn remove(client: &Client, entry: Entry) -> Result {
    let UpdateSettingResponse { path, changed, .. } = update(client, &entry, None).await?;
    if !changed {
        return Err(Error::Failed(format!(
            "{path} has no server {:?}; `qcr mcp list` shows where each comes from",
            entry.name
        )));
    }
    // Any look at the servers stops those whose entry is gone.
    servers(client, String::new(), false).await?;
    Ok(line(&printable(&format!("removed {} from {path}", entry.name)))?)
}

async fn update(
    client: &Client,
    entry: &Entry,
    value: Option<String>,
) -> Result<UpdateSettingResponse> {
    let Shell { directory, environment } = Shell::current()?;
    let (key, project) = (format!("mcpServers.\"{}\"", entry.name), entry.project);
    let request =
        UpdateSettingRequest { directory, environment: Some(environment), key, value, project };
    Ok(client.call(request, |rpc, q| async move { rpc.settings().update_setting(q).await }).await?)
}

async fn servers(client: &Client, name: String, start: bool) -> Result<Vec<McpServer>> {
    let Shell { directory, environment } = Shell::current()?;
    let request = ListMcpServersRequest {
        directory,
        environment: Some(environment),
        name,
        start,
        ..Default::default()
    };
    let listed =
        client.call(request, |rpc, q| async move { rpc.mcp().list_mcp_servers(q).await }).await?;
    listed.warnings.iter().for_each(|warning| remark(warning));
    Ok(listed.servers)
}

async fn list(client: &Client, start: bool, as_json: bool) -> Result {
    let servers = servers(client, String::new(), start).await?;
    if as_json {
        return Ok(output::json(&servers.iter().map(to_json).collect())?);
    }
    if servers.is_empty() {
        note("No MCP server is set up here. Add one with `qcr mcp add`.");
        return Ok(());
    }
    let row = |server: &McpServer| {
        let (source, target) = (brief(&server.source, 200), brief(&server.target, 60));
        [server.name.clone(), state(server).into(), server.tools.len().to_string(), source, target]
    };
    let rows: Vec<_> = servers.iter().map(row).collect();
    output::table(["NAME", "STATE", "TOOLS", "SOURCE", "TARGET"], &rows)?;
    servers.iter().for_each(|server| remark(&server.problem));
    Ok(())
}

async fn logs(client: &Client, name: String) -> Result {
    for server in servers(client, name, false).await? {
        server.log.iter().try_for_each(|text| line(&printable(text)))?;
        if server.log.is_empty() {
            remark(&format!("{} is {} and has written nothing", server.name, state(&server)));
            remark(&server.problem);
        }
    }
    Ok(())
}

async fn login(client: &Client, name: String) -> Result {
    let Shell { directory, environment } = Shell::current()?;
    let request = LoginMcpServerRequest { directory, environment: Some(environment), name };
    let mut steps = client
        .call(request.clone(), |rpc, q| async move { rpc.mcp().login_mcp_server(q).await })
        .await?;
    while let Some(step) = steps.message().await.map_err(qcr_client::Error::from)? {
        note("Open this page in a browser on this machine to sign in:");
        line(&printable(&step.authorization_url))?;
    }
    Ok(line(&format!("signed in to {}", printable(&request.name)))?)
}

async fn logout(client: &Client, name: String) -> Result {
    let Shell { directory, environment } = Shell::current()?;
    let request = LogoutMcpServerRequest { directory, environment: Some(environment), name };
    let done = client
        .call(request.clone(), |rpc, q| async move { rpc.mcp().logout_mcp_server(q).await })
        .await?;
    let what = if done.was_signed_in { "signed out of" } else { "was not signed in to" };
    Ok(line(&format!("{what} {}", printable(&request.name)))?)
}

fn remark(text: &str) {
    if !text.is_empty() {
        note(&format!("qcr: {}", printable(text)));
    }
}

fn state(server: &McpServer) -> &'static str {
    match server.state() {
        McpServerState::Stopped => "stopped",
        McpServerState::Starting => "starting",
        McpServerState::Ready => "ready",
        McpServerState::Failed => "failed",
        McpServerState::NeedsLogin => "needs-login",
        McpServerState::Disabled => "disabled",
        McpServerState::Unspecified => "unknown",
    }
}

fn to_json(server: &McpServer) -> Value {
    json!({
        "name": server.name,
        "state": state(server),
        "source": server.source,
        "target": server.target,
        "problem": server.problem,
        "protocol_version": server.protocol_version,
        "tools": server.tools,
        "prompts": server.prompts,
        "log": server.log,
    })
}

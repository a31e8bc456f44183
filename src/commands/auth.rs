//! `qcr auth`.

use std::io::{self, IsTerminal, Read};

use clap::{Args, Subcommand};
use qcr_client::show::printable;
use qcr_client::{Client, Shell};
use qcr_proto::v1::login_response::Step;
use qcr_proto::v1::{
    AuthMethod, KeySource, ListProvidersRequest, ListProvidersResponse, LoginRequest,
    LogoutRequest, Provider, SaveKeyRequest,
};
use serde_json::{Value, json};

use crate::exit::{Error, Result};
use crate::flags::Listing;
use crate::input::{ask, unreadable};
use crate::output::{self, brief, line, note};

/// More than any key, so that the daemon refuses a wrong file and never saves the start of it.
const MAX_PIPED_BYTES: u64 = 64 << 10;

#[derive(Subcommand)]
pub enum Command {
    /// Save a key, or sign in with a device code. The key is asked for, or read from a pipe
    Login(Login),
    /// Forget a saved key or sign-in
    Logout {
        /// The provider, as `qcr auth status` lists it
        provider: String,
        /// The name that the key was saved under
        #[arg(long)]
        name: Option<String>,
    },
    /// List the providers, and where their keys come from
    Status(Listing),
}

#[derive(Args)]
pub struct Login {
    /// The provider, as `qcr auth status` lists it [default: ask]
    provider: Option<String>,
    /// Save it under a name, which a project picks with the model.key setting
    #[arg(long)]
    name: Option<String>,
    /// The URL that the key belongs to, if not the provider's usual one
    #[arg(long, value_name = "URL")]
    api_base: Option<String>,
    /// Ask for a key or token even if the provider has a sign-in, or needs none
    #[arg(long)]
    key: bool,
}

pub async fn run(client: &Client, command: Command) -> Result {
    match command {
        Command::Login(args) => login(client, args).await,
        Command::Logout { provider, name } => logout(client, provider, name).await,
        Command::Status(listing) => status(client, listing.json).await,
    }
}

async fn providers(client: &Client) -> Result<ListProvidersResponse> {
    let Shell { directory, environment } = Shell::current()?;
    let request = ListProvidersRequest { directory, environment: Some(environment) };
    Ok(client
        .call(request, |rpc, request| async move { rpc.providers().list_providers(request).await })
        .await?)
}

async fn login(client: &Client, args: Login) -> Result {
    let all = providers(client).await?.providers;
    let id = args.provider.map_or_else(|| pick(&all), Ok)?;
    let mut provider = find(&all, &id)?;
    if provider.needs_client_id && !provider.alternative.is_empty() && !args.key {
        provider = offer_alternative(&all, provider)?;
    }
    if !provider.notice.is_empty() {
        note(&printable(&provider.notice));
    }
    let name = args.name.unwrap_or_default();
    if provider.auth_method() == AuthMethod::Device && !args.key {
        if args.api_base.is_some() {
            return Err(Error::Usage(
                "--api-base goes with a key; add --key, or set the provider's api_base".into(),
            ));
        }
        sign_in(client, provider, &name).await?;
    } else {
        let api_base = match args.api_base {
            None if provider.api_base.is_empty() => {
                ask("Base URL: ", "give the provider's URL with --api-base")?
            }
            given => given.unwrap_or_default(),
        };
        let needs_key = args.key || provider.auth_method() != AuthMethod::None;
        let key = if needs_key { read_key(provider)? } else { String::new() };
        let Shell { directory, environment } = Shell::current()?;
        let (provider, name, environment) = (provider.id.clone(), name.clone(), Some(environment));
        let request = SaveKeyRequest { directory, environment, provider, key, name, api_base };
        client
            .call(request, |rpc, request| async move { rpc.providers().save_key(request).await })
            .await?;
    }
    let advice = advice(&providers(client).await?, &provider.id, &name)?;
    Ok(line(&printable(&format!("{} is set up. {advice}", provider.title)))?)
}

fn find<'a>(all: &'a [Provider], id: &str) -> Result<&'a Provider> {
    all.iter().find(|provider| provider.id == id).ok_or_else(|| {
        let ids: Vec<_> = all.iter().map(|provider| provider.id.as_str()).collect();
        Error::Failed(format!(
            "unknown provider {:?}; use one of {}",
            brief(id, 20),
            ids.join(", ")
        ))
    })
}

fn pick(all: &[Provider]) -> Result<String> {
    let item = |(index, provider): (usize, &Provider)| {
        format!("{:>3}  {}\n", index + 1, brief(&provider.title, 60))
    };
    let menu: String = all.iter().enumerate().map(item).collect();
    let answer =
        ask(&format!("{menu}Provider: "), "name a provider, as in `qcr auth login openai`")?;
    let numbered = answer.parse::<usize>().ok().and_then(|number| all.get(number.checked_sub(1)?));
    Ok(numbered.map_or(answer, |provider| provider.id.clone()))
}

fn offer_alternative<'a>(all: &'a [Provider], ended: &Provider) -> Result<&'a Provider> {
    let other = find(all, &ended.alternative)?;
    let question = format!("{}\nSave a key for {} instead? [Y/n] ", ended.notice, other.title);
    if io::stdin().is_terminal()
        && matches!(ask(&question, "")?.to_lowercase().as_str(), "" | "y" | "yes")
    {
        return Ok(other);
    }
    Err(Error::Failed(format!("{} Save one with `qcr auth login {}`", ended.notice, other.id)))
}

fn read_key(provider: &Provider) -> Result<String> {
    let key = if io::stdin().is_terminal() {
        rpassword::prompt_password(format!("Key for {} (not shown): ", printable(&provider.title)))
    } else {
        io::read_to_string(io::stdin().take(MAX_PIPED_BYTES))
    };
    match key.map_err(unreadable)? {
        key if key.trim().is_empty() => Err(Error::Failed(
            "no key was given, so nothing was saved; type one, or pipe it in".into(),
        )),
        key => Ok(key),
    }
}

async fn sign_in(client: &Client, provider: &Provider, name: &str) -> Result {
    let Shell { directory, environment } = Shell::current()?;
    let request = LoginRequest {
        directory,
        environment: Some(environment),
        provider: provider.id.clone(),
        name: name.into(),
    };
    let mut steps = client
        .call(request, |rpc, request| async move { rpc.providers().login(request).await })
        .await?;
    while let Some(response) = steps.message().await.map_err(qcr_client::Error::from)? {
        match response.step {
            Some(Step::Code(code)) => {
                line(&format!(
                    "Open {} and enter the code {}",
                    printable(&code.url),
                    brief(&code.user_code, 40)
                ))?;
            }
            Some(Step::Done(_)) => return Ok(()),
            None => {}
        }
    }
    Err(Error::Failed("the daemon stopped before the sign-in ended; run it again".into()))
}

/// What still stands between a key that was just saved and its use.
fn advice(now: &ListProvidersResponse, id: &str, name: &str) -> Result<String> {
    let provider = find(&now.providers, id)?;
    Ok(if !["", "default", &provider.key_name].contains(&name) {
        format!("To use this key, set model.key to {name:?} in a project's settings.")
    } else if provider.key_source() == KeySource::Environment {
        format!("{} is used in its place while that is set.", provider.key_variable)
    } else if now.chosen != id {
        format!("To use it, pass `--provider {id}` or set model.provider.")
    } else if provider.default_model.is_empty() {
        "Name a model with --model or model.model_id.".into()
    } else {
        "New sessions will use it.".into()
    })
}

async fn logout(client: &Client, provider: String, name: Option<String>) -> Result {
    let done = format!("Forgot the saved key for {}.", printable(&provider));
    let request = LogoutRequest { provider, name: name.unwrap_or_default() };
    client
        .call(request, |rpc, request| async move { rpc.providers().logout(request).await })
        .await?;
    Ok(line(&done)?)
}

async fn status(client: &Client, as_json: bool) -> Result {
    let ListProvidersResponse { providers, chosen } = providers(client).await?;
    if as_json {
        return Ok(output::json(
            &providers.iter().map(|provider| to_json(provider, &chosen)).collect(),
        )?);
    }
    let row = |provider: &Provider| {
        let key = match provider.key_source() {
            KeySource::Environment => format!("${}", provider.key_variable),
            _ if provider.auth_method() == AuthMethod::None && provider.key_name.is_empty() => {
                "not needed".into()
            }
            KeySource::Saved => format!("saved: {}", provider.key_name),
            KeySource::Unspecified => "none".into(),
        };
        let mark = if provider.id == chosen { " *" } else { "" };
        [
            format!("{}{mark}", provider.id),
            key,
            provider.saved_keys.join(", "),
            provider.api_base.clone(),
        ]
        .map(|cell| brief(&cell, 80))
    };
    output::table(
        ["PROVIDER", "KEY IN USE", "SAVED KEYS", "URL"],
        &providers.iter().map(row).collect::<Vec<_>>(),
    )?;
    let summary = match providers.iter().find(|provider| provider.id == chosen) {
        None => "No provider is set up; run `qcr auth login`.".into(),
        Some(provider) if provider.problem.is_empty() => "* New sessions use this one.".into(),
        Some(provider) => format!("* New sessions would use this one, but: {}", provider.problem),
    };
    Ok(line(&format!("\n{}", printable(&summary)))?)
}

fn to_json(provider: &Provider, chosen: &str) -> Value {
    let given = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
    let source = match provider.key_source() {
        KeySource::Environment => Some("environment"),
        KeySource::Saved => Some("saved"),
        KeySource::Unspecified => None,
    };
    json!({
        "id": provider.id,
        "title": provider.title,
        "chosen": provider.id == chosen,
        "key_source": source,
        "key_variable": given(&provider.key_variable),
        "key_name": given(&provider.key_name),
        "saved_keys": provider.saved_keys,
        "api_base": given(&provider.api_base),
        "default_model": given(&provider.default_model),
        "problem": given(&provider.problem),
    })
}

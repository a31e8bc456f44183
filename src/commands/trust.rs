//! `qcr trust`.

use clap::{Args, Subcommand};
use qcr_client::{Client, Shell};
use qcr_proto::v1::{
    self, DeleteSavedRuleRequest, GetTrustRequest, GrantTrustRequest, ListSavedRulesRequest,
    RevokeTrustRequest, TrustItem, TrustState,
};
use serde_json::{Value, json};

use crate::exit::Result;
use crate::flags::Listing;
use crate::input::agrees;
use crate::output::{self, line, on_one_line};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Trust {
    #[command(subcommand)]
    command: Option<Command>,
    /// Trust without asking
    #[arg(short, long)]
    yes: bool,
    /// Take trust back
    #[arg(long, conflicts_with = "yes")]
    revoke: bool,
    /// Print JSON, and ask nothing
    #[arg(long)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// List the rules that "always" has saved for this project
    Rules(Listing),
    /// Remove a saved rule
    Forget {
        /// As `qcr trust rules` shows it
        rule: String,
    },
}

pub async fn run(client: &Client, args: Trust) -> Result {
    let Shell { directory, environment } = Shell::current()?;
    match args.command {
        Some(Command::Rules(listing)) => return rules(client, directory, listing.json).await,
        Some(Command::Forget { rule }) => return forget(client, directory, rule).await,
        None if args.revoke => return revoke(client, directory, args.json).await,
        None => {}
    }
    let request = GetTrustRequest { directory: directory.clone(), environment: Some(environment) };
    let found = client.call(request, |rpc, q| async move { rpc.trust().get_trust(q).await });
    let mut trust = found.await?.trust.unwrap_or_default();
    if !args.json {
        line(&describe(&trust))?;
    }
    if trust.state() != TrustState::Trusted
        && (args.yes || !args.json && agrees("Trust this project?", "trust the project")?)
    {
        let request = GrantTrustRequest { directory, digest: trust.digest };
        let granted =
            client.call(request, |rpc, q| async move { rpc.trust().grant_trust(q).await });
        trust = granted.await?.trust.unwrap_or_default();
        if !args.json {
            line("Trusted. Take it back with `qcr trust --revoke`.")?;
        }
    }
    if args.json {
        output::json(&to_json(&trust))?;
    }
    Ok(())
}

async fn revoke(client: &Client, directory: String, as_json: bool) -> Result {
    let request = RevokeTrustRequest { directory };
    let done =
        client.call(request, |rpc, q| async move { rpc.trust().revoke_trust(q).await }).await?;
    if as_json {
        return Ok(output::json(&json!({"project": done.project, "state": "untrusted"}))?);
    }
    let state = if done.changed { "is no longer trusted" } else { "was not trusted" };
    Ok(line(&format!("{} {state}", on_one_line(&done.project)))?)
}

async fn rules(client: &Client, directory: String, as_json: bool) -> Result {
    let request = ListSavedRulesRequest { directory };
    let saved = client.call(request, |rpc, q| async move { rpc.trust().list_saved_rules(q).await });
    let rules = saved.await?.rules;
    if as_json {
        return Ok(output::json(&json!(rules))?);
    }
    if rules.is_empty() {
        output::note("No rule is saved for this project.");
    }
    Ok(rules.iter().try_for_each(|rule| line(&on_one_line(rule)))?)
}

async fn forget(client: &Client, directory: String, rule: String) -> Result {
    let done = format!("removed {}", on_one_line(&rule));
    let request = DeleteSavedRuleRequest { directory, rule };
    client.call(request, |rpc, q| async move { rpc.trust().delete_saved_rule(q).await }).await?;
    Ok(line(&done)?)
}

/// All that a yes would switch on, with nothing cut short.
fn describe(trust: &v1::Trust) -> String {
    let state = match trust.state() {
        TrustState::Trusted => "is trusted",
        TrustState::ForThisRun => "is trusted only by QCR_TRUST_PROJECT in this shell",
        TrustState::Changed => "has changed since you trusted it",
        TrustState::Untrusted | TrustState::Unspecified => "is not trusted",
    };
    let mut text = format!("{} {state}. With trust:\n", on_one_line(&trust.project));
    for items in trust.items.chunk_by(|a, b| a.file == b.file) {
        text += &format!("- these settings in {} apply:\n", on_one_line(&items[0].file));
        for TrustItem { name, value_json, is_new, .. } in items {
            let mark = if *is_new { "(new) " } else { "" };
            text += &format!("    {mark}{} = {}\n", on_one_line(name), on_one_line(value_json));
        }
    }
    text + "- language servers and formatters load the project's configuration, which can run its code"
}

fn to_json(trust: &v1::Trust) -> Value {
    let item = |item: &TrustItem| {
        let value =
            serde_json::from_str(&item.value_json).unwrap_or_else(|_| json!(item.value_json));
        json!({"file": item.file, "name": item.name, "value": value, "new": item.is_new})
    };
    json!({
        "project": trust.project,
        "state": trust.state().as_str_name().trim_start_matches("TRUST_STATE_").to_lowercase(),
        "needs_decision": trust.needs_decision,
        "items": trust.items.iter().map(item).collect::<Vec<_>>(),
    })
}

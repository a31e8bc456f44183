//! `qcr config`.

use clap::{Args, Subcommand};
use qcr_client::show::printable;
use qcr_client::{Client, Shell};
use qcr_proto::v1::{
    GetSettingRequest, GetSettingsSchemaRequest, ListSettingsRequest, Setting, SettingSource,
    UpdateSettingRequest,
};
use serde_json::{Value, json};

use crate::exit::{Error, Result};
use crate::flags::Listing;
use crate::output::{self, brief, line, note, table};

#[derive(Subcommand)]
pub enum Command {
    /// Print the value that applies here; nothing if it has none
    Get {
        /// A setting such as model.model_id, or a section such as model
        key: String,
        #[command(flatten)]
        listing: Listing,
    },
    /// Save a setting. Sessions use it from their next turn
    Set {
        #[command(flatten)]
        target: Target,
        /// Text as it is, anything else as JSON. "default" unsets
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Take a setting out of the file
    Unset(Target),
    /// List the settings that apply here, and where each comes from
    List(Listing),
    /// Print the JSON Schema of a settings file
    Schema,
}

#[derive(Args)]
pub struct Target {
    /// A setting such as model.model_id
    key: String,
    /// Change this project's .qcr/settings.json, not your own file
    #[arg(long)]
    project: bool,
}

pub async fn run(client: &Client, command: Command) -> Result {
    match command {
        Command::Get { key, listing } => get(client, key, listing.json).await,
        Command::Set { target, value } => update(client, target, Some(value)).await,
        Command::Unset(target) => update(client, target, None).await,
        Command::List(listing) => list(client, listing.json).await,
        Command::Schema => {
            let schema = client.call(GetSettingsSchemaRequest {}, |rpc, q| async move {
                rpc.settings().get_settings_schema(q).await
            });
            Ok(line(&schema.await?.schema_json)?)
        }
    }
}

async fn get(client: &Client, key: String, as_json: bool) -> Result {
    let Shell { directory, environment } = Shell::current()?;
    let request = GetSettingRequest { directory, environment: Some(environment), key };
    let found =
        client.call(request, |rpc, q| async move { rpc.settings().get_setting(q).await }).await?;
    warn(&found.warnings);
    let setting = found.setting.unwrap_or_default();
    match value(&setting) {
        _ if as_json => output::json(&to_json(&setting))?,
        Value::Null => {}
        _ => line(&printable(&plain(&setting)))?,
    }
    Ok(())
}

async fn list(client: &Client, as_json: bool) -> Result {
    let Shell { directory, environment } = Shell::current()?;
    let request = ListSettingsRequest { directory, environment: Some(environment) };
    let found =
        client.call(request, |rpc, q| async move { rpc.settings().list_settings(q).await }).await?;
    warn(&found.warnings);
    if as_json {
        return Ok(output::json(&found.settings.iter().map(to_json).collect())?);
    }
    let row = |setting: &Setting| {
        let from = match setting.source() {
            SettingSource::Environment => brief(&setting.origin, 40),
            _ => source_name(setting),
        };
        [brief(&setting.key, 80), from, brief(&plain(setting), 60)]
    };
    Ok(table(["KEY", "FROM", "VALUE"], &found.settings.iter().map(row).collect::<Vec<_>>())?)
}

async fn update(client: &Client, Target { key, project }: Target, value: Option<String>) -> Result {
    let Shell { directory, environment } = Shell::current()?;
    let (name, unsets) =
        (brief(&key, 80), value.as_deref().is_none_or(|text| text.trim() == "default"));
    let value = value.map(|text| crate::flags::budget::setting(&key, text)).transpose();
    let value = value.map_err(|problem| Error::Failed(format!("{name}: {problem}")))?;
    let request =
        UpdateSettingRequest { directory, environment: Some(environment), key, value, project };
    let done = client
        .call(request, |rpc, q| async move { rpc.settings().update_setting(q).await })
        .await?;
    let path = printable(&done.path);
    line(&match (unsets, done.changed) {
        (false, _) => format!("saved {name} in {path}"),
        (true, true) => format!("removed {name} from {path}"),
        (true, false) => format!("{name} is not set in {path}"),
    })?;
    warn(&done.warnings);
    let edited = if project { SettingSource::Project } else { SettingSource::User };
    if let Some(setting) = done.setting.filter(|setting| setting.source() > edited) {
        let (origin, value) = (printable(&setting.origin), brief(&plain(&setting), 60));
        note(&format!("qcr: {origin} overrides it here, with: {value}"));
    }
    Ok(())
}

fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| note(&format!("qcr: {}", printable(warning))));
}

fn value(setting: &Setting) -> Value {
    serde_json::from_str(&setting.value_json).unwrap_or_else(|_| setting.value_json.as_str().into())
}

/// The value as `qcr config set` takes it.
fn plain(setting: &Setting) -> String {
    match value(setting) {
        Value::Null => "(unset)".into(),
        Value::String(text) => text,
        other => other.to_string(),
    }
}

fn source_name(setting: &Setting) -> String {
    setting.source().as_str_name().trim_start_matches("SETTING_SOURCE_").to_lowercase()
}

fn to_json(setting: &Setting) -> Value {
    json!({
        "key": setting.key,
        "value": value(setting),
        "source": source_name(setting),
        "origin": Some(&setting.origin).filter(|origin| !origin.is_empty()),
        "description": setting.description,
    })
}

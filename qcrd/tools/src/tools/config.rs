use qcr_core::gate::Effect;
use qcr_core::message::ModelName;
use qcr_core::settings::{self, Explained, Key, Setting, SettingsError, Source};
use qcr_core::text::one_line;
use qcr_core::tool::{Configure, Context, Intent, Output, Tool, ToolError, blocking};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

pub struct Config;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    action: Action,
    /// e.g. model.model_id
    key: Option<String>,
    /// "default" unsets
    #[schemars(with = "Option<String>")]
    value: Option<Value>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Get,
    Set,
    List,
}

impl Args {
    fn key(&self) -> Result<Key, ToolError> {
        let missing = || ToolError::Arguments("`key` is needed to get or set".into());
        let key = Key::parse(self.key.as_deref().ok_or_else(missing)?).map_err(failure)?;
        key.check().map(|()| key).map_err(failure)
    }

    /// Models send numbers and lists as they are, too.
    fn value(&self) -> Result<String, ToolError> {
        match &self.value {
            Some(Value::String(text)) => Ok(text.clone()),
            Some(other) => Ok(other.to_string()),
            None => Err(ToolError::Arguments("`value` is needed to set".into())),
        }
    }
}

impl Tool for Config {
    type Args = Args;
    const NAME: &'static str = "Config";
    const DESCRIPTION: &'static str = "Read or save qcr's settings, when the user asks.";

    fn intent(&self, args: &Args, cx: &Context) -> Result<Intent, ToolError> {
        Ok(match args.action {
            Action::List => Intent { subject: "list".into(), effects: Vec::new() },
            Action::Get => Intent { subject: format!("get {}", args.key()?), effects: Vec::new() },
            Action::Set => {
                let key = args.key()?;
                // A project may pick among saved keys, but whose account pays is not the model's choice.
                let sensitive = !key.is_harmless()
                    || key.parts() == ["model", "key"]
                    || key.parts() == ["model", "model_id"]
                        && saved_provider(cx)? != own_model(cx)?.provider;
                Intent {
                    subject: format!("set {key} = {}", args.value()?),
                    effects: vec![Effect::Setting { key: key.to_string(), sensitive }],
                }
            }
        })
    }

    /// Tries the value on a scratch file, so that nobody is asked about one that cannot be set.
    async fn preview(&self, args: Args, _: Context) -> Result<String, ToolError> {
        if args.action != Action::Set {
            return Ok(String::new());
        }
        blocking(move || {
            let scratch = tempfile::tempdir().map_err(ToolError::at(&std::env::temp_dir()))?;
            let path = scratch.path().join("settings.json");
            settings::edit(&path, &args.key()?, Some(&args.value()?)).map_err(failure)?;
            Ok(String::new())
        })
        .await
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        blocking(move || match args.action {
            Action::Set => set(&args.key()?, &args.value()?, &cx),
            Action::Get => {
                let setting = explain(&cx)?.get(&args.key()?).map_err(failure)?;
                Ok(Output::text(show(&setting.key, &in_force(&cx)?)))
            }
            Action::List => {
                let values = in_force(&cx)?;
                let line = |setting: &Setting| {
                    format!(
                        "{}  # {}\n",
                        one_line(&show(&setting.key, &values), 300),
                        setting.description
                    )
                };
                Ok(Output::text(explain(&cx)?.list().iter().map(line).collect::<String>()))
            }
        })
        .await
    }
}

fn set(key: &Key, value: &str, cx: &Context) -> Result<Output, ToolError> {
    let (name, path) = (key.to_string(), cx.places.user_settings());
    let chosen = Some(value.trim()).filter(|value| *value != "default");
    let open = |provider, model| (cx.models)(provider, model).map(|model| model.name().clone());
    // Before the file changes: a provider with no key would stop this session and every later one.
    let mut model = match name.as_str() {
        "model.provider" if chosen.is_some() => Some(open(chosen, None)?),
        "model.model_id" if chosen.is_some() => Some(open(None, chosen)?),
        _ => None,
    };
    if let Some(ModelName { provider, .. }) = &model {
        save_provider(provider, cx)?;
    }
    settings::edit(&path, key, Some(value)).map_err(failure)?;

    let saved = settings::load(&cx.places, &cx.env).map_err(failure)?.settings;
    let mode = match name.as_str() {
        "approval_mode" => {
            Some(chosen.and_then(|mode| mode.parse().ok()).unwrap_or(saved.approval_mode))
        }
        _ => None,
    };
    if name == "model" {
        model = Some(open(saved.model.provider.as_deref(), saved.model.model_id.as_deref())?);
    }
    let mut text = format!("Saved {name} in {}.", path.display());
    let setting = explain(cx)?.get(key).map_err(failure)?;
    let above = match setting.source {
        Source::Project(path) if !name.starts_with("permissions") => Some(cx.places.show(&path)),
        Source::Variable(variable) => Some(variable),
        _ => None,
    };
    match (above, name.as_str()) {
        (Some(above), _) if model.is_some() || mode.is_some() => {
            text += &format!(" This session uses it now; in new ones, {above} overrides it.");
        }
        (Some(above), _) => text += &format!(" Here {above} overrides it."),
        (None, "custom_instructions") => text += " Follow it from now on.",
        (None, "max_turns") => text += " It counts from the next turn.",
        (None, "model.provider" | "model.model_id") if model.is_none() => {
            text += " This session keeps its model."
        }
        (None, name) if name.starts_with("daemon") => text += " It counts once qcrd restarts.",
        (None, _) => {}
    }
    Ok(Output { configure: Some(Configure { model, mode }), ..Output::text(text) })
}

/// A model's id means something only at its own provider, so the file never pairs it with another.
fn save_provider(provider: &str, cx: &Context) -> Result<(), ToolError> {
    let path = cx.places.user_settings();
    if saved_provider(cx)? != provider {
        for (key, value) in
            [("model.model_id", None), ("model.key", None), ("model.provider", Some(provider))]
        {
            Key::parse(key).and_then(|key| settings::edit(&path, &key, value)).map_err(failure)?;
        }
    }
    Ok(())
}

/// The provider in the user's file, or else the one that the session found.
fn saved_provider(cx: &Context) -> Result<String, ToolError> {
    let written = settings::load_user(&cx.places.user_settings()).map_err(failure)?.model.provider;
    written.map_or_else(|| own_model(cx).map(|own| own.provider), Ok)
}

fn own_model(cx: &Context) -> Result<ModelName, ToolError> {
    Ok((cx.models)(None, None)?.name().clone())
}

fn explain(cx: &Context) -> Result<Explained, ToolError> {
    Explained::load(&cx.places, &cx.env).map_err(failure)
}

/// The settings as this session has them, which its own model and mode are part of.
fn in_force(cx: &Context) -> Result<Value, ToolError> {
    let ModelName { provider, model } = own_model(cx)?;
    let mut values = json!(*cx.settings);
    values["model"]["provider"] = provider.into();
    values["model"]["model_id"] = model.into();
    Ok(qcr_core::conceal::concealed(values))
}

fn show(key: &Key, values: &Value) -> String {
    match key.parts().iter().fold(values, |node, part| &node[part]) {
        Value::Null => format!("{key} is not set"),
        value => format!("{key} = {value}"),
    }
}

fn failure(error: SettingsError) -> ToolError {
    ToolError::Failed(match error {
        SettingsError::UnknownKey(problem) => format!("{problem} (action \"list\" shows them all)"),
        other => other.to_string(),
    })
}

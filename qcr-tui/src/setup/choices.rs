//! The lists of providers and models.

use qcr_proto::v1::{AuthMethod, KeySource, ModelInfo, Provider, RunningServer};
use rust_i18n::t;

use crate::text::format;
use crate::widgets::{Item, Picker};

#[derive(Clone)]
pub struct ProviderChoice {
    pub provider: Provider,
    pub is_running: bool,
    /// What to offer if its own sign-in is not possible.
    pub alternative: Option<Provider>,
}

#[derive(Clone, PartialEq)]
pub enum ModelChoice {
    Model { provider: String, model: String },
    AddProvider,
}

/// Servers that are running come first.
pub fn providers(providers: &[Provider], servers: &[RunningServer]) -> Picker<ProviderChoice> {
    let item = |provider: &Provider| {
        let server = servers.iter().find(|server| server.provider == provider.id);
        let detail = match (server, provider.key_source(), provider.auth_method()) {
            (Some(server), ..) => t!("setup.running", address = server.api_base),
            (_, KeySource::Environment, _) => {
                t!("setup.has_variable", name = provider.key_variable)
            }
            (_, KeySource::Saved, _) => t!("setup.has_key"),
            (.., AuthMethod::None) => t!("setup.own_server"),
            (.., AuthMethod::Device) if !provider.needs_client_id => t!("setup.sign_in"),
            _ => t!("setup.needs_key"),
        };
        let alternative = providers.iter().find(|other| other.id == provider.alternative).cloned();
        Item::new(
            &provider.title,
            detail,
            ProviderChoice {
                provider: provider.clone(),
                is_running: server.is_some(),
                alternative,
            },
        )
    };
    let mut items: Vec<_> = providers.iter().map(item).collect();
    items.sort_by_key(|item| !item.value.is_running);
    Picker::new(t!("setup.pick_provider"), items)
}

/// Starts at `wanted`, whose provider also serves any name that is typed.
pub fn models(
    models: &[ModelInfo],
    (provider, model): (String, String),
    is_default: bool,
) -> Picker<ModelChoice> {
    let item = |model: &ModelInfo| {
        let price = model
            .price
            .map(|price| t!("setup.price", input = price.input, output = price.output).into());
        let facts = [Some(model.provider.clone()), model.context_window.map(format::tokens), price];
        let choice =
            ModelChoice::Model { provider: model.provider.clone(), model: model.id.clone() };
        Item::new(&model.id, Vec::from_iter(facts.into_iter().flatten()).join(" · "), choice)
    };
    let mut items: Vec<_> = models.iter().map(item).collect();
    items.push(Item::new(t!("setup.add_provider"), "", ModelChoice::AddProvider));
    let wanted = ModelChoice::Model { provider: provider.clone(), model };
    let title = if is_default { t!("setup.pick_default") } else { t!("setup.pick_model") };
    Picker::new(title, items).selecting(|choice| *choice == wanted).or_typed(move |name| {
        let choice = ModelChoice::Model { provider: provider.clone(), model: name.into() };
        Item::new(name, t!("setup.typed_model", provider = provider), choice)
    })
}

/// Whether `model` is also for new sessions.
pub fn reach(model: &str) -> Picker<bool> {
    let items = vec![
        Item::new(t!("setup.this_session"), "", false),
        Item::new(t!("setup.new_sessions"), t!("setup.saved"), true),
    ];
    Picker::new(t!("setup.pick_reach", model = model), items)
}

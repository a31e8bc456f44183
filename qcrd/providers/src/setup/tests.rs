//! Choosing providers, URLs and keys. Nothing here sends a request.

use std::os::unix::fs::PermissionsExt;

use qcr_core::settings::WireFormat;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::{NewKey, Providers, key_variables};

struct World {
    home: TempDir,
    providers: Providers,
    settings: Settings,
    env: Env,
}

impl World {
    fn new(settings: Value, env: &[(&str, &str)]) -> Self {
        let home = TempDir::new().unwrap();
        let (providers, settings) =
            (Providers::new(home.path()), serde_json::from_value(settings).unwrap());
        Self { home, providers, settings, env: env.iter().copied().collect() }
    }

    fn chosen(&self) -> Result<String, SetupError> {
        self.providers.choose(&self.settings, &self.env).map(|name| name.provider)
    }

    /// The URL and the key that a request to `provider` would use.
    fn target(&self, provider: &str) -> Result<String, SetupError> {
        let setup = self.providers.setup(&self.settings, &self.env);
        let (key, base) = setup.resolve(Provider::find(provider, &self.settings)?)?;
        Ok(format!("{} {}", base.url, key.secret()))
    }

    fn format(&self, provider: &str) -> WireFormat {
        let provider = Provider::find(provider, &self.settings).unwrap();
        self.providers
            .endpoint(provider, self.providers.setup(&self.settings, &self.env))
            .unwrap()
            .format
    }

    async fn save(&self, provider: &str, name: Option<&str>, key: &str) -> Result<(), SetupError> {
        self.providers
            .save_key(NewKey { provider, name, key, api_base: None }, &self.settings, &self.env)
            .await
    }
}

#[test]
fn each_built_in_key_variable_picks_its_provider() {
    let settings = Settings::default();
    assert_eq!(Provider::all(&settings).count(), 15);
    for provider in Provider::all(&settings) {
        for variable in provider.key_variables() {
            let world = World::new(json!({"model": {"model_id": "m"}}), &[(variable, "k")]);
            assert_eq!(world.chosen().unwrap(), provider.account());
            assert!(key_variables(&settings).contains(variable));
        }
        if let Some(base) = &provider.entry.settings.api_base {
            assert!(
                provider.expects_key(&base.parse().unwrap()) != provider.entry.local,
                "{}",
                provider.id
            );
        }
    }
}

#[test]
fn a_missing_key_is_told_from_other_faults() {
    let world = World::new(json!({}), &[("GROQ_API_KEY", "two\nlines")]);
    assert!(World::new(json!({}), &[]).chosen().unwrap_err().needs_key());
    let missing = world.target("anthropic").unwrap_err();
    assert!(missing.needs_key() && missing.to_string().contains("ANTHROPIC_API_KEY"));
    for (provider, words) in [
        ("antropic", "did you mean anthropic?"),
        ("groq", "GROQ_API_KEY holds"),
        ("azure", "AZURE_OPENAI_ENDPOINT"),
    ] {
        let error = world.target(provider).unwrap_err();
        assert!(!error.needs_key() && error.to_string().contains(words), "{error}");
    }
}

#[test]
fn a_base_url_gets_no_other_providers_key() {
    let env = [
        ("QCR_API_BASE", "http://gateway.test/v1"),
        ("OPENAI_API_KEY", "o"),
        ("ANTHROPIC_API_KEY", "a"),
    ];
    let world = World::new(json!({}), &env);
    assert_eq!(world.target("openai").unwrap(), "http://gateway.test/v1 o");
    assert_eq!(world.target("anthropic").unwrap(), "https://api.anthropic.com/v1 a");

    let mut world = World::new(json!({"model": {"provider": "anthropic"}}), &env);
    assert_eq!(world.target("anthropic").unwrap(), "http://gateway.test/v1 a");
    assert_eq!(world.target("openai").unwrap(), "https://api.openai.com/v1 o");
    world.env.set("QCR_PROVIDER", "openai");
    assert_eq!(world.target("anthropic").unwrap(), "https://api.anthropic.com/v1 a");
}

#[test]
fn openai_is_responses_only_on_its_own_host() {
    let at = |base| World::new(json!({}), &[("OPENAI_API_KEY", "k"), ("OPENAI_API_BASE", base)]);
    assert_eq!(at("").format("openai"), WireFormat::Responses);
    assert_eq!(at("https://eu.api.openai.com/v1").format("openai"), WireFormat::Responses);
    assert_eq!(at("https://notapi.openai.com/v1").format("openai"), WireFormat::Chat);
    assert_eq!(at("http://gateway.test/v1").format("openai-responses"), WireFormat::Responses);
}

#[test]
fn a_server_of_the_users_own_needs_no_key() {
    let world = World::new(json!({}), &[("QCR_API_BASE", "http://box.test/v1")]);
    assert_eq!(world.target(&world.chosen().unwrap()).unwrap(), "http://box.test/v1 ");
    let own =
        json!({"providers": {"box": {"api_base": "http://box.test/v1", "default_model": "m"}}});
    assert_eq!(World::new(own, &[]).chosen().unwrap(), "box");
}

#[test]
fn azure_gets_its_path() {
    let world = World::new(
        json!({}),
        &[("AZURE_OPENAI_API_KEY", "k"), ("AZURE_OPENAI_ENDPOINT", "https://r.openai.azure.com")],
    );
    assert_eq!(world.target("azure").unwrap(), "https://r.openai.azure.com/openai/v1 k");
    assert!(matches!(world.chosen(), Err(SetupError::NoModel { .. })));
}

#[tokio::test]
async fn a_named_key_comes_before_the_environment_and_has_no_stand_in() {
    let mut world = World::new(json!({}), &[("OPENAI_API_KEY", "exported")]);
    world.save("openai", None, "usual").await.unwrap();
    world.save("groq", Some("work"), " paid\n").await.unwrap();
    assert!(world.target("openai").unwrap().ends_with(" exported"));
    world.settings.model.key = Some("work".into());
    assert_eq!(world.chosen().unwrap(), "groq");
    assert!(world.target("groq").unwrap().ends_with(" paid"));
    assert!(matches!(world.target("openai"), Err(SetupError::NoNamedKey { .. })));
    assert!(world.target("ollama").is_ok());
}

#[tokio::test]
async fn the_key_file_is_private_and_never_replaced_when_broken() {
    let world = World::new(json!({}), &[]);
    assert!(matches!(world.save("groq", None, " ").await, Err(SetupError::EmptyKey { .. })));
    world.save("groq", None, "k").await.unwrap();
    let path = world.home.path().join("credentials.json");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let broken = "{\n\"groq\": \"sk-secret\"}";
    std::fs::write(&path, broken).unwrap();
    let error = world.save("openai", None, "k").await.unwrap_err().to_string();
    assert!(error.contains("credentials.json:2") && !error.contains("sk-secret"), "{error}");
    assert_eq!(std::fs::read_to_string(&path).unwrap(), broken);
}

#[tokio::test]
async fn keys_saved_at_once_all_survive() {
    let world = World::new(json!({}), &[]);
    let names = ["a", "b", "c", "d", "e", "f"];
    futures_util::future::try_join_all(names.map(|name| world.save("groq", Some(name), "k")))
        .await
        .unwrap();
    assert!(KeyFile::new(world.home.path()).read().unwrap()["groq"].keys().eq(names));
}

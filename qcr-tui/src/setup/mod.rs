//! Choosing a provider and a model: the walk-through of a first run, and `/model`.

mod calls;
mod choices;
mod view;

use qcr_proto::v1::login_response::Step as LoginStep;
use qcr_proto::v1::{AuthMethod, DeviceCode, KeySource, Provider, Session, SessionOptions};
use rust_i18n::t;

use self::calls::{Calls, Reply};
use self::choices::{ModelChoice, ProviderChoice};
use crate::daemon::Daemon;
use crate::keys::{Action, Input};
use crate::widgets::{Field, Outcome, Picker};

pub struct Setup {
    calls: Calls,
    step: Step,
    is_first_run: bool,
    /// The provider and model in use.
    current: (String, String),
    /// What the user should know at this step.
    notes: Vec<String>,
    error: Option<String>,
}

enum Step {
    Waiting,
    Provider(Picker<ProviderChoice>),
    Address(Provider, Field),
    /// The provider's `api_base` is set only if the user gave one.
    Key(Provider, Field),
    Login(Provider, Option<DeviceCode>),
    Model(Picker<ModelChoice>),
    /// A provider and a model, and whether they become the default.
    Reach((String, String), Picker<bool>),
}

impl Setup {
    pub fn first_run(daemon: &Daemon) -> Self {
        let mut setup = Self::new(Calls::new(daemon, &daemon.shell.directory));
        setup.is_first_run = true;
        setup.calls.providers();
        setup
    }

    /// Starts at the models of every provider that is set up.
    pub fn models(daemon: &Daemon, session: &Session) -> Self {
        let mut setup = Self::new(Calls::new(daemon, &session.directory));
        setup.current = (session.provider.clone(), session.model.clone());
        setup.calls.models(None);
        setup
    }

    fn new(calls: Calls) -> Self {
        Self {
            calls,
            step: Step::Waiting,
            is_first_run: false,
            current: Default::default(),
            notes: Vec::new(),
            error: None,
        }
    }

    /// Returns false when the user gives up.
    pub fn handle(&mut self, input: &Input) -> bool {
        let dismisses = matches!(input, Input::Action(Action::Dismiss | Action::Interrupt));
        match &mut self.step {
            Step::Waiting | Step::Provider(_) if dismisses => return false,
            Step::Model(_) | Step::Reach(..) if dismisses && !self.is_first_run => return false,
            _ if dismisses => self.restart(),
            Step::Provider(picker) => {
                if let Outcome::Done(choice) = picker.handle(input) {
                    self.choose_provider(choice);
                }
            }
            Step::Address(provider, field) => {
                if let Outcome::Done(api_base) = field.handle(input)
                    && !api_base.is_empty()
                {
                    let provider = Provider { api_base, ..provider.clone() };
                    self.ask_for_key(provider);
                }
            }
            // The step stays until the daemon agrees, so a refused key need not be typed again.
            Step::Key(provider, field) => {
                if let Outcome::Done(key) = field.handle(input) {
                    self.calls.save_key(provider, key);
                }
            }
            Step::Model(picker) => match picker.handle(input) {
                Outcome::Done(ModelChoice::Model { provider, model }) if self.is_first_run => {
                    self.calls.choose(provider, model, true)
                }
                Outcome::Done(ModelChoice::Model { provider, model }) => {
                    let picker = choices::reach(&model);
                    self.go(Step::Reach((provider, model), picker));
                }
                Outcome::Done(ModelChoice::AddProvider) => self.restart(),
                Outcome::Pending | Outcome::Dismissed => {}
            },
            Step::Reach((provider, model), picker) => {
                if let Outcome::Done(is_default) = picker.handle(input) {
                    self.calls.choose(provider.clone(), model.clone(), is_default);
                }
            }
            Step::Waiting | Step::Login(..) => {}
        }
        true
    }

    fn restart(&mut self) {
        self.calls.abandon();
        self.go(Step::Waiting);
        self.calls.providers();
    }

    fn go(&mut self, step: Step) {
        (self.step, self.error) = (step, None);
        self.notes.clear();
    }

    fn choose_provider(
        &mut self,
        ProviderChoice { provider, is_running, alternative }: ProviderChoice,
    ) {
        let notice = Some(provider.notice.clone()).filter(|notice| !notice.is_empty());
        match provider.auth_method() {
            _ if provider.key_source() != KeySource::Unspecified => {
                self.calls.models(Some(provider))
            }
            AuthMethod::None if is_running => {
                self.calls.save_key(&at_usual_address(provider), String::new())
            }
            AuthMethod::Device if !provider.needs_client_id => {
                self.calls.login(&provider.id);
                self.go(Step::Login(provider, None));
            }
            AuthMethod::Device => {
                self.ask_for_key(at_usual_address(alternative.unwrap_or(provider)))
            }
            method if method == AuthMethod::None || provider.api_base.is_empty() => {
                let field = Field::new("https://…").holding(&provider.api_base);
                self.go(Step::Address(provider, field));
            }
            _ => self.ask_for_key(at_usual_address(provider)),
        }
        self.notes = notice.into_iter().collect();
    }

    fn ask_for_key(&mut self, provider: Provider) {
        let is_optional = provider.auth_method() == AuthMethod::None;
        let placeholder =
            if is_optional { t!("setup.key_optional") } else { t!("setup.key_placeholder") };
        self.go(Step::Key(provider, Field::new(placeholder).secret()));
    }

    /// Waits for the daemon. Returns the choice once it is made and saved.
    pub async fn update(&mut self) -> Option<SessionOptions> {
        match self.calls.next().await {
            Ok(Reply::Providers(providers, servers)) => {
                self.go(Step::Provider(choices::providers(&providers, &servers)));
            }
            Ok(Reply::Login(LoginStep::Code(code))) => {
                if let Step::Login(_, shown) = &mut self.step {
                    *shown = Some(code);
                }
            }
            Ok(Reply::Login(LoginStep::Done(_))) => {
                if let Step::Login(provider, _) = &self.step {
                    self.calls.models(Some(provider.clone()));
                }
            }
            Ok(Reply::Models(None, listed))
                if listed.models.is_empty() && self.current.0.is_empty() =>
            {
                self.restart()
            }
            Ok(Reply::Models(provider, listed)) => {
                let wanted = provider
                    .map_or(self.current.clone(), |provider| (provider.id, provider.default_model));
                self.go(Step::Model(choices::models(&listed.models, wanted, self.is_first_run)));
                self.notes = listed.problems;
            }
            Ok(Reply::Chosen(options)) => return Some(options),
            Err(error) => self.error = Some(error.to_string()),
        }
        None
    }
}

fn at_usual_address(provider: Provider) -> Provider {
    Provider { api_base: String::new(), ..provider }
}

//! The three ways out for a notification: the desktop, a command and a webhook.

use std::path::Path;
use std::time::Duration;

use futures_util::future::OptionFuture;
use qcr_core::env::Env;
use qcr_core::settings::NotifySettings;
use qcr_core::text::one_line;
use qcr_exec::{Ending, Script, find_programs};
use qcr_http::{Clients, root_cause};
use reqwest::Url;
use reqwest::header::CONTENT_TYPE;

use super::message::{Message, escape_markup};

const LIMIT: Duration = Duration::from_secs(10);
const KEPT_OUTPUT_BYTES: usize = 1_000;

/// The words come in variables, so they are never read as script.
const NOTIFY_SEND: &str = r#"exec "$QCR_PROGRAM" --app-name=qcr -- "$QCR_TITLE" "$QCR_BODY""#;
const OSASCRIPT: &str = r#"exec "$QCR_PROGRAM" -e 'on run argv' \
    -e 'display notification (item 2 of argv) with title (item 1 of argv)' \
    -e 'end run' -- "$QCR_TITLE" "$QCR_BODY""#;

pub struct Channels<'a> {
    pub settings: NotifySettings,
    pub env: Env,
    /// Not the project's directory, where a user's command could pick up the project's files.
    pub directory: &'a Path,
}

/// None of them quotes the webhook's URL, which is a secret.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("neither notify-send nor osascript is on the PATH")]
    NoDesktop,
    #[error("it took more than {} seconds", LIMIT.as_secs())]
    TimedOut,
    #[error(transparent)]
    Start(#[from] qcr_exec::Error),
    /// What it printed may hold a secret, so that is no part of this message.
    #[error("it {how}")]
    Ended { how: String, output: String },
    #[error("notify.webhook is not an http or https URL")]
    BadUrl,
    #[error("cannot reach the server: {0}")]
    Unreachable(String),
    #[error("the server answered {0}")]
    Refused(reqwest::StatusCode),
}

impl Channels<'_> {
    /// Sends it on each channel that is turned on, side by side, and tells how each went.
    pub async fn send(&self, message: &Message) -> Vec<(&'static str, Result<(), Failure>)> {
        let NotifySettings { desktop, command, webhook } = &self.settings;
        let [command, webhook] = [command, webhook]
            .map(|setting| setting.as_deref().map(str::trim).filter(|text| !text.is_empty()));
        let results = tokio::join!(
            bounded(desktop.then(|| self.show(message))),
            bounded(command.map(|command| self.pipe(command, message))),
            bounded(webhook.map(|url| self.post(url, message))),
        );
        let named = ["desktop", "command", "webhook"].into_iter().zip(<[_; 3]>::from(results));
        named.filter_map(|(name, result)| Some((name, result?))).collect()
    }

    async fn show(&self, message: &Message) -> Result<(), Failure> {
        let find = |name| find_programs(name, self.env.get("PATH").unwrap_or_default()).next();
        // notify-send reads markup and backslash escapes in the body.
        let escaped = escape_markup(&message.body).replace('\\', "\\\\");
        let linux = find("notify-send").map(|program| (program, NOTIFY_SEND, &escaped));
        let found = find("osascript").map(|program| (program, OSASCRIPT, &message.body)).or(linux);
        let (program, line, body) = found.ok_or(Failure::NoDesktop)?;
        let program = program.to_string_lossy();
        self.run(
            line,
            &[("QCR_PROGRAM", &program), ("QCR_TITLE", &message.title), ("QCR_BODY", body)],
        )
        .await
    }

    async fn pipe(&self, command: &str, message: &Message) -> Result<(), Failure> {
        let line = format!("printf '%s\\n' \"$QCR_JSON\" | (\n{command}\n)");
        self.run(&line, &[("QCR_JSON", &message.to_json().to_string())]).await
    }

    async fn run(&self, line: &str, variables: &[(&str, &str)]) -> Result<(), Failure> {
        let env = self.env.iter().chain(variables.iter().copied()).collect();
        let mut running = Script { line, cwd: self.directory, env, confinement: None }.start()?;
        let mut said = Vec::new();
        let mut keep =
            |bytes: &[u8]| said.extend(bytes.iter().take(KEPT_OUTPUT_BYTES - said.len()));
        let how = match running.until_gone(&mut keep).await.map_err(qcr_exec::Error::from)? {
            Ending::Exited(0) => return Ok(()),
            Ending::Exited(code) => format!("exited with status {code}"),
            _ => "was killed".into(),
        };
        Err(Failure::Ended { how, output: one_line(&String::from_utf8_lossy(&said), 300) })
    }

    async fn post(&self, url: &str, message: &Message) -> Result<(), Failure> {
        let url = Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or(Failure::BadUrl)?;
        let client = Clients::default().network(&self.env).client(&url).await;
        let client = client.map_err(|error| Failure::Unreachable(error.to_string()))?;
        let request = client.post(url).header(CONTENT_TYPE, "application/json");
        match request.body(message.to_webhook().to_string()).send().await {
            Ok(response) if response.status().is_success() => Ok(()),
            Ok(response) => Err(Failure::Refused(response.status())),
            Err(error) => Err(Failure::Unreachable(root_cause(&error.without_url()).to_string())),
        }
    }
}

async fn bounded(
    work: Option<impl Future<Output = Result<(), Failure>>>,
) -> Option<Result<(), Failure>> {
    let ended = OptionFuture::from(work.map(|work| tokio::time::timeout(LIMIT, work))).await;
    ended.map(|ended| ended.unwrap_or(Err(Failure::TimedOut)))
}

//! The system's service manager, where it runs a home's daemon.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use qcr_proto::Home;
use tokio::process::Command;

/// Longer than the service is given to stop.
const MANAGER_LIMIT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manager {
    Systemd,
    Launchd,
}

/// One home's service, whether or not it is installed.
pub struct Service {
    pub manager: Manager,
    pub name: String,
    directory: PathBuf,
}

#[derive(Debug, thiserror::Error)]
#[error("`{command}` failed: {cause}")]
pub struct ManagerError {
    command: String,
    cause: String,
}

impl Service {
    /// `None` for a user with no home directory.
    pub fn of(home: &Home) -> Option<Self> {
        let user = dirs::home_dir()?;
        let (manager, directory) = if cfg!(target_os = "macos") {
            (Manager::Launchd, user.join("Library/LaunchAgents"))
        } else {
            (Manager::Systemd, dirs::config_dir()?.join("systemd/user"))
        };
        let is_default = user.join(".qcr").canonicalize().is_ok_and(|path| path == home.path());
        let name = if is_default { "qcrd".into() } else { format!("qcrd-{}", home.digest()) };
        Some(Self { manager, name, directory })
    }

    pub fn installed(home: &Home) -> Option<Self> {
        Self::of(home).filter(|service| service.files().iter().all(|file| file.exists()))
    }

    pub fn files(&self) -> Vec<PathBuf> {
        self.units().iter().map(|unit| self.directory.join(unit)).collect()
    }

    /// The names of its files, in the order in which they start.
    pub fn units(&self) -> Vec<String> {
        let endings: &[_] = match self.manager {
            Manager::Systemd => &["socket", "service"],
            Manager::Launchd => &["plist"],
        };
        endings.iter().map(|ending| format!("{}.{ending}", self.name)).collect()
    }

    pub async fn start(&self) -> Result<(), ManagerError> {
        if self.manager == Manager::Systemd {
            return systemctl("start", &self.units()).await.map(drop);
        }
        // A job that is not loaded cannot be kicked, and loading one starts it.
        if ask("launchctl", &["kickstart", &self.launchd_target()]).await.is_err() {
            let file = self.directory.join(&self.units()[0]);
            ask("launchctl", &["bootstrap", &launchd_domain(), &file.to_string_lossy()]).await?;
        }
        Ok(())
    }

    /// Leaves nothing that would start the daemon before the next login, once that has exited.
    pub async fn stop(&self) -> Result<(), ManagerError> {
        match self.manager {
            Manager::Systemd => systemctl("stop", &self.units()).await.map(drop),
            // It starts only a job that has failed.
            Manager::Launchd => Ok(()),
        }
    }

    pub fn launchd_target(&self) -> String {
        format!("{}/{}", launchd_domain(), self.name)
    }
}

fn launchd_domain() -> String {
    format!("gui/{}", rustix::process::geteuid().as_raw())
}

pub async fn systemctl(verb: &str, units: &[String]) -> Result<String, ManagerError> {
    let args = ["--user", verb].into_iter().chain(units.iter().map(String::as_str));
    ask("systemctl", &args.collect::<Vec<_>>()).await
}

/// Runs one of the manager's programs, and returns what it printed.
pub async fn ask(program: &str, args: &[&str]) -> Result<String, ManagerError> {
    let failed = |cause| ManagerError { command: format!("{program} {}", args.join(" ")), cause };
    let mut command = Command::new(program);
    let run = command.args(args).stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(MANAGER_LIMIT, run).await;
    let output = output.map_err(|_| failed("it did not answer".into()))?;
    let output = output.map_err(|error| failed(error.to_string()))?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    match text(&output.stderr) {
        _ if output.status.success() => Ok(text(&output.stdout)),
        complaint if complaint.is_empty() => Err(failed(output.status.to_string())),
        complaint => Err(failed(complaint)),
    }
}

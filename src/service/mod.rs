//! Putting the daemon under systemd or launchd, and taking it out again.

mod units;

use std::path::Path;
use std::{fs, io};

use qcr_client::restart::{self, Departure};
use qcr_client::service::{Manager, ManagerError, Service, ask, systemctl};
use qcr_client::show::printable;
use qcr_client::{Client, daemon_program};
use qcr_proto::Home;
use qcr_proto::v1::RestartRequest;

use crate::exit::{Error, Result};
use crate::output::{line, note};

/// What would keep the daemon from coming back after a logout or a reboot, and what to do about it.
pub async fn warning(home: &Home) -> Option<String> {
    let Some(service) = Service::installed(home) else {
        return Some(
            "nothing starts qcrd after a logout or a reboot; run `qcr daemon install`".into(),
        );
    };
    // A launch agent starts at each login, and there is no more to be had.
    if service.manager == Manager::Launchd {
        return None;
    }
    if systemctl("is-enabled", &service.units()[1..]).await.is_err() {
        return Some(format!(
            "the service {} is not enabled; run `qcr daemon install`",
            service.name
        ));
    }
    let user = rustix::process::geteuid().as_raw().to_string();
    let lingers = ask("loginctl", &["show-user", &user, "--property=Linger", "--value"]).await;
    (!lingers.is_ok_and(|answer| answer == "yes")).then(|| {
        "qcrd runs only while you are logged in; to change that, run `loginctl enable-linger`"
            .into()
    })
}

pub async fn install(client: &Client) -> Result {
    let (home, program) = (client.home(), daemon_program());
    let service = Service::of(home).ok_or(qcr_proto::HomeError::Unknown)?;
    if !program.is_absolute() {
        return Err(Error::Failed("cannot find qcrd; install it beside qcr".into()));
    }
    let socket = home.socket();
    let values = units::Values {
        name: &service.name,
        program: plain(&program)?,
        home: plain(home.path())?,
        socket: plain(&socket)?,
    };
    let was_installed = Service::installed(home).is_some();
    for (path, text) in service.files().iter().zip(units::render(service.manager, &values)) {
        let written = path.parent().map_or(Ok(()), fs::create_dir_all);
        written.and_then(|()| fs::write(path, text)).map_err(at(path))?;
    }
    if let Err(error) = enable(&service).await {
        // Clients would otherwise look to a service that cannot start.
        if !was_installed {
            remove_files(&service)?;
        }
        return Err(Error::Failed(format!(
            "{error}; run this from a login on a system that has user services"
        )));
    }
    for path in service.files() {
        line(&printable(&format!("wrote {}", path.display())))?;
    }
    if matches!(retire(home).await?, Some(Departure::Busy(_))) {
        note(
            "qcr: qcrd is running commands; run this again when they are done, to move it into the service",
        );
    } else {
        // launchd reads a job's file only when it loads it.
        if was_installed && service.manager == Manager::Launchd {
            mention(ask("launchctl", &["bootout", &service.launchd_target()]).await);
        }
        client.rpc().await?;
        line(&format!("qcrd runs as the service {}", service.name))?;
    }
    if let Some(warning) = warning(home).await {
        note(&format!("qcr: {warning}"));
    }
    Ok(())
}

pub async fn uninstall(client: &Client) -> Result {
    let Some(service) = Service::installed(client.home()) else {
        return Ok(line("no service is installed")?);
    };
    // The files go whatever the manager says, since clients cannot start qcrd while they are there.
    let is_systemd = service.manager == Manager::Systemd;
    if is_systemd {
        mention(systemctl("disable", &service.units()).await);
        mention(systemctl("stop", &service.units()[..1]).await);
    }
    remove_files(&service)?;
    let departure = retire(client.home()).await?;
    if is_systemd {
        mention(systemctl("daemon-reload", &[]).await);
    }
    if matches!(departure, Some(Departure::Busy(_))) {
        note("qcr: qcrd is running commands, and leaves the service when it next exits");
    } else if !is_systemd {
        mention(ask("launchctl", &["bootout", &service.launchd_target()]).await);
    }
    if departure == Some(Departure::Gone) {
        client.wake().await?;
    }
    Ok(line(&format!("removed the service {}", service.name))?)
}

async fn enable(service: &Service) -> std::result::Result<(), ManagerError> {
    if service.manager == Manager::Systemd {
        systemctl("daemon-reload", &[]).await?;
        systemctl("enable", &service.units()).await?;
    }
    Ok(())
}

/// Has a daemon that is running exit between steps, for the caller to start the next.
async fn retire(home: &Home) -> Result<Option<Departure>> {
    let Some(daemon) = Client::running(home).await? else { return Ok(None) };
    Ok(Some(restart::restart(daemon, RestartRequest::default()).await?))
}

fn remove_files(service: &Service) -> Result {
    service.files().iter().try_for_each(|path| fs::remove_file(path).map_err(at(path)))
}

fn mention(result: std::result::Result<String, ManagerError>) {
    if let Err(error) = result {
        note(&printable(&format!("qcr: {error}")));
    }
}

fn plain(path: &Path) -> Result<&str> {
    path.to_str().filter(|text| !text.contains(char::is_control)).ok_or_else(|| {
        Error::Failed(format!("a service file cannot hold the path {path:?}; rename it"))
    })
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::Failed(format!("cannot change {}: {error}", path.display()))
}

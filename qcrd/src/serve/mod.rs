//! The HTTP listener, and the doors behind it.
//!
//! [`Serve`] turns it on and off. A request passes `guard` on its way to one of the `routes`, which
//! reach sessions only through the `door`.

mod a2a;
mod agui;
mod closing;
mod door;
mod error;
mod guard;
mod listener;
mod page;
mod refusal;
mod router;
mod routes;
mod saved;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use qcr_core::env::Env;
use qcr_core::gate::Mode;
use qcr_core::id::SessionId;
use tokio::sync::Mutex;

use self::closing::Closing;
use self::door::Door;
pub use self::error::ServeError;
use self::listener::{Answering, Listener, Port};
pub use self::saved::Flags;
use self::saved::{Saved, Token};
use crate::sessions::{Part, SessionError};
use crate::site::Site;

/// The name under which the serving shell's environment lies among those of sessions.
const ENVIRONMENT: &str = "serve";

pub struct Serve {
    site: Site,
    listener: Mutex<Option<Listener>>,
    closing: Closing,
}

/// How the listener stands while it is turned on.
pub struct Status {
    pub url: String,
    pub address: String,
    pub project: PathBuf,
    /// `None` if the settings cannot be read.
    pub mode: Option<Mode>,
    pub web: Option<PathBuf>,
    /// Why it does not listen, or why no turn could start.
    pub problem: Option<String>,
}

impl Serve {
    pub fn new(site: Site) -> Self {
        Self { site, listener: Mutex::default(), closing: Closing::default() }
    }

    /// Goes on serving what the last daemon served.
    pub async fn run(self: Arc<Self>) {
        if let Err(error) = self.resume(&mut *self.listener.lock().await) {
            tracing::warn!("the HTTP listener stays off: {error}");
        }
    }

    /// Serves the project of `directory`, and returns the token. If that project is served already,
    /// callers stay connected and the flags that are not given stay as they were.
    pub async fn start(
        &self,
        directory: PathBuf,
        env: Env,
        flags: Flags,
    ) -> Result<(Status, String), ServeError> {
        let mut listener = self.listener.lock().await;
        let started = self.change(&mut listener, directory, env, flags).await;
        // A change that fails leaves things as they were.
        if let Err(error) = self.resume(&mut listener) {
            tracing::warn!("the HTTP listener stays off: {error}");
        }
        started
    }

    async fn change(
        &self,
        listener: &mut Option<Listener>,
        directory: PathBuf,
        env: Env,
        flags: Flags,
    ) -> Result<(Status, String), ServeError> {
        let new_page = flags.web.clone();
        let mut saved = self.plan(directory, &env, flags)?;
        let door = Door::new(self.site.link.sessions()?, &saved, env.clone(), self.closing.clone());
        door.check()?;

        let (wanted, open) = (saved.address(), listener.as_ref().map(|open| open.port.address));
        let fits = open.is_some_and(|open| {
            open.ip() == wanted.ip() && [0, open.port()].contains(&wanted.port())
        });
        // One port cannot be held on an address and on all addresses at once.
        if let Some(old) = listener.take_if(|old| !fits && old.port.address.port() == wanted.port())
        {
            old.close().await;
        }
        let kept = listener.as_ref().filter(|_| fits).map(|open| open.port.clone());
        let port = kept.map_or_else(|| Port::bind(wanted), Ok)?;
        saved.settings.port = port.address.port();
        if let Some(source) = new_page {
            page::copy(&source, &self.page_copy())?;
        }
        let environments = door.sessions.environments();
        environments.save(&ENVIRONMENT.into(), &env).map_err(ServeError::Environment)?;
        saved.write(&self.file())?;

        if let Some(old) = listener.take_if(|_| !fits) {
            old.close().await;
        }
        let status = describe(&door, &saved);
        self.listen(listener, port, door, &saved);
        Ok((status, saved.token.reveal()))
    }

    /// Returns whether it was on.
    pub async fn stop(&self) -> Result<bool, ServeError> {
        let mut listener = self.listener.lock().await;
        if let Some(open) = listener.take() {
            open.close().await;
        }
        let Some(saved) = self.turned_on()? else { return Ok(false) };
        self.site.link.sessions()?.environments().unsave(&ENVIRONMENT.into());
        Saved { on: false, ..saved }.write(&self.file())?;
        Ok(true)
    }

    /// For a daemon that exits. The next one serves again.
    pub async fn hang_up(&self) {
        if let Some(open) = self.listener.lock().await.take() {
            open.close().await;
        }
    }

    /// Makes a new token, and hangs up on all who came with the old one.
    pub async fn rotate(&self) -> Result<(Status, String), ServeError> {
        let mut listener = self.listener.lock().await;
        let saved = Saved { token: Token::random()?, ..self.turned_on()?.ok_or(ServeError::Off)? };
        let door = self.door(&saved)?;
        saved.write(&self.file())?;
        let port = listener.as_ref().map(|open| open.port.clone());
        if let Some(open) = listener.take() {
            open.close().await;
        }
        let status = describe(&door, &saved);
        let port = port.map_or_else(|| Port::bind(saved.address()), Ok)?;
        self.listen(&mut listener, port, door, &saved);
        Ok((status, saved.token.reveal()))
    }

    /// `None` while it is turned off. If its port was taken at the daemon's start, it tries again.
    pub async fn status(&self) -> Result<Option<Status>, ServeError> {
        let mut listener = self.listener.lock().await;
        let Some(saved) = self.turned_on()? else { return Ok(None) };
        let mut status = describe(&self.door(&saved)?, &saved);
        if let Err(error) = self.resume(&mut listener) {
            status.problem = Some(error.to_string());
        }
        Ok(Some(status))
    }

    fn plan(&self, directory: PathBuf, env: &Env, flags: Flags) -> Result<Saved, ServeError> {
        let sessions = self.site.link.sessions()?;
        let workshop = sessions.workshop();
        let places = workshop.new_places(&SessionId::default(), &directory, env);
        let places = places.map_err(SessionError::from)?;
        let project = places.main_project().to_owned();
        let (token, flags) = match Saved::read(&self.file())? {
            Some(before) if before.project == project && before.on => {
                (before.token, flags.or(before.flags))
            }
            Some(before) if before.project == project => (before.token, flags),
            Some(before) if before.on => return Err(ServeError::OtherProject(before.project)),
            _ => (Token::random()?, flags),
        };
        let mut settings =
            workshop.settings(Some(&places.cwd), env).map_err(SessionError::from)?.serve;
        settings.port = flags.port.unwrap_or(settings.port);
        settings.bind = flags.bind.unwrap_or(settings.bind);
        settings.allowed_hosts.splice(..0, flags.allowed_hosts.iter().flatten().cloned());
        guard::tidy(&mut settings)?;
        let (directory, env) = (places.cwd, workshop.storable(env));
        Ok(Saved { on: true, token, directory, project, env, flags, settings })
    }

    fn resume(&self, listener: &mut Option<Listener>) -> Result<(), ServeError> {
        if let Some(saved) = self.turned_on()?.filter(|_| listener.is_none()) {
            self.listen(listener, Port::bind(saved.address())?, self.door(&saved)?, &saved);
        }
        Ok(())
    }

    fn listen(&self, listener: &mut Option<Listener>, port: Port, door: Door, saved: &Saved) {
        let answering = Answering {
            router: router::router(door, saved, &self.page_copy()),
            stall: Duration::from_secs(saved.settings.stall_seconds.get().into()),
        };
        match listener {
            Some(open) => drop(open.answering.send_replace(answering)),
            None => {
                let (closing, duty) = (self.closing.clone(), self.site.duties.add());
                *listener = Some(Listener::start(port, answering, closing, duty));
            }
        }
    }

    /// After a reboot, it has only the part of the environment that may lie on disk.
    fn door(&self, saved: &Saved) -> Result<Door, SessionError> {
        let sessions = self.site.link.sessions()?;
        let kept = sessions.environments().get(&ENVIRONMENT.into())?;
        let env = if kept.is_whole { Env::clone(&kept.variables) } else { saved.env.clone() };
        Ok(Door::new(sessions, saved, env, self.closing.clone()))
    }

    fn turned_on(&self) -> Result<Option<Saved>, ServeError> {
        Ok(Saved::read(&self.file())?.filter(|saved| saved.on))
    }

    fn file(&self) -> PathBuf {
        self.site.state.path().join("serve.json")
    }

    fn page_copy(&self) -> PathBuf {
        self.site.state.path().join("web")
    }
}

impl Part for Serve {}

fn describe(door: &Door, saved: &Saved) -> Status {
    Status {
        url: saved.url(),
        address: saved.address().to_string(),
        project: saved.project.clone(),
        mode: door.mode().ok(),
        web: saved.flags.web.clone(),
        problem: door.check().err().map(|error| error.to_string()),
    }
}

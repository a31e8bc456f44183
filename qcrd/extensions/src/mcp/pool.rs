//! The servers that run, and which sessions use each.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use qcr_core::id::SessionId;
use qcr_core::tool::Context;
use qcr_http::Clients;

use super::Error;
use super::definition::{self, Definition};
use super::launch::{Endpoint, Launch, Target};
use super::log::Log;
use super::oauth::{SignIn, Tokens};
use super::server::Server;
use super::transport::Dialer;

/// The daemon's MCP servers. Cheap to clone.
#[derive(Clone, Default)]
pub struct Mcp {
    slots: Arc<Mutex<Vec<Slot>>>,
    clients: Clients,
}

struct Slot {
    server: Arc<Server>,
    users: HashSet<SessionId>,
}

impl Mcp {
    /// Stops the servers that no other session has used.
    pub fn release(&self, session: &SessionId) {
        self.slots().retain_mut(|slot| !(slot.users.remove(session) && slot.users.is_empty()));
    }

    /// Begins to sign in to a server.
    pub async fn sign_in(&self, name: &str, cx: &Context) -> Result<SignIn, Error> {
        let (definition, endpoint) = endpoint(name, cx)?;
        // A server's refusal says where to sign in, and for which scopes.
        let server = self.server(&definition, cx)?;
        let refusal = match server.ready().await {
            Err(Error::Unauthorized(challenge)) => challenge,
            _ => server.challenge(),
        };
        let (pool, url) = (self.clone(), endpoint.url.clone());
        let network = self.clients.network(&cx.env);
        let signed_in = Box::new(move || pool.reconnect(&url));
        SignIn::begin(&endpoint, &network, &cx.places.qcr_home, refusal, signed_in).await
    }

    /// Tells whether there were tokens to forget.
    pub fn sign_out(&self, name: &str, cx: &Context) -> Result<bool, Error> {
        let (_, Endpoint { url, .. }) = endpoint(name, cx)?;
        let removed = Tokens::new(&cx.places.qcr_home, &url).remove()?;
        self.reconnect(&url);
        Ok(removed)
    }

    /// The session's definitions as they are now. Servers whose entry has changed or gone stop,
    /// once their calls have ended.
    pub(super) fn definitions(&self, cx: &Context) -> Vec<Definition> {
        let definitions = definition::all(cx);
        self.slots().retain(|slot| {
            let launch = &slot.server.dialer.launch;
            let is_anothers =
                launch.definition.is_from_client() && launch.session.as_ref() != Some(&cx.session);
            is_anothers
                || launch.project != cx.places.project
                || definitions.contains(&launch.definition)
        });
        definitions
    }

    /// The session's server for `definition`, which is started in the background if need be.
    pub(super) fn server(
        &self,
        definition: &Definition,
        cx: &Context,
    ) -> Result<Arc<Server>, Error> {
        let (launch, mut slots) = (Launch::new(definition, cx)?, self.slots());
        // A look from outside any session must not keep a server alive.
        let user = Some(cx.session.clone()).filter(|id| *id != SessionId::default());
        let is_it = |slot: &&mut Slot| slot.server.dialer.launch == launch && slot.server.touch();
        if let Some(slot) = slots.iter_mut().find(is_it) {
            slot.users.extend(user);
            return Ok(slot.server.clone());
        }
        let server = Arc::new(Server::start(Dialer {
            launch,
            env: cx.env.clone(),
            network: self.clients.network(&cx.env),
            qcr_home: cx.places.qcr_home.clone(),
            log: Log::default(),
        }));
        slots.push(Slot { server: server.clone(), users: user.into_iter().collect() });
        Ok(server)
    }

    /// The newest server for `launch`, whichever session it belongs to, unless a client gave it.
    pub(super) fn running(&self, launch: &Launch) -> Option<Arc<Server>> {
        let is_like = |own: &Launch| match own.definition.is_from_client() {
            true => own == launch,
            false => Launch { session: own.session.clone(), ..launch.clone() } == *own,
        };
        let slots = self.slots();
        slots.iter().map(|slot| &slot.server).rfind(|one| is_like(&one.dialer.launch)).cloned()
    }

    /// Its next use starts it anew.
    pub(super) fn forget(&self, server: &Arc<Server>) {
        self.slots().retain(|slot| !Arc::ptr_eq(&slot.server, server));
    }

    fn reconnect(&self, url: &reqwest::Url) {
        self.slots().retain(|slot| {
            !matches!(&slot.server.dialer.launch.target, Target::Endpoint(own) if own.url == *url)
        });
    }

    fn slots(&self) -> MutexGuard<'_, Vec<Slot>> {
        let mut slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
        slots.retain(|slot| !slot.server.is_stopped());
        slots
    }
}

fn endpoint(name: &str, cx: &Context) -> Result<(Definition, Endpoint), Error> {
    let definition = definition::named(name, cx)?;
    match Launch::new(&definition, cx)?.target {
        Target::Endpoint(endpoint) => Ok((definition, endpoint)),
        Target::Program(_) => {
            Err(Error::SignIn("it is a program; give it its key with \"env\" in its entry".into()))
        }
    }
}

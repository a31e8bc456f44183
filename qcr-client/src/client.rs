//! A connection to the daemon that mends itself.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use hyper_util::rt::TokioIo;
use interprocess::local_socket::tokio::Stream;
use qcr_proto::v1::budget_service_client::BudgetServiceClient;
use qcr_proto::v1::checkpoint_service_client::CheckpointServiceClient;
use qcr_proto::v1::daemon_service_client::DaemonServiceClient;
use qcr_proto::v1::doctor_service_client::DoctorServiceClient;
use qcr_proto::v1::extension_service_client::ExtensionServiceClient;
use qcr_proto::v1::inbox_service_client::InboxServiceClient;
use qcr_proto::v1::job_service_client::JobServiceClient;
use qcr_proto::v1::mcp_service_client::McpServiceClient;
use qcr_proto::v1::plugin_service_client::PluginServiceClient;
use qcr_proto::v1::provider_service_client::ProviderServiceClient;
use qcr_proto::v1::record_service_client::RecordServiceClient;
use qcr_proto::v1::schedule_service_client::ScheduleServiceClient;
use qcr_proto::v1::serve_service_client::ServeServiceClient;
use qcr_proto::v1::session_service_client::SessionServiceClient;
use qcr_proto::v1::settings_service_client::SettingsServiceClient;
use qcr_proto::v1::team_service_client::TeamServiceClient;
use qcr_proto::v1::trust_service_client::TrustServiceClient;
use qcr_proto::v1::worktree_service_client::WorktreeServiceClient;
use qcr_proto::v1::{HelloRequest, HelloResponse, RestartRequest};
use qcr_proto::{API_REVISION, Home, MAX_MESSAGE_BYTES, VERSION};
use tokio::sync::Mutex;
use tonic::transport::{Channel, Endpoint};
use tonic::{Response, Status};

use crate::error::is_disconnect;
use crate::restart::{self, Departure};
use crate::{Error, launch};

/// How often one call is sent again before giving up, so that a crash loop ends.
const MAX_RECONNECTS: u32 = 5;
/// A daemon that is migrating a large database answers late; one that is frozen never does.
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(30);
const STILL_BUSY: &str =
    "restarts when its commands have ended; `qcr daemon restart --now` interrupts them";

/// Cheap to clone; clones share one connection.
#[derive(Clone)]
pub struct Client {
    home: Home,
    may_start: bool,
    accepts_older: bool,
    link: Arc<Mutex<Link>>,
}

#[derive(Default)]
struct Link {
    rpc: Option<Rpc>,
    /// Counts connections. After the first, a daemon that was stopped on purpose stays stopped.
    generation: u64,
}

/// The services of one connection.
#[derive(Clone)]
pub struct Rpc {
    channel: Channel,
    hello: Arc<HelloResponse>,
    generation: u64,
}

impl Rpc {
    /// What the daemon said of itself.
    pub fn hello(&self) -> &HelloResponse {
        &self.hello
    }

    pub fn checkpoints(&self) -> CheckpointServiceClient<Channel> {
        CheckpointServiceClient::new(self.channel.clone())
            .max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn daemon(&self) -> DaemonServiceClient<Channel> {
        DaemonServiceClient::new(self.channel.clone())
    }

    pub fn jobs(&self) -> JobServiceClient<Channel> {
        JobServiceClient::new(self.channel.clone())
    }

    pub fn mcp(&self) -> McpServiceClient<Channel> {
        McpServiceClient::new(self.channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn extensions(&self) -> ExtensionServiceClient<Channel> {
        ExtensionServiceClient::new(self.channel.clone())
    }

    pub fn plugins(&self) -> PluginServiceClient<Channel> {
        PluginServiceClient::new(self.channel.clone())
    }

    pub fn providers(&self) -> ProviderServiceClient<Channel> {
        ProviderServiceClient::new(self.channel.clone())
    }

    pub fn doctor(&self) -> DoctorServiceClient<Channel> {
        DoctorServiceClient::new(self.channel.clone())
    }

    pub fn records(&self) -> RecordServiceClient<Channel> {
        RecordServiceClient::new(self.channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn settings(&self) -> SettingsServiceClient<Channel> {
        SettingsServiceClient::new(self.channel.clone())
    }

    pub fn trust(&self) -> TrustServiceClient<Channel> {
        TrustServiceClient::new(self.channel.clone())
    }

    pub fn schedules(&self) -> ScheduleServiceClient<Channel> {
        ScheduleServiceClient::new(self.channel.clone())
            .max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn budgets(&self) -> BudgetServiceClient<Channel> {
        BudgetServiceClient::new(self.channel.clone())
    }

    pub fn inbox(&self) -> InboxServiceClient<Channel> {
        InboxServiceClient::new(self.channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn worktrees(&self) -> WorktreeServiceClient<Channel> {
        WorktreeServiceClient::new(self.channel.clone())
            .max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn teams(&self) -> TeamServiceClient<Channel> {
        TeamServiceClient::new(self.channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn serve(&self) -> ServeServiceClient<Channel> {
        ServeServiceClient::new(self.channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn sessions(&self) -> SessionServiceClient<Channel> {
        SessionServiceClient::new(self.channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }
}

impl Client {
    /// Connects at the first call, and starts the daemon if need be.
    pub fn new(home: Home) -> Self {
        Self { home, may_start: true, accepts_older: false, link: Arc::default() }
    }

    /// Fails with [`Error::Stopped`] where it would start a daemon.
    pub fn never_starting(self) -> Self {
        Self { may_start: false, ..self }
    }

    /// Leaves an older daemon as it is, and talks to it even if it lacks parts of this API, for calls that every release has.
    pub fn accepting_older(self) -> Self {
        Self { accepts_older: true, ..self }
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    /// Sends an RPC, again on a new connection if the daemon went away before it answered.
    ///
    /// `client.call(request, |rpc, request| async move { rpc.sessions().cancel(request).await })`
    pub async fn call<Q: Clone, A, F>(
        &self,
        request: Q,
        send: impl Fn(Rpc, Q) -> F,
    ) -> Result<A, Error>
    where
        F: Future<Output = Result<Response<A>, Status>>,
    {
        let mut reconnects = 0;
        loop {
            let failure = match self.rpc().await {
                Ok(rpc) => match send(rpc.clone(), request.clone()).await {
                    Ok(response) => return Ok(response.into_inner()),
                    Err(status) => {
                        if is_disconnect(&status) {
                            self.forget(&rpc).await;
                        }
                        status.into()
                    }
                },
                Err(error) => error,
            };
            if !matches!(failure, Error::Unreachable(_)) || reconnects == MAX_RECONNECTS {
                return Err(failure);
            }
            tokio::time::sleep(Duration::from_millis(10 << reconnects)).await;
            reconnects += 1;
        }
    }

    /// The daemon that is running, of whatever release.
    pub async fn running(home: &Home) -> Result<Option<restart::Daemon>, Error> {
        match Self::new(home.clone()).accepting_older().never_starting().rpc().await {
            Err(Error::Stopped) => Ok(None),
            rpc => Ok(Some(rpc?.daemon())),
        }
    }

    /// Starts a daemon that was stopped on purpose, because the user now asks for work.
    pub async fn wake(&self) -> Result<(), Error> {
        launch::connect_or_start(&self.home).await.map(drop)
    }

    /// The current connection, made now if there is none.
    pub async fn rpc(&self) -> Result<Rpc, Error> {
        let mut link = self.link.lock().await;
        if let Some(rpc) = &link.rpc {
            return Ok(rpc.clone());
        }
        let left_stopped = link.generation > 0 && self.home.stopped_marker().exists();
        let may_start = self.may_start && !left_stopped;
        let (mut channel, mut hello) = self.connect(may_start).await?;
        let mut why = "was not replaced; run `qcr daemon restart`".to_owned();
        if hello.version != VERSION && may_start && !self.accepts_older {
            match upgrade(&channel).await {
                Ok(Departure::Gone) => (channel, hello) = self.connect(true).await?,
                Ok(Departure::Busy(_)) => why = STILL_BUSY.into(),
                Err(error) => why = format!("cannot be replaced: {error}"),
            }
        }
        if hello.api_revision < API_REVISION && !self.accepts_older {
            return Err(Error::OlderDaemon { daemon: hello.version, why });
        }
        link.generation += 1;
        let rpc = Rpc { channel, hello: Arc::new(hello), generation: link.generation };
        Ok(link.rpc.insert(rpc).clone())
    }

    async fn connect(&self, may_start: bool) -> Result<(Channel, HelloResponse), Error> {
        let stream = if may_start {
            launch::connect_or_start(&self.home).await?
        } else {
            launch::connect_if_running(&self.home).await?.ok_or(Error::Stopped)?
        };
        handshake(stream).await
    }

    async fn forget(&self, dead: &Rpc) {
        self.link.lock().await.rpc.take_if(|rpc| rpc.generation == dead.generation);
    }
}

/// The daemon makes way only for a qcrd that is newer than itself.
async fn upgrade(channel: &Channel) -> Result<Departure, Error> {
    let program = launch::daemon_program().to_string_lossy().into();
    let request = RestartRequest { program, only_if_newer: true, now: false };
    restart::restart(DaemonServiceClient::new(channel.clone()), request).await
}

async fn handshake(stream: Stream) -> Result<(Channel, HelloResponse), Error> {
    // The channel gets this one stream, so that every new connection has its own handshake.
    let mut stream = Some(TokioIo::new(stream));
    let connector = tower::service_fn(move |_| {
        std::future::ready(stream.take().ok_or(io::Error::from(io::ErrorKind::NotConnected)))
    });
    let channel = Endpoint::from_static("http://localhost").connect_with_connector_lazy(connector);
    let mut daemon = DaemonServiceClient::new(channel.clone());
    let hello = daemon.hello(HelloRequest { client: format!("qcr {VERSION}") });
    let hello = tokio::time::timeout(HANDSHAKE_LIMIT, hello).await.map_err(|_| Error::Frozen)??;
    Ok((channel, hello.into_inner()))
}

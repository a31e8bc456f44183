//! The gRPC API, with blocking calls.

use qcr_client::{Client, Error, Follower, Rpc};
use qcr_proto::Home;
use qcr_proto::v1::event::Kind;
use qcr_proto::v1::{
    CreateSessionRequest, Environment, Event, FollowResponse, GetSessionRequest, PromptRequest,
    Session, SessionOptions,
};
use tokio::runtime::Runtime;
use tonic::{Response, Status};

use super::{PATIENCE, World};

pub struct Api {
    pub client: Client,
    runtime: Runtime,
    pub new_session: CreateSessionRequest,
}

impl Api {
    pub(super) fn new(world: &World) -> Self {
        Self {
            // One that it started would get this test's own environment.
            client: Client::new(Home::at(&world.qcr_home()).unwrap()).never_starting(),
            runtime: tokio::runtime::Builder::new_multi_thread()
                .worker_threads(1)
                .enable_all()
                .build()
                .unwrap(),
            new_session: CreateSessionRequest {
                directory: world.project.to_str().unwrap().into(),
                environment: Some(Environment {
                    variables: world.env.clone().into_iter().collect(),
                }),
                ..Default::default()
            },
        }
    }

    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(async {
            tokio::time::timeout(PATIENCE, work).await.expect("the daemon took too long")
        })
    }

    pub fn call<Q: Clone, A, F>(&self, request: Q, send: impl Fn(Rpc, Q) -> F) -> Result<A, Error>
    where
        F: Future<Output = Result<Response<A>, Status>>,
    {
        self.block_on(self.client.call(request, send))
    }

    /// Makes a session in the world's project, and returns its id.
    pub fn create(&self) -> String {
        self.create_with(SessionOptions::default())
    }

    pub fn create_with(&self, options: SessionOptions) -> String {
        let request = CreateSessionRequest { options: Some(options), ..self.new_session.clone() };
        let made =
            self.call(request, |rpc, q| async move { rpc.sessions().create_session(q).await });
        made.unwrap().session.unwrap().id
    }

    pub fn session(&self, id: &str) -> Session {
        let request = GetSessionRequest { query: id.into() };
        self.call(request, |rpc, q| async move { rpc.sessions().get_session(q).await })
            .unwrap()
            .session
            .unwrap()
    }

    /// Returns the cursor to follow after.
    pub fn prompt(&self, id: &str, text: &str) -> u64 {
        self.send(PromptRequest { session_id: id.into(), text: text.into(), ..Default::default() })
    }

    pub fn send(&self, request: PromptRequest) -> u64 {
        self.call(request, |rpc, q| async move { rpc.sessions().prompt(q).await }).unwrap().after
    }

    pub fn follow(&self, id: &str, after: u64) -> Follower {
        self.client.follow(id, after, true)
    }

    /// Reads updates until one passes `done`, and returns the events on the way.
    pub fn until(
        &self,
        follower: &mut Follower,
        done: impl Fn(&FollowResponse) -> bool,
    ) -> Vec<Event> {
        let mut events = Vec::new();
        loop {
            let update = self.block_on(follower.next()).unwrap();
            let is_done = done(&update);
            events.extend(update.events);
            if is_done {
                return events;
            }
        }
    }

    /// The events after a cursor, up to the update in which a turn ends.
    pub fn turn(&self, id: &str, after: u64) -> Vec<Event> {
        self.until(&mut self.follow(id, after), Self::ends_turn)
    }

    pub fn ends_turn(update: &FollowResponse) -> bool {
        update.events.iter().any(|event| matches!(event.kind, Some(Kind::TurnEnded(_))))
    }
}

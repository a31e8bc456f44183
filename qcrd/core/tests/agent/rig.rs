//! A host, a model and tools in memory, and an agent that moves only when it is polled.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use futures_util::future::LocalBoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use qcr_core::agent::{Agent, Command, CutOff, EnvChange, Host, Kit, SaveError, SetupError};
use qcr_core::event::{Answer, Decision, Entry, Event, Input, InputKind, Options, Situation};
use qcr_core::feed::{Feed, Live};
use qcr_core::gate::Effect;
use qcr_core::id::SessionId;
use qcr_core::message::{Message, ModelName, PartKind, Reply, ToolCall};
use qcr_core::model::{Chunk, Model, ModelError, ModelErrorKind, ModelStream, Request};
use qcr_core::paths::Places;
use qcr_core::state::{State, Status, Summary};
use qcr_core::tool::{Context, Intent, Output, Tool, ToolError};
use qcr_core::toolbox::Toolbox;
use tokio::runtime::Runtime;
use tokio::sync::{mpsc, oneshot};
use tokio::task::yield_now;

/// What the model does with a request.
#[derive(Clone, Debug)]
pub enum Step {
    Answer,
    Calls(Vec<&'static str>),
    Overflow,
}

/// All that outlives a crash, and what the test observes.
#[derive(Default)]
pub struct Record {
    pub log: Vec<Entry>,
    pub summary: Summary,
    /// Each request that offered tools, with its lineage.
    pub requests: Vec<(u64, Vec<Message>)>,
    /// By cursor: the loop's own summary after each commit, and the index of the request that followed.
    pub summaries: HashMap<u64, Summary>,
    pub requested_at: HashMap<u64, usize>,
    /// How often each call ran, by its number.
    pub runs: HashMap<u32, u32>,
    pub most_at_once: usize,
    at_once: usize,
    steps: VecDeque<Step>,
    calls: u32,
}

#[derive(Clone)]
struct Fake {
    record: Arc<Mutex<Record>>,
    places: Arc<Places>,
    name: ModelName,
}

pub struct Rig {
    fake: Fake,
    task: LocalBoxFuture<'static, ()>,
    commands: mpsc::UnboundedSender<Command>,
    runtime: Runtime,
    _scratch: tempfile::TempDir,
}

impl Rig {
    pub fn new(steps: Vec<Step>) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let at = |name| scratch.path().join(name);
        let places = Places {
            cwd: at("project"),
            project: at("project"),
            home: None,
            source: None,
            qcr_home: at("qcr"),
            outputs: at("outputs"),
        };
        let created =
            Event::Created { directory: at("project"), project: at("project"), source: None };
        let mut record = Record {
            log: vec![Entry { cursor: 1, at: 0, event: created }],
            steps: steps.into(),
            ..Record::default()
        };
        record.summary.apply(&record.log[0]);
        let fake = Fake {
            record: Arc::new(Mutex::new(record)),
            places: Arc::new(places),
            name: ModelName::default(),
        };
        let (task, commands) = start(&fake);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        Self { fake, task, commands, runtime, _scratch: scratch }
    }

    pub fn record(&self) -> MutexGuard<'_, Record> {
        self.fake.record()
    }

    pub fn run(&mut self, polls: usize) {
        for _ in 0..polls {
            self.runtime.block_on(async { (&mut self.task).now_or_never() });
        }
    }

    /// Tells whether the input was acknowledged.
    pub fn send(&mut self, kind: InputKind) -> bool {
        let (respond, mut response) = oneshot::channel();
        self.command(Command::Submit {
            input: Input::new(kind, "work ".repeat(500)),
            env: None,
            respond,
        });
        matches!(response.try_recv(), Ok(Ok(_)))
    }

    pub fn answer(&mut self, decision: Decision) {
        let question_id = self
            .record()
            .summary
            .question
            .as_ref()
            .map(|asked| asked.id.clone())
            .unwrap_or_default();
        let answer = Answer { question_id, decision, reason: String::new() };
        self.command(Command::Answer { answer, env: None, respond: oneshot::channel().0 });
    }

    pub fn cancel(&mut self) {
        self.command(Command::Cancel { only: None, respond: oneshot::channel().0 });
    }

    pub fn crash(&mut self) {
        (self.task, self.commands) = start(&self.fake);
    }

    /// Says yes to everything until the session is idle.
    pub fn finish(&mut self) {
        for _ in 0..10_000 {
            let status = self.record().summary.status();
            match status {
                Status::Idle => return,
                Status::Waiting => self.answer(Decision::Allow),
                Status::Running => self.run(1),
            }
        }
        panic!("the session never came to rest");
    }

    fn command(&mut self, command: Command) {
        assert!(self.commands.send(command).is_ok());
        self.run(1);
    }
}

/// Loads the session from its log, as a new daemon would.
fn start(fake: &Fake) -> (LocalBoxFuture<'static, ()>, mpsc::UnboundedSender<Command>) {
    let mut state = State::default();
    fake.record().log.iter().cloned().for_each(|entry| state.apply(entry));
    let was_running = state.summary.status() == Status::Running;
    let (commands, receiver) = mpsc::unbounded_channel();
    let feed = Arc::new(Feed::new(Live::default(), || {}));
    let mut agent = Agent::new(
        SessionId::default(),
        state,
        Box::new(fake.clone()),
        feed,
        receiver,
        Default::default(),
    );
    let task = async move {
        if was_running {
            agent.recover(CutOff::default()).await;
        }
        loop {
            agent.work().await;
            yield_now().await;
        }
    };
    (task.boxed_local(), commands)
}

impl Fake {
    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap()
    }
}

impl Host for Fake {
    fn append(&mut self, entries: &[Entry], summary: &Summary, _: bool) -> Result<(), SaveError> {
        let stored = |entry: &Entry| {
            let event: Event =
                serde_json::from_str(&serde_json::to_string(&entry.event).unwrap()).unwrap();
            assert_eq!(event, entry.event);
            Entry { event, ..*entry }
        };
        self.record().log.extend(entries.iter().map(stored));
        self.record().summary = summary.clone();
        self.record().summaries.insert(summary.cursor, summary.clone());
        Ok(())
    }

    fn save_draft(&mut self, _: &str) -> Result<(), SaveError> {
        Ok(())
    }

    fn change_env(&mut self, _: EnvChange) -> Result<(), SaveError> {
        Ok(())
    }

    fn equip(&self, _: &Options) -> Result<Kit, SetupError> {
        let tools = Toolbox::default().with(self.clone());
        let cx = Context::new(self.places.clone(), Arc::default(), Default::default());
        Ok(Kit {
            places: cx.places,
            settings: cx.settings,
            warnings: Vec::new(),
            env: cx.env,
            model: Box::new(self.clone()),
            fallback: None,
            models: cx.models,
            tools: Arc::new(tools),
            listeners: Arc::new([]),
            observers: Arc::new([]),
        })
    }

    fn observe(&self, _: &Kit) -> Situation {
        Situation::default()
    }
}

impl Model for Fake {
    fn name(&self) -> &ModelName {
        &self.name
    }

    fn window(&self) -> Option<u64> {
        Some(6_000)
    }

    fn stream(&mut self, request: &Request<'_>) -> ModelStream {
        let mut record = self.record();
        let mut step = None;
        if !request.tools.is_empty() {
            let (cursor, index) = (record.summary.cursor, record.requests.len());
            record.requested_at.insert(cursor, index);
            record.requests.push((request.lineage, request.messages.to_vec()));
            step = record.steps.pop_front();
        }
        let mut parts = vec![PartKind::Text("text".into()).into()];
        let done = match step.unwrap_or(Step::Answer) {
            Step::Overflow => Err(ModelError {
                kind: ModelErrorKind::Overflow { window: None },
                message: "too long".into(),
            }),
            Step::Answer => Ok(Chunk::Done(Reply { parts, ..Reply::default() })),
            Step::Calls(deeds) => {
                for deed in deeds {
                    record.calls += 1;
                    let arguments =
                        serde_json::json!({"deed": deed, "number": record.calls}).to_string();
                    let name = if deed == "Missing" { deed } else { Self::NAME };
                    parts.push(
                        PartKind::Call(ToolCall {
                            id: "same".into(),
                            name: name.into(),
                            arguments,
                        })
                        .into(),
                    );
                }
                Ok(Chunk::Done(Reply { parts, ..Reply::default() }))
            }
        };
        stream::iter([Ok(Chunk::Text("text".into())), done])
            .then(|chunk| yield_now().map(|()| chunk))
            .boxed()
    }
}

#[derive(Clone, serde::Deserialize, schemars::JsonSchema)]
pub struct Args {
    deed: String,
    number: u32,
}

impl Tool for Fake {
    type Args = Args;
    const NAME: &'static str = "Do";
    const DESCRIPTION: &'static str = "Look, Change, Flood or Crash.";

    fn intent(&self, args: &Args, cx: &Context) -> Result<Intent, ToolError> {
        let effect = if args.deed == "Change" { Effect::Write } else { Effect::Read };
        Ok(Intent { subject: args.deed.clone(), effects: vec![effect(cx.places.cwd.join("file"))] })
    }

    async fn run(&self, args: Args, _: Context) -> Result<Output, ToolError> {
        *self.record().runs.entry(args.number).or_default() += 1;
        assert!(args.deed != "Crash", "this tool panics on purpose");
        {
            let mut record = self.record();
            record.at_once += 1;
            record.most_at_once = record.most_at_once.max(record.at_once);
        }
        yield_now().await;
        self.record().at_once -= 1;
        Ok(Output::text("é".repeat(if args.deed == "Flood" { 60_000 } else { 300 })))
    }
}

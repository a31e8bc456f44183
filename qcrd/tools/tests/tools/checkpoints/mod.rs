//! Checkpoints, with the recorder placed around changes as the loop places it around calls.

mod cases;
mod properties;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::BString;
use qcr_core::gate::Effect;
use qcr_core::id::SessionId;
use qcr_core::tool::{AfterCall, Intent, Observer, ToolError};
use qcr_core::toolbox::Toolbox;
use qcr_tools::UndoEdit;
use qcr_tools::checkpoints::{Checkpoints, Ledger, Outcome, Recorder, Rewound, TakeBack};

use crate::session::{RUNTIME, Session};

const PLAIN: TakeBack = TakeBack { dry_run: false, skip_conflicts: false, include_unsure: false };

/// Each path's kind and mode, and its bytes or its link's target.
type Snapshot = BTreeMap<PathBuf, (u32, BString)>;

/// A session in which each call is a turn of its own.
struct Agent {
    session: Session,
    checkpoints: Arc<Checkpoints>,
}

impl Agent {
    fn new() -> Self {
        let mut session = Session::new();
        session.cx.session = SessionId::random();
        Self { checkpoints: Self::store(&session), session }
    }

    /// Another session in the same project and daemon.
    fn colleague(&self) -> Self {
        let mut session = self.session.clone();
        session.cx.session = SessionId::random();
        Self { session, checkpoints: self.checkpoints.clone() }
    }

    fn store(session: &Session) -> Arc<Checkpoints> {
        let state = &session.cx.places.qcr_home;
        Arc::new(Checkpoints::new(state, state))
    }

    fn restart(&mut self) {
        self.checkpoints = Self::store(&self.session);
    }

    fn root(&self) -> PathBuf {
        self.session.cx.places.project.clone()
    }

    fn turn(&self) -> u64 {
        self.session.cx.turn
    }

    fn ledger(&self) -> Ledger {
        let cx = &self.session.cx;
        Ledger::new(&self.checkpoints, cx.session.clone(), cx.places.clone())
    }

    fn begin(&mut self, effects: Vec<Effect>) -> AfterCall {
        self.session.cx.turn += 1;
        let intent = Intent { subject: String::new(), effects };
        let recorder = Recorder(self.checkpoints.clone());
        RUNTIME.block_on(recorder.before(&intent, &self.session.cx)).unwrap()
    }

    fn begin_command(&mut self) -> AfterCall {
        self.begin(vec![Effect::Command {
            line: String::new(),
            cwd: self.root(),
            sandboxed: false,
        }])
    }

    /// Returns the remark for the call's result.
    fn shell(&mut self, script: &str) -> Option<String> {
        let after = self.begin_command();
        self.by_hand(script);
        RUNTIME.block_on(after)
    }

    fn file_tool(&mut self, effect: fn(PathBuf) -> Effect, path: &str, script: &str) {
        let after = self.begin(vec![effect(self.session.cx.resolve(path).unwrap())]);
        self.by_hand(script);
        assert_eq!(RUNTIME.block_on(after), None);
    }

    fn by_hand(&self, script: &str) {
        let mut bash = std::process::Command::new("bash");
        bash.env_clear().env("PATH", "/usr/bin:/bin").current_dir(self.root());
        assert!(bash.args(["-ec", script]).status().unwrap().success(), "{script}");
    }

    fn undo_edit(&mut self, path: &str) -> Result<String, ToolError> {
        let tools = Toolbox::default().with(UndoEdit(self.checkpoints.clone()));
        let call = tools.parse("UndoEdit", &serde_json::json!({ "path": path }).to_string())?;
        self.session.cx.tool = "UndoEdit".into();
        let after = self.begin(call.intent(&self.session.cx)?.effects);
        let result = RUNTIME.block_on(call.run(self.session.cx.clone()));
        assert_eq!(RUNTIME.block_on(after), None);
        self.session.cx.tool = "".into();
        result.map(|output| output.content.text)
    }

    fn rewind(&mut self, to: u64, how: TakeBack) -> Outcome {
        self.session.cx.turn += 1;
        let rewound = Rewound { cursor: self.turn(), at: 0, to, files: true };
        self.ledger().rewind(rewound, &(to..), how).unwrap()
    }

    fn snapshot(&self) -> Snapshot {
        let mut snapshot = Snapshot::new();
        add_to(&mut snapshot, &self.root());
        snapshot
    }
}

fn add_to(snapshot: &mut Snapshot, directory: &Path) {
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        let metadata = path.symlink_metadata().unwrap();
        let bytes = if metadata.is_symlink() {
            path.read_link().unwrap().as_os_str().as_bytes().into()
        } else if metadata.is_dir() {
            add_to(snapshot, &path);
            Vec::new()
        } else {
            fs::read(&path).unwrap()
        };
        snapshot.insert(path, (metadata.mode(), bytes.into()));
    }
}

fn left(outcome: &Outcome) -> Vec<String> {
    outcome.left.iter().map(|left| format!("{} {:?}", left.name, left.reason)).collect()
}

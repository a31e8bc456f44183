//! A project in a temporary directory, and what a session remembers between calls.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use qcr_core::gate::{Effect, Mode};
use qcr_core::paths::Places;
use qcr_core::tool::{Context, Output, ToolError};
use qcr_core::toolbox::Toolbox;
use qcr_tools::jobs::Jobs;
use serde_json::Value;
use tempfile::TempDir;
use tokio::runtime::Runtime;

pub static TOOLS: LazyLock<Toolbox> =
    LazyLock::new(|| qcr_tools::with_shell(qcr_tools::builtin(), &Arc::<Jobs>::default()));
pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

#[derive(Clone)]
pub struct Session {
    pub cx: Context,
    _root: Arc<TempDir>,
}

impl Session {
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let home = root.path().canonicalize().unwrap();
        let project = home.join("project");
        fs::create_dir_all(project.join(".git")).unwrap();
        let places = Places {
            cwd: project.clone(),
            project,
            source: None,
            qcr_home: home.join(".qcr"),
            outputs: home.join(".qcr/outputs"),
            home: Some(home),
        };
        let env = Arc::new([("PATH", "/usr/bin:/bin")].into_iter().collect());
        let cx = Context::new(Arc::new(places), env, Mode::Suggest);
        Self { cx, _root: Arc::new(root) }
    }

    pub fn with(name: &str, bytes: impl AsRef<[u8]>) -> Self {
        let session = Self::new();
        session.put(name, bytes);
        session
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.cx.places.cwd.join(name)
    }

    pub fn put(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn get(&self, name: &str) -> bstr::BString {
        fs::read(self.path(name)).unwrap().into()
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Result<Output, ToolError> {
        let call = TOOLS.parse(tool, &arguments.to_string())?;
        call.intent(&self.cx)?;
        let output = RUNTIME.block_on(call.run(self.cx.clone()))?;
        Arc::make_mut(&mut self.cx.seen).extend(output.seen.clone());
        Ok(output)
    }

    pub fn effects(&self, tool: &str, arguments: &Value) -> Vec<Effect> {
        TOOLS.parse(tool, &arguments.to_string()).unwrap().intent(&self.cx).unwrap().effects
    }

    pub fn preview(&self, tool: &str, arguments: &Value) -> String {
        let call = TOOLS.parse(tool, &arguments.to_string()).unwrap();
        RUNTIME.block_on(call.preview(self.cx.clone())).unwrap()
    }

    #[track_caller]
    pub fn text(&mut self, tool: &str, arguments: Value) -> String {
        self.call(tool, arguments).unwrap().content.text
    }

    #[track_caller]
    pub fn fails(&mut self, tool: &str, arguments: Value, expected: &str) {
        let error = self.call(tool, arguments).unwrap_err().to_string();
        assert!(error.contains(expected), "{error:?} lacks {expected:?}");
    }
}

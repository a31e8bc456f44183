//! A user's machine in miniature: a home, a project, a shell's environment and a model.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use super::{Api, Finished, Model, Reply, Running, eventually, is_alive, signal};

pub struct World {
    pub model: Model,
    /// Holds all the other directories.
    pub root: PathBuf,
    pub home: PathBuf,
    /// Where programs start. It is a git repository.
    pub project: PathBuf,
    /// All that programs get. The approval mode is `auto`; see [`World::asking`].
    pub env: BTreeMap<String, String>,
    _scratch: TempDir,
}

impl World {
    pub const KEY: &str = "sk-test-0123456789abcdef";

    pub fn new() -> Self {
        let scratch = tempfile::Builder::new().prefix("qcr-test-").tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let [home, project, runtime, temp] =
            ["home", "project", "runtime", "tmp"].map(|name| root.join(name));
        [&home, &project, &runtime, &temp].into_iter().for_each(|dir| fs::create_dir(dir).unwrap());
        git2::Repository::init_opts(
            &project,
            git2::RepositoryInitOptions::new()
                .initial_head("main")
                .unwrap()
                .external_template(false),
        )
        .unwrap();
        let (model, text) = (Model::start(), |path: &Path| path.to_str().unwrap().to_owned());
        let env = [
            ("HOME", text(&home)),
            ("QCR_HOME", text(&home.join(".qcr"))),
            ("XDG_RUNTIME_DIR", text(&runtime)),
            ("TMPDIR", text(&temp)),
            ("PATH", "/usr/local/bin:/usr/bin:/bin".into()),
            ("LANG", "C.UTF-8".into()),
            ("QCR_PROVIDER", "openai".into()),
            ("QCR_MODEL", "scripted".into()),
            ("QCR_API_BASE", model.url.clone()),
            ("QCR_APPROVAL_MODE", "auto".into()),
            ("OPENAI_API_KEY", Self::KEY.into()),
        ];
        let env = env.into_iter().map(|(name, value)| (name.into(), value)).collect();
        Self { model, root, home, project, env, _scratch: scratch }
    }

    /// With the default approval mode, which asks.
    pub fn asking() -> Self {
        Self::new().without("QCR_APPROVAL_MODE")
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.env.remove(name);
        self
    }

    pub fn qcr_home(&self) -> PathBuf {
        self.env["QCR_HOME"].clone().into()
    }

    /// Writes a file, and its directories. A relative path is in the project.
    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.project.join(path)).unwrap()
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.project.join(path).exists()
    }

    /// Writes the user's settings file.
    pub fn settings(&self, settings: &Value) {
        self.write(self.qcr_home().join("settings.json"), format!("{settings:#}"));
    }

    /// Any program, in the project and with this world's environment.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(&self.project).stdin(Stdio::null());
        command
    }

    /// Whether a test that needs this shell command can run here. In CI, none may be skipped.
    #[expect(clippy::print_stderr)]
    pub fn can_run(&self, need: &str) -> bool {
        let works = self.program("sh").args(["-c", need]).output().unwrap().status.success();
        if !works {
            assert!(std::env::var("QCR_TEST_INTEROP").as_deref() != Ok("1"), "`{need}` fails");
            eprintln!("skipped, since `{need}` fails here");
        }
        works
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_qcr"));
        command.args(args);
        command
    }

    pub fn spawn(&self, args: &[&str]) -> Running {
        Running::start(&mut self.command(args))
    }

    pub fn qcr(&self, args: &[&str]) -> Finished {
        self.spawn(args).finish()
    }

    /// Starts a turn in a new session, and returns the session's id.
    pub fn detach(&self, prompt: &str) -> String {
        self.qcr(&["-p", prompt, "--detach"]).ok().trim().into()
    }

    /// Has the model make these calls in one new session, a reply each, and returns their results.
    pub fn use_tools<'a>(&self, calls: impl IntoIterator<Item = (&'a str, Value)>) -> Vec<String> {
        assert_eq!(self.run_tools(&[], calls).ok(), "done\n");
        self.model.last_request().tool_results()
    }

    /// The same with more flags, and for calls that may be denied because there is nobody to ask.
    pub fn try_tools<'a>(
        &self,
        flags: &[&str],
        calls: impl IntoIterator<Item = (&'a str, Value)>,
    ) -> Vec<String> {
        let run = self.run_tools(flags, calls);
        assert!(matches!(run.code, Some(0 | 3)) && run.stdout == "done\n", "{run:#?}");
        self.model.last_request().tool_results()
    }

    fn run_tools<'a>(
        &self,
        flags: &[&str],
        calls: impl IntoIterator<Item = (&'a str, Value)>,
    ) -> Finished {
        let calls = calls.into_iter().map(|(tool, arguments)| Reply::call(tool, arguments));
        self.model.script(calls.chain([Reply::text("done")]));
        self.qcr(&[&["-p", "use the tools"], flags].concat())
    }

    pub fn use_tool(&self, tool: &str, arguments: Value) -> String {
        self.use_tools([(tool, arguments)]).remove(0)
    }

    pub fn sessions(&self) -> Vec<Value> {
        serde_json::from_value(self.qcr(&["session", "list", "--json"]).json()).unwrap()
    }

    pub fn inbox(&self) -> Vec<Value> {
        serde_json::from_value(self.qcr(&["inbox", "--json"]).json()).unwrap()
    }

    /// The items of the inbox that wait for an answer.
    pub fn questions(&self) -> Vec<Value> {
        let is_news = |item: &Value| {
            ["finished", "failed", "notice"].map(Value::from).contains(&item["kind"])
        };
        self.inbox().into_iter().filter(|item| !is_news(item)).collect()
    }

    /// Waits for a question in the inbox, and returns the oldest.
    pub fn question(&self) -> Value {
        eventually("a question in the inbox", || self.questions().into_iter().next())
    }

    /// Waits for a question and says yes.
    pub fn approve(&self) {
        self.qcr(&["approve", self.question()["id"].as_str().unwrap()]).ok();
    }

    /// Waits until a command has written its pid and a newline to this file.
    pub fn pid_from(&self, path: &str) -> u32 {
        let pid =
            || fs::read_to_string(self.project.join(path)).ok()?.strip_suffix('\n')?.parse().ok();
        eventually(path, pid)
    }

    /// A gRPC client, as an editor would have. It starts the daemon if need be.
    pub fn api(&self) -> Api {
        self.qcr(&["daemon", "start"]).ok();
        Api::new(self)
    }

    pub fn daemon_pid(&self) -> u32 {
        self.qcr(&["daemon", "status", "--json"]).json()["pid"].as_u64().unwrap() as u32
    }

    /// `kill -9`.
    pub fn kill_daemon(&self) {
        let pid = self.daemon_pid();
        signal(pid, Signal::KILL);
        eventually("the daemon's death", || (!is_alive(pid)).then_some(()));
    }

    pub fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.qcr_home().join("qcr.db")).unwrap()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        // A daemon that misses this exits when its home is removed.
        self.command(&["daemon", "stop"]).current_dir("/").output().ok();
    }
}

//! The browsers that sessions have open, each an agent-browser daemon with a directory of its own.

use std::collections::HashMap;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use qcr_core::id::SessionId;
use qcr_core::tool::{Context, ToolError};
use qcr_exec::{Finished, Running};
use tempfile::TempDir;

use super::command::{Command, describe};
use super::filter;
use super::walk::locked;

const MAX_PER_SESSION: usize = 8;
/// What agent-browser gets beyond its own limit, to start a browser or to say what it waited for.
const GRACE: Duration = Duration::from_secs(15);

/// A session, and its name for one of its browsers.
type Key = (SessionId, String);

#[derive(Clone, Default)]
pub struct Browsers(Arc<Mutex<HashMap<Key, Instance>>>);

struct Instance {
    /// What its commands left running. Any of them may start the daemon anew, as after an idle hour.
    processes: Vec<Running>,
    /// Holds its socket and its profile.
    directory: TempDir,
}

impl Browsers {
    pub(crate) fn is_open(&self, name: &str, cx: &Context) -> bool {
        locked(&self.0).contains_key(&key(name, cx))
    }

    /// Runs an agent-browser command on a browser, which may be a new one, and returns what it printed.
    pub(crate) async fn send(
        &self,
        name: &str,
        command: Command<'_>,
        timeout: Duration,
        cx: &Context,
    ) -> Result<String, ToolError> {
        let directory = self.directory(name, cx)?;
        let command = command
            .timeout(timeout + GRACE)
            .env("AGENT_BROWSER_SESSION", "qcr")
            .env("AGENT_BROWSER_SOCKET_DIR", directory.to_string_lossy())
            .env("TMPDIR", directory.to_string_lossy())
            .env("AGENT_BROWSER_DEFAULT_TIMEOUT", timeout.as_millis().to_string())
            // The check would contact a host that the user never allowed.
            .env("AGENT_BROWSER_NO_VERSION_CHECK", "1");
        let Finished { ending, output, left_running } = command.run().await?;
        if let Some(instance) = locked(&self.0).get_mut(&key(name, cx)) {
            instance.processes.extend(left_running);
        }
        let text = describe(output).trim().to_owned();
        match filter::failure(ending) {
            Some(failure) => Err(ToolError::Failed(format!("agent-browser {failure}.\n{text}"))),
            None => Ok(text),
        }
    }

    pub(crate) async fn close(&self, name: &str, cx: &Context) {
        self.close_where(|own| *own == key(name, cx)).await;
    }

    /// Closes a session's browsers, or without one, all.
    pub fn close_all(&self, session: Option<&SessionId>) -> BoxFuture<'static, ()> {
        self.close_where(|(owner, _)| session.is_none_or(|session| session == owner))
    }

    fn close_where(&self, chosen: impl Fn(&Key) -> bool) -> BoxFuture<'static, ()> {
        let mut all = locked(&self.0);
        let closing = all.extract_if(|key, _| chosen(key)).map(|(_, instance)| instance.close());
        join_all(closing).map(drop).boxed()
    }

    fn directory(&self, name: &str, cx: &Context) -> Result<PathBuf, ToolError> {
        let mut all = locked(&self.0);
        if let Some(instance) = all.get(&key(name, cx)) {
            return Ok(instance.directory.path().into());
        }
        if all.keys().filter(|(session, _)| *session == cx.session).count() >= MAX_PER_SESSION {
            return Err(ToolError::Failed(format!(
                "{MAX_PER_SESSION} browsers are open. Close one first."
            )));
        }
        let temp = Path::new(cx.env.get("TMPDIR").unwrap_or("/tmp"));
        let directory = tempfile::Builder::new()
            .prefix("qcr-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(temp)
            .map_err(ToolError::at(temp))?;
        let path = directory.path().into();
        all.insert(key(name, cx), Instance { processes: Vec::new(), directory });
        Ok(path)
    }
}

fn key(name: &str, cx: &Context) -> Key {
    (cx.session.clone(), name.into())
}

impl Instance {
    async fn close(self) {
        let stop = |running: Running| async { running.stop(&mut |_: &[u8]| {}).await };
        let stopped = join_all(self.processes.into_iter().map(stop)).await;
        for error in stopped.into_iter().chain([self.directory.close()]).filter_map(Result::err) {
            tracing::warn!(%error, "cannot clear a browser away");
        }
    }
}

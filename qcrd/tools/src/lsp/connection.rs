//! JSON-RPC with one child process, which lives as long as the [`Connection`].

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use qcr_core::text::{one_line, tail};
use qcr_exec::{Ending, Piped};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout, timeout_at};

use super::error::Error;
use super::status::Status;
use super::wire::{self, Message, Refusal};
use crate::support::walk::locked;

const MAX_UNSENT_MESSAGES: usize = 256;
const KEPT_STDERR_BYTES: usize = 4 << 10;
/// How long a failing server has to exit and say why.
const LAST_WORDS: Duration = Duration::from_secs(1);
const METHOD_NOT_FOUND: i64 = -32601;

pub struct Connection {
    shared: Arc<Shared>,
    next_id: AtomicI64,
    task: AbortHandle,
}

struct Shared {
    outgoing: mpsc::Sender<String>,
    pending: Mutex<HashMap<i64, oneshot::Sender<Result<Value, Refusal>>>>,
    status: watch::Sender<Status>,
}

impl Connection {
    pub fn new(child: Piped, status: Status) -> Self {
        let (outgoing, unsent) = mpsc::channel(MAX_UNSENT_MESSAGES);
        let status = watch::Sender::new(status);
        let shared = Arc::new(Shared { outgoing, pending: Mutex::default(), status });
        let task = tokio::spawn(shared.clone().attend(child, unsent)).abort_handle();
        Self { shared, next_id: AtomicI64::new(1), task }
    }

    pub fn status(&self) -> watch::Ref<'_, Status> {
        self.shared.status.borrow()
    }

    pub fn update(&self, change: impl FnOnce(&mut Status)) {
        self.shared.status.send_modify(change);
    }

    /// Waits for the moment that `due` names, which may move. False if `deadline` comes first.
    pub async fn until(
        &self,
        deadline: Instant,
        due: impl Fn(&Status) -> Option<Instant>,
    ) -> Result<bool, Error> {
        let mut changes = self.shared.status.subscribe();
        loop {
            let due = changes.borrow_and_update().if_running().map(&due)?;
            let is_due = due.is_some_and(|due| due <= Instant::now());
            if is_due || deadline <= Instant::now() {
                return Ok(is_due);
            }
            // A change and the time are both reasons to look again.
            timeout_at(due.unwrap_or(deadline).min(deadline), changes.changed()).await.ok();
        }
    }

    /// A message that cannot be queued ends the connection, so the next request reports it.
    pub fn notify(&self, method: &str, params: Value) {
        self.send(call(method, params));
    }

    /// Dropping the future tells the server that the answer is no longer wanted.
    pub async fn request(&self, method: &str, params: Value) -> Result<Value, Error> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let (answer, answered) = oneshot::channel();
        locked(&self.shared.pending).insert(id, answer);
        let _withdraw = Withdraw(self, id);
        let mut message = call(method, params);
        message["id"] = id.into();
        self.send(message);
        tokio::select! {
            biased;
            Ok(answer) = answered => answer.map_err(|Refusal { code, message }| {
                Error::Refused { code, message: one_line(&message, 500) }
            }),
            error = self.ended() => Err(error),
        }
    }

    pub async fn ended(&self) -> Error {
        let mut changes = self.shared.status.subscribe();
        let status = changes.wait_for(|status| status.ended.is_some()).await;
        Error::Ended(status.ok().and_then(|status| status.ended.clone()).unwrap_or_default())
    }

    /// Kills the process. `reason` continues "The language server …".
    pub fn end(&self, reason: &str) {
        self.shared.end(reason.into());
        self.task.abort();
    }

    fn send(&self, message: Value) {
        if let Err(mpsc::error::TrySendError::Full(_)) =
            self.shared.outgoing.try_send(wire::frame(message))
        {
            self.end("no longer reads its input, so it was stopped");
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

struct Withdraw<'a>(&'a Connection, i64);

impl Drop for Withdraw<'_> {
    fn drop(&mut self) {
        let Self(connection, id) = *self;
        if locked(&connection.shared.pending).remove(&id).is_some() {
            connection.notify("$/cancelRequest", json!({ "id": id }));
        }
    }
}

impl Shared {
    async fn attend(self: Arc<Self>, child: Piped, unsent: mpsc::Receiver<String>) {
        let Piped { stdin, stdout, stderr, mut process } = child;
        let mut complaint = Vec::new();
        let mut reason = {
            let draining = keep_tail(stderr, &mut complaint).shared();
            let talking = async {
                let fault = tokio::select! {
                    read = self.listen(stdout) => read.err(),
                    () = write_all(stdin, unsent) => None,
                    _ = process.wait() => None,
                };
                if let Some(fault) = fault {
                    return format!("was stopped for breaking the protocol ({fault})");
                }
                let last_words = timeout(LAST_WORDS, draining.clone());
                match tokio::join!(timeout(LAST_WORDS, process.wait()), last_words).0 {
                    Ok(Ok(Ending::Exited(code))) => format!("exited with code {code}"),
                    Ok(Ok(Ending::Signalled(signal))) => format!("was killed by signal {signal}"),
                    _ => "closed its input or output".into(),
                }
            };
            tokio::select! {
                reason = talking => reason,
                // A server may close its standard error and work on.
                never = draining.clone().then(|()| std::future::pending()) => never,
            }
        };
        let complaint = String::from_utf8_lossy(&complaint);
        if !complaint.trim().is_empty() {
            reason += &format!(", after printing: {}", one_line(tail(&complaint, 600), 600));
        }
        self.end(reason);
    }

    async fn listen(&self, stdout: ChildStdout) -> io::Result<()> {
        let mut stdout = BufReader::new(stdout);
        while let Some(Message { id, method, params, result, error }) =
            wire::read(&mut stdout).await?
        {
            let Some(method) = method else {
                let waiting = id.and_then(|id| locked(&self.pending).remove(&id.as_i64()?));
                // Nobody waits for the answer to a request that was withdrawn.
                waiting.map(|waiting| waiting.send(error.map_or(Ok(result), Err)));
                continue;
            };
            let mut answer = None;
            self.status.send_modify(|status| answer = status.hear(&method, params));
            let Some(id) = id else { continue };
            let response = match answer {
                Some(result) => json!({"id": id, "result": result}),
                None => json!({"id": id, "error": {"code": METHOD_NOT_FOUND, "message": method}}),
            };
            if self.outgoing.send(wire::frame(response)).await.is_err() {
                break;
            }
        }
        Ok(())
    }

    fn end(&self, reason: String) {
        self.status.send_modify(|status| {
            status.ended.get_or_insert(reason);
        });
    }
}

/// Strict servers refuse `"params": null`.
fn call(method: &str, params: Value) -> Value {
    match params {
        Value::Null => json!({ "method": method }),
        params => json!({"method": method, "params": params}),
    }
}

/// Ends when the server closes its input.
async fn write_all(mut stdin: ChildStdin, mut unsent: mpsc::Receiver<String>) {
    while let Some(message) = unsent.recv().await
        && stdin.write_all(message.as_bytes()).await.is_ok()
    {}
}

async fn keep_tail(mut stderr: ChildStderr, kept: &mut Vec<u8>) {
    let mut chunk = vec![0; 16 << 10];
    while let Ok(count @ 1..) = stderr.read(&mut chunk).await {
        kept.extend(&chunk[..count]);
        kept.drain(..kept.len().saturating_sub(KEPT_STDERR_BYTES));
    }
}

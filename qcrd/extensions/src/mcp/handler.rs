//! What a server may ask of qcr, or tell it, unprompted.

// Roots are on their way out of the protocol, but servers still ask for them.
#![allow(deprecated)]

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use qcr_core::tool::Progress;
use reqwest::Url;
use rmcp::model::{
    ClientConfig, ElicitRequestParams, ElicitResult, Implementation, ListRootsResult,
    ProgressNotificationParam, ProgressToken, ProtocolVersion,
};
use rmcp::service::{NotificationContext, RequestContext, RoleClient};
use rmcp::{ClientHandler, ErrorData};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{Notify, mpsc, oneshot};

use super::form;

/// The parameters of an elicitation, and where its result goes.
pub type Form = (Value, oneshot::Sender<Value>);

#[derive(Clone)]
pub struct Handler {
    /// The answer to `roots/list`.
    pub roots: Arc<Value>,
    /// The server's tools or prompts are no longer as listed.
    pub changed: Arc<Notify>,
    callers: Arc<Mutex<Vec<Caller>>>,
}

/// A request that waits for its answer.
struct Caller {
    token: Option<ProgressToken>,
    progress: Progress,
    forms: mpsc::UnboundedSender<Form>,
}

impl Handler {
    pub fn new(project: &Path) -> Self {
        let root = Url::from_file_path(project).map(|url| json!({"uri": url.as_str()}));
        let roots = Arc::new(json!({"roots": Vec::from_iter(root)}));
        Self { roots, changed: Arc::default(), callers: Arc::default() }
    }

    /// Counts a request as waiting, until the receiver of `forms` is dropped.
    pub fn enrol(&self, progress: Progress, forms: mpsc::UnboundedSender<Form>) {
        self.callers().push(Caller { token: None, progress, forms });
    }

    /// The token is known only once the request is on its way.
    pub fn identify(&self, forms: &mpsc::UnboundedSender<Form>, token: ProgressToken) {
        if let Some(caller) = self.callers().iter_mut().find(|one| one.forms.same_channel(forms)) {
            caller.token = Some(token);
        }
    }

    fn callers(&self) -> MutexGuard<'_, Vec<Caller>> {
        let mut callers = self.callers.lock().unwrap_or_else(PoisonError::into_inner);
        callers.retain(|caller| !caller.forms.is_closed());
        callers
    }
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let capabilities = json!({"elicitation": {"form": {}, "url": {}}, "roots": {}});
        let qcr = Implementation::new("qcr", env!("CARGO_PKG_VERSION"));
        let mut info = ClientConfig::new(typed(capabilities).unwrap_or_default(), qcr);
        info.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        info
    }

    async fn list_roots(
        &self,
        _: RequestContext<RoleClient>,
    ) -> Result<ListRootsResult, ErrorData> {
        typed(Value::clone(&self.roots))
    }

    /// The older revisions do not say which request a form belongs to, so it goes to the newest.
    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        context: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let (respond, response) = oneshot::channel();
        let caller = self.callers().last().map(|caller| caller.forms.clone());
        if caller.is_none_or(|forms| forms.send((json!(request), respond)).is_err()) {
            return typed(form::cancelled());
        }
        let answer = context.ct.run_until_cancelled(response).await;
        typed(answer.and_then(Result::ok).unwrap_or_else(form::cancelled))
    }

    async fn on_progress(
        &self,
        news: ProgressNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        let callers = self.callers();
        let caller = callers.iter().find(|one| one.token.as_ref() == Some(&news.progress_token));
        if let Some(caller) = caller {
            let total = news.total.map(|total| format!("/{total}")).unwrap_or_default();
            let message = news.message.unwrap_or_default();
            (caller.progress)(&format!("{}{total} {message}\n", news.progress));
        }
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.changed.notify_one();
    }

    async fn on_prompt_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.changed.notify_one();
    }
}

fn typed<T: DeserializeOwned>(value: Value) -> Result<T, ErrorData> {
    serde_json::from_value(value)
        .map_err(|error| ErrorData::internal_error(error.to_string(), None))
}

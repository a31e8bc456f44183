//! Requests to a server that has started. Results stay JSON, so one odd item spoils no other.

use std::collections::HashSet;
use std::time::Duration;

use qcr_core::tool::Context;
use rmcp::model::{ClientRequest, ServerPeerInfo, SubscriptionFilter};
use rmcp::service::{Peer, PeerRequestOptions, RequestHandle, RoleClient, ServiceError};
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::handler::Handler;
use super::{Error, form};

const MAX_PAGES: usize = 200;
/// How often a server may ask for more input before it gives a result.
const MAX_ROUNDS: usize = 20;
/// Before going back to a server that only asked for time.
const PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub struct Connection {
    pub name: String,
    pub peer: Peer<RoleClient>,
    pub handler: Handler,
    /// For one answer. It does not run while a person is being asked.
    pub limit: Duration,
}

/// Dropping it before the answer tells the server to stop.
struct Pending(Option<RequestHandle<RoleClient>>);

impl Connection {
    pub fn info(&self) -> Option<std::sync::Arc<ServerPeerInfo>> {
        self.peer.peer_info()
    }

    /// Every page of a list, whose items are under `key`.
    pub async fn list(&self, method: &str, key: &str) -> Result<Vec<Value>, Error> {
        let (mut items, mut cursors, mut params) = (Vec::new(), HashSet::new(), json!({}));
        while cursors.len() < MAX_PAGES {
            let mut pending = self.send(method, &params).await?;
            let page = timeout(self.limit, pending.answer()).await;
            let mut page = page.map_err(|_| Error::Timeout(self.limit))??;
            match page.get_mut(key).map(Value::take) {
                Some(Value::Array(more)) => items.extend(more),
                _ => return Err(Error::Protocol(format!("{method} has no list of {key}"))),
            }
            match page["nextCursor"].as_str() {
                Some(next) if !next.is_empty() && cursors.insert(next.to_owned()) => {
                    params = json!({ "cursor": next });
                }
                _ => break,
            }
        }
        Ok(items)
    }

    /// Makes a request for a session, which is asked whatever the server wants to know.
    pub async fn call(&self, method: &str, own: Value, cx: &Context) -> Result<Value, Error> {
        let mut params = own.clone();
        for _ in 0..MAX_ROUNDS {
            let result = self.round(method, &params, cx).await?;
            if result["resultType"] != "input_required" {
                return Ok(result);
            }
            params = own.clone();
            if let Some(state) = result.get("requestState") {
                params["requestState"] = state.clone();
            }
            match result["inputRequests"].as_object().filter(|asked| !asked.is_empty()) {
                Some(asked) => params["inputResponses"] = self.inputs(asked, cx).await?.into(),
                None => sleep(PAUSE).await,
            }
        }
        Err(Error::Protocol(format!("it still wants input after {MAX_ROUNDS} rounds")))
    }

    /// The stateless revision tells of changed lists only those who subscribe.
    pub async fn follow_changes(&self) -> Result<(), Error> {
        let Some(info) = self.info().filter(|info| !info.protocol_version.has_initialize()) else {
            return Ok(());
        };
        let (mut filter, offers) = (SubscriptionFilter::default(), &info.capabilities);
        filter.tools_list_changed = offers.tools.as_ref().and_then(|tools| tools.list_changed);
        filter.prompts_list_changed = offers.prompts.as_ref().and_then(|all| all.list_changed);
        if [filter.tools_list_changed, filter.prompts_list_changed].contains(&Some(true)) {
            let mut subscription = self.peer.listen(filter).await?;
            while subscription.next().await?.is_some() {
                self.handler.changed.notify_one();
            }
        }
        Ok(())
    }

    async fn inputs(
        &self,
        asked: &Map<String, Value>,
        cx: &Context,
    ) -> Result<Map<String, Value>, Error> {
        let mut answers = Map::new();
        for (key, request) in asked {
            let answer = match request["method"].as_str().unwrap_or_default() {
                "elicitation/create" => form::fill(&self.name, &request["params"], cx).await,
                "roots/list" => Value::clone(&self.handler.roots),
                other => return Err(Error::Protocol(format!("it asks for {other:?}"))),
            };
            answers.insert(key.clone(), answer);
        }
        Ok(answers)
    }

    async fn round(&self, method: &str, params: &Value, cx: &Context) -> Result<Value, Error> {
        let (sender, mut forms) = mpsc::unbounded_channel();
        self.handler.enrol(cx.progress.clone(), sender.clone());
        let mut pending = self.send(method, params).await?;
        if let Some(handle) = &pending.0 {
            self.handler.identify(&sender, handle.progress_token.clone());
        }
        loop {
            let (params, mut respond) = tokio::select! {
                answer = pending.answer() => return answer,
                () = sleep(self.limit) => return Err(Error::Timeout(self.limit)),
                Some(form) = forms.recv() => form,
            };
            let filled = tokio::select! {
                answer = pending.answer() => return answer,
                () = respond.closed() => continue,
                filled = form::fill(&self.name, &params, cx) => filled,
            };
            // It fails only if the server has just withdrawn the form.
            respond.send(filled).ok();
        }
    }

    async fn send(&self, method: &str, params: &Value) -> Result<Pending, Error> {
        let request: ClientRequest =
            serde_json::from_value(json!({"method": method, "params": params}))
                .map_err(|error| Error::Protocol(error.to_string()))?;
        let sent = self.peer.send_cancellable_request(request, PeerRequestOptions::no_options());
        let handle = timeout(self.limit, sent).await.map_err(|_| Error::Timeout(self.limit))??;
        Ok(Pending(Some(handle)))
    }
}

impl Pending {
    async fn answer(&mut self) -> Result<Value, Error> {
        let handle = self.0.as_mut().ok_or(ServiceError::TransportClosed)?;
        let answer = (&mut handle.rx).await.unwrap_or(Err(ServiceError::TransportClosed));
        self.0 = None;
        serde_json::to_value(answer?).map_err(|error| Error::Protocol(error.to_string()))
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        let Some(handle) = self.0.take() else { return };
        tokio::spawn(async move {
            if let Err(error) = handle.cancel(None).await {
                tracing::debug!(error = %Error::from(error), "an MCP server missed a cancel");
            }
        });
    }
}

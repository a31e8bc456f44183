//! The calls of memorix's REST API.

use std::sync::Arc;
use std::time::Duration;

use qcr_core::env::Env;
use qcr_core::paths::Places;
use qcr_core::settings::MemorixSettings;
use qcr_core::text::head;
use qcr_core::tool::TodoStatus;
use qcr_providers::{Method, ServiceClient, ServiceError, ServiceRequest};
use serde_json::{Value, json};

use super::read::{self, Task};

/// For each request, and for a recall with its fallback.
const LIMIT: Duration = Duration::from_secs(5);
/// A prompt may hold a whole piped file.
const QUERY_CHARS: usize = 1_000;

#[derive(Debug, thiserror::Error)]
pub enum MemorixError {
    #[error("memorix did not answer in {LIMIT:?}")]
    Silent(#[from] tokio::time::error::Elapsed),
    #[error(transparent)]
    Service(#[from] ServiceError),
    #[error(transparent)]
    Store(#[from] qcr_store::StoreError),
}

/// The server, as one project sees it.
#[derive(Clone)]
pub struct Api {
    client: ServiceClient,
    pub settings: MemorixSettings,
    project: String,
    env: Arc<Env>,
}

impl Api {
    pub fn new(
        client: ServiceClient,
        settings: MemorixSettings,
        places: &Places,
        env: Arc<Env>,
    ) -> Self {
        let directory =
            places.project.file_name().map_or("root".into(), |name| name.to_string_lossy());
        let project = settings.project.clone().unwrap_or_else(|| directory.into());
        Self { client, settings, project, env }
    }

    /// Returns the server's id for the session, if it gave one.
    pub async fn open_session(&self, objective: &str) -> Result<Option<String>, MemorixError> {
        let body = json!({ "objective": head(objective, QUERY_CHARS) });
        Ok(read::id(&self.send(Method::POST, &["session"], body).await?, "session"))
    }

    /// A block for the system prompt, if there is anything to recall.
    pub async fn recall(&self, query: &str) -> Result<Option<String>, MemorixError> {
        let top_k = self.settings.top_k;
        let recall = async {
            match self.get("context", ("limit", &top_k.to_string())).await {
                Err(MemorixError::Service(ServiceError::Refused { status: 404, .. })) => {
                    let body = json!({"query": head(query, QUERY_CHARS), "top_k": top_k});
                    let found = self.send(Method::POST, &["search"], body).await?;
                    Ok(read::memories(&found, &self.project))
                }
                context => Ok(read::context(&context?)),
            }
        };
        tokio::time::timeout(LIMIT, recall).await?
    }

    /// The topic makes a later summary of the same day replace this one.
    pub async fn store_summary(&self, date: &str, answer: &str) -> Result<(), MemorixError> {
        let project = &self.project;
        let body = json!({
            "text": format!("[{project}] [{date}] {answer}"),
            "title": format!("[{project}] {date} session"),
            "topic_key": format!("session/{project}/{date}"),
            "memory_type": "session_summary",
            "tags": ["auto-session"],
            "confidence": 0.9,
        });
        self.send(Method::POST, &["memory"], body).await.map(drop)
    }

    pub async fn tasks(&self, session: &str) -> Result<Vec<Task>, MemorixError> {
        Ok(read::tasks(&self.get("tasks", ("session_id", session)).await?, session))
    }

    /// Returns the new task's id, if the server gave one.
    pub async fn add_task(
        &self,
        session: &str,
        title: &str,
    ) -> Result<Option<String>, MemorixError> {
        let body = json!({"title": title, "priority": "medium", "session_id": session});
        Ok(read::id(&self.send(Method::POST, &["task"], body).await?, "task"))
    }

    /// `None` is a todo that was dropped from the list.
    pub async fn set_status(
        &self,
        task: &str,
        status: Option<TodoStatus>,
    ) -> Result<(), MemorixError> {
        let status = status.map_or(json!(read::CANCELLED), |status| json!(status));
        self.send(Method::PATCH, &["task", task], json!({ "status": status })).await.map(drop)
    }

    fn scope(&self) -> [(&str, &str); 3] {
        [
            ("tenant", &self.settings.tenant),
            ("project", &self.project),
            ("agent", &self.settings.agent),
        ]
    }

    async fn get(&self, path: &str, more: (&str, &str)) -> Result<Value, MemorixError> {
        self.request(Method::GET, &[path], &[&self.scope()[..], &[more]].concat(), None).await
    }

    async fn send(
        &self,
        method: Method,
        path: &[&str],
        mut body: Value,
    ) -> Result<Value, MemorixError> {
        self.scope().into_iter().for_each(|(name, value)| body[name] = value.into());
        self.request(method, path, &[], Some(body)).await
    }

    /// An answer that is not JSON comes back as a string.
    async fn request(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, &str)],
        body: Option<Value>,
    ) -> Result<Value, MemorixError> {
        let request = ServiceRequest {
            service: "memorix",
            base: &self.settings.url,
            method,
            path,
            query,
            body,
        };
        let answer = tokio::time::timeout(LIMIT, self.client.send(request, &self.env)).await??;
        Ok(serde_json::from_slice(&answer)
            .unwrap_or_else(|_| String::from_utf8_lossy(&answer).into()))
    }
}

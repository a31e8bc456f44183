//! Writing tasks and messages as the JSON of one version.

use serde_json::{Value, json};

use super::wire::{Artifact, Message, Part, Role, Status, Task, Update, Version};

impl Version {
    pub fn update(self, update: &Update) -> Value {
        let (name, value) = match update {
            Update::Task(task) => ("task", self.task(task)),
            Update::Message(message) => ("message", self.message(message)),
            Update::Status(update) => {
                let value = json!({
                    "taskId": update.task_id,
                    "contextId": update.context_id,
                    "status": self.status(&update.status),
                    "final": (self == Self::V0_3).then_some(update.is_last),
                });
                ("statusUpdate", self.tagged("status-update", value))
            }
            Update::Artifact(update) => {
                let value = json!({
                    "taskId": update.task_id,
                    "contextId": update.context_id,
                    "artifact": self.artifact(&update.artifact),
                    "append": update.append,
                    "lastChunk": update.last_chunk,
                });
                ("artifactUpdate", self.tagged("artifact-update", value))
            }
        };
        if self == Self::V1 { Value::from_iter([(name, value)]) } else { value }
    }

    pub fn task(self, task: &Task) -> Value {
        let list = |items: Vec<Value>| (!items.is_empty()).then_some(items);
        let value = json!({
            "id": task.id,
            "contextId": task.context_id,
            "status": self.status(&task.status),
            "artifacts": list(task.artifacts.iter().map(|one| self.artifact(one)).collect()),
            "history": list(task.history.iter().map(|one| self.message(one)).collect()),
        });
        self.tagged("task", value)
    }

    pub fn message(self, message: &Message) -> Value {
        let role = match (self, message.role) {
            (Self::V1, Role::User) => "ROLE_USER",
            (Self::V1, Role::Agent) => "ROLE_AGENT",
            (Self::V0_3, Role::User) => "user",
            (Self::V0_3, Role::Agent) => "agent",
        };
        let value = json!({
            "messageId": message.message_id,
            "role": role,
            "parts": self.parts(&message.parts),
            "contextId": Some(&message.context_id).filter(|id| !id.is_empty()),
            "taskId": Some(&message.task_id).filter(|id| !id.is_empty()),
        });
        self.tagged("message", value)
    }

    fn status(self, Status { state, message, timestamp }: &Status) -> Value {
        let message = message.as_ref().map(|message| self.message(message));
        without_nulls(
            json!({"state": state.name(self), "message": message, "timestamp": timestamp}),
        )
    }

    fn artifact(self, artifact: &Artifact) -> Value {
        json!({"artifactId": artifact.artifact_id, "parts": self.parts(&artifact.parts)})
    }

    /// qcr sends no files.
    fn parts(self, parts: &[Part]) -> Value {
        let part = |part: &Part| match part {
            Part::Text(text) => Some(self.tagged("text", json!({ "text": text }))),
            Part::Data(data) => Some(self.tagged("data", json!({ "data": data }))),
            Part::File(_) => None,
        };
        parts.iter().filter_map(part).collect()
    }

    fn tagged(self, kind: &str, mut object: Value) -> Value {
        if self == Self::V0_3 {
            object["kind"] = kind.into();
        }
        without_nulls(object)
    }
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

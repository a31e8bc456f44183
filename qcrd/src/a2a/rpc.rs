//! The JSON-RPC methods and errors of A2A.

use serde_json::{Value, json};

use super::wire::Version;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Send,
    Stream,
    Get,
    List,
    Cancel,
    Subscribe,
    /// Any of those about push notifications.
    Push,
    ExtendedCard,
}

/// With their names in 0.3 and in 1.0.
const METHODS: [(Method, &str, &str); 11] = [
    (Method::Send, "message/send", "SendMessage"),
    (Method::Stream, "message/stream", "SendStreamingMessage"),
    (Method::Get, "tasks/get", "GetTask"),
    (Method::List, "tasks/list", "ListTasks"),
    (Method::Cancel, "tasks/cancel", "CancelTask"),
    (Method::Subscribe, "tasks/resubscribe", "SubscribeToTask"),
    (Method::Push, "tasks/pushNotificationConfig/set", "CreateTaskPushNotificationConfig"),
    (Method::ExtendedCard, "agent/getAuthenticatedExtendedCard", "GetExtendedAgentCard"),
    (Method::Push, "tasks/pushNotificationConfig/get", "GetTaskPushNotificationConfig"),
    (Method::Push, "tasks/pushNotificationConfig/list", "ListTaskPushNotificationConfigs"),
    (Method::Push, "tasks/pushNotificationConfig/delete", "DeleteTaskPushNotificationConfig"),
];

impl Method {
    /// The two versions share no name, so a name tells which one the caller speaks.
    pub fn parse(name: &str) -> Option<(Self, Version)> {
        let (method, old, _) = METHODS.iter().find(|(_, old, new)| [*old, *new].contains(&name))?;
        Some((*method, if name == *old { Version::V0_3 } else { Version::V1 }))
    }

    pub fn name(self, version: Version) -> &'static str {
        let (_, old, new) = METHODS[self as usize];
        if version == Version::V1 { new } else { old }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Parse = -32700,
    InvalidRequest = -32600,
    MethodNotFound = -32601,
    InvalidParams = -32602,
    Internal = -32603,
    TaskNotFound = -32001,
    NotCancelable = -32002,
    NoPush = -32003,
    Unsupported = -32004,
    ContentType = -32005,
    Version = -32009,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct RpcError {
    pub code: Code,
    /// The cause and the next step.
    pub message: String,
}

impl Code {
    pub fn because(self, message: impl ToString) -> RpcError {
        RpcError { code: self, message: message.to_string() }
    }

    fn reason(self) -> &'static str {
        match self {
            Self::Parse => "JSON_PARSE",
            Self::InvalidRequest => "INVALID_REQUEST",
            Self::MethodNotFound => "METHOD_NOT_FOUND",
            Self::InvalidParams => "INVALID_PARAMS",
            Self::Internal => "INTERNAL_ERROR",
            Self::TaskNotFound => "TASK_NOT_FOUND",
            Self::NotCancelable => "TASK_NOT_CANCELABLE",
            Self::NoPush => "PUSH_NOTIFICATION_NOT_SUPPORTED",
            Self::Unsupported => "UNSUPPORTED_OPERATION",
            Self::ContentType => "CONTENT_TYPE_NOT_SUPPORTED",
            Self::Version => "VERSION_NOT_SUPPORTED",
        }
    }
}

pub fn response(id: &Value, result: Result<Value, RpcError>) -> Value {
    let (name, value) = match result {
        Ok(result) => ("result", result),
        Err(RpcError { code, message }) => {
            let info = json!({
                "@type": "type.googleapis.com/google.rpc.ErrorInfo",
                "reason": code.reason(),
                "domain": "a2a-protocol.org",
            });
            ("error", json!({"code": code as i64, "message": message, "data": [info]}))
        }
    };
    Value::from_iter([("jsonrpc", "2.0".into()), ("id", id.clone()), (name, value)])
}

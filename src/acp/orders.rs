//! What the editor's messages ask of a session's task.

use agent_client_protocol_schema::v1::{self as acp, ErrorCode, RequestId};
use qcr_proto::v1::SessionOptions;
use serde_json::Value;

use super::wire;

pub struct Opening {
    pub request: RequestId,
    pub how: How,
    pub mcp_servers: Vec<acp::McpServer>,
}

pub enum How {
    /// In this directory.
    New(String, SessionOptions),
    Load,
    Resume,
}

pub enum Order {
    Open(Opening),
    Prompt(RequestId, Vec<acp::ContentBlock>),
    SetMode(RequestId, SessionOptions),
    SetOption(RequestId, SessionOptions),
    Close(RequestId),
    /// Whatever is under way, or only the prompt of this request.
    Cancel(Option<RequestId>),
    /// The editor's response to a request for permission.
    Answer(RequestId, Value),
}

pub fn not_open() -> acp::Error {
    let problem = "that session is not open; use session/new, session/load or session/resume";
    wire::error(ErrorCode::ResourceNotFound, problem)
}

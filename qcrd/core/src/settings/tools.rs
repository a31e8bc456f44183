//! Settings of single tools.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ToolSettings {
    /// Where WebSearch sends its query, as `q`. The answer must have the form of DuckDuckGo's HTML
    /// page, which is the default.
    pub search_url: Option<String>,
    /// FormatFile's program and arguments by file extension, as in {"py": ["yapf", "-i"]}. The
    /// file's path is added at the end, and the program changes the file in place.
    pub formatters: BTreeMap<String, Vec<String>>,
}

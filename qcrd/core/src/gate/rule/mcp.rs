//! `mcp__SERVER`, `mcp__SERVER__TOOL`, and either with a `*` at its end.

#[derive(Clone, Debug)]
pub enum McpPattern {
    Tool(String),
    Prefix(String),
}

impl McpPattern {
    /// `text` is what follows `mcp__`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let name = text.strip_suffix('*').unwrap_or(text);
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        if text.is_empty() || text.ends_with("__") || !name.chars().all(is_plain) {
            return Err(
                "must be mcp__SERVER or mcp__SERVER__TOOL, spelt as in `qcr mcp list --json`"
                    .into(),
            );
        }
        Ok(match (name == text, name.contains("__")) {
            (true, true) => Self::Tool(format!("mcp__{name}")),
            (true, false) => Self::Prefix(format!("mcp__{name}__")),
            (false, _) => Self::Prefix(format!("mcp__{name}")),
        })
    }

    pub fn covers(&self, tool: &str) -> bool {
        match self {
            Self::Tool(name) => tool == name,
            Self::Prefix(start) => tool.starts_with(start),
        }
    }
}

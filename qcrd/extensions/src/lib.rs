//! What people add to qcr: MCP servers, plugins, hooks, skills, commands and agent definitions.

//! What people add to qcr: MCP servers, plugins, hooks, skills, commands and agent definitions.

pub mod agents;
mod builtin;
pub mod catalogue;
pub mod entry;
pub mod files;
mod frontmatter;
#[cfg(test)]
mod fuzz;
pub mod hooks;
pub mod mcp;
pub mod names;
pub mod plugins;
pub mod problem;
pub mod skills;
pub mod slash;
pub mod survey;
mod template;

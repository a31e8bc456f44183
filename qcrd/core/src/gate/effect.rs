//! What tools declare to the gate.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Something that a call would do. Paths come from [`crate::paths::Places::resolve`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// Reads a file, or lists or searches a directory.
    Read(PathBuf),
    /// Creates or changes a file.
    Write(PathBuf),
    MakeDirectory(PathBuf),
    /// Deletes or moves away a file, a link, or a directory with all that it holds.
    Remove(PathBuf),
    /// Runs a shell command, or a program that the model or an untrusted project names.
    Command {
        line: String,
        cwd: PathBuf,
        sandboxed: bool,
    },
    /// Reaches a host, which is `private` if it is on this machine or a local network.
    Network {
        host: String,
        private: bool,
    },
    /// Calls the tool `mcp__SERVER__TOOL`, which may do anything that its server can.
    Mcp {
        tool: String,
    },
    /// Changes a setting, which is `sensitive` if that could loosen approvals, redirect requests
    /// or run a program.
    Setting {
        key: String,
        sensitive: bool,
    },
    /// Sets work to start later by itself, or takes away what the user has set.
    Schedule,
    /// Starts or stops teammates, each of whose own calls passes the gate.
    Team,
}

//! The kinds of effect, and what each mode makes of them.

use std::fmt;

use super::mode::Mode;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Run,
    Ask(Class),
    Refuse(Class),
}

/// The kinds of effect that the modes tell apart, from the mildest to the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    ReadProject,
    MakeDirectory,
    ReadElsewhere,
    ReadSecret,
    Team,
    Network,
    Mcp,
    PrivateNetwork,
    WriteProject,
    SandboxedCommand,
    Command,
    Schedule,
    WriteElsewhere,
    WriteSecret,
    WriteMemory,
    WriteGit,
    /// One of `permissions.ask` matches.
    AskRule,
    WriteSettings,
    WriteProtected,
    /// The rule at this place in `permissions.deny` matches.
    DenyRule(usize),
}

impl Class {
    /// The table of modes.
    pub(super) fn in_mode(self, mode: Mode) -> Verdict {
        use Class::*;
        match (self, mode) {
            (ReadProject, _) | (ReadElsewhere | ReadSecret | Network | Mcp, Mode::Auto) => {
                Verdict::Run
            }
            (Team, Mode::Workspace | Mode::Auto) => Verdict::Run,
            (ReadElsewhere | ReadSecret | Team | Network | Mcp | PrivateNetwork | AskRule, _) => {
                Verdict::Ask(self)
            }
            (WriteProtected | DenyRule(_), _) | (_, Mode::ReadOnly) => Verdict::Refuse(self),
            (WriteSettings, _) => Verdict::Ask(self),
            (MakeDirectory, _)
            | (WriteProject | SandboxedCommand, Mode::Workspace)
            | (_, Mode::Auto) => Verdict::Run,
            (_, Mode::Suggest | Mode::Workspace) => Verdict::Ask(self),
        }
    }

    /// Whether neither a rule nor an earlier yes can stand in for a person.
    pub(super) fn asks_every_time(self) -> bool {
        matches!(self, Self::AskRule | Self::WriteSettings)
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ReadProject => "reads in the project",
            Self::MakeDirectory => "makes a directory in the project",
            Self::ReadElsewhere => "reads outside the project",
            Self::ReadSecret => "reads a file that may hold secrets",
            Self::Team => "starts or stops teammates",
            Self::Network => "reaches a host",
            Self::Mcp => "calls a tool of an MCP server",
            Self::PrivateNetwork => "reaches this machine or a private network",
            Self::WriteProject => "changes a file in the project",
            Self::SandboxedCommand => "runs a command in the sandbox",
            Self::Command => "runs a command",
            Self::Schedule => "changes what is scheduled",
            Self::WriteElsewhere => "changes a file outside the project",
            Self::WriteSecret => "changes a file that may hold secrets",
            Self::WriteMemory => "changes qcr's memory",
            Self::WriteGit => "changes git's own files",
            Self::AskRule => "matches a rule in permissions.ask",
            Self::WriteSettings => "changes qcr's settings",
            Self::WriteProtected => "changes a protected path",
            Self::DenyRule(_) => "matches a rule in permissions.deny",
        })
    }
}

//! Child processes that are bounded and die with qcrd.
//!
//! A [`Script`] runs in a process group of its own, with only the directory and variables that it
//! is given. What it prints goes to a [`Capture`], which holds a fixed amount in memory. With a
//! [`Confinement`] it runs in a [`Sandbox`].
//!
//! On Linux the kernel kills every group when qcrd ends, however it ends. A process that left its
//! group still carries [`daemon_mark`], by which [`end_orphans`] finds it. Elsewhere only the mark
//! works, so commands outlive a killed qcrd until the next one starts.

mod capture;
mod group;
mod live;
mod mark;
mod path;
mod piped;
mod process;
#[cfg_attr(target_os = "linux", path = "processes/linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "processes/other.rs")]
mod processes;
mod running;
mod sandbox;
mod script;
#[cfg(target_os = "linux")]
mod tether;

pub use capture::{Capture, Captured, Gap, MAX_SPILL_BYTES};
pub use mark::{daemon_mark, end_orphans, is_descendant};
pub use path::find_programs;
pub use piped::Piped;
pub use process::{Ending, Process};
pub use running::{Finished, Running, Sink};
pub use sandbox::{Access, Blank, Confinement, Policy, Sandbox, SandboxError, hide_from_sandboxes};
pub use script::{Error, Script};

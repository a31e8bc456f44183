//! Checkpoints: what each call changed in files, kept so that it can be shown and taken back.
//!
//! The [`Recorder`] looks at files before and after a call, and adds the difference to the session's
//! [`History`]. For a file tool it looks at the declared paths; for a command it scans the project.
//! Going back reverses those differences one file at a time and never resets a tree to a snapshot,
//! which is what spares everyone else's work. [`Ledger`] is the way in for one session.

mod cover;
mod error;
mod history;
mod ledger;
mod log;
mod node;
mod objects;
mod plan;
mod project;
mod recorder;
mod report;
mod restore;
mod rules;
mod scan;
mod stat;
mod store;
mod tree;

pub use self::error::{CheckpointError, Reason};
pub use self::history::{History, Rewound};
pub use self::ledger::{Ledger, Outcome, TakeBack};
pub use self::plan::Left;
pub use self::recorder::Recorder;
pub(crate) use self::recorder::UNDO_EDIT;
pub use self::report::{ChangeKind, FileChange};
pub use self::store::Checkpoints;

//! Being a well-behaved daemon: one per home, detached, with capped logs and a private socket.

pub mod detach;
pub mod exit;
pub mod lock;
pub mod logging;
pub mod memory;
pub mod runtime_dir;
pub mod signals;
pub mod socket;
pub mod threads;

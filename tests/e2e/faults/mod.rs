//! A machine that fails under qcr: it says so, loses nothing, and goes on when the fault clears.

mod clock;
mod damage;
#[cfg(target_os = "linux")]
mod disk;
mod network;
#[cfg(target_os = "linux")]
mod parts;

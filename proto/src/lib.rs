//! The gRPC API of qcrd, and where to find its socket.
//!
//! Within `qcr.v1`, calls, fields and enum values are only ever added. A client skips events and
//! values that it does not know.

mod home;

pub use home::{Home, HomeError, make_private_dir};

/// The code generated from `qcr/v1/*.proto`.
#[allow(clippy::all)]
pub mod v1 {
    tonic::include_proto!("qcr.v1");
}

/// Those files as an encoded `FileDescriptorSet`, comments included.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The qcr release.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Grows with each release that adds to the API.
pub const API_REVISION: u32 = 1;

/// The most text that one prompt may hold.
pub const MAX_PROMPT_BYTES: usize = 8 << 20;

/// The largest file that a session may be imported from.
pub const MAX_IMPORT_BYTES: usize = 256 << 20;

/// The largest gRPC message that either side accepts.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;

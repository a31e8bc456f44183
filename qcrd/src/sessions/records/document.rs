//! The JSON form of a session.
//!
//! `messages` is for other programs. All that qcr needs to lose nothing is under `metadata.qcr`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use qcr_core::event::Event;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Grows when an older qcr would misread the archive.
pub const VERSION: u32 = 1;

/// `A` is [`Archive`], or [`Versioned`] to learn whether that can be read.
#[derive(Serialize, Deserialize)]
#[serde(expecting = "an object with \"messages\"", bound(deserialize = "A: Deserialize<'de>"))]
pub struct Document<A> {
    #[serde(default, skip_deserializing)]
    pub id: String,
    pub title: Option<String>,
    pub model: Option<String>,
    pub provider: Option<String>,
    /// RFC 3339.
    pub created_at: Option<String>,
    pub updated_at: Option<String>,
    pub messages: Vec<Value>,
    pub metadata: Option<Metadata<A>>,
}

#[derive(Serialize, Deserialize)]
pub struct Metadata<A> {
    pub qcr: Option<A>,
}

#[derive(Deserialize)]
pub struct Versioned {
    pub version: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Archive {
    pub version: u32,
    pub events: Vec<Timed>,
    /// Where the events say that the saved outputs are.
    pub outputs_directory: PathBuf,
    /// Their text, by file name.
    pub outputs: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub struct Timed {
    pub cursor: u64,
    pub at: i64,
    pub event: Event,
}

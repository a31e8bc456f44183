//! What a path holds, and a change to that. These are stored: add variants last, and alter none.

use std::borrow::Borrow;
use std::ffi::OsString;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// A path that can be stored even if it is not UTF-8. It sorts directories before what they hold.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "OsString", into = "OsString")]
pub struct RawPath(pub PathBuf);

/// The hash under which a file's bytes are kept.
pub type Content = [u8; 20];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Node {
    File(File),
    Link(RawPath),
    Directory {
        mode: u32,
    },
    /// Too large, unreadable or special. The fingerprint only tells whether it changed.
    Unkept {
        fingerprint: u64,
    },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct File {
    pub content: Content,
    pub mode: u32,
    /// Set if the file has other names, which tells where writing in place is right.
    pub shared_inode: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub path: RawPath,
    /// `None` where there is no such file.
    pub before: Option<Node>,
    pub after: Option<Node>,
    /// Someone else may have made it.
    pub unsure: bool,
}

/// A path as it was last seen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    /// While the path has this mark, it need not be read again.
    pub mark: Option<u64>,
    /// `None` if it is there but not followed, as an ignored file is.
    pub node: Option<Node>,
}

impl Change {
    /// `None` if the two are the same.
    pub fn between(path: &Path, before: Option<Node>, after: Option<Node>) -> Option<Self> {
        (before != after).then(|| Self { path: path.into(), before, after, unsure: false })
    }
}

impl Node {
    pub fn content(&self) -> Option<Content> {
        if let Self::File(file) = self { Some(file.content) } else { None }
    }
}

pub fn is_directory(node: &Option<Node>) -> bool {
    matches!(node, Some(Node::Directory { .. }))
}

pub fn is_unkept(node: &Option<Node>) -> bool {
    matches!(node, Some(Node::Unkept { .. }))
}

/// Gaining or losing another name does not change a file.
impl PartialEq for File {
    fn eq(&self, other: &Self) -> bool {
        (self.content, self.mode) == (other.content, other.mode)
    }
}

impl Deref for RawPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl Borrow<Path> for RawPath {
    fn borrow(&self) -> &Path {
        &self.0
    }
}

impl From<&Path> for RawPath {
    fn from(path: &Path) -> Self {
        Self(path.into())
    }
}

impl From<OsString> for RawPath {
    fn from(path: OsString) -> Self {
        Self(path.into())
    }
}

impl From<RawPath> for OsString {
    fn from(path: RawPath) -> Self {
        path.0.into()
    }
}

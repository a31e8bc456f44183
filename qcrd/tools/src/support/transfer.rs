//! What copying and moving have in common: their arguments, and the checks on both ends.

use std::path::PathBuf;

use qcr_core::gate::Effect;
use qcr_core::tool::{Context, Intent, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::entry;
use super::limits::Limit;
use super::report::unchanged;
use super::tree::{Entry, Tree, needs_own_call};

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    pub source_path: String,
    /// Must not exist
    pub destination_path: String,
}

pub struct Transfer {
    pub source: PathBuf,
    pub destination: PathBuf,
}

impl Transfer {
    pub fn new(source: PathBuf, args: &Args, cx: &Context) -> Result<Self, ToolError> {
        let given = &args.destination_path;
        // A file cannot be called `docs/`, so that can only mean "into docs".
        let into = given.ends_with('/') && source.symlink_metadata().is_ok_and(|it| !it.is_dir());
        let destination = match std::path::Path::new(&args.source_path).file_name() {
            Some(name) if into => cx.resolve(given)?.join(name),
            _ => entry::resolve(given, cx)?,
        };
        Ok(Self { source, destination })
    }

    /// A move reads too: what had a guarded name can be read under its new one.
    pub fn intent(&self, cx: &Context) -> Intent {
        let effects =
            vec![Effect::Read(self.source.clone()), Effect::Write(self.destination.clone())];
        Intent { subject: self.describe(cx), effects }
    }

    pub fn describe(&self, cx: &Context) -> String {
        format!("{} to {}", cx.places.show(&self.source), cx.places.show(&self.destination))
    }

    /// Checks that `tree`, the source, can be put at the destination.
    pub fn check(&self, tree: &Tree, cx: &Context) -> Result<(), ToolError> {
        let Self { source, destination } = self;
        let name = cx.places.show(destination);
        if entry::exists(destination) {
            return Err(unchanged(match destination.is_dir() {
                true => format!("{name} already exists. To put it in there, add its new name"),
                false => format!("{name} already exists. Delete it first, or choose another name"),
            }));
        }
        if destination.starts_with(source) {
            return Err(unchanged(format!("{name} is inside the source")));
        }
        let (read, write) =
            (Limit::new(Effect::Read, source, cx), Limit::new(Effect::Write, destination, cx));
        let is_covered = |entry: &&Entry| {
            read.covers(&entry.path) && write.covers(&tree.moved(entry, destination))
        };
        match tree.entries.iter().find(|entry| !is_covered(entry)) {
            Some(entry) => Err(needs_own_call(&entry.path, cx)),
            None => Ok(()),
        }
    }

    pub fn preview(&self, tree: &Tree, cx: &Context) -> String {
        let (from, to) = (cx.places.show(&self.source), cx.places.show(&self.destination));
        format!("--- {from}\n+++ {to}\n{}", tree.listing('+'))
    }
}

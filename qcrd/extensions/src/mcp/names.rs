//! Names of the form `mcp__SERVER__TOOL` that every provider takes.

use std::collections::HashSet;

use qcr_core::text::head;
use xxhash_rust::xxh3::xxh3_64;

const PREFIX: &str = "mcp__";
const MAX_CHARS: usize = 64;
const MAX_SERVER_CHARS: usize = 40;

/// A server's part of its tools' names. It holds no `__`, so a name splits in only one way.
pub fn server(written: &str) -> String {
    let plain = plain(written);
    let words: Vec<_> = plain.split('_').filter(|word| !word.is_empty()).collect();
    let name = words.join("_");
    if written.is_ascii() && (1..=MAX_SERVER_CHARS).contains(&name.len()) {
        return name;
    }
    marked(&name, written, MAX_SERVER_CHARS).trim_start_matches('_').into()
}

/// The server that a full name belongs to.
pub fn server_of(name: &str) -> Option<&str> {
    name.strip_prefix(PREFIX)?.split_once("__").map(|(server, _)| server)
}

/// A full name for each of `written`. Names that are valid as they stand are served first, so that
/// a rule for one never comes to mean another.
pub fn assign(server: &str, written: &[&str]) -> Vec<String> {
    let full = |name: &str| format!("{PREFIX}{server}__{name}");
    let exact: HashSet<_> = written.iter().map(|name| full(name)).collect();
    let mut taken = HashSet::new();
    let name_of = |own: &&str| {
        let name = full(&plain(own));
        let is_free = plain(own) == *own || !exact.contains(&name);
        if name.len() <= MAX_CHARS && is_free && taken.insert(name.clone()) {
            return name;
        }
        marked(&name, own, MAX_CHARS)
    };
    written.iter().map(name_of).collect()
}

fn plain(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// `name`, cut to leave room for a mark that tells it from its likes.
fn marked(name: &str, written: &str, max: usize) -> String {
    let mark = format!("_{:08x}", xxh3_64(written.as_bytes()) >> 32);
    format!("{}{mark}", head(name, max - mark.len()).trim_end_matches('_'))
}

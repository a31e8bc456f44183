//! Finding paths for `@`, on a thread of its own.

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::{iter, thread};

use ignore::WalkBuilder;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::fuzzy;

/// A home directory can hold millions.
const MAX_PATHS: usize = 200_000;
const MAX_MATCHES: usize = 50;

/// Lives for one mention, so each sees the files as they are now.
pub struct FileSearch {
    queries: mpsc::Sender<String>,
    /// Each query with its matches.
    results: UnboundedReceiver<(String, Vec<String>)>,
}

impl FileSearch {
    pub fn new(directory: PathBuf) -> Self {
        let (queries, asked) = mpsc::channel::<String>();
        let (found, results) = unbounded_channel();
        thread::spawn(move || {
            let mut project = None;
            while let Ok(query) = asked.recv() {
                let query = iter::from_fn(|| asked.try_recv().ok()).last().unwrap_or(query);
                let matches = match outside(&query) {
                    Some(folder) => best(&query, &list(&directory, folder)),
                    None => best(&query, project.get_or_insert_with(|| walk(&directory, None))),
                };
                if found.send((query, matches)).is_err() {
                    break;
                }
            }
        });
        Self { queries, results }
    }

    pub fn ask(&self, query: &str) {
        // The thread ends only after this is dropped.
        self.queries.send(query.into()).ok();
    }

    pub async fn next(&mut self) -> Option<(String, Vec<String>)> {
        self.results.recv().await
    }
}

/// The folder that `query` names, if it leads out of the project.
fn outside(query: &str) -> Option<&str> {
    let leaves = ["/", "~/", "./", "../"].iter().any(|start| query.starts_with(start));
    query.rfind('/').filter(|_| leaves).map(|slash| &query[..=slash])
}

fn list(directory: &Path, folder: &str) -> Vec<String> {
    let in_home = folder.strip_prefix("~/").and_then(|rest| Some(dirs::home_dir()?.join(rest)));
    let names = walk(&in_home.unwrap_or_else(|| directory.join(folder)), Some(1));
    names.iter().map(|name| format!("{folder}{name}")).collect()
}

/// What git does not ignore, the shallowest first. What cannot be read is not offered.
fn walk(root: &Path, depth: Option<usize>) -> Vec<String> {
    let mut walk = WalkBuilder::new(root);
    walk.hidden(false)
        .require_git(false)
        .max_depth(depth)
        .filter_entry(|entry| entry.file_name() != ".git");
    let paths = walk.build().flatten().filter(|entry| entry.depth() > 0).filter_map(|entry| {
        let slash = if entry.file_type()?.is_dir() { "/" } else { "" };
        let path = format!("{}{slash}", entry.path().strip_prefix(root).ok()?.to_str()?);
        Some((path.starts_with('.'), entry.depth(), path))
    });
    let mut paths: Vec<_> = paths.take(MAX_PATHS).collect();
    paths.sort_unstable();
    paths.into_iter().map(|(.., path)| path).collect()
}

fn best(query: &str, paths: &[String]) -> Vec<String> {
    let ranked = fuzzy::rank(query, paths.iter().map(String::as_str));
    ranked.into_iter().take(MAX_MATCHES).map(|index| paths[index].clone()).collect()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[tokio::test]
    async fn matches_are_fuzzy_and_skip_what_git_ignores() {
        let root = tempfile::tempdir().unwrap();
        for path in
            ["project/src/main.rs", "project/target/main.rs", "project/.git/main.rs", "notes.txt"]
        {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        fs::write(root.path().join("project/.gitignore"), "target\n").unwrap();
        let mut search = FileSearch::new(root.path().join("project"));
        for (query, path) in [("mnrs", "src/main.rs"), ("../no", "../notes.txt")] {
            search.ask(query);
            assert_eq!(search.next().await.unwrap().1, [path]);
        }
    }
}

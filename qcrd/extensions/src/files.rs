//! Reading the files and folders that extensions are made of.

use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Path, PathBuf};

use qcr_core::files::read_text;
use qcr_core::paths::follow_links_from;
use serde_json::Value;

use crate::problem::Problem;

const MAX_BYTES: u64 = 4 << 20;

/// `None` if there is no such file.
pub fn read(file: &Path) -> Result<Option<String>, Problem> {
    match read_text(file, MAX_BYTES).map_err(Problem::unreadable(file))? {
        Some(read) if read.cut => Err(Problem::new(file, "it is over 4 MiB; shorten it")),
        read => Ok(read.map(|read| read.text)),
    }
}

/// An object, which may have comments and trailing commas. `None` if the file is absent or empty.
pub fn read_json(file: &Path) -> Result<Option<Value>, Problem> {
    let Some(text) = read(file)? else { return Ok(None) };
    let parsed = jsonc_parser::parse_to_ast(&text, &Default::default(), &Default::default());
    match parsed.map_err(Problem::unreadable(file))?.value.map(Value::from) {
        Some(value) if !value.is_object() => {
            Err(Problem::new(file, "it must be one JSON object, in { }; fix or remove it"))
        }
        value => Ok(value),
    }
}

/// What `folder` holds, in order and without hidden files. An absent folder holds nothing.
pub(crate) fn children(folder: &Path) -> Result<Vec<PathBuf>, Problem> {
    let entries = match folder.read_dir() {
        Err(error) if [NotFound, NotADirectory].contains(&error.kind()) => return Ok(Vec::new()),
        entries => entries.map_err(Problem::unreadable(folder))?,
    };
    let paths = entries.map(|entry| entry.map(|entry| entry.path()));
    let mut paths = paths.collect::<Result<Vec<_>, _>>().map_err(Problem::unreadable(folder))?;
    paths.retain(|path| !file_name(path).starts_with('.'));
    paths.sort();
    Ok(paths)
}

pub(crate) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

pub(crate) fn is_called(path: &Path, name: &str) -> bool {
    path.file_name().is_some_and(|own| own.eq_ignore_ascii_case(name))
}

pub(crate) fn is_skill_file(path: &Path) -> bool {
    is_called(path, "SKILL.md")
}

/// The real path of `relative`, which must exist and lie in `root`, itself a real path.
pub(crate) fn inside(root: &Path, relative: impl AsRef<Path>) -> Result<PathBuf, Problem> {
    let path = PathBuf::from_iter(root.join(relative).components());
    let real = follow_links_from(root, path.strip_prefix(root).unwrap_or(&path));
    match real.and_then(|real| real.metadata().map(|_| real)) {
        Ok(real) if real.starts_with(root) => Ok(real),
        Ok(_) => {
            Err(Problem::new(&path, format!("it leads out of {}; move it in", root.display())))
        }
        Err(error) => Err(Problem::new(&path, format!("{error}; fix the path that names it"))),
    }
}

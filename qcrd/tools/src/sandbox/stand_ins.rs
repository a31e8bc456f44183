//! What a command finds in place of the project's hidden files, so that git and tests still work.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use git2::Repository;
use qcr_core::paths::Places;
use qcr_exec::{Access, Policy};

const DOTENV: &str = "# The sandbox hides what this file holds. The real one is unchanged.\n";

pub fn add_to(policy: &mut Policy, hidden: &[PathBuf], places: &Places) -> io::Result<()> {
    let project = &places.project;
    let repository = Repository::open(project).ok();
    let mut names: Vec<_> =
        hidden.iter().filter_map(|path| path.strip_prefix(project).ok()).collect();
    for name in names.iter().filter(|name| project.join(name).is_file()) {
        // Loaders of `.env` die on a file that they cannot read. Git must not commit this text.
        let source = if is_dotenv(name) && repository.as_ref().is_none_or(|it| ignores(it, name)) {
            save(places, "dotenv", DOTENV.as_bytes(), 0o400)?
        } else {
            // A regular file, since pytest and others stop at any other kind.
            save(places, "locked", b"", 0)?
        };
        policy.replace(project.join(name), source);
    }

    // `git add -A`, `git clean` and `git stash -u` fail on what they can neither read nor remove.
    if project.join(".qcr").read_dir().map_or(true, |mut entries| entries.next().is_none()) {
        names.push(Path::new(".qcr"));
    }
    let common = repository.and_then(|it| it.commondir().canonicalize().ok());
    let exclude = common.map(|common| common.join("info/exclude")).filter(|path| {
        policy.access(path) != Access::Hidden
            && path.is_file()
            && path.canonicalize().is_ok_and(|real| real == *path)
    });
    let Some(exclude) = exclude else { return Ok(()) };
    let mut text = fs::read(&exclude)?;
    text.extend(names.into_iter().filter_map(pattern).flatten());
    policy.set(exclude.clone(), Access::Read);
    policy.replace(exclude, save(places, "exclude", &text, 0o400)?);
    Ok(())
}

fn is_dotenv(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_bytes();
    name.starts_with(b".env.") || name.ends_with(b".env")
}

fn ignores(repository: &Repository, name: &Path) -> bool {
    repository.is_path_ignored(name).unwrap_or(false)
        && repository.index().is_ok_and(|index| index.get_path(name, 0).is_none())
}

/// A newline, then the ignore pattern for just this path. None can match a name with a newline.
fn pattern(name: &Path) -> Option<Vec<u8>> {
    let mut line = b"\n/".to_vec();
    for &byte in name.as_os_str().as_bytes() {
        match byte {
            b'\n' => return None,
            b'\\' | b'*' | b'?' | b'[' | b' ' => line.extend([b'\\', byte]),
            _ => line.push(byte),
        }
    }
    Some(line)
}

/// Keeps `bytes` where no command can change them. A sandbox that runs keeps the version it has.
fn save(places: &Places, name: &str, bytes: &[u8], mode: u32) -> io::Result<PathBuf> {
    let directory = places.outputs.join("stand-ins");
    let path = directory.join(name);
    let is_current = match bytes {
        [] => path.exists(),
        _ => fs::read(&path).is_ok_and(|saved| saved == bytes),
    };
    if !is_current {
        fs::create_dir_all(&directory)?;
        let mut file = tempfile::NamedTempFile::new_in(&directory)?;
        file.write_all(bytes)?;
        file.as_file().set_permissions(Permissions::from_mode(mode))?;
        file.persist(&path)?;
    }
    Ok(path)
}

//! The places that a session knows, and how a path from the model becomes a real one.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use crate::id::random_hex;

/// Linux gives up after as many.
const MAX_LINKS: u32 = 40;

/// All of these are absolute, with links resolved.
#[derive(Clone, Debug)]
pub struct Places {
    /// Where the session was made.
    pub cwd: PathBuf,
    /// The repository that holds `cwd`, or else `cwd`.
    pub project: PathBuf,
    /// The session's `HOME`.
    pub home: Option<PathBuf>,
    /// Holds the user's settings, keys and memory.
    pub qcr_home: PathBuf,
    /// Holds this session's oversized outputs. It is made when first needed.
    pub outputs: PathBuf,
}

impl Places {
    /// The file that `path` names: `~` is the session's home, a relative path starts at its
    /// directory, and every link is followed. The file need not exist.
    ///
    /// Tools declare and then use this path, so the gate judges the file that is really touched.
    pub fn resolve(&self, path: &str) -> io::Result<PathBuf> {
        let path = Path::new(path);
        let absolute = match (path.strip_prefix("~"), &self.home) {
            (Ok(rest), Some(home)) => home.join(rest),
            (Ok(_), None) => return Err(io::Error::other("HOME is not set, so ~ means nothing")),
            (Err(_), _) => self.cwd.join(path),
        };
        follow_links(&absolute)
    }

    /// `path` as people and models should see it: relative when it lies under the session's directory.
    pub fn show(&self, path: &Path) -> String {
        match path.strip_prefix(&self.cwd) {
            Ok(rest) if rest.as_os_str().is_empty() => ".".into(),
            Ok(rest) if rest.starts_with("~") => format!("./{}", rest.display()),
            Ok(rest) => rest.display().to_string(),
            Err(_) => path.display().to_string(),
        }
    }

    /// Makes a file for output that is too long for the model, which may read it without asking.
    pub fn new_output_file(&self) -> io::Result<(PathBuf, File)> {
        fs::create_dir_all(&self.outputs)?;
        let path = self.outputs.join(format!("{}.txt", random_hex(8)));
        File::create_new(&path).map(|file| (path, file))
    }

    pub fn save_output(&self, text: &str) -> io::Result<PathBuf> {
        let (path, mut file) = self.new_output_file()?;
        file.write_all(text.as_bytes()).map(|()| path)
    }

    /// The user's skills and plugins, whose files the model may read.
    pub fn skill_folders(&self) -> impl Iterator<Item = PathBuf> {
        let claude = self.home.as_ref().map(|home| home.join(".claude/skills"));
        ["skills", "plugins"].map(|name| self.qcr_home.join(name)).into_iter().chain(claude)
    }

    pub fn user_memory(&self) -> PathBuf {
        self.qcr_home.join("QCR.md")
    }

    pub fn project_memory(&self) -> PathBuf {
        self.project.join(".qcr/QCR.md")
    }

    pub fn user_settings(&self) -> PathBuf {
        self.qcr_home.join("settings.json")
    }

    pub fn project_settings(&self) -> PathBuf {
        self.project.join(".qcr/settings.json")
    }
}

/// The repository that holds `directory`, or else `directory`.
pub fn project_root(directory: &Path) -> &Path {
    directory.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(directory)
}

/// Like `canonicalize`, but also for a file, or the target of a link, that does not exist yet.
pub fn follow_links(path: &Path) -> io::Result<PathBuf> {
    follow_links_from(Path::new(""), path)
}

/// The same for a path that starts in `real`, whose own names need no look.
pub fn follow_links_from(real: &Path, path: &Path) -> io::Result<PathBuf> {
    let mut resolved = real.to_owned();
    walk(&mut resolved, path, &mut 0)?;
    Ok(resolved)
}

fn walk(resolved: &mut PathBuf, path: &Path, links: &mut u32) -> io::Result<()> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => {
                resolved.pop();
            }
            Component::RootDir | Component::Prefix(_) => resolved.push(component),
            Component::Normal(name) => {
                resolved.push(name);
                // Any failure means that this is no link; using the path reports the rest.
                if let Ok(target) = resolved.read_link() {
                    *links += 1;
                    if *links > MAX_LINKS {
                        return Err(io::Error::other("its symbolic links form a loop"));
                    }
                    resolved.pop();
                    walk(resolved, &target, links)?;
                }
            }
        }
    }
    Ok(())
}

//! The places that a session knows, and how a path from the model becomes a real one.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

/// Lists MCP servers, in the root of a project.
pub(crate) const MCP_FILE: &str = ".mcp.json";

/// Linux gives up after as many.
const MAX_LINKS: u32 = 40;
/// In qcr's home. It has a folder for each session's worktree.
pub const WORKTREES: &str = "worktrees";
/// In such a folder, beside the checkout: a file with the path of the project that it came from.
pub const WORKTREE_SOURCE: &str = ".qcr-project";
/// What a worktree's session is told of, or may be sent to, in that project.
const READ_FROM_SOURCE: &[&str] =
    &[".claude/skills", ".qcr/QCR.md", ".qcr/plugins", ".qcr/skills", ".qcr/steering"];

/// All of these are absolute, with links resolved.
#[derive(Clone, Debug)]
pub struct Places {
    /// Where the session was made.
    pub cwd: PathBuf,
    /// The repository that holds `cwd`, or else `cwd`.
    pub project: PathBuf,
    /// If `project` is a worktree that qcr made, the project that it came from.
    pub source: Option<PathBuf>,
    /// The session's `HOME`.
    pub home: Option<PathBuf>,
    /// Holds the user's settings, keys and memory.
    pub qcr_home: PathBuf,
    /// Holds this session's oversized outputs. It is made when first needed.
    pub outputs: PathBuf,
}

impl Places {
    /// The project whose settings, extensions, memory and trust count. A worktree lacks those that
    /// are not committed, and a guard among them must not lapse there.
    pub fn main_project(&self) -> &Path {
        self.source.as_ref().unwrap_or(&self.project)
    }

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

    /// Skills and plugins outside the project, whose files the model may read.
    pub fn skill_folders(&self) -> impl Iterator<Item = PathBuf> {
        let claude = self.home.as_ref().map(|home| home.join(".claude/skills"));
        let in_source =
            self.source.iter().flat_map(|at| READ_FROM_SOURCE.iter().map(|it| at.join(it)));
        ["skills", "plugins"]
            .map(|name| self.qcr_home.join(name))
            .into_iter()
            .chain(claude)
            .chain(in_source)
    }

    pub fn user_memory(&self) -> PathBuf {
        self.qcr_home.join("QCR.md")
    }

    pub fn project_memory(&self) -> PathBuf {
        self.main_project().join(".qcr/QCR.md")
    }

    pub fn user_settings(&self) -> PathBuf {
        self.qcr_home.join("settings.json")
    }

    pub fn project_settings(&self) -> PathBuf {
        self.main_project().join(".qcr/settings.json")
    }
}

/// The repository that holds `directory`, or else `directory`.
pub fn project_root(directory: &Path) -> &Path {
    directory.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(directory)
}

/// The project that `project` came from, if it is a worktree that qcr made.
pub fn worktree_source(project: &Path, qcr_home: &Path) -> Option<PathBuf> {
    let is_ours = |folder: &&Path| folder.parent() == Some(&qcr_home.join(WORKTREES));
    let source = fs::read(project.parent().filter(is_ours)?.join(WORKTREE_SOURCE)).ok()?;
    Some(OsString::from_vec(source).into())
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

//! The sandbox on Linux: mounts for the files, a namespace for the network, a filter for the rest.
//!
//! The sandbox's first process stays in the command's process group and holds its output open. It
//! lasts as long as any process inside, and takes them all with it when it is killed.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use rustix::fs::{CWD, MemfdFlags, Mode, OFlags, ResolveFlags, memfd_create, openat2};
use rustix::io::{FdFlags, fcntl_setfd};

use super::network::Network;
use super::placeholder::Placeholder;
use super::policy::{Access, Policy};
use super::{SandboxError, syscalls};

pub const PROGRAM: &str = "bwrap";
const TEMP: &str = "/tmp";

/// One command's sandbox. Keep it until the command's last process is gone.
pub struct Confinement {
    program: PathBuf,
    policy: Policy,
    network: Arc<Network>,
    _placeholders: Vec<Placeholder>,
}

impl Confinement {
    /// Whether the end of a command's output means that all its processes are gone.
    pub(crate) const ENDS_WITH_OUTPUT: bool = true;

    pub(super) fn new(program: &Path, mut policy: Policy) -> Result<Self, SandboxError> {
        let mut placeholders = Vec::new();
        for (path, blank) in &policy.frozen {
            // A mount lands on a link's target, and leaves the link itself open to change.
            if path.is_symlink() {
                return Err(SandboxError::Link(path.clone()));
            }
            placeholders.extend(Placeholder::hold(path, *blank).map_err(SandboxError::at(path))?);
        }
        policy.paths.retain(|path, _| path.exists());
        // A mount point cannot be renamed.
        for path in policy.pinned() {
            policy.set(path, Access::Write);
        }
        // The private /tmp would otherwise cover what lies around a project in the real one.
        let tops = policy.paths.keys().filter_map(|path| {
            path.ancestors().find(|path| path.parent() == Some(Path::new(TEMP))).map(PathBuf::from)
        });
        for top in tops.collect::<Vec<_>>() {
            let access = policy.access(&top);
            policy.set(top, access);
        }
        Ok(Self {
            program: program.into(),
            network: Network::shared(program, &policy.temp)?,
            policy,
            _placeholders: placeholders,
        })
    }

    /// Add the program to confine and its arguments.
    ///
    /// bubblewrap itself runs unconfined, so `env` is set only inside: `LD_LIBRARY_PATH` may well
    /// name a directory that commands can write.
    pub(crate) fn command(&self, cwd: &Path, env: &[(&str, &str)]) -> io::Result<Command> {
        let mut options = mounts(&self.policy)?;
        options.add("--chdir", &[cwd]);
        for (name, value) in env.iter().chain(&[("TMPDIR", TEMP)]) {
            if name.contains('\0') || value.contains('\0') {
                return Err(io::Error::other(format!("the variable {name:?} holds a NUL byte")));
            }
            options.add("--setenv", &[name, value]);
        }
        // In a file, the variables stay out of the process list.
        let (words, filter) = (in_memory(&options.words)?, in_memory(&syscalls::filter()?)?);
        let mut files = options.files;
        let mut command = Command::new(&self.program);
        command.env_clear().args(["--args", &number(&words), "--seccomp", &number(&filter), "--"]);
        files.extend([words, filter]);
        let network = self.network.clone();
        let prepare = move || {
            files.iter().try_for_each(|file| fcntl_setfd(file, FdFlags::empty()))?;
            network.enter()
        };
        #[expect(unsafe_code, reason = "a namespace can be entered only between fork and exec")]
        // SAFETY: `prepare` makes only system calls: it neither allocates nor takes a lock.
        unsafe {
            command.pre_exec(prepare)
        };
        Ok(command)
    }
}

fn mounts(policy: &Policy) -> io::Result<Options> {
    let mut options = Options::default();
    for flag in ["--unshare-user", "--unshare-pid", "--unshare-ipc"] {
        options.add(flag, &[""; 0]);
    }
    // Root would keep its capabilities, and with them could undo the mounts.
    options.add("--cap-drop", &["ALL"]);
    options.add("--ro-bind", &["/", "/"]);
    options.add("--dev", &["/dev"]);
    options.add("--proc", &["/proc"]);
    options.add("--bind", &[&policy.temp, Path::new(TEMP)]);
    let mut covers = Vec::new();
    for (path, access) in &policy.paths {
        let is_covered = path.parent().is_some_and(|above| policy.access(above) == Access::Hidden);
        match access {
            Access::Write if policy.scratch.contains(path) => options.add("--tmpfs", &[path]),
            Access::Write => options.bind("--bind-fd", path)?,
            Access::Hidden if is_covered => {}
            _ if let Some(source) = policy.stand_ins.get(path) => {
                options.add("--ro-bind", &[source, path])
            }
            Access::Read => options.bind("--ro-bind-fd", path)?,
            Access::Hidden if path.is_dir() => {
                let opens = |(inner, access): (&PathBuf, &Access)| {
                    *access != Access::Hidden && inner.starts_with(path)
                };
                options.add("--perms", &[if policy.paths.iter().any(opens) { "111" } else { "0" }]);
                options.add("--tmpfs", &[path]);
                covers.push(path);
            }
            // These mounts allow no devices, so opening it is denied.
            Access::Hidden => options.add("--ro-bind", &[Path::new("/dev/null"), path]),
        }
    }
    // Last, since mount points are made in them.
    covers.into_iter().for_each(|path| options.add("--remount-ro", &[path]));
    Ok(options)
}

#[derive(Default)]
struct Options {
    /// bubblewrap's arguments, each ended by a NUL.
    words: Vec<u8>,
    /// The descriptors that they name.
    files: Vec<OwnedFd>,
}

impl Options {
    /// By descriptor, since a background job could swap the path for a link to anywhere.
    fn bind(&mut self, flag: &str, path: &Path) -> io::Result<()> {
        let (flags, resolve) = (OFlags::PATH | OFlags::CLOEXEC, ResolveFlags::NO_SYMLINKS);
        let file = openat2(CWD, path, flags, Mode::empty(), resolve)
            .map_err(|error| io::Error::other(SandboxError::at(path)(error.into())))?;
        self.add(flag, &[Path::new(&number(&file)), path]);
        self.files.push(file);
        Ok(())
    }

    fn add(&mut self, flag: &str, values: &[impl AsRef<OsStr>]) {
        for word in [flag.as_ref()].into_iter().chain(values.iter().map(AsRef::as_ref)) {
            self.words.extend(word.as_bytes());
            self.words.push(0);
        }
    }
}

fn in_memory(bytes: &[u8]) -> io::Result<OwnedFd> {
    let mut file = File::from(memfd_create("qcr-sandbox", MemfdFlags::CLOEXEC)?);
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file.into())
}

fn number(file: &OwnedFd) -> String {
    file.as_raw_fd().to_string()
}

//! The sandbox on Linux: mounts for the files, a namespace for the network, a filter for the rest.
//!
//! The sandbox's first process stays in the command's process group and holds its output open. It
//! lasts as long as any process inside, and takes them all with it when it is killed.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::{FdFlags, fcntl_setfd};

use super::network::Network;
use super::placeholder::Placeholder;
use super::policy::{Access, Policy};
use super::{SandboxError, syscalls, try_out};

pub const PROGRAM: &str = "bwrap";
const TEMP: &str = "/tmp";

/// One command's sandbox. Keep it until the command's last process is gone.
pub struct Confinement {
    program: PathBuf,
    options: Options,
    network: Arc<Network>,
    _placeholders: Vec<Placeholder>,
}

pub fn probe(program: &Path) -> Result<(), SandboxError> {
    let mut policy = Policy::new(TEMP.into());
    policy.set("/var".into(), Access::Hidden);
    let mut command = Confinement::new(program, policy)?.command(Path::new("/"), &[])?;
    command.args(["/bin/sh", "-c", ":"]);
    try_out(command)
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
            options: mounts(&policy),
            network: Network::shared(program, &policy.temp)?,
            _placeholders: placeholders,
        })
    }

    /// Add the program to confine and its arguments.
    ///
    /// bubblewrap itself runs unconfined, so `env` is set only inside: `LD_LIBRARY_PATH` may well
    /// name a directory that commands can write.
    pub(crate) fn command(&self, cwd: &Path, env: &[(&str, &str)]) -> io::Result<Command> {
        let mut options = self.options.clone();
        options.add("--chdir", &[cwd]);
        for (name, value) in env.iter().chain(&[("TMPDIR", TEMP)]) {
            if name.contains('\0') || value.contains('\0') {
                return Err(io::Error::other(format!("the variable {name:?} holds a NUL byte")));
            }
            options.add("--setenv", &[name, value]);
        }
        // In a file, the variables stay out of the process list.
        let files = [in_memory(&options.0)?, in_memory(&syscalls::filter()?)?];
        let [options, filter] = files.each_ref().map(|file| file.as_raw_fd().to_string());
        let mut command = Command::new(&self.program);
        command.env_clear().args(["--args", &options, "--seccomp", &filter, "--"]);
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

fn mounts(policy: &Policy) -> Options {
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
            Access::Write => options.add("--bind", &[path, path]),
            Access::Read => options.add("--ro-bind", &[path, path]),
            Access::Hidden if is_covered => {}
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
    options
}

/// bubblewrap's arguments, each ended by a NUL.
#[derive(Clone, Default)]
struct Options(Vec<u8>);

impl Options {
    fn add(&mut self, flag: &str, values: &[impl AsRef<OsStr>]) {
        for word in [flag.as_ref()].into_iter().chain(values.iter().map(AsRef::as_ref)) {
            self.0.extend(word.as_bytes());
            self.0.push(0);
        }
    }
}

fn in_memory(bytes: &[u8]) -> io::Result<File> {
    let mut file = File::from(memfd_create("qcr-sandbox", MemfdFlags::CLOEXEC)?);
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file)
}

//! The sandbox on macOS. It has never been run there.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::SandboxError;
use super::policy::{Access, Policy};

pub const PROGRAM: &str = "sandbox-exec";

/// One command's sandbox.
pub struct Confinement {
    program: PathBuf,
    temp: PathBuf,
    profile: String,
    /// Paths go in as parameters, so that no name can be read as a rule.
    parameters: Vec<OsString>,
}

impl Confinement {
    /// Whether the end of a command's output means that all its processes are gone.
    pub(crate) const ENDS_WITH_OUTPUT: bool = false;

    pub(super) fn new(program: &Path, mut policy: Policy) -> Result<Self, SandboxError> {
        let (program, temp) = (program.into(), policy.temp.clone());
        let profile = include_str!("seatbelt.sb").into();
        let mut this = Self { program, temp, profile, parameters: Vec::new() };
        this.define("TEMP", &policy.temp);
        policy.set(policy.temp.clone(), Access::Write);
        // The last rule that matches decides, and a directory comes before what it holds.
        for (path, access) in &policy.paths {
            let rules: &[&str] = match access {
                Access::Write => &["allow file-read* file-write*"],
                Access::Read => &["allow file-read*", "deny file-write*"],
                Access::Hidden => &["deny file-read* file-write*", "allow file-read-metadata"],
            };
            this.add(rules, "subpath", path);
        }
        for path in policy.pinned() {
            this.add(&["deny file-write-unlink"], "literal", &path);
        }
        Ok(this)
    }

    /// Add the program to confine and its arguments. The system itself keeps `DYLD_*` variables
    /// from sandbox-exec.
    pub(crate) fn command(&self, cwd: &Path, env: &[(&str, &str)]) -> io::Result<Command> {
        let mut command = Command::new(&self.program);
        command.env_clear().envs(env.iter().copied()).env("TMPDIR", &self.temp).current_dir(cwd);
        command.args(["-p", &self.profile]).args(&self.parameters).arg("--");
        Ok(command)
    }

    fn add(&mut self, rules: &[&str], filter: &str, path: &Path) {
        let name = format!("P{}", self.parameters.len());
        self.define(&name, path);
        for rule in rules {
            self.profile += &format!("({rule} ({filter} (param \"{name}\")))\n");
        }
    }

    fn define(&mut self, name: &str, path: &Path) {
        let mut parameter = OsString::from(format!("-D{name}="));
        parameter.push(path);
        self.parameters.push(parameter);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Blank;

    #[test]
    fn inner_paths_overrule_outer_ones_and_stay_out_of_the_profile() {
        let mut policy = Policy::new("/t".into());
        policy.set("/p\")".into(), Access::Write);
        policy.freeze("/p\")/.qcr".into(), Blank::Directory);
        let Confinement { profile, parameters, .. } =
            Confinement::new(Path::new(PROGRAM), policy).unwrap();

        assert_eq!(parameters[1..3], ["-DP1=/p\")", "-DP2=/p\")/.qcr"]);
        let at = |rule: &str| profile.find(rule).unwrap();
        assert!(
            at("(allow file-read* file-write* (subpath (param \"P1\")))")
                < at("(deny file-write* (subpath (param \"P2\")))")
        );
        assert!(!profile.contains("/p\""));
    }
}

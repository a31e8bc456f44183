//! Running programs, and waiting for what they do.

use std::io::Read;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::PATIENCE;

/// A program in the background. It is killed if the test ends first.
pub struct Running {
    child: Child,
    stderr: Arc<Mutex<Vec<u8>>>,
    stdout: Arc<Mutex<Vec<u8>>>,
    readers: Vec<JoinHandle<()>>,
}

#[derive(Debug)]
pub struct Finished {
    /// `None` if a signal killed it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (stdout, stderr) = (Arc::default(), Arc::default());
        let readers = vec![
            collect(child.stdout.take().unwrap(), &stdout),
            collect(child.stderr.take().unwrap(), &stderr),
        ];
        Self { child, stderr, stdout, readers }
    }

    pub fn stdin(&mut self) -> ChildStdin {
        self.child.stdin.take().unwrap()
    }

    pub fn signal(&self, which: Signal) {
        signal(self.child.id(), which);
    }

    pub fn wait_for_stderr(&self, text: &str) {
        eventually(text, || contents(&self.stderr).contains(text).then_some(()));
    }

    pub fn wait_for_stdout(&self, text: &str) {
        eventually(text, || contents(&self.stdout).contains(text).then_some(()));
    }

    /// Waits for the exit and for the end of both pipes, as `| cat` would.
    pub fn finish(mut self) -> Finished {
        let status = eventually("the program's exit", || self.child.try_wait().unwrap());
        eventually("the end of its output", || {
            self.readers.iter().all(JoinHandle::is_finished).then_some(())
        });
        Finished {
            code: status.code(),
            stdout: contents(&self.stdout),
            stderr: contents(&self.stderr),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

impl Finished {
    /// Its standard output, if it succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        self.exits(0).stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    /// Checks that it failed with one line that holds all of `words`, and no other output.
    #[track_caller]
    pub fn fails_with(self, code: i32, words: &[&str]) {
        let this = self.exits(code);
        assert!(this.stdout.is_empty() && this.stderr.lines().count() == 1, "{this:#?}");
        assert!(words.iter().all(|word| this.stderr.contains(word)), "{words:?} in {this:#?}");
    }
}

/// Waits for a condition that no event announces.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

pub fn signal(pid: u32, which: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), which).unwrap();
}

/// A zombie counts as dead.
pub fn is_alive(pid: u32) -> bool {
    match std::fs::read_to_string(format!("/proc/{pid}/stat")) {
        // A process whose first thread has exited is a zombie while the others still hold its files.
        Ok(stat) if stat.contains(") Z ") => {
            std::fs::read_dir(format!("/proc/{pid}/task")).is_ok_and(|threads| threads.count() > 1)
        }
        _ => rustix::process::test_kill_process(Pid::from_raw(pid as i32).unwrap()).is_ok(),
    }
}

fn collect(mut pipe: impl Read + Send + 'static, into: &Arc<Mutex<Vec<u8>>>) -> JoinHandle<()> {
    let into = into.clone();
    thread::spawn(move || {
        let mut buffer = [0; 1 << 16];
        while let count @ 1.. = pipe.read(&mut buffer).unwrap() {
            into.lock().unwrap().extend(&buffer[..count]);
        }
    })
}

fn contents(bytes: &Mutex<Vec<u8>>) -> String {
    String::from_utf8_lossy(&bytes.lock().unwrap()).into()
}

pub fn wait_for_death(pid: u32) {
    eventually("a process's death", || (!is_alive(pid)).then_some(()));
}

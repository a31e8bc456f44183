//! A terminal window with a program in it.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::BorrowedFd;
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{LocalModes, tcgetattr};

use crate::support::{PATIENCE, World, eventually};

pub const ENTER: &str = "\r";
/// As terminals send it when asked to; a bare ESC would merge with the key after it.
pub const ESC: &str = "\x1b[27u";
pub const UP: &str = "\x1b[A";
pub const DOWN: &str = "\x1b[B";
pub const PAGE_UP: &str = "\x1b[5~";
pub const BACKSPACE: &str = "\x7f";
pub const QCR: &str = env!("CARGO_BIN_EXE_qcr");

pub fn ctrl(letter: char) -> String {
    char::from(letter as u8 & 0x1f).into()
}

pub struct Window {
    child: Box<dyn Child + Send + Sync>,
    /// Dropping it closes the window.
    pty: Option<(Box<dyn MasterPty + Send>, Arc<File>)>,
    display: Arc<Mutex<Display>>,
}

struct Display {
    emulator: vt100::Parser,
    bytes: Vec<u8>,
    /// Whole frames are shown at once, as a real terminal does with synchronized updates.
    shown: usize,
}

impl Window {
    /// `qcr` in 80 by 24.
    pub fn open(world: &World, args: &[&str]) -> Self {
        Self::sized(world, args, 80, 24)
    }

    pub fn sized(world: &World, args: &[&str], columns: u16, rows: u16) -> Self {
        Self::run(Self::command(world, QCR, args), columns, rows)
    }

    /// A new chat, once the daemon has answered.
    pub fn chat(world: &World) -> Self {
        let window = Self::open(world, &[]);
        window.wait_for("scripted ·");
        window
    }

    pub fn command(world: &World, program: &str, args: &[&str]) -> CommandBuilder {
        let mut command = CommandBuilder::new(program);
        command.args(args);
        command.env_clear();
        command.env("TERM", "xterm-256color");
        world.env.iter().for_each(|(name, value)| command.env(name, value));
        command.cwd(&world.project);
        command
    }

    pub fn run(command: CommandBuilder, cols: u16, rows: u16) -> Self {
        let pty =
            native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        // The library's own writer types a line and Ctrl+D when dropped; a closed window does not.
        #[allow(unsafe_code)]
        // SAFETY: `pty.master` keeps the descriptor open past this borrow.
        let master = unsafe { BorrowedFd::borrow_raw(pty.master.as_raw_fd().unwrap()) };
        let master = Arc::new(File::from(master.try_clone_to_owned().unwrap()));
        let child = pty.slave.spawn_command(command).unwrap();
        let emulator = vt100::Parser::new(rows.try_into().unwrap(), cols.try_into().unwrap(), 5000);
        let display = Arc::new(Mutex::new(Display { emulator, bytes: Vec::new(), shown: 0 }));
        let (source, sink) = (Arc::downgrade(&master), display.clone());
        thread::spawn(move || pump(&source, &sink));
        Self { child, pty: Some((pty.master, master)), display }
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn press(&self, keys: impl AsRef<str>) {
        (&*self.pty.as_ref().unwrap().1).write_all(keys.as_ref().as_bytes()).unwrap();
    }

    /// Types `text`, and waits until it shows before the caret.
    #[track_caller]
    pub fn type_text(&self, text: &str) {
        self.press(text);
        self.wait_until(text, |_| self.caret_row().trim_end().ends_with(text.trim_end()));
    }

    /// Types a line and Enter, and waits until it has left the input box.
    #[track_caller]
    pub fn submit(&self, text: &str) {
        self.type_text(text);
        self.press(ENTER);
        self.wait_until("the draft to be sent", |_| {
            self.look(vt100::Screen::hide_cursor) || !self.caret_row().trim_end().ends_with(text)
        });
    }

    /// Waits for the list with this title, and takes the best match for `filter`.
    #[track_caller]
    pub fn pick(&self, title: &str, filter: &str) {
        self.wait_for(title);
        self.submit(filter);
    }

    /// Waits until a question that shows `text` takes an answer, and gives it.
    #[track_caller]
    pub fn decide(&self, text: &str, choice: char) {
        self.wait_until(text, |screen| screen.contains(text) && screen.contains("┃ › "));
        self.press(choice.to_string());
    }

    pub fn resize(&self, cols: u16, rows: u16) {
        let mut display = self.display.lock().unwrap();
        display.emulator.screen_mut().set_size(rows.try_into().unwrap(), cols.try_into().unwrap());
        self.pty.as_ref().unwrap().0.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
    }

    pub fn close(&mut self) {
        self.pty = None;
    }

    pub fn look<T>(&self, read: impl FnOnce(&vt100::Screen) -> T) -> T {
        read(self.display.lock().unwrap().emulator.screen())
    }

    pub fn screen(&self) -> String {
        self.look(|screen| rows(screen).join("\n")).trim_end().into()
    }

    pub fn caret_row(&self) -> String {
        self.look(|screen| rows(screen).remove(screen.cursor_position().0.into()))
    }

    /// The scrollback and the screen.
    pub fn history(&self) -> String {
        let mut screen = self.look(Clone::clone);
        screen.set_scrollback(usize::MAX);
        let mut lines = Vec::new();
        for back in (1..=screen.scrollback()).rev() {
            screen.set_scrollback(back);
            lines.extend(screen.rows(0, u16::MAX).next());
        }
        screen.set_scrollback(0);
        [lines, rows(&screen)].concat().join("\n")
    }

    /// All that the program has written, escapes included.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&self.display.lock().unwrap().bytes).into()
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, is_met: impl Fn(&str) -> bool) -> String {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let screen = self.screen();
            if is_met(&screen) {
                return screen;
            }
            assert!(Instant::now() < deadline, "gave up waiting for {what:?} on:\n{screen}");
            thread::sleep(Duration::from_millis(5));
        }
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        self.wait_until(text, |screen| screen.contains(text))
    }

    #[track_caller]
    pub fn wait_for_no(&self, text: &str) -> String {
        self.wait_until(&format!("no {text}"), |screen| !screen.contains(text))
    }

    /// Waits until `text` shows and the turn is over.
    #[track_caller]
    pub fn wait_for_answer(&self, text: &str) -> String {
        self.wait_until(text, |screen| screen.contains(text) && screen.contains("Ask anything"))
    }

    pub fn exit_code(&mut self) -> u32 {
        eventually("the program's exit", || self.child.try_wait().unwrap()).exit_code()
    }

    /// Waits until the modes that qcr sets are off again.
    #[track_caller]
    pub fn wait_until_restored(&self) {
        self.wait_until("a restored terminal", |_| {
            let modes = tcgetattr(&*self.pty.as_ref().unwrap().1).unwrap().local_modes;
            modes.contains(LocalModes::ICANON | LocalModes::ECHO)
                && self.look(|screen| {
                    let has_mouse = screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None;
                    !(has_mouse
                        || screen.hide_cursor()
                        || screen.alternate_screen()
                        || screen.bracketed_paste())
                })
        });
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        self.close();
        if self.child.try_wait().unwrap().is_none() {
            self.child.kill().and_then(|()| self.child.wait()).ok();
        }
    }
}

/// The screen from the line that holds `start` on, which leaves out the banner and its path.
pub fn from<'a>(screen: &'a str, start: &str) -> &'a str {
    let at = screen.find(start).unwrap_or_else(|| panic!("no {start:?} on:\n{screen}"));
    &screen[screen[..at].rfind('\n').map_or(0, |newline| newline + 1)..]
}

fn rows(screen: &vt100::Screen) -> Vec<String> {
    screen.rows(0, u16::MAX).map(|row| row.trim_end().into()).collect()
}

/// Holds the descriptor only for a moment at a time, so that the window can be closed.
fn pump(master: &Weak<File>, display: &Mutex<Display>) {
    let mut buffer = [0; 1 << 16];
    while let Some(master) = master.upgrade() {
        let moment = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
        if poll(&mut [PollFd::new(&*master, PollFlags::IN)], Some(&moment)) != Ok(1) {
            continue;
        }
        let Ok(count @ 1..) = (&*master).read(&mut buffer) else { return };
        let Display { emulator, bytes, shown } = &mut *display.lock().unwrap();
        bytes.extend(&buffer[..count]);
        let last =
            |mark: &[u8]| bytes[*shown..].windows(mark.len()).rposition(|window| window == mark);
        let open_frame = last(b"\x1b[?2026h").filter(|&begin| Some(begin) > last(b"\x1b[?2026l"));
        let end = open_frame.map_or(bytes.len(), |begin| *shown + begin);
        emulator.process(&bytes[*shown..end]);
        *shown = end;
    }
}

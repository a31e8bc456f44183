//! Switching the terminal's modes on, and off again however the program ends.

use std::io::{self, stdout};
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::cursor::Show;
use crossterm::event::{
    DisableBracketedPaste, DisableFocusChange, EnableBracketedPaste, EnableFocusChange,
    KeyboardEnhancementFlags, PopKeyboardEnhancementFlags, PushKeyboardEnhancementFlags,
};
use crossterm::execute;
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};

/// Global, because the panic hook must know it.
static FULL_SCREEN: AtomicBool = AtomicBool::new(false);

pub fn enter() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    // This tells Shift+Enter from Enter. A terminal that does not know it ignores it.
    let keys = PushKeyboardEnhancementFlags(KeyboardEnhancementFlags::DISAMBIGUATE_ESCAPE_CODES);
    execute!(stdout(), EnableBracketedPaste, EnableFocusChange, keys)
}

/// Does nothing if the modes are already off.
pub fn leave() -> io::Result<()> {
    if !terminal::is_raw_mode_enabled()? {
        return Ok(());
    }
    terminal::disable_raw_mode()?;
    set_full_screen(false)?;
    execute!(stdout(), PopKeyboardEnhancementFlags, DisableFocusChange, DisableBracketedPaste, Show)
}

/// The mouse is never captured, so selecting text works; terminals send its wheel as arrow keys.
pub fn set_full_screen(on: bool) -> io::Result<()> {
    match (FULL_SCREEN.swap(on, Ordering::Relaxed), on) {
        (false, true) => execute!(stdout(), EnterAlternateScreen),
        (true, false) => execute!(stdout(), LeaveAlternateScreen),
        _ => Ok(()),
    }
}

/// Restores the terminal before the message is printed, or it would be garbled or lost.
pub fn restore_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        // The panic is the error worth reporting.
        leave().ok();
        report(panic);
    }));
}

#[cfg(test)]
mod tests {
    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    use crate::terminal::Terminal;
    use crate::text::Frame;

    /// Runs itself again in a pseudo-terminal, and panics there.
    #[test]
    fn a_panic_restores_the_terminal() {
        if std::env::var_os("PANIC_IN_TERMINAL").is_some() {
            let mut terminal = Terminal::open().unwrap();
            terminal.draw_full(Frame::default()).unwrap();
            panic!("on purpose");
        }
        let pty = native_pty_system().openpty(PtySize::default()).unwrap();
        let before = pty.master.get_termios().unwrap();
        let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
        command.args(["a_panic_restores_the_terminal", "--nocapture"]);
        command.env_clear();
        command.env("PANIC_IN_TERMINAL", "1");
        let mut child = pty.slave.spawn_command(command).unwrap();
        drop(pty.slave);
        let mut output = Vec::new();
        pty.master.try_clone_reader().unwrap().read_to_end(&mut output).unwrap();
        assert!(!child.wait().unwrap().success());

        let mut emulator = vt100::Parser::new(100.try_into().unwrap(), 120.try_into().unwrap(), 0);
        emulator.process(&output);
        let screen = emulator.screen();
        assert!(screen.contents().contains("on purpose"), "{}", screen.contents());
        assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste());
        assert_eq!(pty.master.get_termios().unwrap().local_flags, before.local_flags);
    }
}

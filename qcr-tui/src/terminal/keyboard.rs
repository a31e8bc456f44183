//! Reading keys on a thread, where their timing can tell a paste from typing.

use std::io::{self, PipeReader, PipeWriter};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use rustix::event::{PollFd, PollFlags, poll};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

/// Long enough for crossterm to hand over what it has read already; it never looks with 0.
const GLANCE: Duration = Duration::from_micros(200);
/// Keys closer together than this were not typed by hand.
const BURST_GAP: Duration = Duration::from_millis(12);
/// A paste may stall for this long on its way, as it does over SSH.
const PASTE_GAP: Duration = Duration::from_millis(200);

pub struct Keyboard {
    events: UnboundedReceiver<Event>,
    /// Closing the pipe ends the thread.
    reader: Option<(PipeWriter, JoinHandle<io::Result<()>>)>,
}

impl Keyboard {
    pub fn start() -> io::Result<Self> {
        let (sender, events) = unbounded_channel();
        let (stopped, stop) = io::pipe()?;
        let thread = thread::Builder::new().spawn(move || read(&stopped, &sender))?;
        Ok(Self { events, reader: Some((stop, thread)) })
    }

    /// `None` once the terminal cannot be read any more.
    pub async fn next(&mut self) -> Option<Event> {
        self.events.recv().await
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    /// Returns once the thread can no longer take another program's keys.
    pub fn stop(&mut self) {
        if let Some((stop, thread)) = self.reader.take() {
            drop(stop);
            // However it ended, it has ended; a lost terminal shows at the next use.
            thread.join().ok();
        }
    }
}

fn read(stopped: &PipeReader, events: &UnboundedSender<Event>) -> io::Result<()> {
    let stdin = io::stdin();
    loop {
        let mut sources = [PollFd::new(&stdin, PollFlags::IN), PollFd::new(stopped, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut sources, None))?;
        if sources[0].revents() != PollFlags::IN || !sources[1].revents().is_empty() {
            return Ok(());
        }
        let mut burst = Burst::default();
        while event::poll(if burst.is_paste { PASTE_GAP } else { BURST_GAP })? {
            if let Some(event) = burst.push(event::read()?, !event::poll(GLANCE)?) {
                events.send(event).map_err(io::Error::other)?;
            }
        }
        burst
            .finish()
            .into_iter()
            .try_for_each(|event| events.send(event))
            .map_err(io::Error::other)?;
    }
}

/// Keys that arrive together. Without bracketed paste, that is all that marks a paste.
///
/// A letter that comes alone passes at once; other keys that could be pasted are held until the
/// burst ends. If text follows a line break or a tab, it was a paste; a command and its Enter
/// were not. A digit can answer a question, so one that text follows starts a paste too.
#[derive(Default)]
struct Burst {
    held: Vec<Event>,
    has_break: bool,
    is_paste: bool,
}

impl Burst {
    /// Returns the event if it need not be held.
    fn push(&mut self, event: Event, is_alone: bool) -> Option<Event> {
        let character = event.as_key_press_event().and_then(character);
        let is_harmless = |c: char| !c.is_control() && !c.is_ascii_digit();
        if self.held.is_empty() && character.is_none_or(|c| is_alone && is_harmless(c)) {
            return Some(event);
        }
        self.is_paste |= self.has_break && character.is_some_and(|c| !c.is_control());
        self.has_break |= matches!(character, Some('\r' | '\n' | '\t'));
        self.held.push(event);
        None
    }

    fn finish(mut self) -> Vec<Event> {
        if !self.is_paste {
            let line = self.held.iter().map_while(|event| {
                event.as_key_press_event().and_then(character).filter(|c| !c.is_control())
            });
            let line: Vec<_> = line.collect();
            if let ['0'..='9', _, ..] = line[..] {
                self.held.splice(..line.len(), [Event::Paste(line.iter().collect())]);
            }
            return self.held;
        }
        let mut text = String::new();
        for event in self.held {
            match event {
                Event::Paste(more) => text.push_str(&more),
                event => text.extend(event.as_key_press_event().and_then(character)),
            }
        }
        vec![Event::Paste(text)]
    }
}

/// The character that a terminal would have sent for `key`.
fn character(key: KeyEvent) -> Option<char> {
    match (key.code, key.modifiers) {
        (KeyCode::Enter, KeyModifiers::NONE) => Some('\r'),
        (KeyCode::Tab, KeyModifiers::NONE) => Some('\t'),
        (KeyCode::Char(c @ 'a'..='z'), KeyModifiers::CONTROL) => Some((c as u8 & 0x1f).into()),
        (KeyCode::Char(c), KeyModifiers::NONE | KeyModifiers::SHIFT) => Some(c),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(c: char) -> Event {
        Event::Key(match c {
            '\r' => KeyCode::Enter.into(),
            '\x03' => KeyEvent::new(KeyCode::Char('c'), KeyModifiers::CONTROL),
            c => KeyCode::Char(c).into(),
        })
    }

    fn burst(text: &str) -> Vec<Event> {
        let mut burst = Burst::default();
        let mut events: Vec<_> = text.chars().filter_map(|c| burst.push(key(c), false)).collect();
        events.extend(burst.finish());
        events
    }

    #[test]
    fn a_line_and_its_enter_are_keys() {
        assert_eq!(burst("hi\r"), [key('h'), key('i'), key('\r')]);
    }

    #[test]
    fn text_after_a_line_break_makes_a_paste() {
        assert_eq!(burst("a\x03\r\rb\r"), [Event::Paste("a\x03\r\rb\r".into())]);
    }
}

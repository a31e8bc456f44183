//! A command whose two output streams come through one pipe.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::Signal;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::time::timeout;

use crate::capture::{Capture, Captured};
use crate::mark::PATIENCE;
use crate::process::{Ending, Process};
use crate::script::{Error, Script};

/// Between TERM and KILL.
const GRACE: Duration = Duration::from_secs(2);
/// How long output is still taken after the shell ends, for the likes of `> >(tee log)`.
const LAST_WORDS: Duration = Duration::from_millis(100);
/// What a pipe holds.
const CHUNK_BYTES: usize = 64 << 10;

/// Takes what a command prints.
pub trait Sink: FnMut(&[u8]) + Send {}
impl<F: FnMut(&[u8]) + Send> Sink for F {}

/// Dropping it kills the command and all that it started. Dropping one of its futures loses nothing.
pub struct Running {
    process: Process,
    output: Output,
}

pub struct Finished {
    pub ending: Ending,
    /// Standard output and error, in the order in which they were written.
    pub output: Captured,
    /// What the command started and did not wait for.
    pub left_running: Option<Running>,
}

impl Script<'_> {
    /// Starts the command with no input.
    pub fn start(self) -> Result<Running, Error> {
        let (reader, writer) = io::pipe().map_err(Error::Start)?;
        let pipe = Receiver::from_owned_fd(reader.into()).map_err(Error::Start)?;
        let stdout = writer.try_clone().map_err(Error::Start)?;
        let process = self.spawn([Stdio::null(), stdout.into(), writer.into()])?;
        let output = Output { pipe, open: true, chunk: Vec::with_capacity(CHUNK_BYTES) };
        Ok(Running { process, output })
    }

    /// Returns when the shell ends. Dropping the future kills all that it started.
    pub async fn run(self, limit: Duration, mut capture: Capture<'_>) -> Result<Finished, Error> {
        let mut running = self.start()?;
        let sink = &mut |bytes: &[u8]| capture.push(bytes);
        let (ending, left_running) = match timeout(limit, running.until_exit(sink)).await {
            Ok(ending) => (ending?, running.what_is_left(sink).await?),
            Err(_) => {
                running.stop(sink).await?;
                (Ending::TimedOut, None)
            }
        };
        Ok(Finished { ending, output: capture.finish(), left_running })
    }
}

impl Running {
    /// Waits for the shell, and then for all that it left behind. Gives the shell's ending.
    pub async fn until_gone(&mut self, sink: &mut impl Sink) -> io::Result<Ending> {
        self.output.read_to_end(sink).await?;
        let ending = self.process.wait().await?;
        self.process.wait_for_the_rest().await?;
        Ok(ending)
    }

    /// Asks all of its processes to end, and kills those that do not.
    pub async fn stop(mut self, sink: &mut impl Sink) -> io::Result<()> {
        // A stopped process acts on TERM only once it runs again.
        let steps = [(&[Signal::TERM, Signal::CONT][..], GRACE), (&[Signal::KILL], PATIENCE)];
        for (signals, patience) in steps {
            signals.iter().try_for_each(|signal| self.process.signal(*signal))?;
            if let Ok(gone) = timeout(patience, self.until_gone(sink)).await {
                return gone.map(drop);
            }
        }
        Ok(())
    }

    /// Lets it run on unheard, until it or qcrd ends.
    pub fn linger(mut self) {
        tokio::spawn(async move {
            if let Err(error) = self.until_gone(&mut |_: &[u8]| {}).await {
                tracing::warn!(%error, "lost track of a background process");
            }
        });
    }

    /// Waits for the shell alone.
    pub async fn until_exit(&mut self, sink: &mut impl Sink) -> io::Result<Ending> {
        tokio::select! {
            biased;
            ending = self.process.wait() => return ending,
            read = self.output.read_to_end(sink) => read?,
        }
        self.process.wait().await
    }

    async fn what_is_left(mut self, sink: &mut impl Sink) -> io::Result<Option<Self>> {
        if let Ok(gone) = timeout(LAST_WORDS, self.until_gone(sink)).await {
            return gone.map(|_| None);
        }
        // On a busy machine a timer can fire before the runtime learns of the pipe's last bytes.
        self.output.read_waiting(sink)?;
        self.output.read_waiting(sink)?;
        if !self.output.open
            && let Ok(gone) = timeout(Duration::ZERO, self.process.wait_for_the_rest()).await
        {
            return gone.map(|()| None);
        }
        Ok(Some(self))
    }
}

struct Output {
    pipe: Receiver,
    open: bool,
    chunk: Vec<u8>,
}

impl Output {
    async fn read_to_end(&mut self, sink: &mut impl Sink) -> io::Result<()> {
        while self.open {
            self.pipe.read_buf(&mut self.chunk).await?;
            self.take_chunk(sink);
        }
        Ok(())
    }

    fn read_waiting(&mut self, sink: &mut impl Sink) -> io::Result<()> {
        match rustix::io::read(&self.pipe, rustix::buffer::spare_capacity(&mut self.chunk)) {
            Ok(_) => self.take_chunk(sink),
            Err(Errno::AGAIN) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    fn take_chunk(&mut self, sink: &mut impl Sink) {
        self.open = !self.chunk.is_empty();
        sink(&self.chunk);
        self.chunk.clear();
    }
}

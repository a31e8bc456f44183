//! Reading what is piped to `qcr -p`.

use std::io::{self, IsTerminal, Read};
use std::time::Duration;

use qcr_proto::MAX_PROMPT_BYTES;

use crate::exit::{Error, Result};
use crate::output::note;

const HINT_AFTER: Duration = Duration::from_secs(5);

/// All of standard input, unless it is a terminal; or enough to be over the limit in any encoding.
pub async fn read() -> Result<String> {
    if io::stdin().is_terminal() {
        return Ok(String::new());
    }
    let mut reading = tokio::task::spawn_blocking(|| {
        let mut bytes = Vec::new();
        io::stdin().take(MAX_PROMPT_BYTES as u64 * 2 + 4).read_to_end(&mut bytes).map(|_| bytes)
    });
    // A slow command's output must not be dropped, so a pipe that is merely left open gets a hint.
    let read = match tokio::time::timeout(HINT_AFTER, &mut reading).await {
        Ok(read) => read,
        Err(_) => {
            note("qcr: waiting for standard input to end; if there is none, add </dev/null");
            reading.await
        }
    };
    let bytes = read.map_err(io::Error::other).flatten();
    let bytes =
        bytes.map_err(|error| Error::Failed(format!("cannot read standard input: {error}")))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

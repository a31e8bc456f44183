//! The daemon's log files, which never grow past a few megabytes.

use std::io;
use std::path::Path;
use std::sync::Mutex;

use file_rotate::compression::Compression;
use file_rotate::suffix::AppendCount;
use file_rotate::{ContentLimit, FileRotate};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

const FILE_BYTES: usize = 2 << 20;
const OLDER_FILES: usize = 2;

pub fn start(path: &Path) -> io::Result<()> {
    // `FileRotate` keeps quiet about a file that it cannot open.
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    std::fs::File::options().append(true).create(true).open(path)?;
    let limit = ContentLimit::BytesSurpassed(FILE_BYTES);
    let file = FileRotate::new(path, AppendCount::new(OLDER_FILES), limit, Compression::None, None);

    let debug =
        std::env::var("QCR_DEBUG").is_ok_and(|value| !["", "0", "false"].contains(&value.as_str()));
    // The debug output of HTTP libraries can hold keys.
    let levels = Targets::new()
        .with_default(Level::WARN)
        // Its warnings quote URLs, and what servers answer.
        .with_target("rmcp", tracing::level_filters::LevelFilter::OFF)
        .with_target("qcr", if debug { Level::DEBUG } else { Level::INFO });
    let format = tracing_subscriber::fmt().with_writer(Mutex::new(file)).with_target(false);
    format
        .with_max_level(Level::DEBUG)
        .finish()
        .with(levels)
        .try_init()
        .map_err(io::Error::other)?;

    let earlier = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        tracing::error!("{panic}");
        earlier(panic);
    }));
    Ok(())
}

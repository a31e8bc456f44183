//! The web page's files.
//!
//! A copy is served, not the directory itself. The page holds the token, and its directory is often
//! in the project, where a tool could change a script or add a link to any file.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use axum::Router;
use axum::http::HeaderValue;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use tower_http::services::ServeDir;
use tower_http::set_header::SetResponseHeaderLayer;

use super::ServeError;

const MAX_FILES: usize = 2_000;
const MAX_BYTES: u64 = 64 << 20;
const POLICY: &str = "default-src 'self'; img-src 'self' data:; object-src 'none'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub fn service(copy: &Path) -> Router {
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        (CACHE_CONTROL, "no-cache"),
    ];
    let files = Router::new().fallback_service(ServeDir::new(copy));
    headers.into_iter().fold(files, |files, (name, value)| {
        files.layer(SetResponseHeaderLayer::overriding(name, HeaderValue::from_static(value)))
    })
}

/// Replaces `copy` with the files of `source`, but for hidden ones and links.
pub fn copy(source: &Path, copy: &Path) -> Result<(), ServeError> {
    let replace = || {
        let files = files(source)?;
        let fresh = tempfile::tempdir_in(copy.parent().unwrap_or(copy))?;
        for name in files {
            let target = fresh.path().join(&name);
            target.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::copy(source.join(name), target)?;
        }
        if copy.exists() {
            fs::remove_dir_all(copy)?;
        }
        fs::rename(fresh.path(), copy)
    };
    replace().map_err(|error| ServeError::Page { path: source.into(), cause: error.to_string() })
}

fn files(source: &Path) -> io::Result<Vec<PathBuf>> {
    let refuse = |cause| Err(io::Error::other(format!("{cause}; name a built page, such as dist")));
    // Anyone who can reach the port can read these files.
    if ["package.json", ".git"].iter().any(|name| source.join(name).exists()) {
        return refuse("it holds source code");
    }
    if !source.join("index.html").is_file() {
        return refuse("it has no index.html");
    }
    let (mut files, mut bytes) = (Vec::new(), 0);
    for entry in ignore::WalkBuilder::new(source).standard_filters(false).hidden(true).build() {
        let entry = entry.map_err(io::Error::other)?;
        if entry.file_type().is_some_and(|kind| kind.is_file()) {
            bytes += entry.metadata().map_err(io::Error::other)?.len();
            files.extend(entry.path().strip_prefix(source).map(Path::to_path_buf));
        }
        if files.len() > MAX_FILES || bytes > MAX_BYTES {
            return refuse("it holds over 2,000 files or 64 MiB");
        }
    }
    Ok(files)
}

//! `qcr session export`.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use qcr_client::Client;
use qcr_client::show::printable;
use qcr_proto::v1::{ExportFormat, ExportSessionRequest};
use tonic::Response;

use super::Named;
use crate::exit::{Error, Result};
use crate::sessions;

#[derive(Args)]
pub struct Export {
    #[command(flatten)]
    session: Named,
    /// What to write [default: json, or markdown for a FILE that ends in .md]
    #[arg(long)]
    format: Option<Format>,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// Everything, for `qcr session import` and other programs
    Json,
    /// For people
    #[value(alias = "md")]
    Markdown,
}

pub async fn run(client: &Client, args: Export) -> Result {
    let named_md = args.output.as_deref().and_then(Path::extension).is_some_and(|end| end == "md");
    let markdown = args.format.map_or(named_md && !args.json, |format| format == Format::Markdown);
    let request = ExportSessionRequest {
        session_id: sessions::find(client, &args.session.id).await?.id,
        format: if markdown { ExportFormat::Markdown } else { ExportFormat::Json }.into(),
    };
    // All of it comes first, so that a failure leaves no half of a file.
    let document = client.call(request, |rpc, request| async move {
        let mut pieces = rpc.records().export_session(request).await?.into_inner();
        let mut document = String::new();
        while let Some(piece) = pieces.message().await? {
            document += &piece.text;
        }
        Ok(Response::new(document))
    });
    let document = document.await?;
    let is_read_by_person = markdown || args.output.is_none() && io::stdout().is_terminal();
    let text = if is_read_by_person { printable(&document) } else { document.as_str().into() };
    let Some(path) = args.output else { return Ok(io::stdout().write_all(text.as_bytes())?) };
    // A transcript may hold secrets.
    let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .map_err(|error| Error::Failed(format!("cannot write {}: {error}", path.display())))
}

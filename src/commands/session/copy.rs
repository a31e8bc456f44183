//! `qcr session fork` and `import`, which each make a session and print its id.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use qcr_client::show::{printable, short_id};
use qcr_client::{Client, Shell, new_id};
use qcr_proto::MAX_IMPORT_BYTES;
use qcr_proto::v1::{CreateSessionRequest, ForkSessionRequest, ImportSessionRequest, Session};
use tonic::codegen::tokio_stream;

use super::Named;
use crate::exit::{Error, Result};
use crate::flags::Listing;
use crate::output::{self, line, note};
use crate::sessions;

const PIECE_BYTES: usize = 1 << 20;

#[derive(Args)]
pub struct Fork {
    #[command(flatten)]
    session: Named,
    /// Copy only up to the end of this turn, counted from 1
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    turn: Option<u32>,
    /// The copy's title
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(Args)]
pub struct Import {
    /// A session as JSON, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    listing: Listing,
}

pub async fn fork(client: &Client, args: Fork) -> Result {
    let request = ForkSessionRequest {
        session_id: sessions::find(client, &args.session.id).await?.id,
        new_session_id: new_id(),
        turns: args.turn,
        title: args.title.unwrap_or_default(),
        environment: Some(Shell::environment()),
    };
    let made = client.call(request, |rpc, q| async move { rpc.records().fork_session(q).await });
    announce(&made.await?.session.unwrap_or_default(), args.listing.json)
}

pub async fn import(client: &Client, args: Import) -> Result {
    let file = read(&args.file).map_err(|error| {
        Error::Failed(format!("cannot import {}: {error}", args.file.display()))
    })?;
    let Shell { directory, environment } = Shell::current()?;
    let environment = Some(environment);
    let session =
        CreateSessionRequest { session_id: new_id(), directory, environment, ..Default::default() };
    let made = client.call((session, Arc::new(file)), |rpc, (session, file)| async move {
        let first = ImportSessionRequest { session: Some(session), data: Vec::new() };
        let pieces = (0..file.len()).step_by(PIECE_BYTES).map(move |start| ImportSessionRequest {
            session: None,
            data: file[start..file.len().min(start + PIECE_BYTES)].into(),
        });
        rpc.records().import_session(tokio_stream::iter(std::iter::once(first).chain(pieces))).await
    });
    let made = made.await?;
    made.warnings.iter().for_each(|warning| note(&format!("qcr: {}", printable(warning))));
    announce(&made.session.unwrap_or_default(), args.listing.json)
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let limit = MAX_IMPORT_BYTES as u64;
    let too_large = || io::Error::other("it is over 256 MiB; import a shorter session");
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else if path.metadata()?.len() > limit {
        return Err(too_large());
    } else {
        Box::new(File::open(path)?)
    };
    let mut bytes = Vec::new();
    source.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_IMPORT_BYTES { Err(too_large()) } else { Ok(bytes) }
}

fn announce(session: &Session, as_json: bool) -> Result {
    if as_json {
        return Ok(output::json(&super::list::to_json(session))?);
    }
    line(&session.id)?;
    note(&format!("Go on with `qcr --resume {}`.", short_id(&session.id)));
    Ok(())
}

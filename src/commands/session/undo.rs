//! `qcr session undo`.

use clap::Args;
use qcr_client::Client;
use qcr_proto::v1::RewindScope;

use super::Named;
use super::rewind::{How, go_back};
use crate::exit::Result;

#[derive(Args)]
pub struct Undo {
    #[command(flatten)]
    session: Named,
    /// Also take the conversation back to before that turn
    #[arg(long)]
    with_conversation: bool,
    #[command(flatten)]
    how: How,
}

pub async fn run(client: &Client, args: Undo) -> Result {
    let scope = if args.with_conversation { RewindScope::Both } else { RewindScope::Files };
    go_back(client, &args.session, None, scope, &args.how).await
}

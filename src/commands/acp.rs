//! `qcr acp`.

use qcr_client::Client;

use crate::exit::Result;
use crate::flags::Choices;

#[derive(clap::Args)]
#[command(next_help_heading = "For the sessions that the editor makes")]
pub struct Args {
    #[command(flatten)]
    choices: Choices,
}

pub async fn run(client: &Client, args: Args) -> Result {
    crate::acp::serve(client, args.choices.into()).await
}

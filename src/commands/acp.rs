//! `qcr acp`.

use qcr_client::Client;

use crate::exit::{Error, Result};

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_client: &Client, _args: Args) -> Result {
    Err(Error::Failed("this command is not built yet".into()))
}

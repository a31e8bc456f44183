//! `qcr models`.

use clap::Args;
use qcr_client::show::printable;
use qcr_client::{Client, Shell};
use qcr_proto::v1::{ListModelsRequest, ListModelsResponse, ModelInfo, ModelPrice};
use serde_json::{Value, json};

use crate::exit::{Error, Result};
use crate::flags::Listing;
use crate::output::{self, brief, note};

#[derive(Args)]
pub struct Models {
    /// List this provider's models [default: every provider that is set up]
    #[arg(long)]
    provider: Option<String>,
    #[command(flatten)]
    listing: Listing,
}

pub async fn list(client: &Client, args: Models) -> Result {
    let Shell { directory, environment } = Shell::current()?;
    let provider = args.provider.unwrap_or_default();
    let request = ListModelsRequest { directory, environment: Some(environment), provider };
    let ListModelsResponse { models, problems } = client
        .call(request, |rpc, request| async move { rpc.providers().list_models(request).await })
        .await?;
    if models.is_empty() && !problems.is_empty() {
        return Err(Error::Failed(problems.join(". ")));
    }
    for problem in &problems {
        note(&format!("qcr: {}", printable(problem)));
    }
    if args.listing.json {
        return Ok(output::json(&models.iter().map(to_json).collect())?);
    }
    let rows: Vec<_> = models.iter().map(row).collect();
    Ok(output::table(["PROVIDER", "MODEL", "WINDOW", "$/M IN", "$/M OUT"], &rows)?)
}

fn row(model: &ModelInfo) -> [String; 5] {
    let known = |figure: Option<String>| figure.unwrap_or_else(|| "unknown".into());
    let price =
        |rate: fn(ModelPrice) -> f64| known(model.price.map(|price| rate(price).to_string()));
    [
        brief(&model.provider, 40),
        brief(&model.id, 200),
        known(model.context_window.map(|window| window.to_string())),
        price(|price| price.input),
        price(|price| price.output),
    ]
}

fn to_json(model: &ModelInfo) -> Value {
    let price = model.price.map(|ModelPrice { input, output, cache_read, cache_write }| {
        json!({"input": input, "output": output, "cache_read": cache_read, "cache_write": cache_write})
    });
    json!({
        "id": model.id,
        "provider": model.provider,
        "context_window": model.context_window,
        "max_output": model.max_output,
        "price": price,
    })
}

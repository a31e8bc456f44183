use qcr_core::gate::Effect;
use qcr_core::tool::{Context, Intent, Output, Tool, ToolError, blocking};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::support::{entry, report};

pub struct CreateDirectory;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    path: String,
}

impl Tool for CreateDirectory {
    type Args = Args;
    const NAME: &'static str = "CreateDirectory";
    const DESCRIPTION: &'static str = "Make a directory and its parents.";

    fn intent(&self, args: &Args, cx: &Context) -> Result<Intent, ToolError> {
        report::on_path(entry::require_named(&args.path)?, Effect::MakeDirectory, cx)
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        blocking(move || {
            let path = cx.resolve(&args.path)?;
            let name = cx.places.show(&path);
            if path.is_dir() {
                return Ok(Output::text(format!("Directory {name} already exists.")));
            }
            entry::within(&path, || Ok(())).map_err(ToolError::at(&path))?;
            Ok(Output::text(format!("Created directory {name}.")))
        })
        .await
    }
}

use qcr_core::text::one_line;
use qcr_core::tool::{Context, Intent, Output, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

pub struct Thinking;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    content: String,
}

impl Tool for Thinking {
    type Args = Args;
    const NAME: &'static str = "Thinking";
    const DESCRIPTION: &'static str = "Think a hard step through in writing. Changes nothing.";

    fn intent(&self, args: &Args, _: &Context) -> Result<Intent, ToolError> {
        Ok(Intent { subject: one_line(&args.content, 200), effects: Vec::new() })
    }

    async fn run(&self, _: Args, _: Context) -> Result<Output, ToolError> {
        Ok(Output::text("Finished thinking."))
    }
}

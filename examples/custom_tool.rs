//! A daemon with one more tool. Run it in place of `qcrd`, and use `qcr` as usual:
//!
//! ```sh
//! qcr daemon stop && cargo run --example custom_tool
//! qcr -p "how many words are in README.md?"
//! ```

use qcr_core::gate::Effect;
use qcr_core::tool::{Context, Intent, Output, Tool, ToolError, blocking};

struct WordCount;

/// The model's schema comes from this type, and the doc comments on its fields.
#[derive(Clone, serde::Deserialize, schemars::JsonSchema)]
struct Args {
    /// A text file
    path: String,
}

impl Tool for WordCount {
    type Args = Args;
    const NAME: &'static str = "WordCount";
    const DESCRIPTION: &'static str = "Count the words in a file.";

    /// The gate decides from these effects, so a file outside the project needs a yes.
    fn intent(&self, args: &Args, cx: &Context) -> Result<Intent, ToolError> {
        let path = cx.resolve(&args.path)?;
        Ok(Intent { subject: cx.places.show(&path), effects: vec![Effect::Read(path)] })
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        let path = cx.resolve(&args.path)?;
        let text =
            blocking(move || std::fs::read_to_string(&path).map_err(ToolError::at(&path))).await?;
        Ok(Output::text(format!("{} words", text.split_whitespace().count())))
    }
}

fn main() -> std::process::ExitCode {
    qcr_daemon::main(|tools| tools.with(WordCount))
}

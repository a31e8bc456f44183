use jiff::Timestamp;
use qcr_core::tool::{Context, Intent, Output, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

pub struct Now;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    /// Default local
    timezone: Option<Zone>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Zone {
    #[serde(alias = "UTC")]
    Utc,
    #[serde(alias = "Local")]
    Local,
}

impl Tool for Now {
    type Args = Args;
    const NAME: &'static str = "Now";
    const DESCRIPTION: &'static str = "Get the current date and time, in RFC 3339 form.";
    const DEFERRED: bool = true;

    fn intent(&self, _: &Args, _: &Context) -> Result<Intent, ToolError> {
        Ok(Intent::default())
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        let now = Timestamp::now();
        Ok(Output::text(match args.timezone {
            Some(Zone::Utc) => format!("{now:.0}"),
            Some(Zone::Local) | None => {
                format!("{:.0}", now.display_with_offset(cx.env.time_zone().to_offset(now)))
            }
        }))
    }
}

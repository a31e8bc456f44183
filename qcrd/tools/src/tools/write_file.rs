use std::path::PathBuf;

use bstr::ByteSlice;
use qcr_core::gate::Effect;
use qcr_core::tool::{Context, Intent, Output, Stamp, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::support::change::{self, Change, Plan, Target};
use crate::support::lines::{BOM, Lines};
use crate::support::report::{self, count};

pub struct WriteFile;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    path: String,
    content: String,
}

impl Tool for WriteFile {
    type Args = Args;
    const NAME: &'static str = "WriteFile";
    const DESCRIPTION: &'static str =
        "Create a file and its directories, or replace a whole file. For a part, use EditFile.";

    fn intent(&self, args: &Args, cx: &Context) -> Result<Intent, ToolError> {
        if args.path.is_empty() || args.path.ends_with('/') {
            return Err(ToolError::Arguments("`path` must end in a file name".into()));
        }
        report::on_path(&args.path, Effect::Write, cx)
    }

    async fn preview(&self, args: Args, cx: Context) -> Result<String, ToolError> {
        change::preview(args, cx).await
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        change::run(args, cx).await
    }
}

impl Change for Args {
    fn path(&self, cx: &Context) -> Result<PathBuf, ToolError> {
        cx.resolve(&self.path)
    }

    fn plan(&self, target: &Target) -> Result<Plan, ToolError> {
        target.require_room_for(&self.content)?;
        target.require_fresh()?;

        // ReadFile shows neither CRLF nor a byte order mark, so the model cannot mean to drop them.
        let old = target.bytes.as_deref().unwrap_or_default();
        let (mut bytes, mut kept) = (self.content.clone().into_bytes(), String::new());
        if Lines::new(old).is_all_crlf() && !self.content.contains("\r\n") {
            bytes = bytes.replace("\n", "\r\n");
            kept += " Its CRLF line endings are kept.";
        }
        if old.starts_with(BOM) && !bytes.starts_with(BOM) {
            bytes = [BOM, &bytes].concat();
            kept += " Its byte order mark is kept.";
        }
        let verb = if target.bytes.is_some() { "Replaced" } else { "Created" };
        let lines = count(self.content.lines().count(), "line");
        let summary = format!("{verb} {} ({lines}).{kept}", target.name);
        Ok(Plan { seen: Some(Stamp::of(&bytes)), bytes, summary })
    }
}

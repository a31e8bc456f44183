use std::io;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use qcr_core::gate::Effect;
use qcr_core::tool::{Context, Intent, Output, Stamp, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::support::change::{self, Change, Plan, Target};
use crate::support::edit::Edit;
use crate::support::report::{self, count};
use crate::support::{diff, file};

/// The model wrote the change, so it needs only enough of the diff to see where it landed.
const MAX_ECHOED_CHARS: usize = 3_000;

pub struct EditFile;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    path: String,
    old_text: Option<String>,
    new_text: String,
    replace_all: Option<bool>,
    /// From 1
    start_line: Option<usize>,
    /// Inclusive; start_line-1 inserts
    end_line: Option<usize>,
}

impl Args {
    fn edit(&self) -> Result<Edit<'_>, ToolError> {
        let lines = self.lines()?;
        // Some models fill in every argument, so beside a range an empty quote is none.
        let old_text = self.old_text.as_deref().filter(|old| !old.is_empty() || lines.is_none());
        if old_text.is_none() && lines.is_none() {
            return Err(ToolError::Arguments(
                "give `old_text`, or `start_line` and `end_line`".into(),
            ));
        }
        let replace_all = self.replace_all.unwrap_or(false);
        Ok(Edit { old_text, new_text: &self.new_text, lines, replace_all })
    }

    fn lines(&self) -> Result<Option<RangeInclusive<usize>>, ToolError> {
        match (self.start_line, self.end_line) {
            (None | Some(0), None | Some(0)) => Ok(None),
            (Some(first), Some(last)) => Ok(Some(first..=last)),
            _ => Err(ToolError::Arguments("give both `start_line` and `end_line`".into())),
        }
    }
}

impl Tool for EditFile {
    type Args = Args;
    const NAME: &'static str = "EditFile";
    const ALIASES: &'static [&'static str] = &["EditTool"];
    const DESCRIPTION: &'static str = "Replace old_text, quoted exactly, with new_text. It must \
        occur once (within the lines, if given) unless replace_all. Without old_text, replaces \
        lines start_line to end_line.";

    fn intent(&self, args: &Args, cx: &Context) -> Result<Intent, ToolError> {
        args.edit()?;
        report::on_path(&args.path, Effect::Write, cx)
    }

    async fn preview(&self, args: Args, cx: Context) -> Result<String, ToolError> {
        change::preview(args, cx).await
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        let mut output = change::run(args, cx).await?;
        output.content.text.extend(["\n", &diff::excerpt(&output.diff, MAX_ECHOED_CHARS)]);
        Ok(output)
    }
}

impl Change for Args {
    fn path(&self, cx: &Context) -> Result<PathBuf, ToolError> {
        cx.resolve(&self.path)
    }

    fn plan(&self, target: &Target) -> Result<Plan, ToolError> {
        let missing = || file::failure(target.path)(io::ErrorKind::NotFound.into());
        let old = target.bytes.as_deref().ok_or_else(missing)?;
        target.require_room_for(&self.new_text)?;
        let edit = self.edit()?;

        // A quote finds its place in any version of the file. Bare line numbers do not.
        let moved_from = target.seen.and_then(|seen| seen.moved_from);
        if let (None, Some(lines)) = (edit.old_text, &edit.lines) {
            target.require_fresh()?;
            if let Some(moved) = moved_from.filter(|moved| lines.end() >= moved) {
                return Err(target.refusal(&format!(
                    "has new line numbers from {moved} on, after your earlier edit. \
                     Use old_text, or read it again"
                )));
            }
        }

        let edited = edit.apply(old)?;
        if edited.bytes == old {
            return Err(target.refusal("would stay the same. Check new_text"));
        }
        let mut summary = format!("Edited {} at line {}", target.name, edited.first_line);
        if edited.places > 1 {
            summary += &format!(" and in {}", count(edited.places - 1, "more place"));
        }
        summary +=
            if edited.loosely { ", where only whitespace differed from old_text." } else { "." };
        let moved_from = moved_from.into_iter().chain(edited.moved_from).min();
        // An edit shows the model nothing of what others changed, so a stale file stays stale.
        let seen = (!target.is_stale()).then(|| Stamp { moved_from, ..Stamp::of(&edited.bytes) });
        Ok(Plan { bytes: edited.bytes, summary, seen })
    }
}

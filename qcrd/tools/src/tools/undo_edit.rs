use std::path::{Path, PathBuf};
use std::sync::Arc;

use qcr_core::gate::Effect;
use qcr_core::tool::{Context, Intent, Output, Tool, ToolError, blocking};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::checkpoints::{ChangeKind, Checkpoints, FileChange, Ledger, UNDO_EDIT};

pub struct UndoEdit(pub Arc<Checkpoints>);

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    path: String,
}

impl Tool for UndoEdit {
    type Args = Args;
    const NAME: &'static str = UNDO_EDIT;
    const DESCRIPTION: &'static str = "Take back this session's last change to one file, whichever \
        tool made it. Call again to go further back. Refuses if anyone else has changed it since.";
    const DEFERRED: bool = true;

    fn intent(&self, args: &Args, cx: &Context) -> Result<Intent, ToolError> {
        let (path, effect) = target(&self.ledger(cx), args, cx)?;
        Ok(Intent { subject: cx.places.show(&path), effects: vec![effect] })
    }

    async fn preview(&self, args: Args, cx: Context) -> Result<String, ToolError> {
        let FileChange { diff, note, .. } = self.undo(args, cx, true).await?;
        Ok(if note.is_empty() { diff } else { format!("{diff}\\ {note}\n") })
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        let FileChange { name, kind, diff, note } = self.undo(args, cx, false).await?;
        let done = match kind {
            ChangeKind::Added => "Brought back",
            ChangeKind::Modified => "Took back the last change to",
            ChangeKind::Deleted => "Removed the new",
        };
        let note = if note.is_empty() { note } else { format!(" ({note})") };
        let content = format!("{done} {name}{note}.\n{diff}").into();
        Ok(Output { content, diff, ..Output::default() })
    }
}

impl UndoEdit {
    fn ledger(&self, cx: &Context) -> Ledger {
        Ledger::new(&self.0, cx.owner().0, cx.places.clone())
    }

    async fn undo(&self, args: Args, cx: Context, dry_run: bool) -> Result<FileChange, ToolError> {
        let ledger = self.ledger(&cx);
        blocking(move || Ok(ledger.undo_edit(&target(&ledger, &args, &cx)?.0, dry_run)?)).await
    }
}

/// The file that a link leads to, unless only the link itself has a change to undo.
fn target(ledger: &Ledger, args: &Args, cx: &Context) -> Result<(PathBuf, Effect), ToolError> {
    let (real, given) = (cx.resolve(&args.path)?, Path::new(&args.path));
    let mut candidates = vec![real.clone()];
    if let Some((directory, name)) = given.parent().and_then(Path::to_str).zip(given.file_name()) {
        candidates.extend(Some(cx.resolve(directory)?.join(name)).filter(|link| *link != real));
    }
    for path in candidates {
        if let Some(effect) = ledger.undo_effect(&path)? {
            return Ok((path, effect));
        }
    }
    // A call that was cut off may have changed it, and is recorded only once this one begins.
    Ok((real.clone(), Effect::Write(real)))
}

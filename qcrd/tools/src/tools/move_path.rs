use std::io;
use std::path::Path;

use qcr_core::gate::Effect;
use qcr_core::tool::{Context, Intent, Output, Tool, ToolError};

use crate::support::cancel::{Cancel, cancellable};
use crate::support::copy::{self, Purpose};
use crate::support::entry::{self, directory_of};
use crate::support::transfer::{Args, Transfer};
use crate::support::tree::Tree;

pub struct MovePath;

impl Tool for MovePath {
    type Args = Args;
    const NAME: &'static str = "MovePath";
    const DESCRIPTION: &'static str = "Move or rename a file, link or directory.";

    fn intent(&self, args: &Args, cx: &Context) -> Result<Intent, ToolError> {
        let transfer = transfer(args, cx)?;
        let mut intent = transfer.intent(cx);
        intent.effects.push(Effect::Remove(transfer.source));
        Ok(intent)
    }

    async fn preview(&self, args: Args, cx: Context) -> Result<String, ToolError> {
        cancellable(move |cancel| plan(&args, &cx, cancel).map(|(it, tree)| it.preview(&tree, &cx)))
            .await
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        cancellable(move |cancel| {
            let (transfer, tree) = plan(&args, &cx, cancel)?;
            let (from, to) = (&transfer.source, &transfer.destination);
            let how = match entry::within(directory_of(to), || entry::rename(from, to)) {
                Ok(()) => "",
                Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                    copy_then_delete(&tree, to, cancel)?;
                    " (cross-device)"
                }
                Err(error) => return Err(ToolError::at(to)(error)),
            };
            Ok(Output::text(format!("Moved {}{}{how}.", transfer.describe(&cx), tree.size_note())))
        })
        .await
    }
}

fn transfer(args: &Args, cx: &Context) -> Result<Transfer, ToolError> {
    Transfer::new(entry::resolve(&args.source_path, cx)?, args, cx)
}

fn plan(args: &Args, cx: &Context, cancel: &Cancel) -> Result<(Transfer, Tree), ToolError> {
    let transfer = transfer(args, cx)?;
    let tree = Tree::read_to_remove(transfer.source.clone(), cx, cancel)?;
    transfer.check(&tree, cx)?;
    Ok((transfer, tree))
}

fn copy_then_delete(tree: &Tree, to: &Path, cancel: &Cancel) -> Result<(), ToolError> {
    tree.require_deletable()?;
    entry::within(directory_of(to), || copy::tree(tree, to, Purpose::Replace, cancel))
        .map_err(ToolError::at(to))?;
    tree.delete().map_err(|error| {
        let (from, to) = (tree.top.display(), to.display());
        ToolError::Failed(format!("A whole copy is at {to}, but deleting {from} failed: {error}."))
    })
}

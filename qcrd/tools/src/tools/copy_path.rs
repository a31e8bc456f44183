use qcr_core::tool::{Context, Intent, Output, Tool, ToolError};

use crate::support::cancel::{Cancel, cancellable};
use crate::support::copy::{self, Purpose};
use crate::support::entry::{self, directory_of};
use crate::support::transfer::{Args, Transfer};
use crate::support::tree::Tree;

pub struct CopyPath;

impl Tool for CopyPath {
    type Args = Args;
    const NAME: &'static str = "CopyPath";
    const DESCRIPTION: &'static str = "Copy a file or directory.";

    fn intent(&self, args: &Args, cx: &Context) -> Result<Intent, ToolError> {
        Ok(transfer(args, cx)?.intent(cx))
    }

    async fn preview(&self, args: Args, cx: Context) -> Result<String, ToolError> {
        cancellable(move |cancel| plan(&args, &cx, cancel).map(|(it, tree)| it.preview(&tree, &cx)))
            .await
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        cancellable(move |cancel| {
            let (transfer, tree) = plan(&args, &cx, cancel)?;
            let to = &transfer.destination;
            entry::within(directory_of(to), || copy::tree(&tree, to, Purpose::Duplicate, cancel))
                .map_err(ToolError::at(to))?;
            Ok(Output::text(format!("Copied {}{}.", transfer.describe(&cx), tree.size_note())))
        })
        .await
    }
}

/// A source that is itself a link is followed: a second link to the same file would be no copy.
fn transfer(args: &Args, cx: &Context) -> Result<Transfer, ToolError> {
    Transfer::new(cx.resolve(entry::require_named(&args.source_path)?)?, args, cx)
}

fn plan(args: &Args, cx: &Context, cancel: &Cancel) -> Result<(Transfer, Tree), ToolError> {
    let transfer = transfer(args, cx)?;
    let tree = Tree::read(transfer.source.clone(), cancel)?;
    transfer.check(&tree, cx)?;
    Ok((transfer, tree))
}

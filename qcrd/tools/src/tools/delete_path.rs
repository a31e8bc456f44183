use std::io;

use qcr_core::gate::Effect;
use qcr_core::tool::{Context, Intent, Output, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::support::cancel::{Cancel, cancellable};
use crate::support::report::unchanged;
use crate::support::tree::Tree;
use crate::support::{diff, entry, file};

/// A larger file is shown by its name alone.
const MAX_SHOWN_BYTES: u64 = 64 << 10;

pub struct DeletePath;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    path: String,
    /// Needed unless the directory is empty
    #[serde(default)]
    recursive: bool,
    #[serde(default)]
    dry_run: bool,
}

impl Tool for DeletePath {
    type Args = Args;
    const NAME: &'static str = "DeletePath";
    const DESCRIPTION: &'static str = "Delete a file, link or directory.";

    fn intent(&self, args: &Args, cx: &Context) -> Result<Intent, ToolError> {
        let path = entry::resolve(&args.path, cx)?;
        let name = cx.places.show(&path);
        Ok(match args.dry_run {
            true => {
                Intent { subject: format!("{name} (dry run)"), effects: vec![Effect::Read(path)] }
            }
            false => Intent { subject: name, effects: vec![Effect::Remove(path)] },
        })
    }

    async fn preview(&self, args: Args, cx: Context) -> Result<String, ToolError> {
        if args.dry_run {
            return Ok(String::new());
        }
        cancellable(move |cancel| Ok(as_diff(&plan(&args, &cx, cancel)?, &cx))).await
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        cancellable(move |cancel| {
            let tree = plan(&args, &cx, cancel)?;
            let noun = match tree.kind {
                kind if kind.is_dir() => "directory",
                kind if kind.is_symlink() => "link",
                _ => "file",
            };
            let name = cx.places.show(&tree.top) + &tree.size_note();
            if args.dry_run {
                let inside = tree.listing(' ');
                return Ok(Output::text(format!(
                    "[dry-run] Would delete {noun}: {name}\n{inside}"
                )));
            }
            let diff = as_diff(&tree, &cx);
            cancel.check().and_then(|()| tree.delete()).map_err(ToolError::at(&tree.top))?;
            Ok(Output { diff, ..Output::text(format!("Deleted {noun} {name}.")) })
        })
        .await
    }
}

fn plan(args: &Args, cx: &Context, cancel: &Cancel) -> Result<Tree, ToolError> {
    let tree = Tree::read_to_remove(entry::resolve(&args.path, cx)?, cx, cancel)?;
    if tree.entries.len() > 1 && !args.recursive {
        let name = cx.places.show(&tree.top) + &tree.size_note();
        return Err(unchanged(format!("{name} is not empty. Set `recursive` to delete it all")));
    }
    tree.require_deletable()?;
    Ok(tree)
}

/// Shows a small text file's lines, and otherwise only names. A file need not be readable to be deleted.
fn as_diff(tree: &Tree, cx: &Context) -> String {
    let (path, name) = (&tree.top, cx.places.show(&tree.top));
    let read = || -> io::Result<Vec<u8>> {
        let (file, metadata) = file::open(path, &file::options())?;
        file::read_start(&file, &metadata, MAX_SHOWN_BYTES + 1)
    };
    match (tree.kind.is_file() && cx.gate().may_search(path)).then(read) {
        Some(Ok(bytes)) if bytes.len() as u64 <= MAX_SHOWN_BYTES && !bytes.contains(&0) => {
            diff::removal(&name, &bytes)
        }
        _ => diff::removal(&name, b"") + &tree.listing('-'),
    }
}

use std::fs::{self, DirEntry};
use std::io;
use std::path::Path;

use qcr_core::gate::Effect;
use qcr_core::tool::{Context, Intent, Output, Tool, ToolError, blocking};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::support::{file, report};

const MAX_ENTRIES: usize = 1_000;

pub struct ListDirectory;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    #[serde(default)]
    path: String,
}

impl Tool for ListDirectory {
    type Args = Args;
    const NAME: &'static str = "ListDirectory";
    const ALIASES: &'static [&'static str] = &["Ls"];
    const DESCRIPTION: &'static str = "List one directory: type, size in bytes, name.";

    fn intent(&self, args: &Args, cx: &Context) -> Result<Intent, ToolError> {
        report::on_path(&args.path, Effect::Read, cx)
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        blocking(move || list(&cx.resolve(&args.path)?)).await
    }
}

fn list(path: &Path) -> Result<Output, ToolError> {
    let entries = fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut entries = entries.map_err(file::failure(path))?;
    if entries.is_empty() {
        return Ok(Output::text("[The directory is empty]"));
    }
    entries.sort_by_cached_key(DirEntry::file_name);
    let (mut text, shown) = report::fitting(entries.iter().take(MAX_ENTRIES).map(describe));
    if shown < entries.len() {
        text += &format!("[The first {shown} of {} entries. Glob picks by name]", entries.len());
    }
    Ok(Output::text(text))
}

fn describe(entry: &DirEntry) -> String {
    let name = entry.file_name();
    let name = name.display();
    let line = entry.metadata().and_then(|metadata| {
        Ok(match metadata.file_type() {
            kind if kind.is_file() => format!("f {} {name}", metadata.len()),
            kind if kind.is_dir() => format!("d - {name}/"),
            kind if kind.is_symlink() => {
                format!("l - {name} -> {}", entry.path().read_link()?.display())
            }
            _ => format!("? - {name}"),
        })
    });
    line.unwrap_or_else(|error| format!("? - {name} ({error})"))
}

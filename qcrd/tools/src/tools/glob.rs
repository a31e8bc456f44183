use std::collections::BinaryHeap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use qcr_core::gate::Effect;
use qcr_core::tool::{Context, Intent, Output, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::support::cancel::{Cancel, cancellable};
use crate::support::walk::{self, Walk, locked};
use crate::support::{file, report};

const MAX_PATHS: usize = 500;

pub struct Glob;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    /// e.g. **/*.rs
    pattern: String,
    /// Directory to start from
    #[serde(default)]
    base: String,
}

impl Args {
    /// The directories that the pattern names outright, and the rest of it.
    ///
    /// The walk starts there, so the gate sees where `../*` or `~/*` leads.
    fn split(&self) -> (&str, &str) {
        let pattern = self.pattern.trim_start_matches("./");
        let plain = pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len());
        pattern.split_at(pattern[..plain].rfind('/').map_or(0, |slash| slash + 1))
    }

    fn root(&self, cx: &Context) -> Result<PathBuf, ToolError> {
        match self.split().0 {
            start if self.base.is_empty() || start.starts_with("~/") => cx.resolve(start),
            start => cx.resolve(&Path::new(&self.base).join(start).to_string_lossy()),
        }
    }
}

impl Tool for Glob {
    type Args = Args;
    const NAME: &'static str = "Glob";
    const DESCRIPTION: &'static str = "Find files by path. Skips what .gitignore lists.";

    fn intent(&self, args: &Args, cx: &Context) -> Result<Intent, ToolError> {
        let subject = Path::new(&args.base).join(&args.pattern).display().to_string();
        Ok(Intent { subject, effects: vec![Effect::Read(args.root(cx)?)] })
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        cancellable(move |cancel| find(&args, &cx, cancel).map(Output::text)).await
    }
}

fn find(args: &Args, cx: &Context, cancel: &Cancel) -> Result<String, ToolError> {
    let (start, rest) = args.split();
    let rest = if rest.is_empty() { "*" } else { rest };
    let (root, glob) = (args.root(cx)?, walk::glob(rest)?);
    fs::read_dir(&root).map_err(file::failure(&root))?;
    let max_depth = (!rest.contains("**")).then(|| rest.split('/').count());
    let walk = Walk { root: &root, max_depth, skipped: &[], cancel };

    // Keeping the first paths in sorted order makes the answer the same on every run.
    let found = Mutex::new((BinaryHeap::new(), 0));
    let matches = move |_: &Path, below_root: &Path| glob.is_match(below_root);
    let problems = walk.run_on(matches, || {
        |entry: &ignore::DirEntry| {
            let (first, total) = &mut *locked(&found);
            *total += 1;
            let path = walk.relative(entry).as_os_str();
            if first.len() < MAX_PATHS {
                first.push(path.to_owned());
            } else if let Some(mut last) = first.peek_mut().filter(|last| path < **last) {
                *last = path.to_owned();
            }
            Ok(())
        }
    });

    let (first, total) = std::mem::take(&mut *locked(&found));
    let paths = first.into_sorted_vec().into_iter();
    let (mut text, shown) = report::fitting(paths.map(|path| format!("{start}{}", path.display())));
    if total == 0 && max_depth.is_some() {
        text += &format!("[No files match. To look at any depth, use {start}**/{rest}]\n");
    } else if total == 0 {
        text += "[No files match]\n";
    } else if shown < total {
        text += &format!("[The first {shown} of {total} files. Narrow the pattern for the rest]\n");
    }
    Ok(text + &problems)
}

use std::path::Path;
use std::sync::{Arc, OnceLock};

use qcr_core::gate::{Effect, Verdict};
use qcr_core::text::one_line;
use qcr_core::tool::{Context, Intent, Output, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::support::cancel::{Cancel, cancellable};
use crate::support::substitute::Substitution;
use crate::support::sweep::{Plan, Search};
use crate::support::{diff, report};

const MAX_ECHOED_CHARS: usize = 10_000;

pub struct FindAndEdit;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    /// Where to search; may be one file
    directory: String,
    /// Rust syntax. ^ and $ match at each line, and CRLF is matched by \n
    pattern: String,
    /// $1 or ${name} for a group, $$ for $
    replacement: String,
    /// Only these files, e.g. *.rs
    #[serde(default)]
    file_glob: String,
    /// Not these files or directories
    #[serde(default)]
    exclude_glob: String,
    /// Show the diff and change nothing
    #[serde(default)]
    dry_run: bool,
    /// What `intent` found, so that only the files that it declared are changed.
    #[serde(skip)]
    declared: OnceLock<Arc<Plan>>,
}

impl Args {
    fn search<'a>(&self, cx: &'a Context) -> Result<Search<'a>, ToolError> {
        let substitution = Substitution::new(&self.pattern, &self.replacement)?;
        let root = cx.resolve(&self.directory)?;
        Search::new(root, substitution, &self.file_glob, &self.exclude_glob, cx)
    }

    /// Naming each file lets rules, checkpoints and diagnostics deal with those alone. Where that
    /// needs a yes or a long search, the whole directory is declared.
    fn writes(&self, root: &Path, cx: &Context) -> Result<Vec<Effect>, ToolError> {
        let may_look = root.starts_with(&cx.places.project)
            && cx.gate().judge(&[Effect::Read(root.into())]) == Verdict::Run;
        // Other sessions move to another thread meanwhile.
        let look = || tokio::task::block_in_place(|| self.search(cx)?.quick_plan());
        let plan = if may_look { look()? } else { None };
        Ok(match plan.map(|plan| self.declared.get_or_init(|| plan.into())) {
            Some(plan) => plan.files().cloned().map(Effect::Write).collect(),
            None => vec![Effect::Write(root.into())],
        })
    }

    fn plan(&self, cx: &Context, cancel: &Cancel) -> Result<Arc<Plan>, ToolError> {
        match self.declared.get() {
            Some(plan) => Ok(plan.clone()),
            None => self.search(cx)?.plan(cancel).map(Arc::new),
        }
    }
}

impl Tool for FindAndEdit {
    type Args = Args;
    const NAME: &'static str = "FindAndEdit";
    const DESCRIPTION: &'static str = "Search and replace by regex in every file under a \
        directory. Skips binary files, links, target, node_modules and what .gitignore lists.";
    const DEFERRED: bool = true;

    fn intent(&self, args: &Args, cx: &Context) -> Result<Intent, ToolError> {
        let root = cx.resolve(&args.directory)?;
        let (pattern, replacement) =
            (one_line(&args.pattern, 200), one_line(&args.replacement, 200));
        let mut subject = format!("{pattern} → {replacement} in {}", cx.places.show(&root));
        let mut effects = vec![Effect::Read(root.clone())];
        match args.dry_run {
            true => subject += " (dry run)",
            false => effects.extend(args.writes(&root, cx)?),
        }
        Ok(Intent { subject, effects })
    }

    async fn preview(&self, args: Args, cx: Context) -> Result<String, ToolError> {
        if args.dry_run {
            return Ok(String::new());
        }
        cancellable(move |cancel| {
            let diff = match args.plan(&cx, cancel)? {
                // There is nothing to ask about.
                plan if plan.files().next().is_none() => {
                    Err(ToolError::Failed(plan.summary(false)))
                }
                plan => Ok(plan.diff(&cx)),
            };
            report::discreet(diff, &cx.resolve(&args.directory)?, &cx)
        })
        .await
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        cancellable(move |cancel| {
            let plan = args.plan(&cx, cancel)?;
            let diff = plan.diff(&cx);
            let text = plan.summary(args.dry_run) + &diff::excerpt(&diff, MAX_ECHOED_CHARS);
            if args.dry_run {
                return Ok(Output::text(text));
            }
            plan.carry_out(&cx, cancel)?;
            Ok(Output { diff, ..Output::text(text) })
        })
        .await
    }
}

use std::io;
use std::path::{Path, PathBuf};

use qcr_core::gate::Effect;
use qcr_core::paths::follow_links;
use qcr_core::tool::{Context, Intent, Output, Stamp, Tool, ToolError, blocking};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::support::change::{self, Change, Plan, Target};
use crate::support::file;

/// All of it goes into every session's prompt.
const MAX_MEMORY_BYTES: usize = 100 << 10;

pub struct Memory;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    action: Action,
    content: Option<String>,
    /// Default project
    scope: Option<Scope>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Read,
    Write,
    Append,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Scope {
    Project,
    User,
}

impl Tool for Memory {
    type Args = Args;
    const NAME: &'static str = "Memory";
    const DESCRIPTION: &'static str =
        "Notes (QCR.md) that every later session starts with. Keep only lasting facts there.";

    fn intent(&self, args: &Args, cx: &Context) -> Result<Intent, ToolError> {
        let path = args.path(cx)?;
        let (verb, effect): (_, fn(_) -> _) = match args.action {
            Action::Read => ("read", Effect::Read),
            Action::Write => ("write", Effect::Write),
            Action::Append => ("append to", Effect::Write),
        };
        let subject = format!("{verb} {}", cx.places.show(&path));
        Ok(Intent { subject, effects: vec![effect(path)] })
    }

    async fn preview(&self, args: Args, cx: Context) -> Result<String, ToolError> {
        match args.action {
            Action::Read => Ok(String::new()),
            Action::Write | Action::Append => change::preview(args, cx).await,
        }
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        match args.action {
            Action::Read => blocking(move || read(&args.path(&cx)?)).await,
            Action::Write | Action::Append => change::run(args, cx).await,
        }
    }
}

impl Change for Args {
    /// A repository can make its memory file a link, so the gate is shown where that leads.
    fn path(&self, cx: &Context) -> Result<PathBuf, ToolError> {
        let path = match self.scope.unwrap_or(Scope::Project) {
            Scope::Project => cx.places.project_memory(),
            Scope::User => cx.places.user_memory(),
        };
        follow_links(&path).map_err(ToolError::at(&path))
    }

    fn plan(&self, target: &Target) -> Result<Plan, ToolError> {
        let missing = || ToolError::Arguments("`content` is needed to write or append".into());
        let content = self.content.as_deref().ok_or_else(missing)?;
        target.require_room_for(content)?;
        let kept = match self.action {
            Action::Append => target.bytes.as_deref().unwrap_or_default(),
            Action::Read | Action::Write => target.require_fresh().map(|()| &[][..])?,
        };
        let mut bytes = Vec::new();
        for part in [kept, content.as_bytes()] {
            bytes.extend(part);
            if bytes.last().is_some_and(|last| *last != b'\n') {
                bytes.push(b'\n');
            }
        }
        if bytes.len() > MAX_MEMORY_BYTES {
            return Err(target.refusal(&format!(
                "would hold {} bytes, and the limit is {MAX_MEMORY_BYTES}. Write a shorter version",
                bytes.len()
            )));
        }
        let summary = format!("{} now holds {} bytes.", target.name, bytes.len());
        Ok(Plan { seen: (!target.is_stale()).then(|| Stamp::of(&bytes)), bytes, summary })
    }
}

fn read(path: &Path) -> Result<Output, ToolError> {
    let opened = file::open(path, &file::options());
    let limit = MAX_MEMORY_BYTES as u64 + 1;
    let bytes = match opened.and_then(|(file, metadata)| file::read_start(&file, &metadata, limit))
    {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        read => read.map_err(ToolError::at(path))?,
    };
    let mut output = Output::text(String::from_utf8_lossy(&bytes));
    match bytes.len() {
        0 => output.content.text += "[The memory is empty]",
        1..=MAX_MEMORY_BYTES => {}
        _ => {
            let path = path.display();
            output.content.text += &format!("\n[Cut at {MAX_MEMORY_BYTES} bytes. Shorten {path}]");
            return Ok(output);
        }
    }
    output.seen.push((path.to_owned(), Stamp::of(&bytes)));
    Ok(output)
}

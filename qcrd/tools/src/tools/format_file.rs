use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use qcr_core::gate::{Effect, Mode};
use qcr_core::tool::{Context, Intent, Output, Tool, ToolError, blocking};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::support::cancel::cancellable;
use crate::support::change::{self, Swap};
use crate::support::command::{Command, find_program};
use crate::support::formatters::{self, Formatter};
use crate::support::report::{self, unchanged};
use crate::support::{diff, filter};

const MAX_ECHOED_CHARS: usize = 10_000;

pub struct FormatFile;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    path: String,
    /// Instead of the usual one: a name such as black, or a command that changes the file named after it
    #[serde(default)]
    formatter: String,
}

impl Tool for FormatFile {
    type Args = Args;
    const NAME: &'static str = "FormatFile";
    const DESCRIPTION: &'static str = "Format a source file with its language's formatter \
        (rustfmt, prettier, ruff, black, gofmt, clang-format, shfmt, taplo, stylua); returns the diff.";
    const DEFERRED: bool = true;

    fn intent(&self, args: &Args, cx: &Context) -> Result<Intent, ToolError> {
        let path = cx.resolve(&args.path)?;
        let (mut subject, mut effects) = (cx.places.show(&path), vec![Effect::Read(path.clone())]);
        if let Choice::Found(job) = choose(args, &path, cx)? {
            subject += &format!(" with {}", job.name);
            if job.is_command {
                effects.push(job.declared(cx)?);
            }
            effects.push(Effect::Write(path));
        }
        Ok(Intent { subject, effects })
    }

    /// A formatter that itself needs a yes is not run to show what it would do.
    async fn preview(&self, args: Args, cx: Context) -> Result<String, ToolError> {
        let path = cx.resolve(&args.path)?;
        let Choice::Found(job) = choose(&args, &path, &cx)? else { return Ok(String::new()) };
        let diff = async {
            let old = read(&path, &cx).await?;
            if job.is_command || job.in_place {
                return Ok(String::new());
            }
            Ok(diff::unified(&cx.places.show(&path), Some(&old), &job.filter(&old, &cx).await?))
        };
        report::discreet(diff.await, &path, &cx)
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        let path = cx.resolve(&args.path)?;
        let (old, name) = (read(&path, &cx).await?, cx.places.show(&path));
        let job = match choose(&args, &path, &cx)? {
            Choice::Found(job) => job,
            Choice::Missing(why) => {
                return Ok(Output::text(format!("Warning: {name} was not formatted: {why}.")));
            }
        };
        let diff = match job.in_place {
            true => job.rewrite(&path, old, &cx).await?,
            false => {
                let new = job.filter(&old, &cx).await?;
                swap(path, old, new, cx).await?
            }
        };
        let text = match diff.is_empty() {
            true => format!("{name} is already formatted: {} changed nothing.", job.name),
            false => format!("Formatted {name}.\n{}", diff::excerpt(&diff, MAX_ECHOED_CHARS)),
        };
        Ok(Output { diff, ..Output::text(text) })
    }
}

enum Choice {
    Found(Job),
    Missing(String),
}

struct Job {
    /// The program as people and rules know it.
    name: String,
    program: PathBuf,
    arguments: Vec<String>,
    directory: PathBuf,
    /// It changes the file itself, where a known one only prints the result.
    in_place: bool,
    /// The user has not vouched for what it runs, so the gate judges it as a command.
    is_command: bool,
}

fn choose(args: &Args, path: &Path, cx: &Context) -> Result<Choice, ToolError> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let configured = cx.settings.tools.formatters.get(&extension).cloned().unwrap_or_default();
    let asked = shlex::split(&args.formatter)
        .ok_or_else(|| ToolError::Arguments("`formatter` has an unclosed quote".into()))?;
    let by_model = !asked.is_empty() && !configured.starts_with(&asked);
    let words = if by_model { asked } else { configured };

    let known: Vec<_> = match (formatters::named(&words), words.split_first()) {
        (Some(formatter), _) => vec![formatter],
        (None, None) => formatters::for_extension(&extension).collect(),
        (None, Some((name, options))) => return Job::custom(name, options, by_model, path, cx),
    };
    let names: Vec<_> = known.iter().map(|formatter| formatter.name).collect();
    Ok(match known.iter().find_map(|formatter| Job::known(formatter, by_model, path, cx)) {
        Some(job) => Choice::Found(job),
        None if known.is_empty() => {
            Choice::Missing("its kind has no known formatter; name one".into())
        }
        None => Choice::Missing(format!("{} is not installed", names.join(" or "))),
    })
}

impl Job {
    fn known(formatter: &Formatter, by_model: bool, path: &Path, cx: &Context) -> Option<Self> {
        let program = formatter.find(cx)?;
        let is_own = program.starts_with(&cx.places.project);
        Some(Self {
            name: if is_own { program.to_string_lossy().into() } else { formatter.name.into() },
            arguments: formatter.arguments(path).collect(),
            directory: formatter.directory(path, &cx.places.project).into(),
            in_place: false,
            is_command: by_model || (formatter.loads_code || is_own) && doubts_project(cx),
            program,
        })
    }

    fn custom(
        name: &str,
        options: &[String],
        by_model: bool,
        path: &Path,
        cx: &Context,
    ) -> Result<Choice, ToolError> {
        let found = match name.contains('/') {
            true => Some(cx.resolve(name)?).filter(|program| program.is_file()),
            false => find_program(name, cx),
        };
        let Some(program) = found else {
            return Ok(Choice::Missing(format!("{name} is not installed")));
        };
        Ok(Choice::Found(Self {
            name: name.into(),
            arguments: options.iter().cloned().chain([path.to_string_lossy().into()]).collect(),
            directory: cx.places.cwd.clone(),
            in_place: true,
            is_command: by_model || program.starts_with(&cx.places.project) && doubts_project(cx),
            program,
        }))
    }

    fn command<'a>(&self, program: &str, cx: &'a Context) -> Result<Command<'a>, ToolError> {
        let words: Vec<_> =
            [program].into_iter().chain(self.arguments.iter().map(String::as_str)).collect();
        Command::argv(&words, &self.directory, cx)
    }

    fn declared(&self, cx: &Context) -> Result<Effect, ToolError> {
        Ok(self.command(&self.name, cx)?.effect())
    }

    /// It runs by its whole path, so that a relative entry in `PATH` cannot stand in for it.
    async fn output(&self, input: &[u8], cx: &Context) -> Result<Vec<u8>, ToolError> {
        filter::run(&self.command(&self.program.to_string_lossy(), cx)?, &self.name, input).await
    }

    async fn filter(&self, old: &[u8], cx: &Context) -> Result<Vec<u8>, ToolError> {
        let new = self.output(old, cx).await?;
        match new.trim_ascii().is_empty() && !old.trim_ascii().is_empty() {
            true => Err(unchanged(format!("{} printed nothing", self.name))),
            false => Ok(new),
        }
    }

    /// Returns the diff. If the program fails, what it had written is taken back.
    async fn rewrite(&self, path: &Path, old: Vec<u8>, cx: &Context) -> Result<String, ToolError> {
        let printed = self.output(b"", cx).await;
        let (file, places) = (path.to_owned(), cx.clone());
        let new = blocking(move || change::read(&file, &places)).await?;
        match printed {
            Err(error) => swap(path.into(), new, old, cx.clone()).await.and(Err(error)),
            Ok(printed) if new == old && printed.lines().count() > 2 => Err(unchanged(format!(
                "{} printed text and left the file alone. Give it its option for writing in place",
                self.name
            ))),
            Ok(_) => Ok(diff::unified(&cx.places.show(path), Some(&old), &new)),
        }
    }
}

/// In the workspace mode the model itself may have written the project's files, unasked.
fn doubts_project(cx: &Context) -> bool {
    !cx.settings.project_trusted || cx.mode == Mode::Workspace
}

async fn read(path: &Path, cx: &Context) -> Result<Vec<u8>, ToolError> {
    let (path, cx) = (path.to_owned(), cx.clone());
    blocking(move || match change::read(&path, &cx)? {
        bytes if bytes.is_utf8() && !bytes.contains(&0) => Ok(bytes),
        _ => Err(unchanged(format!(
            "{} is not UTF-8 text, and a formatter could damage it",
            cx.places.show(&path)
        ))),
    })
    .await
}

async fn swap(path: PathBuf, old: Vec<u8>, new: Vec<u8>, cx: Context) -> Result<String, ToolError> {
    cancellable(move |cancel| {
        Ok(change::apply(&Swap { path: &path, old: &old, new: &new }, &cx, cancel)?.diff)
    })
    .await
}

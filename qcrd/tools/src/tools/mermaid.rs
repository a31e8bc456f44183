use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use qcr_core::gate::Effect;
use qcr_core::text::one_line;
use qcr_core::tool::{Context, Intent, Output, Stamp, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::support::change::{self, Change, Plan, Target};
use crate::support::command::{Command, find_program};
use crate::support::diagram::{self, Diagram};
use crate::support::filter;

const MAX_DIAGRAM_BYTES: usize = 1 << 20;
const RENDERER: &[&str] =
    &["mmdc", "--quiet", "--input", "-", "--output", "-", "--outputFormat", "svg"];
const NO_RENDERER: &str =
    "it was not rendered, as mmdc is not installed (npm install -g @mermaid-js/mermaid-cli)";

pub struct Mermaid;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    diagram: String,
    /// A .md file gets it in a fenced block, a .mmd file as it is
    #[serde(default)]
    path: String,
    /// A heading, for a .md file
    #[serde(default)]
    title: String,
    /// Check it and write nothing
    #[serde(default)]
    validate_only: bool,
    /// Also draw it with mmdc, into a .svg of the same name. This checks the whole syntax
    #[serde(default)]
    render: bool,
}

impl Tool for Mermaid {
    type Args = Args;
    const NAME: &'static str = "Mermaid";
    const DESCRIPTION: &'static str = "Check a Mermaid diagram (flowchart, sequence, class, state, ER and more) and save it as a file.";
    const DEFERRED: bool = true;

    fn intent(&self, args: &Args, cx: &Context) -> Result<Intent, ToolError> {
        let (diagram, renderer) = (args.diagram()?, args.renderer(cx)?);
        let mut effects: Vec<_> = renderer.iter().map(Command::effect).collect();
        if args.validate_only {
            return Ok(Intent { subject: format!("check a {}", diagram.kind), effects });
        }
        let path = args.document(&diagram, cx)?.path;
        if renderer.is_some() {
            effects.push(Effect::Write(args.image_path(cx)?));
        }
        effects.push(Effect::Write(path.clone()));
        Ok(Intent { subject: cx.places.show(&path), effects })
    }

    async fn preview(&self, args: Args, cx: Context) -> Result<String, ToolError> {
        match args.validate_only {
            true => Ok(String::new()),
            false => change::preview(args.document(&args.diagram()?, &cx)?, cx).await,
        }
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        let mut diagram = args.diagram()?;
        let image = match args.renderer(&cx)? {
            Some(renderer) => {
                Some(filter::run(&renderer, RENDERER[0], diagram.source.as_bytes()).await?)
            }
            None => None,
        };
        if args.render && image.is_none() {
            diagram.warnings.push(NO_RENDERER.into());
        }
        let mut output = match (args.validate_only, &image) {
            (true, Some(_)) => Output::text(format!("The {} is valid.", diagram.kind)),
            (true, None) => {
                Output::text(format!("A quick check found no error in the {}.", diagram.kind))
            }
            (false, _) => change::run(args.document(&diagram, &cx)?, cx.clone()).await?,
        };
        if let Some(bytes) = image.filter(|_| !args.validate_only) {
            let image = Saved { path: args.image_path(&cx)?, bytes, is_markdown: false };
            let saved = change::run(image, cx).await.map_err(|error| {
                ToolError::Failed(format!(
                    "{} The image was not saved: {error}",
                    output.content.text
                ))
            })?;
            output.content.text.extend([" ", &saved.content.text]);
        }
        output.content.text.extend(diagram.warnings.iter().map(|it| format!("\nWarning: {it}.")));
        Ok(output)
    }
}

impl Args {
    fn diagram(&self) -> Result<Diagram<'_>, ToolError> {
        if self.diagram.len() > MAX_DIAGRAM_BYTES {
            return Err(ToolError::Arguments(format!(
                "`diagram` is over {} MiB",
                MAX_DIAGRAM_BYTES >> 20
            )));
        }
        diagram::check(&self.diagram)
            .map_err(|problem| ToolError::Failed(format!("The diagram is not valid: {problem}")))
    }

    /// mmdc starts a browser, which cannot run in the sandbox, and loads any Puppeteer script that
    /// the repository has.
    fn renderer<'a>(&self, cx: &'a Context) -> Result<Option<Command<'a>>, ToolError> {
        let wanted = self.render && find_program(RENDERER[0], cx).is_some();
        wanted
            .then(|| Command::argv(RENDERER, &cx.places.cwd, cx).map(Command::unconfined))
            .transpose()
    }

    fn document(&self, Diagram { source, .. }: &Diagram, cx: &Context) -> Result<Saved, ToolError> {
        let extension = Path::new(&self.path).extension().unwrap_or_default().to_ascii_lowercase();
        let is_markdown = match extension.to_str() {
            Some("md" | "markdown") => true,
            Some("mmd" | "mermaid") => false,
            _ => return Err(ToolError::Arguments("`path` must end in .md or .mmd".into())),
        };
        let text = if is_markdown { markdown(source, &self.title) } else { format!("{source}\n") };
        Ok(Saved { path: cx.resolve(&self.path)?, bytes: text.into(), is_markdown })
    }

    fn image_path(&self, cx: &Context) -> Result<PathBuf, ToolError> {
        cx.resolve(&Path::new(&self.path).with_extension("svg").to_string_lossy())
    }
}

fn markdown(source: &str, title: &str) -> String {
    // A fence is longer than any run of backticks within it.
    let longest = source.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, title) = ("`".repeat(3.max(longest + 1)), one_line(title, 500));
    let heading = if title.is_empty() { title } else { format!("# {title}\n\n") };
    format!("{heading}{fence}mermaid\n{source}\n{fence}\n")
}

struct Saved {
    path: PathBuf,
    bytes: Vec<u8>,
    is_markdown: bool,
}

impl Change for Saved {
    fn path(&self, _: &Context) -> Result<PathBuf, ToolError> {
        Ok(self.path.clone())
    }

    fn plan(&self, target: &Target) -> Result<Plan, ToolError> {
        let old = target.bytes.as_deref().unwrap_or_default().to_str_lossy();
        let below_heading = old
            .strip_prefix("# ")
            .map_or(&*old, |rest| rest.split_once('\n').unwrap_or_default().1);
        let is_diagram =
            below_heading.contains("`mermaid") && diagram::unfenced(below_heading).is_some();
        if self.is_markdown && !is_diagram && !below_heading.trim().is_empty() {
            return Err(target.refusal("holds more than a diagram. Add this one with EditFile"));
        }
        let summary = format!("Wrote {}.", target.name);
        Ok(Plan { bytes: self.bytes.clone(), summary, seen: Some(Stamp::of(&self.bytes)) })
    }
}

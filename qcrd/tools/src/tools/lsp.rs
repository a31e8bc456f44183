use std::path::PathBuf;

use qcr_core::gate::Effect;
use qcr_core::tool::{Context, Intent, Output, Tool, ToolError, blocking};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::lsp::{Column, LanguageServers, Launch, Query, Spot, read_source};

pub struct Lsp(pub LanguageServers);

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    request: Request,
    /// To search symbols, any file in their language
    #[serde(alias = "path", alias = "file_path")]
    file: String,
    /// From 0: one less than in results and in ReadFile
    line: Option<u32>,
    /// From 0
    #[serde(alias = "column")]
    character: Option<u32>,
    /// For symbols, a name to search the project for. Otherwise the name on `line`, in place of `character`
    query: Option<String>,
    /// Starts a server on stdio. Leave it out to use the usual one for the file
    server_command: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Request {
    Hover,
    Definition,
    References,
    Symbols,
    Diagnostics,
}

impl Args {
    /// Checks all that can be checked without reading the file.
    fn target(&self, cx: &Context) -> Result<(PathBuf, Launch), ToolError> {
        if !matches!(self.request, Request::Symbols | Request::Diagnostics) {
            self.position()?;
        }
        let file = cx.resolve(&self.file)?;
        if file.is_dir() {
            return Err(ToolError::Arguments("`file` is a directory; name a source file".into()));
        }
        let launch = Launch::choose(self.server_command.as_deref(), &file, cx)?;
        Ok((file, launch))
    }

    fn name(&self) -> Option<&str> {
        self.query.as_deref().map(str::trim).filter(|name| !name.is_empty())
    }

    fn position(&self) -> Result<(u32, Column<'_>), ToolError> {
        // Models count columns badly, so a name wins over a number.
        let column = self.name().map(Column::Of).or(self.character.map(Column::Character));
        self.line.zip(column).ok_or_else(|| {
            ToolError::Arguments("this request needs `line`, and `character` or `query`".into())
        })
    }

    fn question(&self, source: &str) -> Result<Query, ToolError> {
        let spot = || self.position().and_then(|(line, column)| Spot::new(source, line, column));
        Ok(match self.request {
            Request::Hover => Query::Hover(spot()?),
            Request::Definition => Query::Definition(spot()?),
            Request::References => Query::References(spot()?),
            Request::Symbols => {
                self.name().map_or(Query::Outline, |name| Query::Symbols(name.into()))
            }
            Request::Diagnostics => Query::Diagnostics,
        })
    }
}

impl Tool for Lsp {
    type Args = Args;
    const NAME: &'static str = "Lsp";
    const ALIASES: &'static [&'static str] = &["LSP"];
    const DESCRIPTION: &'static str = "Ask a language server about code: a name's type and docs \
        (hover), definition or references; the symbols of a file or the project; a file's errors \
        and warnings (diagnostics).";
    const DEFERRED: bool = true;

    fn intent(&self, args: &Args, cx: &Context) -> Result<Intent, ToolError> {
        let (file, launch) = args.target(cx)?;
        let request = format!("{:?}", args.request).to_lowercase();
        let mut subject = format!("{request} {}", cx.places.show(&file));
        let command = self.0.effect(&launch, cx);
        if command.is_some() {
            subject += &format!(", starting: {}", launch.command_line());
        }
        Ok(Intent { subject, effects: [Effect::Read(file)].into_iter().chain(command).collect() })
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        let (file, launch) = args.target(&cx)?;
        let path = file.clone();
        let query = blocking(move || args.question(&read_source(&path)?)).await?;
        Ok(Output::text(query.ask(&file, &launch, &self.0, &cx).await?))
    }
}

use futures_util::StreamExt;
use qcr_core::message::{Message, Stop};
use qcr_core::model::{Chunk, Request, SystemPrompt};
use qcr_core::text::one_line;
use qcr_core::tool::{Context, Intent, Output, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

const ROLE: &str = "A coding agent asks you for a second opinion. You see only its message. Say what \
    you would do and why, point out what it has missed, and say where you are unsure.";

pub struct Oracle;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Args {
    query: String,
    /// Code and facts that it needs, since it sees nothing else
    context: Option<String>,
}

impl Tool for Oracle {
    type Args = Args;
    const NAME: &'static str = "Oracle";
    const DESCRIPTION: &'static str =
        "Get a second opinion from a model: review a plan, a design or a hard bug.";
    const DEFERRED: bool = true;
    const ASKS_MODEL: bool = true;

    /// It reaches only a provider that the user set up, which is no new host.
    fn intent(&self, args: &Args, _: &Context) -> Result<Intent, ToolError> {
        if args.query.trim().is_empty() {
            return Err(ToolError::Arguments("`query` is empty".into()));
        }
        Ok(Intent { subject: one_line(&args.query, 200), effects: Vec::new() })
    }

    async fn run(&self, args: Args, cx: Context) -> Result<Output, ToolError> {
        let oracle = &cx.settings.oracle;
        let mut model = match oracle.enabled {
            Some(false) => (cx.models)(None, None),
            _ => (cx.models)(oracle.provider.as_deref(), oracle.model.as_deref()),
        }?;
        let text = args.context.into_iter().chain([args.query]).collect::<Vec<_>>().join("\n\n");
        let mut stream = model.stream(&Request {
            system: &SystemPrompt { base: ROLE.into(), project: String::new() },
            tools: &[],
            messages: &[Message::User(text.into())],
            lineage: 0,
            cache_key: cx.session.as_str(),
            by_user: false,
        });
        while let Some(chunk) = stream.next().await {
            match chunk.map_err(|error| ToolError::Failed(format!("The Oracle failed: {error}")))? {
                Chunk::Text(text) => (cx.progress)(&text),
                Chunk::Reasoning(_) | Chunk::Calling => {}
                Chunk::Done(reply) => {
                    let answer = match (reply.text(), reply.stop) {
                        (text, _) if text.trim().is_empty() => "[The Oracle gave no answer]".into(),
                        (text, Stop::Length) => format!("{text}\n[Cut off at the output limit]"),
                        (text, _) => text,
                    };
                    return Ok(Output {
                        spent: Some((reply.by, reply.usage)),
                        ..Output::text(answer)
                    });
                }
            }
        }
        Err(ToolError::Failed("The Oracle's answer ended early.".into()))
    }
}

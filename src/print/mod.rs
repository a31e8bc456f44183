//! `qcr -p`: one turn, for people and for scripts.

mod ask;
mod json;
mod run;
mod stdin;
mod team;
mod text;

use qcr_client::{Client, Ephemeral};
use qcr_proto::MAX_PROMPT_BYTES;
use qcr_proto::v1::PromptRequest;

use self::run::run_on;
use crate::exit::{Error, Result};
use crate::flags::{Format, TurnArgs};

pub async fn run(client: Client, mut args: TurnArgs) -> Result {
    let text = match (args.print.take().flatten(), args.prompt.take()) {
        (Some(_), Some(_)) => {
            return Err(Error::Usage(
                "there are two prompts; put the whole prompt in quotes".into(),
            ));
        }
        (text, positional) => text.or(positional).unwrap_or_default(),
    };
    if args.one_shot.include_partial_messages
        && args.one_shot.output_format != Some(Format::StreamJson)
    {
        return Err(Error::Usage(
            "--include-partial-messages needs --output-format stream-json".into(),
        ));
    }
    let data = stdin::read().await?;
    if text.trim().is_empty() && data.trim().is_empty() {
        return Err(Error::Usage(
            "there is no prompt; try `qcr -p \"explain this project\"`".into(),
        ));
    }
    if text.len() + data.len() > MAX_PROMPT_BYTES {
        return Err(Error::Failed(
            "the prompt and piped input are over 8 MiB; put them in a file and name that".into(),
        ));
    }
    let prompt = PromptRequest {
        text,
        data,
        max_turns: args.one_shot.max_turns,
        budget: args.budget.budget(),
        until: args.until.take(),
        ..Default::default()
    };
    if !args.one_shot.ephemeral {
        return run_on(&client, args, prompt).await;
    }
    let daemon = Ephemeral::start(client.home()).await?;
    let result = run_on(&Client::new(daemon.home().clone()).never_starting(), args, prompt).await;
    let stopped = daemon.stop().await;
    result.and(
        stopped.map_err(|error| {
            Error::Failed(format!("the private daemon left files behind: {error}"))
        }),
    )
}

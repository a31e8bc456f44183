//! SendMessage and Broadcast.

use qcr_core::tool::Context;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Desk, TeamError, TeamTool};
use crate::teams::office::Caller;

pub struct SendMessage;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Message {
    /// A name, an agent id, "lead" or "broadcast"
    to: String,
    content: String,
    kind: Option<Kind>,
}

#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Message,
    Broadcast,
}

impl TeamTool for SendMessage {
    type Args = Message;
    const NAME: &'static str = "SendMessage";
    const DESCRIPTION: &'static str =
        "Send mail to a team member, which wakes it. Send no thanks or acknowledgements.";

    fn subject(args: &Message) -> String {
        format!("{}: {}", args.to, args.content)
    }

    async fn run(desk: &Desk, args: Message, cx: &Context) -> Result<String, TeamError> {
        let Message { to, content, kind } = args;
        if kind == Some(Kind::Broadcast) || to.trim().eq_ignore_ascii_case("broadcast") {
            return Broadcast::run(desk, Content { content }, cx).await;
        }
        desk.office.act(&Caller::of(cx), |board, me| {
            Ok(format!("Message sent to {}.", board.send(me, &to, &content)?))
        })
    }
}

pub struct Broadcast;

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Content {
    content: String,
}

impl TeamTool for Broadcast {
    type Args = Content;
    const NAME: &'static str = "Broadcast";
    const DESCRIPTION: &'static str = "Send mail to every other team member.";

    fn subject(args: &Content) -> String {
        args.content.clone()
    }

    async fn run(desk: &Desk, args: Content, cx: &Context) -> Result<String, TeamError> {
        desk.office.act(&Caller::of(cx), |board, me| {
            let count = board.broadcast(me, &args.content)?;
            Ok(format!("Broadcast sent to {count} recipient{}.", if count == 1 { "" } else { "s" }))
        })
    }
}

//! Taking a message: as a new task, or as the answer to a task's question.

use qcr_core::event::{Event, Input, InputKind, Origin, Question, QuestionKind, now};
use qcr_core::id::{InputId, SessionId};
use qcr_store::a2a::{AnswerRow, TaskRow};

use super::story::Story;
use super::tasks::{evict, find};
use crate::a2a::question::Said;
use crate::a2a::rpc::{Code, RpcError};
use crate::a2a::wire::{Message, Part, Role, State, Version, text_of};
use crate::intake;
use crate::serve::door::Door;

const MAX_ID_BYTES: usize = 512;

/// Returns the task as it was when the message had just been taken.
pub async fn send(door: &Door, message: Message) -> Result<Story, RpcError> {
    check(&message)?;
    let images: Vec<_> = message.parts.iter().filter_map(Part::image).collect();
    // As data, the caller's words are neither a slash command nor a way to attach files.
    let input = Input {
        data: text_of(&message.parts),
        images: intake::encoded_images(&images)?,
        ..Input::new(InputKind::Prompt, "")
    };
    intake::check(&input)?;
    // Not the id alone: a caller that counts its messages from 1 would get another's task.
    let content = input.data.clone() + &images.concat();
    let digest = SessionId::from(&message.message_id).child(&content.into());
    if message.task_id.is_empty() {
        begin(door, message, input, &digest).await
    } else {
        answer(door, message, digest.to_string()).await
    }
}

fn check(message: &Message) -> Result<(), RpcError> {
    let is_unreadable = |part: &Part| match part {
        Part::File(_) if part.image().is_some() => !message.task_id.is_empty(),
        Part::File(file) => file.text().is_none(),
        Part::Text(_) | Part::Data(_) => false,
    };
    if message.parts.iter().any(is_unreadable) {
        return Err(Code::ContentType.because(
            "send text, data, or the bytes of a text file or, in a new task, of an image; no URL is fetched",
        ));
    }
    let problem: String = if message.message_id.is_empty() {
        "the message needs a messageId".into()
    } else if message.message_id.len().max(message.context_id.len()) > MAX_ID_BYTES {
        format!("an id is at most {MAX_ID_BYTES} bytes")
    } else if message.role != Role::User {
        "the message's role must be that of the user".into()
    } else {
        return Ok(());
    };
    Err(Code::InvalidParams.because(problem))
}

/// Every id derives from the message, so sending it again finds the same task.
async fn begin(
    door: &Door,
    Message { message_id, context_id, .. }: Message,
    input: Input,
    digest: &SessionId,
) -> Result<Story, RpcError> {
    let context = match context_id.is_empty() {
        true => door.session_id(&format!("a2a/{digest}")).to_string(),
        false => context_id,
    };
    let session = door.session_id(&context);
    let id = InputId::from(session.child(&digest.as_str().into()).as_str());
    door.open(&session, Origin::Agent)?;
    // Before the turn starts, so that a failure here leaves no work that has no task.
    evict(door)?;
    let after = door.submit(&session, Input { id: id.clone(), ..input }).await?;
    let row = TaskRow { id, session, context, message: message_id, after, updated_at: now() };
    let store = door.sessions.store();
    store.add_a2a_task(&row, &State::Submitted.name(Version::V0_3))?;
    store.sync().await?;
    let is_prompt =
        |event: &Event| matches!(event, Event::InputQueued(input) if input.id == row.id);
    Ok(Story::read_until(&door.sessions, row.clone(), is_prompt)?)
}

async fn answer(door: &Door, message: Message, digest: String) -> Result<Story, RpcError> {
    let story = find(door, &message.task_id)?;
    let (row, context) = (story.row.clone(), &message.context_id);
    if !context.is_empty() && door.session_id(context) != row.session {
        let problem = format!("that task's contextId is {}; send that one, or none", row.context);
        return Err(Code::InvalidParams.because(problem));
    }
    let earlier = story.answers.iter().find(|answer| answer.digest == digest);
    let question_id = match (earlier, &story.question) {
        (Some(earlier), open) if open.as_ref().is_none_or(|open| open.id != earlier.question) => {
            earlier.question.clone()
        }
        (_, Some(open)) => {
            let (yes, words) = decide(open, &message.parts)?;
            let sent = AnswerRow { digest, message: message.message_id, question: open.id.clone() };
            let question_id = door.sessions.store().add_a2a_answer(&row.id, &sent)?;
            door.answer(&row.session, question_id.clone(), yes, words).await?;
            question_id
        }
        (_, None) => {
            let state = story.status.state.name(Version::V0_3);
            return Err(Code::Unsupported.because(format!(
                "that task is {state} and has no open question; to start another in its context, \
                 send the contextId without a taskId"
            )));
        }
    };
    let is_answer = |event: &Event| matches!(event, Event::Answered(answer) if answer.question_id == question_id);
    Ok(Story::read_until(&door.sessions, row, is_answer)?)
}

/// A yes must name its question, since another client may have answered the one that the caller saw.
fn decide(open: &Question, parts: &[Part]) -> Result<(bool, String), RpcError> {
    let Said { question_id, approved, text } = Said::read(parts)
        .map_err(|error| Code::InvalidParams.because(format!("the answer's data: {error}")))?;
    let id = &open.id;
    if question_id.as_ref().is_some_and(|named| named != id) {
        let problem = format!("that question is closed, and {id} is open; get the task to see it");
        return Err(Code::InvalidParams.because(problem));
    }
    let wants_words = matches!(open.kind, QuestionKind::Choice { .. });
    let is_no = ["no", "deny"].contains(&text.trim().trim_end_matches('.').to_lowercase().as_str());
    match approved {
        Some(false) => Ok((false, text)),
        _ if wants_words && text.trim().is_empty() => {
            Err(Code::InvalidParams.because("this question needs an answer in words"))
        }
        _ if wants_words => Ok((true, text)),
        Some(true) if question_id.is_some() => Ok((true, String::new())),
        None if is_no => Ok((false, String::new())),
        _ => Err(Code::InvalidParams.because(format!(
            "that is not an answer, and the task still waits; send exactly \"approve {id}\", \
             or \"deny {id}\" with a reason"
        ))),
    }
}

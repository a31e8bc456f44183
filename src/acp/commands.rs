//! Slash commands: qcr's own that suit an editor, and those that the daemon expands.

use agent_client_protocol_schema::v1 as acp;
use qcr_client::new_id;
use qcr_proto::v1::{
    GetDiffRequest, InputKind, ListCommandsRequest, PromptRequest, RewindRequest, Session,
    SessionOptions, SlashCommand,
};

use super::daemon::{Daemon, call};
use super::diffs::{self, OnDisk};
use super::teller::Teller;
use super::wire::{failure, invalid};

/// Each with what follows it, where brackets mean optional, and what it does.
const OWN: [(&str, &str, &str); 5] = [
    ("plan", "task", "Plan without changing anything, then ask whether to go ahead"),
    ("compact", "[focus]", "Replace the model's view of the history by a summary"),
    ("diff", "", "Show what this session has changed in files"),
    ("undo", "", "Take back the last turn's changes to files"),
    ("title", "text", "Name this session"),
];

pub async fn list(daemon: &Daemon, session_id: String) -> acp::Result<Vec<acp::AvailableCommand>> {
    let request = ListCommandsRequest { session_id, ..Default::default() };
    let mut added = call!(daemon, extensions.list_commands, request).await?.commands;
    added.retain(|command| OWN.iter().all(|(name, ..)| *name != command.name));
    let own = OWN.map(|(name, hint, description)| SlashCommand {
        name: name.into(),
        argument_hint: hint.into(),
        description: description.into(),
    });
    let offer = |SlashCommand { name, description, argument_hint }| {
        let hint = Some(argument_hint).filter(|hint| !hint.is_empty());
        let input = hint.map(acp::UnstructuredCommandInput::new);
        acp::AvailableCommand::new(name, description)
            .input(input.map(acp::AvailableCommandInput::Unstructured))
    };
    Ok(own.into_iter().chain(added).map(offer).collect())
}

/// Carries out `prompt` if it is a command that needs no turn. Otherwise returns what to send.
pub async fn run(
    prompt: PromptRequest,
    daemon: &Daemon,
    session: &Session,
    teller: &mut Teller,
) -> acp::Result<Option<PromptRequest>> {
    let line = prompt.text.strip_prefix('/').unwrap_or_default();
    let (word, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let Some((name, hint, _)) = OWN.iter().find(|(name, ..)| name.eq_ignore_ascii_case(word))
    else {
        return Ok(Some(prompt));
    };
    let (text, session_id) = (argument.trim().to_owned(), session.id.clone());
    if text.is_empty() != hint.is_empty() && !hint.starts_with('[') {
        return Err(invalid(format!("write it as: /{name} {hint}").trim_end()));
    }
    let turn =
        |kind: InputKind, text| Ok(Some(PromptRequest { kind: kind.into(), text, ..prompt }));
    match *name {
        "plan" => return turn(InputKind::Plan, text),
        "compact" => return turn(InputKind::Compact, text),
        "diff" => diff(daemon, session, teller).await?,
        "undo" => undo(daemon, session_id, teller).await?,
        _ => {
            let options = SessionOptions { title: Some(text), ..Default::default() };
            teller.state(daemon.configure(&session_id, options).await?);
        }
    }
    Ok(None)
}

async fn diff(daemon: &Daemon, session: &Session, teller: &mut Teller) -> acp::Result<()> {
    let request = GetDiffRequest { session_id: session.id.clone(), checkpoint: None };
    let found = call!(daemon, checkpoints.get_diff, request).await?;
    let mut content = Vec::new();
    for file in &found.files {
        content.extend(diffs::read(&file.diff, &session.directory, OnDisk::New).content);
        if !file.note.is_empty() {
            content.push(super::markdown::text(&format!("{}: {}", file.path, file.note)));
        }
    }
    found.warnings.iter().for_each(|warning| teller.notice(warning));
    if found.files.is_empty() {
        teller.remark("This session has changed no file.");
    } else {
        let call = acp::ToolCall::new(new_id(), "This session's changes").content(content);
        teller.update(acp::SessionUpdate::ToolCall(call.status(acp::ToolCallStatus::Completed)));
    }
    Ok(())
}

async fn undo(daemon: &Daemon, session_id: String, teller: &mut Teller) -> acp::Result<()> {
    // The cursor from a dry run keeps a retry from undoing a second turn.
    let trial = RewindRequest { session_id, dry_run: true, ..Default::default() };
    let cursor = Some(call!(daemon, checkpoints.rewind, trial.clone()).await?.cursor);
    let request = RewindRequest { dry_run: false, cursor, ..trial };
    let done = call!(daemon, checkpoints.rewind, request.clone()).await?;
    let left = done.left.iter().map(|file| format!("{} {}", file.path, file.reason));
    let id = qcr_client::show::short_id(&request.session_id);
    if !done.applied {
        let left = left.collect::<Vec<_>>().join("; ");
        return Err(failure(format!("nothing was undone: {left}; see `qcr session undo --help`")));
    }
    left.chain(done.warnings).for_each(|warning| teller.notice(&warning));
    let files: Vec<_> = done.files.into_iter().map(|file| file.path).collect();
    let (files, back) = (files.join(", "), done.undo_with);
    teller.remark(&format!(
        "Undone: {files}. Checkpoint {back} of session {id} has them as they were."
    ));
    Ok(())
}

//! `/undo` and `/rewind`: choose a turn and what to take back, see what would change, then agree.

use jiff::ZonedDateTime;
use qcr_proto::v1::event::Kind;
use qcr_proto::v1::{
    Checkpoint, InputKind, ListCheckpointsRequest, RewindRequest, RewindResponse, RewindScope,
};
use ratatui::text::Span;
use rust_i18n::t;

use super::changes;
use super::step::{Card, End, Errand, Place, Step};
use crate::daemon::{Result, call};
use crate::text::{self, Row, format};
use crate::transcript::{MARGIN, note, typed};
use crate::widgets::{Item, Picker};

pub async fn undo(place: Place) -> Result<Step> {
    if place.session.id.is_empty() {
        return Ok(place.say(&t!("rewind.nothing")));
    }
    let request = RewindRequest { session_id: place.session.id.clone(), ..Default::default() };
    preview(place, request).await
}

pub async fn pick_turn(place: Place) -> Result<Step> {
    let Place { daemon, session, .. } = &place;
    let mut checkpoints = Vec::new();
    if !session.id.is_empty() {
        let request = ListCheckpointsRequest { session_id: session.id.clone() };
        checkpoints = call!(daemon.ask, checkpoints.list_checkpoints, request).await?.checkpoints;
    }
    if checkpoints.is_empty() {
        return Ok(place.say(&t!("rewind.nothing")));
    }
    let now = ZonedDateTime::now();
    let item = |checkpoint: Checkpoint| {
        let facts = [
            Some(format::moment(checkpoint.at, &now)),
            (checkpoint.file_count > 0)
                .then(|| t!("rewind.files", count = checkpoint.file_count).into()),
            checkpoint.undone.then(|| t!("rewind.undone").into()),
        ];
        let detail = Vec::from_iter(facts.into_iter().flatten()).join(" · ");
        let label = text::fit([title(&checkpoint).into()], place.width / 2).to_string();
        Item::new(label, detail, Errand::with(checkpoint, pick_scope))
    };
    let items = checkpoints.into_iter().rev().map(item).collect();
    Ok(Step::Pick(Box::new(Picker::new(t!("rewind.pick_turn"), items))))
}

fn title(checkpoint: &Checkpoint) -> String {
    match checkpoint.rewound_to {
        0 => format!("{}. {}", checkpoint.number, checkpoint.prompt),
        to => format!("{}. {}", checkpoint.number, t!("rewind.a_rewind", number = to)),
    }
}

async fn pick_scope(place: Place, to: Checkpoint) -> Result<Step> {
    let item = |scope: RewindScope| {
        let request = RewindRequest {
            session_id: place.session.id.clone(),
            to: Some(to.number),
            scope: scope.into(),
            ..Default::default()
        };
        Item::new(scope_name(scope), "", Errand::with(request, preview))
    };
    let items = [RewindScope::Both, RewindScope::Files, RewindScope::Conversation].map(item);
    let title = t!("rewind.pick_scope", turn = title(&to));
    Ok(Step::Pick(Box::new(Picker::new(title, items.into()))))
}

fn scope_name(scope: RewindScope) -> String {
    match scope {
        RewindScope::Files => t!("rewind.scope_files"),
        RewindScope::Conversation => t!("rewind.scope_conversation"),
        RewindScope::Both | RewindScope::Unspecified => t!("rewind.scope_both"),
    }
    .into()
}

async fn preview(place: Place, request: RewindRequest) -> Result<Step> {
    let daemon = &place.daemon;
    let trial = RewindRequest { dry_run: true, ..request.clone() };
    let plan = call!(daemon.ask, checkpoints.rewind, trial).await?;
    let skip_conflicts = plan.left.iter().any(|left| left.conflict);
    // The cursor makes it fail if the session has moved on from what is shown.
    let agreed = RewindRequest { cursor: Some(plan.cursor), skip_conflicts, ..request.clone() };
    let yes = if skip_conflicts { t!("rewind.yes_rest") } else { t!("rewind.yes") };
    let mut choices = vec![(yes.into(), Some(Errand::with(agreed, apply)))];
    if plan.left.iter().any(|left| left.unsure) {
        let wider = RewindRequest { include_unsure: true, ..request };
        choices.push((t!("rewind.unsure").into(), Some(Errand::with(wider, preview))));
    }
    choices.push((t!("rewind.no").into(), None));
    let turn = plan.to.as_ref().map(title).unwrap_or_default();
    Ok(Step::Ask(Card {
        headline: t!("rewind.confirm", scope = scope_name(plan.scope()), turn = turn).into(),
        selected: if skip_conflicts { choices.len() - 1 } else { 0 },
        choices,
        body: Box::new(move |width| consequences(&plan, width)),
    }))
}

fn consequences(plan: &RewindResponse, width: usize) -> Vec<Row> {
    let facts = [
        (plan.scope() != RewindScope::Files).then(|| t!("rewind.forgets")),
        plan.files.is_empty().then(|| t!("rewind.no_files")),
    ];
    let facts = facts.into_iter().flatten().flat_map(|fact| text::wrap([Span::raw(fact)], width));
    let files = plan
        .files
        .iter()
        .flat_map(|change| std::iter::once(Row::default()).chain(changes::file(change, width)));
    // A long diff must not hide that there are more files below it.
    let names = plan.files.iter().filter(|_| plan.files.len() > 1);
    let names = names.flat_map(|change| changes::heading(change, width));
    facts.chain(names).chain(caveats(plan, width)).chain(files).collect()
}

/// The files that stay as they are, and what may have gone unrecorded.
fn caveats(rewind: &RewindResponse, width: usize) -> Vec<Row> {
    let left = rewind.left.iter();
    let left = left.map(|left| t!("rewind.left", path = left.path, reason = left.reason).into());
    changes::warnings(&Vec::from_iter(left.chain(rewind.warnings.clone())), width)
}

async fn apply(place: Place, request: RewindRequest) -> Result<Step> {
    let Place { daemon, width, .. } = &place;
    let done = call!(daemon.ask, checkpoints.rewind, request).await?;
    if !done.applied {
        let rows = [caveats(&done, *width), note::error(&t!("rewind.stopped"), *width)];
        return Ok(Step::End(End::Print(rows.concat())));
    }
    let to = done.to.clone().unwrap_or_default();
    // The session's log says what was done and how to undo it, but names no files.
    let files = done.files.iter();
    let files = files.flat_map(|change| changes::heading(change, width.saturating_sub(MARGIN)));
    let mut rows = text::indent(&" ".repeat(MARGIN).into(), files.collect());
    if !rows.is_empty() {
        rows.splice(..0, note::info(&t!("rewind.done"), *width));
    }
    rows.extend(caveats(&done, *width));
    if done.scope() == RewindScope::Files || to.rewound_to != 0 {
        return Ok(Step::End(End::Print(rows)));
    }
    Ok(Step::End(match prompt(&place, &to).await {
        Ok(prompt) => End::Returned(rows, prompt),
        Err(error) => End::Print([rows, note::error(&error.to_string(), *width)].concat()),
    }))
}

/// The whole text that began a turn; the checkpoint has only its start.
async fn prompt(place: &Place, turn: &Checkpoint) -> Result<String> {
    for cursor in turn.cursor.. {
        let event = place.daemon.events(&place.session.id, cursor + 1, 1).await?.pop();
        let Some(event) = event.filter(|event| event.cursor == cursor) else { break };
        match event.kind {
            // Steering that was held over, or news of a job, can come before it.
            Some(Kind::InputDelivered(input))
                if input.kind() != InputKind::Report && begins(&input.text, &turn.prompt) =>
            {
                return Ok(typed(input.kind(), &input.text));
            }
            Some(Kind::Replied(_) | Kind::TurnEnded(_)) => break,
            _ => {}
        }
    }
    Ok(String::new())
}

/// Whether `excerpt`, which may have been put on one line and cut short, is the start of `text`.
fn begins(text: &str, excerpt: &str) -> bool {
    let letters = |text| str::chars(text).filter(|c| c.is_alphanumeric());
    letters(text).zip(letters(excerpt)).all(|(ours, theirs)| ours == theirs)
}

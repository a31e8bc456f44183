//! A session as Markdown, in which nothing that was said can change the page around it.

use pulldown_cmark::{Event as Piece, Parser, Tag};
use qcr_core::event::{CallResult, CallStatus, Entry, Event, InputKind, Outcome};
use qcr_core::id::SessionId;
use qcr_core::message::{Content, Reply};
use qcr_core::state::Summary;
use qcr_core::text::one_line;

const LABEL_CHARS: usize = 200;

pub fn render(id: &SessionId, summary: &Summary, entries: &[Entry]) -> String {
    let Summary { title, model, directory, .. } = summary;
    let started = jiff::Timestamp::from_millisecond(summary.created_at).unwrap_or_default();
    let mut blocks = vec![
        format!("# {}", label(if title.is_empty() { "Untitled session" } else { title })),
        format!(
            "- Session: {id}\n- Model: {}\n- Directory: {}\n- Started: {started:.0}",
            label(&format!("{}:{}", model.provider, model.model)),
            label(&directory.to_string_lossy()),
        ),
    ];
    let mut turns = 0;
    for entry in entries {
        match &entry.event {
            Event::TurnStarted { .. } => {
                turns += 1;
                blocks.push(format!("## Turn {turns}"));
            }
            Event::InputDelivered { input, .. } if input.kind == InputKind::Compact => {}
            Event::InputDelivered { input, attachments } => {
                let speaker = if input.kind == InputKind::Report { "**qcr**" } else { "**User**" };
                blocks.extend([speaker.into(), quoted(&input.text)]);
                blocks.extend((!input.data.is_empty()).then(|| fenced("", &input.data)));
                for file in attachments {
                    blocks.push(format!("Attached: {}", label(&file.path)));
                    blocks.extend(content(&file.output.content));
                }
            }
            Event::Replied { reply, .. } => blocks.extend(replied(reply)),
            Event::CallFinished(result) => blocks.extend(finished(result)),
            Event::Compacted(compaction) => blocks.extend([
                "**Compacted.** From here on, the model saw this summary:".into(),
                quoted(&compaction.summary),
            ]),
            Event::Rewound(_) => blocks.push(
                "**Rewound.** From here on, the model no longer saw the latest turns.".into(),
            ),
            Event::Notice(text) => blocks.push(format!("*{}*", label(text))),
            Event::TurnEnded(end) if end.outcome != Outcome::Done => {
                blocks.push(format!("*The turn ended: {}*", label(&end.reason)));
            }
            _ => {}
        }
    }
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

fn replied(reply: &Reply) -> Vec<String> {
    let said = [("**Reasoning**", reply.reasoning()), ("**Agent**", reply.text())];
    let said = said.into_iter().filter(|(_, text)| !text.trim().is_empty());
    let calls = reply.calls().flat_map(|call| {
        [format!("**Call** {}", label(&call.name)), fenced("json", &call.arguments)]
    });
    said.flat_map(|(heading, text)| [heading.into(), quoted(&text)]).chain(calls).collect()
}

fn finished(result: &CallResult) -> Vec<String> {
    let heading = match result.status {
        CallStatus::Ok => "Result",
        CallStatus::Failed => "Failed",
        CallStatus::Denied => "Denied",
        CallStatus::Interrupted => "Interrupted",
    };
    let call = label(&format!("{} {}", result.tool, result.subject));
    let mut blocks = vec![format!("**{heading}** {call}")];
    blocks.extend(content(&result.output.content));
    blocks.extend((!result.output.diff.is_empty()).then(|| fenced("diff", &result.output.diff)));
    blocks
}

fn content(content: &Content) -> impl Iterator<Item = String> {
    let images = content.images.iter().map(|image| format!("*({})*", label(&image.media_type)));
    std::iter::once(fenced("", &content.text)).chain(images)
}

/// In a fence that is longer than any inside.
fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// Markdown in a quote, whose end also ends any open fence. HTML and remote images become text.
fn quoted(text: &str) -> String {
    let lines = text.trim_end().lines().flat_map(|line| line.split('\r'));
    let quote =
        lines.map(|line| format!("> {line}").trim_end().to_owned()).collect::<Vec<_>>().join("\n");
    let (mut safe, mut done) = (String::new(), 0);
    for (piece, range) in Parser::new(&quote).into_offset_iter() {
        let is_live = matches!(
            piece,
            Piece::Html(_) | Piece::InlineHtml(_) | Piece::Start(Tag::Image { .. })
        );
        if is_live && range.start >= done {
            safe.extend([&quote[done..range.start], &escaped(&quote[range.clone()])]);
            done = range.end;
        }
    }
    safe + &quote[done..]
}

fn label(text: &str) -> String {
    escaped(&one_line(text, LABEL_CHARS))
}

fn escaped(text: &str) -> String {
    let escape = |c: char| "\\`*_[]<&~".contains(c).then_some('\\').into_iter().chain([c]);
    text.chars().flat_map(escape).collect()
}

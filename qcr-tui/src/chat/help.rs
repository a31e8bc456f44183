//! What `/help` prints.

use std::borrow::Cow;

use qcr_proto::v1::SlashCommand;
use ratatui::text::Span;
use rust_i18n::t;

use super::commands::COMMANDS;
use crate::keys::{ACTIONS, Context, Keymap};
use crate::text::{self, Row, cells, theme};
use crate::transcript::{MARGIN, entry};

pub fn help(keys: &Keymap, added: &[SlashCommand], width: usize) -> Vec<Row> {
    let commands = COMMANDS.iter().map(|command| (command.usage(), command.summary()));
    let prefixes = [("!command".into(), t!("help.shell")), ("@path".into(), t!("help.file"))];
    let bound =
        ACTIONS.iter().filter(|(context, ..)| matches!(context, Context::Chat | Context::Global));
    let bound = bound.filter_map(|&(context, name, action, _)| {
        let meaning = t!(format!("action.{}", name.replace(':', "_"))).into_owned();
        Some((keys.labels(context, action).into_iter().next()?, meaning.into()))
    });
    let mut rows = listing(t!("help.commands"), commands.chain(prefixes).collect(), width);
    if !added.is_empty() {
        // Their descriptions are written for the model, and run long.
        let added = added.iter().map(|command| {
            let name = Span::styled(format!("/{}  ", command.name), theme::ACCENT);
            text::fit([name, Span::raw(&command.description)], width.saturating_sub(MARGIN))
        });
        let title = Span::styled(t!("help.added"), theme::STRONG).into();
        rows.extend(entry(
            " ".repeat(MARGIN).into(),
            std::iter::once(title).chain(added).collect(),
        ));
    }
    rows.extend(listing(t!("help.keys"), bound.collect(), width));
    rows
}

/// A title above two columns.
pub fn listing(title: Cow<str>, lines: Vec<(String, Cow<str>)>, width: usize) -> Vec<Row> {
    let column = lines.iter().map(|(name, _)| cells(name)).max().unwrap_or(0) + 2;
    let mut rows = vec![Span::styled(title.into_owned(), theme::STRONG).into()];
    for (name, value) in lines {
        let padded = format!("{name}{}", " ".repeat(column - cells(&name)));
        rows.extend(text::item(
            Span::styled(padded, theme::ACCENT),
            [value.into()],
            width.saturating_sub(MARGIN),
        ));
    }
    entry(" ".repeat(MARGIN).into(), rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn help_describes_every_command_and_key_in_sixty_columns() {
        insta::assert_snapshot!(text::plain(&help(&Keymap::default(), &[], 60)));
    }
}

//! The commands that need the daemon for a step or several: `/diff`, `/rewind`, `/jobs` and so on.
//!
//! Each is an async function that ends in a [`Step`]. [`Errands`] runs them and shows the steps.

pub mod agents;
pub mod changes;
pub mod jobs;
pub mod mcp;
pub mod rewind;
pub mod schedules;
mod step;
pub mod trust;

use ratatui::text::Span;
use rust_i18n::t;
use tokio::time::Instant;

use self::step::Card;
pub use self::step::{End, Errand, Place, Step};
use crate::daemon::Result;
use crate::keys::{Action, Context, Input};
use crate::screen::Canvas;
use crate::tasks::Tasks;
use crate::text::{Frame, Row, theme};
use crate::widgets::{Field, Outcome, Picker, Sheet};

#[derive(Default)]
pub struct Errands {
    steps: Tasks<Result<Step>>,
    /// Errands that the user did not ask for, which must hold nothing up.
    unasked: Tasks<Result<Step>>,
    shown: Option<Shown>,
    /// Newer versions of the card that is shown.
    versions: Tasks<Result<Card>>,
}

enum Shown {
    List(Box<Picker<Errand>>),
    Card(Card, Sheet),
}

impl Errands {
    pub fn start(&mut self, errand: &Errand, place: Place) {
        self.steps.enqueue(errand.run(place));
    }

    pub fn start_unasked(&mut self, errand: &Errand, place: Place) {
        self.unasked.enqueue(errand.run(place));
    }

    /// Whether it takes all keys.
    pub fn is_open(&self) -> bool {
        self.shown.is_some()
    }

    pub fn is_waiting(&self) -> bool {
        self.steps.has_calls()
    }

    pub fn contexts(&self) -> &'static [Context] {
        match self.shown {
            Some(Shown::Card(..)) => &[Context::Select, Context::Scroll],
            _ => Field::CONTEXTS,
        }
    }

    /// When a card will start to take a choice, if it does not yet.
    pub fn ready_at(&self) -> Option<Instant> {
        let Some(Shown::Card(_, sheet)) = &self.shown else { return None };
        sheet.ready_at()
    }

    pub fn hold_off(&mut self) {
        if let Some(Shown::Card(_, sheet)) = &mut self.shown {
            sheet.hold_off();
        }
    }

    /// Returns the errand that the user chose.
    pub fn handle(&mut self, input: &Input) -> Option<Errand> {
        let chosen = match self.shown.as_mut()? {
            _ if matches!(
                input,
                Input::Action(Action::Dismiss | Action::Interrupt | Action::Exit)
            ) =>
            {
                None
            }
            Shown::List(picker) => {
                let Outcome::Done(errand) = picker.handle(input) else { return None };
                Some(errand)
            }
            Shown::Card(card, sheet) => match sheet.choose(input, card.choices.len()) {
                Outcome::Done(index) => card.choices.swap_remove(index).1,
                Outcome::Pending => return None,
                Outcome::Dismissed => {
                    // Someone who is typing a prompt has not seen the card yet.
                    if !sheet.scroll(input) && !matches!(input, Input::Action(_)) {
                        sheet.hold_off();
                    }
                    return None;
                }
            },
        };
        self.show(None);
        chosen
    }

    fn show(&mut self, shown: Option<Shown>) {
        (self.shown, self.versions) = (shown, Tasks::default());
    }

    fn show_card(&mut self, card: Card) {
        let mut sheet = Sheet::new();
        sheet.selected = card.selected;
        self.show(Some(Shown::Card(card, sheet)));
    }

    /// Waits for the daemon. It may be dropped in a `select!`.
    pub async fn update(&mut self, is_typing: bool) -> Result<Option<End>> {
        let step = tokio::select! {
            step = self.steps.next() => step?,
            step = self.unasked.next() => step?,
            version = self.versions.next() => {
                self.revise(version)?;
                return Ok(None);
            }
        };
        match step {
            Step::Pick(picker) => self.show(Some(Shown::List(picker))),
            Step::Offer(_, rows) if is_typing || self.is_open() || self.is_waiting() => {
                return Ok(Some(End::Print(rows)));
            }
            Step::Ask(card) | Step::Offer(card, _) => self.show_card(card),
            Step::Follow(card, versions) => {
                self.show_card(card);
                if let Some(Shown::Card(_, sheet)) = &mut self.shown {
                    sheet.extend();
                }
                self.versions.watch(versions);
            }
            Step::End(end) => return Ok(Some(end)),
        }
        Ok(None)
    }

    fn revise(&mut self, version: Result<Card>) -> Result<()> {
        let version = version.inspect_err(|_| self.show(None))?;
        if let Some(Shown::Card(card, sheet)) = &mut self.shown {
            sheet.selected = sheet.selected.min(version.choices.len().saturating_sub(1));
            sheet.extend();
            *card = version;
        }
        Ok(())
    }

    /// Lets what the user has chosen reach the daemon.
    pub async fn finish(&mut self) -> Vec<Result<End>> {
        let ends = self.steps.finish().await.into_iter().filter_map(|step| match step {
            Ok(Step::End(end)) => Some(Ok(end)),
            Ok(_) => None,
            Err(error) => Some(Err(error)),
        });
        ends.collect()
    }

    pub fn view(&mut self, canvas: Canvas) -> Option<Frame> {
        Some(match self.shown.as_mut()? {
            Shown::List(picker) => picker.view(canvas),
            Shown::Card(card, sheet) => {
                let labels = card.choices.iter().map(|(label, _)| ("", label.clone()));
                let mut footer = sheet.choices(labels, true, Sheet::room(canvas));
                let hints = canvas.keys.hints(&[
                    (Context::Select, Action::Accept, t!("hint.choose")),
                    (Context::Select, Action::Dismiss, t!("hint.close")),
                ]);
                footer.push(Row::from(Span::styled(hints, theme::FAINT)));
                sheet.view(canvas, &card.headline, &card.body, footer)
            }
        })
    }
}

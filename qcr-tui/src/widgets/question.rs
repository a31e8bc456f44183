//! A question that waits for the user: an approval, a plan, a pause or the model's own.

use std::borrow::Cow;

use qcr_proto::v1::question::Kind;
use qcr_proto::v1::{AnswerRequest, Decision, Question, Session};
use ratatui::text::Span;
use rust_i18n::t;
use tokio::time::Instant;

use super::choices::{Pick, choices};
use super::{Field, Outcome, Sheet};
use crate::keys::{Action, Context, Input};
use crate::screen::Canvas;
use crate::text::{self, Frame, Row, diff, markdown, theme};

pub struct Answer {
    pub request: AnswerRequest,
    pub needs_environment: bool,
}

pub struct QuestionPanel {
    session_id: String,
    question: Question,
    sheet: Sheet,
    /// The options chosen so far, where there may be several.
    ticked: Vec<String>,
    /// Open once the user has made a choice that takes words.
    reason: Option<(Decision, Field)>,
}

impl QuestionPanel {
    /// Makes `panel` show the question that `session` has now. Returns whether that is a new one.
    pub fn sync(panel: &mut Option<Self>, session: Option<&Session>) -> bool {
        let asked = session.and_then(|session| Some((session, session.question.as_ref()?)));
        if panel.as_ref().map(|panel| &panel.question.id) == asked.map(|(_, question)| &question.id)
        {
            return false;
        }
        *panel = asked.map(|(session, question)| Self {
            session_id: session.id.clone(),
            question: question.clone(),
            sheet: Sheet::new(),
            ticked: Vec::new(),
            reason: None,
        });
        panel.is_some()
    }

    /// For a screen that already shows the plan, as the reply above the question.
    pub fn omit_plan(&mut self) {
        if let Some(Kind::Plan(plan)) = &mut self.question.kind {
            plan.text.clear();
        }
    }

    /// Takes no answer for a moment.
    pub fn hold_off(&mut self) {
        self.sheet.hold_off();
    }

    /// When it will start to take answers, if it does not yet.
    pub fn ready_at(&self) -> Option<Instant> {
        self.sheet.ready_at()
    }

    fn is_open_ended(&self) -> bool {
        matches!(&self.question.kind, Some(Kind::Choice(choice)) if choice.options.is_empty())
    }

    /// The user is free to answer. A question without options goes straight to its field.
    pub fn invite(&mut self) {
        if self.is_open_ended() && self.reason.is_none() {
            self.reason = Some((Decision::Allow, Field::new(t!("question.own_answer"))));
        }
    }

    pub fn wants_reason(&self) -> bool {
        self.reason.is_some()
    }

    /// Pages through a long body. Returns false for any other input.
    pub fn scroll(&mut self, input: &Input) -> bool {
        self.sheet.scroll(input)
    }

    /// `Dismissed` means that the input is not for this panel.
    pub fn handle(&mut self, input: &Input) -> Outcome<Answer> {
        if let Some((decision, field)) = &mut self.reason {
            let decision = *decision;
            match field.handle(input) {
                Outcome::Done(words) if words.is_empty() && decision == Decision::Allow => {}
                Outcome::Done(words) => return self.answer(decision, words),
                Outcome::Dismissed => self.reason = None,
                Outcome::Pending => {}
            }
            return Outcome::Pending;
        }
        let mut choices = choices(&self.question);
        let (pick, label) = match self.sheet.choose(input, choices.len()) {
            Outcome::Done(index) => choices.swap_remove(index),
            Outcome::Pending => return Outcome::Pending,
            Outcome::Dismissed => return Outcome::Dismissed,
        };
        match pick {
            Pick::Decide(decision) => return self.answer(decision, String::new()),
            Pick::Say => return self.answer(Decision::Allow, label),
            Pick::Explain(Decision::Deny) => {
                self.reason = Some((Decision::Deny, Field::new(t!("question.reason"))))
            }
            Pick::Explain(decision) => {
                self.reason = Some((decision, Field::new(t!("question.own_answer"))))
            }
            Pick::Tick if self.ticked.contains(&label) => {
                self.ticked.retain(|ticked| *ticked != label)
            }
            Pick::Tick => self.ticked.push(label),
            Pick::SendTicked if self.ticked.is_empty() => {}
            Pick::SendTicked => return self.answer(Decision::Allow, self.ticked.join("\n")),
        }
        Outcome::Pending
    }

    fn answer(&mut self, decision: Decision, reason: String) -> Outcome<Answer> {
        self.hold_off();
        let request = AnswerRequest {
            session_id: self.session_id.clone(),
            question_id: self.question.id.clone(),
            decision: decision.into(),
            reason,
            environment: None,
        };
        let is_keyless =
            matches!(&self.question.kind, Some(Kind::Pause(pause)) if pause.needs_environment);
        Outcome::Done(Answer {
            request,
            needs_environment: is_keyless && decision == Decision::Allow,
        })
    }

    /// Says who asks, unless it is the session itself, and what.
    fn headline(question: &Question) -> Cow<'static, str> {
        let from = t!("question.from", name = question.from);
        let asked = match &question.kind {
            Some(Kind::Approval(approval)) => {
                let tool = approval.call.as_ref().map_or("", |call| &call.name);
                t!("question.approval", tool = tool, reason = approval.reason)
            }
            Some(Kind::Choice(_)) if question.from.is_empty() => t!("question.choice"),
            Some(Kind::Choice(_)) => return from,
            Some(Kind::Plan(_)) => t!("question.plan"),
            Some(Kind::Pause(_)) => t!("question.pause"),
            None => t!("question.unknown"),
        };
        if question.from.is_empty() { asked } else { format!("{from}\n{asked}").into() }
    }

    fn body(question: &Question, width: usize) -> Vec<Row> {
        match &question.kind {
            Some(Kind::Approval(approval)) => {
                let mut rows = text::wrap([Span::styled(&approval.subject, theme::STRONG)], width);
                rows.extend(diff::render(&approval.diff, width));
                rows
            }
            Some(Kind::Choice(choice)) => markdown::render(&choice.question, width),
            Some(Kind::Plan(plan)) => markdown::render(&plan.text, width),
            Some(Kind::Pause(pause)) => text::wrap([Span::raw(&pause.reason)], width),
            None => Vec::new(),
        }
    }

    /// `hint` goes on the last row. Only a `focused` panel marks a choice.
    pub fn view(&mut self, canvas: Canvas, focused: bool, hint: String) -> Frame {
        let width = Sheet::room(canvas);
        let is_only_field = self.is_open_ended() && self.wants_reason();
        let choices = choices(&self.question).into_iter().filter(|_| !is_only_field);
        let choices = choices.map(|(pick, label)| match pick {
            Pick::Tick if self.ticked.contains(&label) => ("[x] ", label),
            Pick::Tick => ("[ ] ", label),
            _ => ("", label),
        });
        let mut footer = self.sheet.choices(choices, focused, width);
        let hint = match &mut self.reason {
            Some((_, field)) => {
                footer.append(field.view(width));
                canvas.keys.hints(&[
                    (Context::Select, Action::Accept, t!("hint.send")),
                    (Context::Select, Action::Dismiss, t!("hint.back")),
                ])
            }
            None => hint,
        };
        footer.push(Span::styled(hint, theme::FAINT).into());
        let question = &self.question;
        self.sheet.view(
            canvas,
            &Self::headline(question),
            |width| Self::body(question, width),
            footer,
        )
    }
}

#[cfg(test)]
mod tests {
    use qcr_proto::v1::{Approval, Pause, ToolCall};

    use super::*;
    use crate::keys::Keymap;
    use crate::widgets::sheet::GRACE;

    fn panel(kind: Kind) -> QuestionPanel {
        let question = Some(Question { id: "q".into(), kind: Some(kind), ..Question::default() });
        let mut panel = None;
        QuestionPanel::sync(&mut panel, Some(&Session { question, ..Session::default() }));
        panel.unwrap()
    }

    fn command(subject: String) -> Kind {
        let call = Some(ToolCall { name: "Shell".into(), ..ToolCall::default() });
        Kind::Approval(Approval {
            call,
            subject,
            reason: "runs a command".into(),
            ..Approval::default()
        })
    }

    #[tokio::test(start_paused = true)]
    async fn a_key_that_was_already_on_its_way_decides_nothing() {
        let mut panel = panel(command("ls".into()));
        for input in [Input::Action(Action::Accept), Input::Char('1')] {
            assert!(matches!(panel.handle(&input), Outcome::Dismissed));
        }
        tokio::time::advance(GRACE).await;
        assert!(matches!(panel.handle(&Input::Char('y')), Outcome::Dismissed));
        let Outcome::Done(answer) = panel.handle(&Input::Char('1')) else { panic!("no answer") };
        assert_eq!((answer.request.decision(), answer.needs_environment), (Decision::Allow, false));
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_yes_to_a_pause_for_a_key_sends_the_environment() {
        for (choice, sends) in [('1', true), ('2', false)] {
            let mut panel =
                panel(Kind::Pause(Pause { needs_environment: true, ..Pause::default() }));
            tokio::time::advance(GRACE).await;
            let Outcome::Done(answer) = panel.handle(&Input::Char(choice)) else {
                panic!("no answer")
            };
            assert_eq!(answer.needs_environment, sends);
        }
    }

    #[test]
    fn every_line_of_a_long_command_can_be_paged_to() {
        let lines: Vec<_> = (0..40).map(|number| format!("echo <{number}>")).collect();
        let mut panel = panel(command(lines.join("\n")));
        let canvas = Canvas { width: 60, height: 14, keys: &Keymap::default() };
        let mut seen = String::new();
        for _ in 0..5 {
            let frame = panel.view(canvas, true, String::new());
            assert_eq!(frame.rows.len(), 14);
            seen += &text::plain(&frame.rows);
            panel.scroll(&Input::Action(Action::PageDown));
        }
        assert!(lines.iter().all(|line| seen.contains(line)), "{seen}");
        assert!(seen.contains("Lines 33–40 of 40"));
    }
}

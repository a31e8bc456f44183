//! A session's open question, put to the editor as a request for permission.

use agent_client_protocol_schema::v1::{
    self as acp, PermissionOptionKind as Button, RequestId, RequestPermissionOutcome as Outcome,
    ToolCallUpdateFields, ToolKind,
};
use qcr_client::new_id;
use qcr_client::show::printable;
use qcr_proto::v1::question::Kind;
use qcr_proto::v1::{Approval, Choice, Decision, Question};
use serde_json::Value;

use super::diffs::{self, OnDisk};
use super::teller::Teller;
use super::{calls, markdown};
use crate::output::brief;

pub struct Asked {
    pub question: Question,
    /// Unset once the editor has responded.
    request: Option<RequestId>,
    /// Set if the question is shown as a call of its own, which no event will finish.
    stand_in: Option<String>,
    offers: Vec<Offer>,
}

struct Offer {
    id: String,
    name: String,
    button: Button,
    pick: Pick,
}

#[derive(Clone)]
pub enum Pick {
    Answer(Decision, String),
    /// The user will type the answer as their next prompt.
    OwnWords,
    /// The editor gave no answer, so the question stays open for any client.
    Nothing,
}

/// The session in which a request was made. Its id holds that, so the router keeps no table.
pub fn session_of(request: &RequestId) -> &str {
    let RequestId::Str(request) = request else { return "" };
    request.split('/').next().unwrap_or_default()
}

impl Asked {
    pub fn put(question: Question, teller: &mut Teller) -> Self {
        let (session_id, directory) = (teller.session.id.clone(), teller.session.directory.clone());
        let (mut call, offers) = describe(&question, &directory);
        // A sub-agent's call is not in this session's log.
        let is_own_call =
            matches!(question.kind, Some(Kind::Approval(_))) && question.from.is_empty();
        let stand_in = (!is_own_call).then(new_id);
        if let Some(id) = &stand_in {
            call.tool_call_id = id.clone().into();
        }
        if !question.from.is_empty() {
            call.title = format!("[{}] {}", brief(&question.from, 60), call.title);
        }
        teller.announce(call.clone());

        let options = offers.iter().map(|offer| {
            acp::PermissionOption::new(offer.id.clone(), printable(&offer.name), offer.button)
        });
        let request = RequestId::Str(format!("{session_id}/{}", new_id()));
        let params = acp::RequestPermissionRequest::new(session_id, call.into(), options.collect());
        teller.out.request(request.clone(), "session/request_permission", params);
        Self { question, request: Some(request), stand_in, offers }
    }

    /// What the editor chose, unless it responds to a request that has been taken back.
    pub fn pick(&mut self, request: &RequestId, result: Value) -> Option<Pick> {
        self.request.take_if(|own| own == request)?;
        let response = serde_json::from_value::<acp::RequestPermissionResponse>(result);
        let Ok(Outcome::Selected(chosen)) = response.map(|response| response.outcome) else {
            return Some(Pick::Nothing);
        };
        let offer = self.offers.iter().find(|offer| offer.id == *chosen.option_id.0);
        Some(offer.map_or(Pick::Nothing, |offer| offer.pick.clone()))
    }

    /// The editor has responded, and the question is still open.
    pub fn is_dismissed(&self) -> bool {
        self.request.is_none()
    }

    /// Releases the editor from the question, whoever has answered it.
    pub fn close(self, decision: Decision, teller: &mut Teller) {
        if let Some(request) = self.request {
            teller.out.notify("$/cancel_request", acp::CancelRequestNotification::new(request));
        }
        if let Some(id) = self.stand_in {
            teller.finish_call(
                &id,
                ToolCallUpdateFields::new().status(calls::status(allows(decision))),
            );
        }
    }
}

pub fn allows(decision: Decision) -> bool {
    matches!(decision, Decision::Allow | Decision::AllowForSession | Decision::AllowAlways)
}

fn describe(question: &Question, directory: &str) -> (acp::ToolCall, Vec<Offer>) {
    let titled = |title: &str| acp::ToolCall::new("", title);
    match &question.kind {
        Some(Kind::Approval(approval)) => approve(approval, directory),
        Some(Kind::Choice(choice)) => {
            let call = titled(&brief(&choice.question, 200));
            (call.content(vec![markdown::text(&choice.question)]), choose(choice))
        }
        Some(Kind::Plan(plan)) => {
            let call = titled("Carry out this plan?").kind(ToolKind::SwitchMode);
            (call.content(vec![plan.text.clone().into()]), vec![yes("Carry it out"), no("Not yet")])
        }
        Some(Kind::Pause(pause)) => {
            let go = match (pause.over_budget, pause.needs_environment) {
                (true, _) => "Go on, with the same budget again",
                (_, true) => "Go on, with this editor's environment",
                _ => "Go on",
            };
            (
                titled("Paused").content(vec![markdown::text(&pause.reason)]),
                vec![yes(go), no("Stop")],
            )
        }
        None => (titled("A question that this qcr is too old to show"), vec![no("No")]),
    }
}

fn approve(approval: &Approval, directory: &str) -> (acp::ToolCall, Vec<Offer>) {
    let Approval { subject, reason, session_scope, rules, .. } = approval;
    let asked = approval.call.clone().unwrap_or_default();
    let mut call = calls::announce(&asked, directory);
    call.title = calls::title(&asked.name, subject);
    // The title is cut short, and a yes covers the whole.
    call.content = vec![markdown::text(&format!("{} {reason}: {subject}", asked.name))];
    call.content.extend(diffs::read(&approval.diff, directory, OnDisk::Old).content);

    let mut offers = vec![yes("Allow")];
    if !session_scope.is_empty() {
        let name = format!("Allow for this session: {session_scope}");
        offers.push(offer("session", &name, Button::AllowAlways, Decision::AllowForSession));
    }
    if !rules.is_empty() {
        let name = format!("Always allow: {}", rules.join(", "));
        offers.push(offer("always", &name, Button::AllowAlways, Decision::AllowAlways));
    }
    offers.push(no("Deny"));
    (call, offers)
}

fn choose(choice: &Choice) -> Vec<Offer> {
    let options = choice.options.iter().zip(1..).map(|(option, number)| Offer {
        id: format!("option-{number}"),
        pick: Pick::Answer(Decision::Allow, option.clone()),
        ..yes(option)
    });
    let name =
        if choice.multi_select { "Type several, or another answer" } else { "Type an answer" };
    let words = Offer { id: "words".into(), pick: Pick::OwnWords, ..yes(name) };
    options.chain([words, no("Skip")]).collect()
}

fn yes(name: &str) -> Offer {
    offer("allow", name, Button::AllowOnce, Decision::Allow)
}

fn no(name: &str) -> Offer {
    offer("deny", name, Button::RejectOnce, Decision::Deny)
}

fn offer(id: &str, name: &str, button: Button, decision: Decision) -> Offer {
    Offer { id: id.into(), name: name.into(), button, pick: Pick::Answer(decision, String::new()) }
}

//! The list of what waits.

use std::collections::HashSet;
use std::sync::Arc;

use qcr_core::event::{Origin, Question, QuestionKind};
use qcr_core::id::SessionId;
use qcr_core::state::Status;
use qcr_store::inbox::Work;

use super::Inbox;
use crate::sessions::{SessionError, View};

pub struct Item {
    pub id: String,
    pub at: i64,
    pub session: Option<View>,
    pub about: About,
}

pub enum About {
    Question(Arc<Question>),
    Work(Work),
    Notice(String),
}

impl Inbox {
    /// Questions, notices, failures and finished work, in that order and each oldest first.
    pub fn items(&self) -> Result<Vec<Item>, SessionError> {
        let (sessions, store) = (self.site.link.sessions()?, &self.site.store);
        let view = |id: &SessionId| store.session(id).map(|row| row.map(|row| sessions.view(row)));
        let waiting = sessions.all(Status::Waiting)?.into_iter().rev();
        let mut items = questions(waiting.map(|row| sessions.view(row)).collect());
        for notice in store.notices()? {
            let session = notice.session.as_ref().map(view).transpose()?.flatten();
            let about = About::Notice(notice.text);
            items.push(Item { id: notice.id, at: notice.at, session, about });
        }
        for work in store.unseen_work()? {
            let session = view(&work.session)?;
            items.push(Item {
                id: work.id.clone(),
                at: work.at,
                session,
                about: About::Work(work),
            });
        }
        Ok(items)
    }
}

fn questions(waiting: Vec<View>) -> Vec<Item> {
    // A sub-agent's question is also its parent's, which names who asks.
    let asked = waiting.iter().filter_map(|view| view.summary.question.as_ref());
    let relayed: HashSet<_> =
        asked.filter(|asked| asked.from.is_some()).map(|asked| asked.id.clone()).collect();
    let item = |mut view: View| {
        let mut question = Question::clone(view.summary.question.as_ref()?);
        match &view.summary.origin {
            Origin::Parent { .. } if relayed.contains(&question.id) => return None,
            Origin::Teammate { name, .. } => {
                let through = question.from.map(|from| format!(", {from}")).unwrap_or_default();
                question.from = Some(format!("teammate {name}{through}"));
            }
            _ => {}
        }
        let (id, at) = (question.id.to_string(), question.asked_at);
        let question = Arc::new(question);
        Arc::make_mut(&mut view.summary).question = Some(question.clone());
        Some(Item { id, at, session: Some(view), about: About::Question(question) })
    };
    waiting.into_iter().filter_map(item).collect()
}

impl Item {
    /// As `qcr inbox --json` names it.
    pub fn kind(&self) -> &'static str {
        match &self.about {
            About::Question(question) => match question.kind {
                QuestionKind::Approval(_) => "approval",
                QuestionKind::Choice { .. } => "question",
                QuestionKind::Plan(_) => "plan",
                QuestionKind::Pause { .. } => "pause",
            },
            About::Work(work) if work.failed => "failed",
            About::Work(_) => "finished",
            About::Notice(_) => "notice",
        }
    }
}

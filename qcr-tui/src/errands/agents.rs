//! `/agents`: the session's sub-agents and teammates, to watch one and to come back.

use std::cmp::Reverse;

use qcr_proto::v1::{ListSessionsRequest, Session};
use rust_i18n::t;

use super::step::{End, Errand, Place, Step};
use crate::daemon::{Result, call};
use crate::text::format;
use crate::widgets::{Item, Picker, session_state};

/// From a sub-agent or a teammate, it lists the session that started it, and that one's agents.
pub async fn pick(place: Place) -> Result<Step> {
    let Session { parent_id, lead_id, .. } = &place.session;
    let starter = [parent_id, lead_id].into_iter().find(|id| !id.is_empty());
    let is_child = starter.is_some();
    let parent = match starter {
        Some(id) => place.daemon.session(id).await?,
        None => place.session.clone(),
    };
    let children = children(&place, &parent).await?;
    if children.is_empty() {
        return Ok(place.say(&t!("agents.none")));
    }
    let item = |session: Session| {
        let cost = format::cost(session.usage.as_ref());
        let facts = [Some(session_state(&session).content.into_owned()), cost];
        let detail = Vec::from_iter(facts.into_iter().flatten()).join(" · ");
        Item::new(session.title, detail, Errand::with(session.id, attach))
    };
    let back = is_child.then(|| Session { title: t!("agents.parent").into(), ..parent });
    let items = back.into_iter().chain(children).map(item).collect();
    Ok(Step::Pick(Box::new(Picker::new(t!("agents.pick"), items))))
}

/// The newest first.
async fn children(place: &Place, parent: &Session) -> Result<Vec<Session>> {
    let daemon = &place.daemon;
    // A teammate's own sub-agents have nowhere else to be listed.
    let is_child = |session: &Session| {
        [&parent.id, &place.session.id].contains(&&session.parent_id)
            || session.lead_id == parent.id
    };
    let mut children = Vec::new();
    let mut next = (!parent.id.is_empty()).then(String::new);
    while let Some(page_token) = next {
        let request = ListSessionsRequest { page_token, ..Default::default() };
        let page = call!(daemon.ask, sessions.list_sessions, request).await?;
        // The list runs back in time, and no child is older than its parent.
        let may_go_on =
            page.sessions.last().is_some_and(|last| last.updated_at >= parent.created_at);
        next = Some(page.next_page_token).filter(|token| may_go_on && !token.is_empty());
        children.extend(page.sessions.into_iter().filter(is_child));
    }
    children.sort_by_key(|child| Reverse(child.created_at));
    Ok(children)
}

pub async fn attach(place: Place, id: String) -> Result<Step> {
    Ok(Step::End(End::Attach(Box::new(place.daemon.session(&id).await?))))
}

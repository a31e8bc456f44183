//! Tells a session that it is in a worktree, and sees to it that the worktree is there.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, ready};
use qcr_core::listener::{Listener, Point, Ruling, Say};
use qcr_core::state::State;
use qcr_core::tool::Context;

use super::Worktrees;

const BRIEFING: &str = "The working directory is in a git worktree made for this session, with a \
    branch of its own. It lacks ignored files, such as installed packages. Change nothing outside \
    it: its contents, committed or not, are merged into the user's checkout later.";
const REMOVED: &str = "this session's worktree has been removed; start a new session";
const RESTORED: &str = "the worktree had been deleted, and is back as of its last commit";

pub struct Keeper(pub Arc<Worktrees>);

impl Listener for Keeper {
    fn at(
        &self,
        point: Point<'_>,
        state: &State,
        cx: &Context,
    ) -> Option<BoxFuture<'static, Ruling>> {
        let source = state.summary.source.as_ref()?;
        let say = |ruling: Ruling| Some(ready(ruling).boxed());
        match point {
            Point::Briefing => {
                return say(Ruling { context: vec![BRIEFING.into()], ..Ruling::default() });
            }
            Point::Input(_) => {}
            _ => return None,
        }
        let worktree = match self.0.0.site.store.worktree_at(&cx.places.project) {
            Ok(Some(worktree)) if worktree.step.is_none() && worktree.path.exists() => return None,
            Ok(Some(worktree)) => worktree,
            Ok(None) => return say(Say::Deny(REMOVED.into()).into()),
            Err(error) => return say(Say::Deny(error.to_string()).into()),
        };
        let (worktrees, source) = (self.0.clone(), source.clone());
        let has_settings = cx.places.source.is_some();
        let restore = async move {
            let restored =
                worktrees.with(&worktree.session, move |steps, it| steps.restore(it, &source));
            match restored.await {
                Ok(Some(false)) => Ruling::default(),
                Ok(Some(true)) if has_settings => {
                    let told = vec![RESTORED.to_owned()];
                    Ruling { notices: told.clone(), context: told, ..Ruling::default() }
                }
                // This turn was set up without the project's rules.
                Ok(Some(true)) => Say::Deny(format!("{RESTORED}; send the prompt again")).into(),
                Ok(None) => Say::Deny(REMOVED.into()).into(),
                Err(error) => Say::Deny(error.to_string()).into(),
            }
        };
        Some(restore.boxed())
    }
}

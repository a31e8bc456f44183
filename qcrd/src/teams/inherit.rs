//! What reaches a team from the user by way of its sessions: prompts, and the lead's mode and grants.

use std::path::{Path, PathBuf};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, ready};
use qcr_core::gate::{Effect, Gate, Verdict};
use qcr_core::id::SessionId;
use qcr_core::listener::{Listener, Point, Ruling, Say};
use qcr_core::state::State;
use qcr_core::tool::{Context, Intent};

use super::error::TeamError;
use super::office::{Office, lead_of};

pub struct Inherit(pub Office);

impl Listener for Inherit {
    fn at(
        &self,
        point: Point<'_>,
        state: &State,
        cx: &Context,
    ) -> Option<BoxFuture<'static, Ruling>> {
        let lead = lead_of(&cx.session, cx.options.origin.as_ref());
        let is_teammate = *lead != cx.session;
        if !is_teammate && !cx.settings.team.enabled {
            return None;
        }
        let heard = match point {
            Point::Input(input) if !input.id.is_mail() => {
                // A prompt's shell may bring a new mode. One for this turn alone is the team's unless it
                // is looser, so that the lead cannot have a teammate do what it may not.
                let modes = state.turn.as_ref().map(|turn| turn.modes);
                let holds = modes.is_some_and(|modes| modes.is_none_or(|(mode, own)| mode <= own));
                let heard = self.0.change(lead, |board| {
                    board.hear_from_user(&cx.session);
                    if holds && !is_teammate {
                        board.follow_mode(state.summary.situation.mode);
                    }
                });
                heard.map(|()| false)
            }
            // A yes is followed by a result.
            Point::Result(..) if !is_teammate && !cx.granted.is_empty() => {
                self.0.change(lead, |board| board.granted.clone_from(&cx.granted)).map(|()| false)
            }
            Point::Call(_, intent) if is_teammate => self.is_granted(lead, intent, cx),
            _ => Ok(false),
        };
        let is_allowed =
            heard.inspect_err(|error| tracing::warn!(session = %cx.session, "{error}"));
        is_allowed.ok()?.then(|| ready(Say::Allow.into()).boxed())
    }
}

impl Inherit {
    /// Whether the call would ask, but the user has allowed its like for the lead's session.
    fn is_granted(
        &self,
        lead: &SessionId,
        intent: &Intent,
        cx: &Context,
    ) -> Result<bool, TeamError> {
        if !matches!(cx.gate().judge(&intent.effects), Verdict::Ask(_)) {
            return Ok(false);
        }
        let project = self.0.sessions()?.row(lead)?.summary.project;
        let leads = self.0.board(lead)?.granted.into_iter();
        let leads = leads.map(|effect| moved(effect, &project, &cx.places.project));
        let granted: Vec<_> = leads.chain(cx.granted.iter().cloned()).collect();
        Ok(Gate { granted: &granted, ..cx.gate() }.judge(&intent.effects) == Verdict::Run)
    }
}

/// What was allowed in the lead's checkout is allowed in a teammate's own.
fn moved(mut effect: Effect, from: &Path, to: &Path) -> Effect {
    if let Effect::Read(path)
    | Effect::Write(path)
    | Effect::MakeDirectory(path)
    | Effect::Remove(path)
    | Effect::Command { cwd: path, .. } = &mut effect
        && let Ok(inner) = path.strip_prefix(from)
    {
        *path = to.iter().chain(inner).collect::<PathBuf>();
    }
    effect
}

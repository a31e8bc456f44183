//! Hearing the listeners.

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};

use super::{Agent, Flow};
use crate::event::{Event, Outcome};
use crate::id::CallId;
use crate::listener::{Point, Ruling, Say};

impl Agent {
    /// What the listeners will say, side by side; `None` if none has anything to say.
    pub(super) fn hearing(&self, point: Point<'_>) -> Option<BoxFuture<'static, Ruling>> {
        let kit = self.kit.as_ref().filter(|kit| !kit.listeners.is_empty())?;
        let cx = match point {
            Point::Call(call, _) | Point::Permission(call, _) | Point::Result(call, _) => {
                self.context(kit, &call.name, &call.id)
            }
            _ => self.context(kit, "", &CallId::default()),
        };
        let rulings: Vec<_> = kit
            .listeners
            .iter()
            .filter_map(|listener| listener.at(point, &self.state, &cx))
            .collect();
        (!rulings.is_empty()).then(|| join_all(rulings).map(Ruling::from_iter).boxed())
    }

    /// Waits for the ruling at `point`, and passes its notices on.
    pub(super) async fn consult(&mut self, point: Point<'_>) -> Flow<Ruling> {
        let Some(hearing) = self.hearing(point) else { return Ok(Ruling::default()) };
        self.hear(hearing).await
    }

    pub(super) async fn hear(&mut self, hearing: BoxFuture<'static, Ruling>) -> Flow<Ruling> {
        let mut ruling = self.attend(hearing).await?;
        self.commit(ruling.notices.drain(..).map(Event::Notice).collect()).await?;
        Ok(ruling)
    }

    /// Tells the model the ruling's context, and halts the turn if it says so. Tells whether the
    /// turn goes on.
    pub(super) async fn heed(&mut self, ruling: &Ruling) -> Flow<bool> {
        self.commit(ruling.context.iter().cloned().map(Event::Noted).collect()).await?;
        let Some(Say::Halt(reason)) = &ruling.say else { return Ok(true) };
        self.end(Outcome::Limit, reason.clone()).await.map(|()| false)
    }
}

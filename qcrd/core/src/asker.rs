//! Lets a running call put a question to the user: a sub-agent's approval, or a server's form.

use tokio::sync::{mpsc, oneshot};

use crate::env::Env;
use crate::event::{Answer, Question};

/// An answer, with the environment that came with it for a pause that needs one.
pub type Reaction = (Answer, Option<Env>);

/// The default one has nobody to ask.
#[derive(Clone, Default)]
pub struct Asker(Option<mpsc::UnboundedSender<Asking>>);

pub(crate) struct Asking {
    pub question: Question,
    pub respond: oneshot::Sender<Reaction>,
    /// Closes when the call no longer waits.
    pub waiting: oneshot::Receiver<()>,
}

impl Asker {
    pub(crate) fn new() -> (Self, mpsc::UnboundedReceiver<Asking>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self(Some(sender)), receiver)
    }

    /// Asks in the name of `from`, after any earlier question. Dropping the future takes the
    /// question back. `None` if it was closed without an answer.
    pub async fn ask(&self, from: &str, question: Question) -> Option<Reaction> {
        let ((respond, response), (_waits, waiting)) = (oneshot::channel(), oneshot::channel());
        let question = Question { from: Some(from.into()), ..question };
        self.0.as_ref()?.send(Asking { question, respond, waiting }).ok()?;
        response.await.ok()
    }
}

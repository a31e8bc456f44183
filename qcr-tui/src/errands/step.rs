//! What an errand is made of.

use std::rc::Rc;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::LocalBoxStream;
use qcr_proto::v1::{Environment, Session};

use crate::daemon::{Daemon, Result};
use crate::text::Row;
use crate::transcript::note;
use crate::widgets::Picker;

/// The chat as it was when a step began.
#[derive(Clone)]
pub struct Place {
    pub daemon: Daemon,
    /// It has no id until it is stored.
    pub session: Session,
    pub width: usize,
}

impl Place {
    /// The directory and the environment, which pick a project's settings and extensions.
    pub fn project(&self) -> (String, Option<Environment>) {
        (self.session.directory.clone(), Some(self.daemon.shell.environment.clone()))
    }

    pub fn say(&self, message: &str) -> Step {
        Step::End(End::Print(note::info(message, self.width)))
    }
}

/// Asks the daemon, and says what comes next.
#[derive(Clone)]
pub struct Errand(Rc<dyn Fn(Place) -> LocalBoxFuture<'static, Result<Step>>>);

impl Errand {
    pub fn new<F: Future<Output = Result<Step>> + 'static>(
        run: impl Fn(Place) -> F + 'static,
    ) -> Self {
        Self(Rc::new(move |place| run(place).boxed_local()))
    }

    /// An errand about `subject`.
    pub fn with<T: Clone + 'static, F: Future<Output = Result<Step>> + 'static>(
        subject: T,
        run: impl Fn(Place, T) -> F + 'static,
    ) -> Self {
        Self::new(move |place| run(place, subject.clone()))
    }

    pub fn run(&self, place: Place) -> LocalBoxFuture<'static, Result<Step>> {
        self.0(place)
    }
}

pub enum Step {
    Pick(Box<Picker<Errand>>),
    Ask(Card),
    /// A card that the user did not ask for, and what to print instead if they are typing.
    Offer(Card, Vec<Row>),
    /// A card, and those that replace it as its body grows.
    Follow(Card, LocalBoxStream<'static, Result<Card>>),
    End(End),
}

/// What the chat is to do when an errand is over.
pub enum End {
    Print(Vec<Row>),
    /// Print, and catch up with a change that no event announces.
    Changed(Vec<Row>),
    /// Print, and put a prompt back into the input box.
    Returned(Vec<Row>, String),
    Attach(Box<Session>),
}

/// Something to read, and what can be done about it.
pub struct Card {
    pub headline: String,
    /// Lays the body out for a width.
    pub body: Box<dyn Fn(usize) -> Vec<Row>>,
    /// A choice without an errand closes the card.
    pub choices: Vec<(String, Option<Errand>)>,
    /// The choice that Enter takes at first.
    pub selected: usize,
}

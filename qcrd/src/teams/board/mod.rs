//! A team's members and tasks, and the rules for changing them. It knows no session or database.
//!
//! A change checks everything before it alters anything, and leaves what the members' sessions must
//! get in the outbox.

mod mail;
mod members;
mod tasks;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use qcr_core::gate::{Effect, Mode};
use qcr_core::id::SessionId;
use qcr_core::text::{head, one_line};
use serde::{Deserialize, Serialize};

pub use self::mail::{Contents, Mail, MailKind, Parcel, Urgency};
pub use self::members::{Member, Plan, Standing};
pub use self::tasks::{NewTask, Task, TaskId, TaskStatus};
use super::error::TeamError;

/// The name by which teammates know their lead.
pub const LEAD: &str = "lead";
const MAX_NAME_CHARS: usize = 40;
/// Of a prompt, a message or a plan.
const MAX_TEXT_CHARS: usize = 100_000;

/// Its JSON is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Board {
    /// The lead is the first.
    pub members: Vec<Member>,
    pub tasks: Vec<Task>,
    /// What the user has allowed for the lead's session.
    pub granted: Vec<Effect>,
    /// By sender and then reader: the messages since the team last got anywhere.
    talk: BTreeMap<String, BTreeMap<String, u32>>,
    #[serde(skip)]
    pub outbox: Vec<Parcel>,
}

/// The member who makes a change.
#[derive(Clone, Debug)]
pub struct Actor {
    pub name: String,
    /// See `TeamSettings::max_messages`.
    pub max_messages: u32,
}

impl Board {
    /// A team of one.
    pub fn new(lead: SessionId, mode: Mode) -> Self {
        Self { members: vec![Member::new(LEAD.into(), lead, mode)], ..Self::default() }
    }
}

/// A member's name or a task's id. It is safe in a branch name, a table and qcr's own words.
fn name(given: &str) -> Result<String, TeamError> {
    let name = given.trim();
    let is_valid = name.starts_with(char::is_alphanumeric)
        && name.chars().count() <= MAX_NAME_CHARS
        && name.chars().all(|c| c.is_alphanumeric() || " -_".contains(c));
    is_valid.then(|| name.into()).ok_or_else(|| TeamError::BadName(one_line(given, 60)))
}

/// Whether `given` means `name`, as in "@Alice" or "#3".
fn means(given: &str, name: &str) -> bool {
    let given = given.trim().trim_start_matches(['@', '#']).chars();
    given.flat_map(char::to_lowercase).eq(name.chars().flat_map(char::to_lowercase))
}

pub fn check_text(field: &'static str, text: &str) -> Result<(), TeamError> {
    if text.trim().is_empty() {
        return Err(TeamError::Empty(field));
    }
    check_length(field, text, MAX_TEXT_CHARS)
}

fn check_length(field: &'static str, text: &str, max: usize) -> Result<(), TeamError> {
    if head(text, max).len() < text.len() { Err(TeamError::TooLong(field, max)) } else { Ok(()) }
}

pub fn list<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    names.into_iter().map(String::as_str).collect::<Vec<_>>().join(", ")
}

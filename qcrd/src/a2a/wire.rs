//! Tasks and messages, as read from the JSON of either version.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub const CARD_PATH: &str = "/.well-known/agent-card.json";
/// Where the card was before 0.3.
pub const OLD_CARD_PATH: &str = "/.well-known/agent.json";
pub const VERSION_HEADER: &str = "A2A-Version";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    V0_3,
    V1,
}

impl Version {
    /// The patch level does not count.
    pub fn parse(text: &str) -> Option<Self> {
        match text.trim().split('.').take(2).collect::<Vec<_>>()[..] {
            ["0", "3"] => Some(Self::V0_3),
            ["1", "0"] | ["1"] => Some(Self::V1),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::V0_3 => "0.3",
            Self::V1 => "1.0",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Unknown,
    Submitted,
    Working,
    InputRequired,
    AuthRequired,
    Completed,
    Failed,
    Canceled,
    Rejected,
}

impl State {
    /// With their names in 0.3 and, after `TASK_STATE_`, in 1.0.
    const NAMES: [(Self, &str, &str); 9] = [
        (Self::Unknown, "unknown", "UNSPECIFIED"),
        (Self::Submitted, "submitted", "SUBMITTED"),
        (Self::Working, "working", "WORKING"),
        (Self::InputRequired, "input-required", "INPUT_REQUIRED"),
        (Self::AuthRequired, "auth-required", "AUTH_REQUIRED"),
        (Self::Completed, "completed", "COMPLETED"),
        (Self::Failed, "failed", "FAILED"),
        (Self::Canceled, "canceled", "CANCELED"),
        (Self::Rejected, "rejected", "REJECTED"),
    ];

    pub fn name(self, version: Version) -> String {
        let (_, old, new) = Self::NAMES[self as usize];
        if version == Version::V1 { format!("TASK_STATE_{new}") } else { old.into() }
    }

    pub fn is_final(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Canceled | Self::Rejected)
    }
}

impl<'de> Deserialize<'de> for State {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        let bare = name.strip_prefix("TASK_STATE_");
        let found = Self::NAMES.iter().find(|(_, old, new)| name == *old || bare == Some(new));
        let unknown = || serde::de::Error::custom(format!("{name:.40} is not a task's state"));
        found.map(|(state, ..)| *state).ok_or_else(unknown)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum Role {
    #[default]
    #[serde(rename = "ROLE_USER", alias = "user")]
    User,
    #[serde(rename = "ROLE_AGENT", alias = "agent")]
    Agent,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "AnyPart")]
pub enum Part {
    Text(String),
    Data(Value),
    File(File),
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct File {
    /// In base64.
    #[serde(alias = "bytes")]
    pub raw: Option<String>,
    #[serde(alias = "uri")]
    pub url: Option<String>,
    #[serde(alias = "name")]
    pub filename: Option<String>,
    #[serde(alias = "mimeType", alias = "media_type")]
    pub media_type: Option<String>,
}

/// 0.3 nests a file's fields, and 1.0 does not.
#[derive(Deserialize)]
struct AnyPart {
    text: Option<String>,
    data: Option<Value>,
    file: Option<File>,
    #[serde(flatten)]
    flat: File,
}

impl TryFrom<AnyPart> for Part {
    type Error = &'static str;

    fn try_from(AnyPart { text, data, file, flat }: AnyPart) -> Result<Self, Self::Error> {
        let file =
            Some(file.unwrap_or(flat)).filter(|file| file.raw.is_some() || file.url.is_some());
        let part = text.map(Self::Text).or(data.map(Self::Data)).or(file.map(Self::File));
        part.ok_or("a part needs text, data or a file")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Message {
    #[serde(alias = "message_id", deserialize_with = "or_default")]
    pub message_id: String,
    pub role: Role,
    pub parts: Vec<Part>,
    /// Empty if there is none, as is `task_id`.
    #[serde(alias = "context_id", deserialize_with = "or_default")]
    pub context_id: String,
    #[serde(alias = "task_id", deserialize_with = "or_default")]
    pub task_id: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Status {
    pub state: State,
    pub message: Option<Message>,
    pub timestamp: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Artifact {
    pub artifact_id: String,
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub id: String,
    #[serde(default, deserialize_with = "or_default")]
    pub context_id: String,
    pub status: Status,
    #[serde(default, deserialize_with = "or_default")]
    pub artifacts: Vec<Artifact>,
    #[serde(default, deserialize_with = "or_default")]
    pub history: Vec<Message>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StatusUpdate {
    pub task_id: String,
    pub context_id: String,
    pub status: Status,
    /// The stream ends here.
    #[serde(rename = "final")]
    pub is_last: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ArtifactUpdate {
    pub task_id: String,
    pub context_id: String,
    pub artifact: Artifact,
    /// Otherwise it replaces the artifact.
    #[serde(deserialize_with = "or_default")]
    pub append: bool,
    #[serde(deserialize_with = "or_default")]
    pub last_chunk: bool,
}

/// The result of sending a message, or one event of a stream.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Update {
    Task(Task),
    Message(Message),
    #[serde(rename = "statusUpdate", alias = "status-update")]
    Status(StatusUpdate),
    #[serde(rename = "artifactUpdate", alias = "artifact-update")]
    Artifact(ArtifactUpdate),
}

impl Update {
    /// 0.3 tags a result with `kind`. 1.0 wraps it, unless it can only be a task.
    pub fn read(result: Value) -> serde_json::Result<Self> {
        let kind = result["kind"].as_str().or(result.get("id").map(|_| "task")).map(String::from);
        serde_json::from_value(match kind {
            Some(kind) => Value::from_iter([(kind, result)]),
            None => result,
        })
    }
}

/// The parts as a model or a person can read them.
pub fn text_of(parts: &[Part]) -> String {
    let shown = |part: &Part| match part {
        Part::Text(text) => text.clone(),
        Part::Data(data) => data.to_string(),
        Part::File(file) => file.text().unwrap_or_else(|| {
            let about = [&file.filename, &file.media_type, &file.url].into_iter().flatten();
            format!("[a file: {}]", about.cloned().collect::<Vec<_>>().join(", "))
        }),
    };
    parts.iter().map(shown).collect::<Vec<_>>().join("\n\n")
}

impl Part {
    /// In base64, if it is an image that came with the message.
    pub fn image(&self) -> Option<&str> {
        let Self::File(File { raw, media_type: Some(kind), .. }) = self else { return None };
        raw.as_deref().filter(|_| kind.starts_with("image/"))
    }
}

impl File {
    /// Its name and content, if it came with the message and is text.
    pub fn text(&self) -> Option<String> {
        use base64::prelude::{BASE64_STANDARD, Engine};

        let kind = self.media_type.as_deref().filter(|kind| !kind.is_empty());
        if !kind.is_none_or(|kind| kind.starts_with("text/") || kind.contains("json")) {
            return None;
        }
        let content = String::from_utf8(BASE64_STANDARD.decode(self.raw.as_ref()?).ok()?).ok()?;
        let name = self.filename.as_deref().unwrap_or_default();
        Some(format!("<file name={name:?}>\n{content}\n</file>"))
    }
}

/// Some libraries write `null` for what they leave out.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

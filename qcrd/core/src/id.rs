//! Identifiers, each of its own type so that they cannot be swapped.

use std::fmt;

use serde::{Deserialize, Serialize};

const MAIL: &str = "team-mail-";

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl<T: Into<String>> From<T> for $name {
            fn from(id: T) -> Self {
                Self(id.into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

id! {
    /// A UUID, and so safe as a file name.
    SessionId
}
id! {
    /// Chosen by the sender, which makes a retry harmless. A turn is named by its first input.
    InputId
}
id! {
    /// Unique within a session. It comes from the model, so it is not safe as a file name.
    CallId
}
id! {
    /// Short enough to type after `qcr approve`.
    QuestionId
}

impl SessionId {
    pub fn random() -> Self {
        uuid::Uuid::new_v4().to_string().into()
    }

    /// The sub-agent that this session's call starts. The same call always finds the same one.
    pub fn child(&self, call: &CallId) -> Self {
        let digest = xxhash_rust::xxh3::xxh3_128(format!("{self}/{call}").as_bytes());
        uuid::Builder::from_random_bytes(digest.to_be_bytes()).into_uuid().to_string().into()
    }

    pub fn parse(text: &str) -> Option<Self> {
        uuid::Uuid::try_parse(text).ok().map(|id| id.to_string().into())
    }
}

impl InputId {
    pub fn random() -> Self {
        random_hex(16).into()
    }

    /// Of what a team sends one of its members.
    pub fn mail(number: i64) -> Self {
        format!("{MAIL}{number}").into()
    }

    pub fn is_mail(&self) -> bool {
        self.0.starts_with(MAIL)
    }
}

impl CallId {
    pub fn random() -> Self {
        format!("call_{}", random_hex(16)).into()
    }
}

impl QuestionId {
    pub fn random() -> Self {
        random_hex(10).into()
    }
}

pub fn random_hex(digits: usize) -> String {
    std::iter::repeat_with(|| fastrand::digit(16)).take(digits).collect()
}

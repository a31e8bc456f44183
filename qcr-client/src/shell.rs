//! What a client tells the daemon about the shell that started it.

use std::io;

use qcr_proto::v1::Environment;

use crate::Error;

/// This process's directory and environment.
#[derive(Clone)]
pub struct Shell {
    pub directory: String,
    pub environment: Environment,
}

impl Shell {
    pub fn current() -> Result<Self, Error> {
        let directory = std::env::current_dir().map_err(Error::Directory)?;
        let directory = directory
            .into_os_string()
            .into_string()
            .map_err(|_| Error::Directory(io::Error::other("its name is not UTF-8")))?;
        Ok(Self { directory, environment: Self::environment() })
    }

    /// The variables that are valid UTF-8, which is all that the API can carry.
    pub fn environment() -> Environment {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Environment { variables: variables.collect() }
    }
}

/// An id for a new session or input. Choosing it here is what makes a retry safe.
pub fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

//! Where tokens come from.

use std::path::PathBuf;
use std::time::Duration;

use super::client::OAuthClient;
use super::token;
use crate::security::command::output_of;
use crate::security::fetch::{FetchError, Fetched, read_file};
use crate::security::refresher::{Source, half_of};

/// Another program replaces the file, at a time of its own choosing.
const FILE_INTERVAL: Duration = Duration::from_millis(500);

/// A file or a command gives either the token alone, or JSON as a token endpoint does.
pub enum TokenSource {
    Fixed(String),
    File(PathBuf),
    /// For `sh -c`.
    Command(String),
    Endpoint(OAuthClient),
}

impl Source for TokenSource {
    type Value = String;
    const NOUN: &'static str = "a token";

    fn fetch(&self) -> Result<Fetched<String>, FetchError> {
        // The file is not named, since a token may have been given in place of its path.
        let (text, origin) = match self {
            Self::Endpoint(client) => return client.fetch(),
            Self::Fixed(token) => (token.clone(), "oauth.access.token"),
            Self::Command(command) => {
                (output_of(command, "--token-command")?, "the output of --token-command")
            }
            Self::File(path) => {
                let text = read_file(path).map_err(|error| {
                    FetchError::lasting(format!(
                        "the token file cannot be read: {error}; correct its path in the client configuration"
                    ))
                })?;
                (text, "the token file")
            }
        };
        token::parse(&text).ok_or_else(|| {
            FetchError::lasting(format!(
                "{origin} is not one; it must be the token alone, or JSON with an access_token"
            ))
        })
    }

    fn refresh_after(&self, lifetime: Option<Duration>) -> Duration {
        if matches!(self, Self::File(_)) { FILE_INTERVAL } else { half_of(lifetime) }
    }
}

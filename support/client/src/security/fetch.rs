//! What every source of tokens or keys returns.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

/// The most that is read of a reply, a file or a command's output.
pub(super) const BYTES_MAX: u64 = 1 << 20;

pub(super) struct Fetched<T> {
    pub(super) value: T,
    /// The time that it has left, if that is known.
    pub(super) lifetime: Option<Duration>,
}

#[derive(Debug, Clone)]
pub(super) struct FetchError {
    /// The cause, and then the cure.
    pub(super) reason: String,
    /// Whether a login should wait for another attempt.
    pub(super) is_temporary: bool,
}

impl FetchError {
    pub(super) fn lasting(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), is_temporary: false }
    }

    pub(super) fn temporary(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), is_temporary: true }
    }
}

pub(super) fn read_file(path: &Path) -> io::Result<String> {
    let mut text = String::new();
    File::open(path)?.take(BYTES_MAX + 1).read_to_string(&mut text)?;
    if text.len() as u64 > BYTES_MAX { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(text) }
}

/// Zero if `moment` is past.
pub(super) fn time_until(moment: jiff::Timestamp) -> Duration {
    moment.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default()
}

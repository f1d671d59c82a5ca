//! The errors that stop an export.

use std::io;
use std::path::{Path, PathBuf};

use crate::limits::PARTITIONS_MAX;

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    /// The options cannot define a table. The message says how to correct them.
    #[error("{0}")]
    Definition(String),
    #[error("cannot read {}: {cause}; {}", path.display(), read_cure(cause))]
    Input { path: PathBuf, cause: io::Error },
    #[error("{} is a folder or a pipe, which cannot be resumed; give the files themselves", .0.display())]
    NotAFile(PathBuf),
    #[error(
        "{} has been edited or cut since its first {records} records were exported; restore it, \
         leave it out, or give it another name (not just a suffix) to export all of it again",
        path.display()
    )]
    Edited { path: PathBuf, records: u64 },
    #[error(
        "partition {partition} of `{topic}` is not what was exported up to offset {offset}, so the \
         topic has been cut back or made again; export it to a new table"
    )]
    Diverged { topic: String, partition: usize, offset: i64 },
    #[error(
        "cannot write {}: {cause}; {}, and run it again",
        path.display(),
        write_cure(cause)
    )]
    Write { path: PathBuf, cause: io::Error },
    #[error("cannot read {}: {cause}; give --to a folder that this user may read and write", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} is damaged: {reason}; restore it, or export to a new table", path.display())]
    Damaged { path: PathBuf, reason: String },
    #[error("{} is in format {found}, which is newer than this linerate; upgrade linerate", path.display())]
    Newer { path: PathBuf, found: u32 },
    #[error("another export is writing {}; let it end, or choose another --to", .0.display())]
    Locked(PathBuf),
    #[error(
        "{} holds `{found}` and no checkpoint, so rows could be doubled; restore its _checkpoint.json, or choose a new or empty folder for --to",
        path.display()
    )]
    Foreign { path: PathBuf, found: String },
    #[error(
        "{} {sign}, so it lacks rows that were exported; {cure}, or add --allow-missing-rows to go on without them",
        path.display()
    )]
    MissingRows { path: PathBuf, sign: String, cure: &'static str },
    #[error(
        "{} has {stored} `{reason}` records in linerate_rejected and counts only {counted}, so some are \
         from before it was filled again, and a retry could double rows; delete those, which have the \
         lowest ids, or empty the table and delete its rows from linerate_checkpoints to fill it again",
        path.display()
    )]
    StaleRejections { path: PathBuf, reason: String, stored: u64, counted: u64 },
    #[error("{} was made with {made}, and not {given}; repeat that, or choose another --to", path.display())]
    Unlike { path: PathBuf, made: String, given: String },
    #[error(
        "the records fall into more than {PARTITIONS_MAX} partitions, such as {example}; \
         export less in one run, or use a --partition-by with fewer values and a new --to"
    )]
    TooManyPartitions { example: String },
}

impl ExportError {
    /// Whether a store or a database could not be reached, so that trying again may help.
    pub fn is_outage(&self) -> bool {
        self.outage().is_some()
    }

    /// What could not be reached and why, without a cure.
    pub(crate) fn outage(&self) -> Option<String> {
        let (action, path, cause) = match self {
            Self::Input { path, cause } => ("read", path, cause),
            Self::Write { path, cause } => ("write", path, cause),
            _ => return None,
        };
        remote(cause)?.is_outage.then(|| format!("cannot {action} {}: {cause}", path.display()))
    }

    /// Whether a database has refused the connection itself, and so would for any table.
    pub fn is_of_login(&self) -> bool {
        let (Self::Input { cause, .. } | Self::Write { cause, .. }) = self else { return false };
        remote(cause).is_some_and(|error| error.is_of_login)
    }

    /// Whether it is about the table at `root`, or about `topic`, which fills that table.
    pub fn concerns(&self, root: &Path, topic: &str) -> bool {
        match self {
            _ if self.is_of_login() => false,
            Self::Diverged { topic: own, .. } => own == topic,
            Self::Write { path, .. }
            | Self::Unreadable { path, .. }
            | Self::Damaged { path, .. }
            | Self::Newer { path, .. }
            | Self::Locked(path)
            | Self::Foreign { path, .. }
            | Self::MissingRows { path, .. }
            | Self::StaleRejections { path, .. }
            | Self::Unlike { path, .. } => path.starts_with(root),
            _ => false,
        }
    }
}

fn read_cure(cause: &io::Error) -> &'static str {
    remote(cause)
        .map_or("give a whole file that this user may read, plain or gzip, xz or zstd", |error| {
            error.cure
        })
}

fn write_cure(cause: &io::Error) -> &'static str {
    match (remote(cause), cause.kind()) {
        (Some(error), _) => error.cure,
        (None, io::ErrorKind::FileTooLarge) => "raise `ulimit -f`",
        (None, _) => "make room or choose another --to",
    }
}

/// What a store or a database reported. It travels inside an I/O error.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
struct RemoteError {
    cause: String,
    cure: &'static str,
    is_outage: bool,
    is_of_login: bool,
}

fn remote(cause: &io::Error) -> Option<&RemoteError> {
    cause.get_ref()?.downcast_ref()
}

/// An error from a server that trying again would not cure.
pub(crate) fn refusal(cause: impl ToString, cure: &'static str) -> io::Error {
    refusal_of_kind(io::ErrorKind::Other, cause, cure)
}

/// The same, for one that a caller tells from others by its kind.
pub(crate) fn refusal_of_kind(
    kind: io::ErrorKind,
    cause: impl ToString,
    cure: &'static str,
) -> io::Error {
    let cause = cause.to_string();
    io::Error::new(kind, RemoteError { cause, cure, is_outage: false, is_of_login: false })
}

/// Marks an error that came before the connection was made.
pub(crate) fn during_login(mut error: io::Error) -> io::Error {
    if let Some(remote) = error.get_mut().and_then(|inner| inner.downcast_mut::<RemoteError>()) {
        remote.is_of_login = true;
    }
    error
}

pub(crate) fn outage(cause: impl ToString) -> io::Error {
    let cure = "check that it is up and can be reached, or raise --timeout";
    // rustls ends its message with a link to its manual.
    let cause = cause.to_string().split(": https://docs.rs").next().unwrap_or_default().to_owned();
    io::Error::other(RemoteError { cause, cure, is_outage: true, is_of_login: false })
}

/// An error with those of its sources that it does not already quote.
#[cfg(any(feature = "postgres", feature = "s3"))]
pub(crate) fn with_sources(error: &dyn std::error::Error) -> String {
    let sources =
        std::iter::successors(error.source(), |error| error.source()).map(ToString::to_string);
    sources.fold(error.to_string(), |text, source| {
        if text.contains(&source) { text } else { format!("{text}: {source}") }
    })
}

pub(crate) type Result<T> = std::result::Result<T, ExportError>;

/// Names the file that an I/O error is about.
pub(crate) trait IoContext<T> {
    fn reading(self, path: &Path) -> Result<T>;
    fn writing(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> IoContext<T> for std::result::Result<T, E> {
    fn reading(self, path: &Path) -> Result<T> {
        self.map_err(|cause| ExportError::Input { path: path.to_owned(), cause: cause.into() })
    }

    fn writing(self, path: &Path) -> Result<T> {
        self.map_err(|cause| ExportError::Write { path: path.to_owned(), cause: cause.into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_login_concerns_no_one_table() {
        let root = Path::new("t");
        let error = |cause| ExportError::Write { path: root.to_owned(), cause };
        let denied = || refusal("permission denied", "grant it");
        assert!(error(denied()).concerns(root, "logs"));
        assert!(!error(during_login(denied())).concerns(root, "logs"));
        assert!(error(during_login(outage("down"))).is_outage());
    }
}

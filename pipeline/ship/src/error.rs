//! The errors that stop a shipper.

use std::io;
use std::path::PathBuf;

use linerate_client::ClientError;

#[derive(Debug, thiserror::Error)]
pub enum ShipError {
    #[error(transparent)]
    Cluster(#[from] ClientError),
    #[error("cannot use {}: {cause}; give --state a folder that this user may write, with room in it", path.display())]
    State { path: PathBuf, cause: io::Error },
    #[error("another shipper is using {}; let it end, or give each its own --state", .0.display())]
    Locked(PathBuf),
    #[error("{} is damaged: {reason}; restore it, or remove it to send all the files again", path.display())]
    Damaged { path: PathBuf, reason: String },
    #[error("{} is in format {found}, which is newer than this linerate; upgrade linerate", path.display())]
    Newer { path: PathBuf, found: u32 },
    #[error(
        "no file matches the --input of `{0}`; check the pattern, or add --follow to wait for one"
    )]
    NoFiles(String),
}

//! Why a result could not be saved or loaded.

use std::io;
use std::path::PathBuf;

use crate::schema::FORMAT;

#[derive(Debug, thiserror::Error)]
pub enum ResultError {
    #[error("{} holds the trials and the page of a comparison; choose another --out", .0.display())]
    HoldsComparison(PathBuf),
    #[error("cannot write {}: {cause}; {}", path.display(), write_cure(cause))]
    Write { path: PathBuf, cause: io::Error },
    #[error("cannot read {}: {cause}; give the folder that a run wrote", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{} is not a linerate result: {cause}; give the folder that a run wrote", path.display())]
    Damaged { path: PathBuf, cause: serde_json::Error },
    #[error(
        "{} is in format {found}, and this linerate reads format {FORMAT}; upgrade linerate",
        path.display()
    )]
    Newer { path: PathBuf, found: u32 },
}

fn write_cure(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::FileTooLarge => "raise `ulimit -f`",
        _ => "choose an --out that this user may write",
    }
}

//! Saving a result with its report, and reading one back.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::model::{FORMAT, RunResult};
use crate::result_file::ResultFile;
use crate::{REPORT_FILE, RESULT_FILE, report};

#[derive(Debug, thiserror::Error)]
pub enum ResultError {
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

pub fn save(result: &RunResult, folder: &Path) -> Result<(), ResultError> {
    ResultFile::from(result.clone()).save(folder)
}

/// `run` is a run's folder, or its result file.
pub fn load(run: &Path) -> Result<RunResult, ResultError> {
    ResultFile::load(run).map(|file| file.run)
}

/// The file appears whole or not at all.
pub fn write_whole(path: &Path, contents: &str) -> Result<(), ResultError> {
    let staged =
        path.with_file_name(format!(".{}.new", path.file_name().unwrap_or_default().display()));
    let written = fs::write(&staged, contents).and_then(|()| fs::rename(&staged, path));
    written.map_err(|cause| ResultError::Write { path: path.to_owned(), cause })
}

impl ResultFile {
    /// With its report.
    pub fn save(&self, folder: &Path) -> Result<(), ResultError> {
        let json =
            serde_json::to_string_pretty(self).expect("a result has only string keys") + "\n";
        write_whole(&folder.join(RESULT_FILE), &json)?;
        write_whole(&folder.join(REPORT_FILE), &report::of_result(self))
    }

    /// `run` is a run's folder, or its result file.
    pub fn load(run: &Path) -> Result<Self, ResultError> {
        #[derive(serde::Deserialize)]
        struct Versioned {
            format: u32,
        }
        let path = if run.is_file() { run.to_owned() } else { run.join(RESULT_FILE) };
        let json = fs::read(&path).map_err(|mut cause| {
            if cause.kind() == io::ErrorKind::NotFound && path.with_extension("json.old").exists() {
                cause = io::Error::other("the last run there could not start, or has not ended");
            }
            ResultError::Read { path: path.clone(), cause }
        })?;
        let damaged = |cause| ResultError::Damaged { path: path.clone(), cause };
        match serde_json::from_slice(&json).map_err(damaged)? {
            Versioned { format: ..=FORMAT } => {
                let value = serde_json::from_slice(&json).map_err(damaged)?;
                let result = is_plausible(&value).then(|| serde_json::from_slice(&json));
                result
                    .unwrap_or(Err(serde::de::Error::custom("a figure is out of range")))
                    .map_err(damaged)
            }
            Versioned { format: found } => Err(ResultError::Newer { path, found }),
        }
    }
}

/// No run measures a figure so large that a chart could not draw it.
fn is_plausible(value: &serde_json::Value) -> bool {
    use serde_json::Value;
    match value {
        Value::Number(number) => number.as_f64().is_some_and(|figure| figure.abs() < 1e20),
        Value::Array(items) => items.iter().all(is_plausible),
        Value::Object(fields) => fields.values().all(is_plausible),
        _ => true,
    }
}

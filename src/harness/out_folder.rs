//! Where a run's files go.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use linerate_results::{LATENCY_LOG_FILE, REPORT_FILE, RESULT_FILE, ResultError};

use crate::scenario::Scenario;

const RUNS: &str = "runs";

/// The run's folder, and its latency log, whose creation shows that the folder can be written.
pub(super) fn make(scenario: &Scenario) -> Result<(PathBuf, File), ResultError> {
    let folder = match &scenario.out {
        Some(folder) => fs::create_dir_all(folder)
            .map(|()| folder.clone())
            .map_err(|cause| ResultError::Write { path: folder.clone(), cause }),
        None => default_folder(&scenario.name),
    }?;
    // If this run is killed, an earlier pass must not stand in for it.
    for path in [RESULT_FILE, REPORT_FILE]
        .map(|name| folder.join(name))
        .into_iter()
        .filter(|path| path.exists())
    {
        fs::remove_file(&path).map_err(|cause| ResultError::Write { path, cause })?;
    }
    let path = folder.join(LATENCY_LOG_FILE);
    File::create(&path).map(|log| (folder, log)).map_err(|cause| ResultError::Write { path, cause })
}

/// A new one, named by the time.
pub fn default_folder(name: &str) -> Result<PathBuf, ResultError> {
    make_default_folder(name).map_err(|cause| ResultError::Write { path: RUNS.into(), cause })
}

fn make_default_folder(name: &str) -> io::Result<PathBuf> {
    let time =
        humantime::format_rfc3339_seconds(SystemTime::now()).to_string().replace([':', '-'], "");
    let name =
        String::from_iter(name.chars().take(40).map(|c| if c.is_alphanumeric() { c } else { '-' }));
    fs::create_dir_all(RUNS)?;
    let mut folder = Path::new(RUNS).join(format!("{time}-{name}"));
    for attempt in 2.. {
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                folder.set_file_name(format!("{time}-{name}-{attempt}"))
            }
            made => {
                made?;
                break;
            }
        }
    }
    Ok(folder)
}

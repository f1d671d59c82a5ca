//! Where a run's files go.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use linerate_results::{LATENCY_LOG_FILE, REPORT_FILE, RESULT_FILE, ResultError, trial_folder};

use crate::scenario::Scenario;

const RUNS: &str = "runs";
/// The folders of a comparison's trials.
pub(crate) const SIDES: [&str; 2] = ["base", "new"];

/// The run's folder, and its latency log, whose creation shows that the folder can be written.
pub(crate) fn make(scenario: &Scenario) -> Result<(PathBuf, File), ResultError> {
    let folder = prepare(scenario)?;
    forget_withdrawn(&folder);
    let path = folder.join(LATENCY_LOG_FILE);
    File::create(&path).map(|log| (folder, log)).map_err(|cause| ResultError::Write { path, cause })
}

/// The folder alone, without an earlier result.
pub(crate) fn prepare(scenario: &Scenario) -> Result<PathBuf, ResultError> {
    prepare_at(scenario.general.out.as_deref(), &scenario.general.name)
}

/// Without `out`, it makes a new folder for a run called `name`.
pub(crate) fn prepare_at(out: Option<&Path>, name: &str) -> Result<PathBuf, ResultError> {
    let Some(folder) = out else { return default_folder(name) };
    fs::create_dir_all(folder)
        .map_err(|cause| ResultError::Write { path: folder.to_owned(), cause })?;
    withdraw_result(folder).map(|()| folder.to_owned())
}

/// Renames an earlier run's result and report, and its trials', so that they cannot stand in for
/// those of a run that is refused or killed.
pub fn withdraw_result(folder: &Path) -> Result<(), ResultError> {
    check_holds_no_comparison(folder)?;
    let trials = (0..).map(|index| folder.join(trial_folder(index)));
    trials.take_while(|trial| trial.is_dir()).try_for_each(|trial| withdraw_result(&trial))?;
    for name in [RESULT_FILE, REPORT_FILE] {
        let path = folder.join(name);
        if path.exists() {
            fs::rename(&path, folder.join(format!("{name}.old")))
                .map_err(|cause| ResultError::Write { path, cause })?;
        }
    }
    Ok(())
}

/// Nothing could make the page of `ab` again, so it must not be replaced.
pub fn check_holds_no_comparison(folder: &Path) -> Result<(), ResultError> {
    let has_trials = SIDES.iter().all(|side| folder.join(side).join("1").is_dir());
    match has_trials && folder.join(REPORT_FILE).exists() {
        true => Err(ResultError::HoldsComparison(folder.to_owned())),
        false => Ok(()),
    }
}

/// Once a new run has begun in the folder.
pub(crate) fn forget_withdrawn(folder: &Path) {
    // Errors are ignored: the files may not exist, and no command reads a `.old` file.
    [RESULT_FILE, REPORT_FILE]
        .iter()
        .for_each(|name| _ = fs::remove_file(folder.join(format!("{name}.old"))));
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

//! Finding runs in the folders that a user names.

use std::path::{Path, PathBuf};

use linerate_results::{LATENCY_LOG_FILE, RESULT_FILE, load};

/// One that never finished has only its log. It counts, so that reading it fails.
fn is_run(folder: &Path) -> bool {
    [RESULT_FILE, LATENCY_LOG_FILE].iter().any(|name| folder.join(name).exists())
}

fn is_loose_result(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "json") && load(path).is_ok()
}

/// By name. `None` unless it is a folder of runs, and not itself a run.
pub fn runs_in(folder: &Path) -> Option<Vec<PathBuf>> {
    let entries = folder.read_dir().ok().filter(|_| !is_run(folder))?.flatten();
    let mut inside = Vec::from_iter(
        entries.map(|entry| entry.path()).filter(|path| is_run(path) || is_loose_result(path)),
    );
    inside.sort();
    (!inside.is_empty()).then_some(inside)
}

/// Each that is a folder of runs gives way to those.
pub fn all_runs(named: &[PathBuf]) -> Vec<PathBuf> {
    named.iter().flat_map(|path| runs_in(path).unwrap_or_else(|| vec![path.clone()])).collect()
}

/// The name of a run's folder, however its path was typed.
pub fn label(run: &Path) -> String {
    let whole = run.canonicalize().unwrap_or_else(|_| run.to_owned());
    let folder = if whole.ends_with(RESULT_FILE) { whole.with_file_name("") } else { whole };
    folder.file_name().unwrap_or(folder.as_os_str()).display().to_string()
}

//! The limit on open files, which thousands of connections or of logs exceed.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Raises the open-file limit to its hard limit, and beyond that to `needed` if this user may.
/// Returns the limit that then holds.
pub fn raise_open_files(needed: u64) -> u64 {
    let ceiling = getrlimit(Resource::Nofile).maximum.unwrap_or(u64::MAX);
    for limit in [ceiling, ceiling.max(needed)] {
        // Whether it worked shows in the limit that is returned.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(limit), maximum: Some(limit) });
    }
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

//! The process's resource limits.

use std::sync::Arc;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use signal_hook::consts::SIGXFSZ;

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

/// How many connections this host can make to one address.
pub(crate) fn local_ports() -> u64 {
    const LINUX_DEFAULT: u64 = 28_232;
    let range =
        std::fs::read_to_string("/proc/sys/net/ipv4/ip_local_port_range").unwrap_or_default();
    match Vec::from_iter(range.split_whitespace().filter_map(|port| port.parse::<u64>().ok()))[..] {
        [first, last] => last - first + 1,
        _ => LINUX_DEFAULT,
    }
}

/// A write beyond `ulimit -f` then fails with an error, where it would end the process in silence.
pub fn survive_file_size_limit() {
    signal_hook::flag::register(SIGXFSZ, Arc::default()).expect("this signal can be caught");
}

/// The open files that a follower of log files asks for.
pub(crate) const FOLLOWED_FILES: u64 = 1 << 16;

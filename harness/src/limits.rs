//! The process's resource limits.

use std::sync::Arc;

use signal_hook::consts::SIGXFSZ;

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

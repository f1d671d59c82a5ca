//! Ctrl-C, and the other signals that ask a command to stop.

use std::io;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use procfs_core::FromRead;
use procfs_core::process::Status;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::timers::timeout;

/// The exit status of a command that ran and did not pass.
pub const EXIT_BAD_VERDICT: u8 = 1;
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// From now on a first Ctrl-C sets the flag, and a second ends the process at once.
pub fn catch_interrupts() -> io::Result<Arc<AtomicBool>> {
    // One flag serves all trials, so that a signal between two is not lost.
    static FLAG: OnceLock<Arc<AtomicBool>> = OnceLock::new();
    if let Some(is_interrupted) = FLAG.get() {
        return Ok(Arc::clone(is_interrupted));
    }
    let is_interrupted = Arc::clone(FLAG.get_or_init(Arc::default));
    signal_hook::flag::register_conditional_shutdown(
        SIGINT,
        EXIT_BAD_VERDICT.into(),
        Arc::clone(&is_interrupted),
    )?;
    // Catching SIGHUP would undo `nohup`.
    let ignored = Status::from_file("/proc/self/status").map_or(0, |status| status.sigign);
    let hang_up = (ignored >> (SIGHUP - 1) & 1 == 0).then_some(SIGHUP);
    for signal in [SIGINT, SIGTERM].into_iter().chain(hang_up) {
        signal_hook::flag::register(signal, Arc::clone(&is_interrupted))?;
    }
    Ok(is_interrupted)
}

/// It also begins to catch them.
pub fn is_interrupted() -> io::Result<bool> {
    Ok(catch_interrupts()?.load(Ordering::Relaxed))
}

/// `None` if `flag` is set before `future` ends.
pub async fn unless_interrupted<T>(
    flag: &AtomicBool,
    future: impl Future<Output = T>,
) -> Option<T> {
    let mut future = pin!(future);
    while !flag.load(Ordering::Relaxed) {
        if let Some(outcome) = timeout(Instant::now() + LOOK_EVERY, &mut future).await {
            return Some(outcome);
        }
    }
    None
}

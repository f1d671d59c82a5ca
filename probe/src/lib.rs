//! What the bare disk, the bare link and a bare ingest can do, and what about the machine can
//! spoil a run.
//!
//! It uses plain system calls on plain threads, so it shares no I/O layer with the server or the
//! clients, and works where io_uring is blocked.

mod disk;
mod ingest;
mod link;
mod notes;

pub use disk::{DISK_BYTES, measure_disk};
pub use ingest::{INGEST_CONNECTIONS, measure_ingest};
pub use link::{answer, measure_link, measure_loopback};
pub use notes::Observer;

use std::time::{Duration, Instant};

/// Calls `work` again and again for `length`. Gives the time of each call, shortest first.
fn time_calls(
    length: Duration,
    mut work: impl FnMut() -> std::io::Result<()>,
) -> std::io::Result<Vec<u64>> {
    const CALLS_MAX: usize = 10_000;
    let (end, mut times_us) = (Instant::now() + length, Vec::new());
    while times_us.is_empty() || (Instant::now() < end && times_us.len() < CALLS_MAX) {
        let began = Instant::now();
        work()?;
        times_us.push(began.elapsed().as_micros() as u64);
    }
    times_us.sort_unstable();
    Ok(times_us)
}

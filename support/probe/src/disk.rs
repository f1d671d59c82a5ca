//! Large direct writes and reads of one file, as the server makes them.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{io, thread};

use linerate_metrics::DiskCeilings;
use memmap2::{Advice, MmapMut};
use rustix::fs::{FallocateFlags, OFlags};

use crate::slices::Slices;
use crate::timing::time_calls;

/// The most disk space that the probe uses.
pub const DISK_BYTES: u64 = 512 << 20;
pub(crate) const BLOCK_BYTES: usize = 1 << 20;
const SMALL_BYTES: usize = 4 << 10;
/// Requests in flight, each on a thread.
const DEPTH: usize = 32;
const BYTES_PER_SYNC: u64 = 32 << 20;

/// Reads or writes one block at a position.
type Work<'a> = dyn Fn(&mut [u8], u64) -> io::Result<()> + Sync + 'a;

/// Fills an empty file with direct I/O, because the server recycles its files, so overwrites are
/// what must be measured. Returns memory to write from, and the bytes written, which are fewer on a
/// slow disk.
pub(crate) fn prefill(file: &File, length: Duration) -> io::Result<(MmapMut, u64)> {
    rustix::fs::fcntl_setfl(file, OFlags::DIRECT)?;
    // Without it, a file system may take the first writes one at a time.
    let _ = rustix::fs::fallocate(file, FallocateFlags::empty(), 0, DISK_BYTES);
    let mut memory = MmapMut::map_anon(DEPTH * BLOCK_BYTES)?;
    // Small pages split a request into many. Without huge ones the server is slower too.
    let _ = memory.advise(Advice::HugePage);
    // Zeros would flatter a disk that compresses.
    fastrand::fill(&mut memory);
    let write = |block: &mut [u8], position| file.write_all_at(block, position);
    let bytes = stream(&mut memory, 2 * length, &write, |at| (at < DISK_BYTES).then_some(at))?;
    Ok((memory, bytes))
}

/// Each figure is measured for `length`. `file` is empty.
pub fn measure_disk(file: File, file_system: String, length: Duration) -> io::Result<DiskCeilings> {
    let (mut memory, file_bytes) = prefill(&file, length)?;
    let write = |block: &mut [u8], position| file.write_all_at(block, position);
    let read = |block: &mut [u8], position| file.read_exact_at(block, position);
    let write_and_sync = |block: &mut [u8], position| {
        write(block, position)?;
        if position % BYTES_PER_SYNC == 0 { file.sync_data() } else { Ok(()) }
    };
    let mut rate = |work: &Work<'_>| {
        file.sync_data()?;
        let began = Instant::now();
        let slices = Slices::new(began, length);
        let counted =
            |block: &mut [u8], position| work(block, position).map(|()| slices.add(block.len()));
        let bytes = stream(&mut memory, length, &counted, |at| Some(at % file_bytes))?;
        io::Result::Ok((bytes as f64 / began.elapsed().as_secs_f64(), Some(slices.spread())))
    };
    let (write_bytes_per_second, write_spread) = rate(&write)?;
    let (synced_write_bytes_per_second, synced_write_spread) = rate(&write_and_sync)?;
    let (read_bytes_per_second, read_spread) = rate(&read)?;
    let syncs_us = time_calls(length / 2, || write_and_sync(&mut memory[..SMALL_BYTES], 0))?;
    Ok(DiskCeilings {
        file_system,
        write_bytes_per_second,
        synced_write_bytes_per_second,
        read_bytes_per_second,
        write_spread,
        synced_write_spread,
        read_spread,
        sync_p50_us: syncs_us[syncs_us.len() / 2],
        sync_p99_us: syncs_us[syncs_us.len() * 99 / 100],
    })
}

/// Reads or writes blocks on all threads, for `length` or until `position` returns `None`. Returns
/// the bytes that were moved.
fn stream(
    memory: &mut [u8],
    length: Duration,
    work: &Work<'_>,
    position: impl Fn(u64) -> Option<u64> + Sync,
) -> io::Result<u64> {
    let taken_bytes = AtomicU64::new(0);
    let end = Instant::now() + length;
    let transfer_blocks = |block: &mut [u8]| {
        let mut bytes = 0;
        while (bytes == 0 || Instant::now() < end)
            && let Some(at) = position(taken_bytes.fetch_add(BLOCK_BYTES as u64, Ordering::Relaxed))
        {
            work(block, at)?;
            bytes += BLOCK_BYTES as u64;
        }
        Ok(bytes)
    };
    thread::scope(|scope| {
        let threads = Vec::from_iter(
            memory.chunks_mut(BLOCK_BYTES).map(|block| scope.spawn(|| transfer_blocks(block))),
        );
        threads.into_iter().map(|thread| thread.join().expect("a panic ends the process")).sum()
    })
}

//! The server's side. One thread receives batches straight into write buffers, and each full
//! buffer goes to a thread that writes it and sends its replies.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::FileExt;
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use memmap2::MmapMut;

use super::exchange::{BATCH_BYTES, CRC_BYTES, REPLY_BYTES, checksum, wait, watch};
use crate::disk::{BLOCK_BYTES, prefill};

/// Each has a thread that writes it.
const BUFFERS: usize = 8;
const BATCHES_PER_TURN: usize = 32;
/// With nothing to receive for this long, a buffer is written though it is not full.
const LINGER: Duration = Duration::from_millis(1);

/// A file that has been written once, since the server too overwrites files that it recycles.
pub(super) struct Log {
    file: File,
    bytes: u64,
    memory: MmapMut,
}

impl Log {
    pub(super) fn prepare(file: File, length: Duration) -> io::Result<Self> {
        let (memory, bytes) = prefill(&file, length)?;
        file.sync_data().map(|()| Self { file, bytes, memory })
    }
}

struct Buffer<'a> {
    bytes: &'a mut [u8],
    /// The connection of each batch in it.
    senders: Vec<usize>,
    position: u64,
}

/// Receives and writes batches until the sender closes its connections.
pub(super) fn run(streams: Vec<TcpStream>, mut log: Log) -> io::Result<()> {
    let (fill, filled) = crossbeam_channel::bounded(BUFFERS);
    let (free, freed) = crossbeam_channel::bounded(BUFFERS);
    for bytes in log.memory.chunks_mut(BLOCK_BYTES).take(BUFFERS) {
        free.send(Ok(Buffer { bytes, senders: Vec::new(), position: 0 })).expect("it has room");
    }
    thread::scope(|scope| {
        for _ in 0..BUFFERS {
            scope.spawn(|| write(&log.file, &streams, &filled, &free));
        }
        receive(&streams, log.bytes, &freed, fill)
    })
}

fn receive<'a>(
    streams: &[TcpStream],
    log_bytes: u64,
    freed: &Receiver<io::Result<Buffer<'a>>>,
    fill: Sender<Buffer<'a>>,
) -> io::Result<()> {
    let poller = watch(streams)?;
    let mut ready = Vec::with_capacity(BATCHES_PER_TURN);
    for position in (0..log_bytes).step_by(BLOCK_BYTES).cycle() {
        let mut buffer = Buffer { position, ..freed.recv().expect("its sender outlives it")? };
        while buffer.senders.len() < BLOCK_BYTES / BATCH_BYTES {
            if ready.is_empty() {
                wait(&poller, &mut ready, LINGER)?;
                ready.reverse();
            }
            let sender = match ready.pop() {
                Some(event) => event.data.u64() as usize,
                None if buffer.senders.is_empty() => continue,
                None => break,
            };
            let batch = &mut buffer.bytes[buffer.senders.len() * BATCH_BYTES..][..BATCH_BYTES];
            if (&streams[sender]).read_exact(batch).is_err() {
                return Ok(());
            }
            if batch[..CRC_BYTES] != checksum(&batch[CRC_BYTES..]) {
                return Err(io::Error::other("a batch was damaged on loopback"));
            }
            buffer.senders.push(sender);
        }
        fill.send(buffer).expect("its receiver outlives it");
        // The writers share this core. Without a turn now, they would start only once no buffer is
        // left, and the core would then idle until the disk is done.
        thread::yield_now();
    }
    Ok(())
}

fn write<'a>(
    file: &File,
    streams: &[TcpStream],
    filled: &Receiver<Buffer<'a>>,
    free: &Sender<io::Result<Buffer<'a>>>,
) {
    for mut buffer in filled {
        let written =
            file.write_all_at(&buffer.bytes[..buffer.senders.len() * BATCH_BYTES], buffer.position);
        for sender in buffer.senders.drain(..) {
            // If the other side has gone, the receiving thread sees that too.
            let _ = (&streams[sender]).write_all(&[0; REPLY_BYTES]);
        }
        free.send(written.map(|()| buffer)).expect("its receiver outlives it");
    }
}

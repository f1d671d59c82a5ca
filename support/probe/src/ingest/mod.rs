//! The least work that ingest can take. One core stamps, checksums and sends batches over many
//! loopback connections. Another checks each, writes it with direct I/O and then replies. There is
//! no protocol, no index and no recovery.

mod exchange;
mod receiver;
mod sender;

use std::fs::File;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;
use std::{io, thread};

use exchange::BATCH_BYTES;
use linerate_metrics::IngestCeiling;
use rustix::thread::{CpuSet, sched_setaffinity};

/// As in the `line-rate` scenario, where each connection also has one batch in flight.
pub const INGEST_CONNECTIONS: usize = 2000;

/// Measures for `length`, after a warm-up. `file` is empty.
pub fn measure_ingest(
    file: File,
    connections: usize,
    receiver_core: usize,
    sender_core: usize,
    length: Duration,
) -> io::Result<IngestCeiling> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let mut sending = Vec::new();
    let mut receiving = Vec::new();
    while sending.len() < connections {
        let ours = TcpStream::connect(listener.local_addr()?)?;
        // Another process may have connected in between.
        let theirs = loop {
            let (stream, peer) = listener.accept()?;
            if peer == ours.local_addr()? {
                break stream;
            }
        };
        [&ours, &theirs].into_iter().try_for_each(|stream| stream.set_nodelay(true))?;
        sending.push(ours);
        receiving.push(theirs);
    }
    let log = receiver::Log::prepare(file, length)?;
    // Each side closes its connections when it ends, however that is, and so ends the other.
    let (received, sent) = thread::scope(|scope| {
        let receiver =
            scope.spawn(|| pin(receiver_core).and_then(|()| receiver::run(receiving, log)));
        let sender = scope.spawn(|| pin(sender_core).and_then(|()| sender::run(sending, length)));
        const ABORTS: &str = "a panic ends the process";
        (receiver.join().expect(ABORTS), sender.join().expect(ABORTS))
    });
    received?;
    let (bytes_per_second, spread) = sent?;
    Ok(IngestCeiling {
        bytes_per_second,
        connections,
        batch_bytes: BATCH_BYTES,
        spread: Some(spread),
    })
}

/// Pins this thread, and any that it starts later, to `core`.
fn pin(core: usize) -> io::Result<()> {
    let mut cores = CpuSet::new();
    cores.set(core);
    Ok(sched_setaffinity(None, &cores)?)
}

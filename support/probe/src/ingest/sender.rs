//! The producers' side: one batch in flight on each connection.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use linerate_metrics::RateSpread;

use super::exchange::{BATCH_BYTES, CRC_BYTES, REPLY_BYTES, checksum, wait, watch};
use crate::slices::Slices;

const PAYLOAD_BYTES: usize = 200;
/// A stamp and Kafka's framing of a record.
const HEAD_BYTES: usize = 34;
const POOL_BYTES: usize = 1 << 20;
const WARM_UP_MAX: Duration = Duration::from_secs(1);
/// Batches sent before replies are checked again.
const SENDS_PER_TURN: usize = 16;
const REPLIES_PER_TURN: usize = 64;
/// Extra time to wait for a first reply, on a disk so slow that none came inside the window.
const OVERTIME_MAX: Duration = Duration::from_secs(30);

/// Returns the bytes that were acknowledged in a second.
pub(super) fn run(streams: Vec<TcpStream>, length: Duration) -> io::Result<(f64, RateSpread)> {
    let poller = watch(&streams)?;
    let mut ready = Vec::with_capacity(REPLIES_PER_TURN);
    let mut pool = vec![0; POOL_BYTES];
    let mut batch = vec![0; BATCH_BYTES];
    fastrand::fill(&mut pool);
    let mut records = pool.as_chunks::<PAYLOAD_BYTES>().0.iter().cycle().zip(0u64..);
    let mut idle = VecDeque::from_iter(0..streams.len());
    let mut acknowledged = 0u64;
    let start = Instant::now() + length.min(WARM_UP_MAX);
    let slices = Slices::new(start, length);
    while acknowledged == 0 || start.elapsed() < length {
        if start.elapsed() > length + OVERTIME_MAX {
            return Err(io::ErrorKind::TimedOut.into());
        }
        for producer in idle.drain(..idle.len().min(SENDS_PER_TURN)) {
            let (crc, body) = batch.split_at_mut(CRC_BYTES);
            let slots = body.as_chunks_mut::<{ HEAD_BYTES + PAYLOAD_BYTES }>().0;
            for (slot, (payload, sequence)) in slots.iter_mut().zip(&mut records) {
                let mut head = [0; HEAD_BYTES];
                head[..8].copy_from_slice(&(producer as u64).to_le_bytes());
                head[8..16].copy_from_slice(&sequence.to_le_bytes());
                slot[..HEAD_BYTES].copy_from_slice(&head);
                slot[HEAD_BYTES..].copy_from_slice(payload);
            }
            crc.copy_from_slice(&checksum(body));
            (&streams[producer]).write_all(&batch)?;
        }
        let timeout = Duration::from_millis(if idle.is_empty() { 10 } else { 0 });
        wait(&poller, &mut ready, timeout)?;
        for producer in ready.iter().map(|event| event.data.u64() as usize) {
            (&streams[producer]).read_exact(&mut [0; REPLY_BYTES])?;
            idle.push_back(producer);
        }
        if Instant::now() >= start {
            acknowledged += (ready.len() * BATCH_BYTES) as u64;
            slices.add(ready.len() * BATCH_BYTES);
        }
    }
    Ok((acknowledged as f64 / start.elapsed().as_secs_f64(), slices.spread()))
}

//! `latency.hlog`, in HdrHistogram's interval log format.

use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use hdrhistogram::serialization::V2DeflateSerializer;
use hdrhistogram::serialization::interval_log::{
    IntervalLogIterator, IntervalLogWriterBuilder, LogEntry, Tag,
};

use crate::latency::Latencies;
use crate::meter::Side;

const TAGS: [&str; 2] = ["ack", "end-to-end"];

pub fn begin(log: &mut impl Write, origin_us: u64) -> io::Result<()> {
    let origin = SystemTime::UNIX_EPOCH + Duration::from_micros(origin_us);
    IntervalLogWriterBuilder::new()
        .add_comment("[Histogram log format version 1.3]")
        .add_comment("Values are microseconds. Only the measured window's records are here.")
        .with_start_time(origin)
        .with_base_time(origin)
        .begin_log_with(log, &mut V2DeflateSerializer::new())
        .map(drop)
}

pub fn append(
    log: &mut impl Write,
    side: Side,
    start: Duration,
    length: Duration,
    latencies: &Latencies,
) -> io::Result<()> {
    IntervalLogWriterBuilder::new()
        .begin_log_with(log, &mut V2DeflateSerializer::new())?
        .write_histogram(&latencies.histogram, start, length, Tag::new(TAGS[side as usize]))
        .map_err(io::Error::other)
}

/// Each row's start, side and encoded histogram. `None` if the log is damaged.
pub fn rows(log: &[u8]) -> Option<Vec<(Duration, Side, &str)>> {
    let mut rows = Vec::new();
    for entry in IntervalLogIterator::new(log) {
        if let LogEntry::Interval(row) = entry.ok()? {
            let side = [Side::Produce, Side::Consume]
                [TAGS.iter().position(|tag| row.tag().as_deref() == Some(tag))?];
            rows.push((row.start_timestamp(), side, row.encoded_histogram()));
        }
    }
    Some(rows)
}

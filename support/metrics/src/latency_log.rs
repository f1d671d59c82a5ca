//! `latency.hlog`, in HdrHistogram's interval log format.

use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use hdrhistogram::serialization::V2DeflateSerializer;
use hdrhistogram::serialization::interval_log::{
    IntervalLogIterator, IntervalLogWriterBuilder, LogEntry, Tag,
};

use crate::latency::Latencies;
use crate::side::Side;

/// One side's latencies in one interval.
pub struct Row<'a> {
    /// Since the run's origin.
    pub start: Duration,
    pub side: Side,
    /// As [`Latencies::decode`] takes it.
    pub histogram: &'a str,
}

fn tag(side: Side) -> &'static str {
    match side {
        Side::Produce => "ack",
        Side::Consume => "end-to-end",
    }
}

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
        .write_histogram(&latencies.histogram, start, length, Tag::new(tag(side)))
        .map_err(io::Error::other)
}

/// `None` if the log is damaged.
pub fn rows(log: &[u8]) -> Option<Vec<Row<'_>>> {
    let mut rows = Vec::new();
    for entry in IntervalLogIterator::new(log) {
        if let LogEntry::Interval(row) = entry.ok()? {
            let side =
                Side::BOTH.into_iter().find(|side| row.tag().as_deref() == Some(tag(*side)))?;
            rows.push(Row {
                start: row.start_timestamp(),
                side,
                histogram: row.encoded_histogram(),
            });
        }
    }
    Some(rows)
}

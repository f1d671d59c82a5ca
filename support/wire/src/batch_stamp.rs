//! One stamp for a whole batch, in the header of its last record. The records before it have the
//! same header with an empty value, which is called a mark. Integers are little-endian.
//!
//! ```text
//! times     2 bytes for each record, or nothing if they are evenly spaced
//! first    20 bytes  the stamp that the first record would have had
//! span_us   8 bytes  from the first record's scheduled time to the last one's
//! records   4 bytes  the highest bit is set if there are times
//! digest    4 bytes  CRC-32C of the uncompressed records, up to this header's value
//! ```
//!
//! A time counts in 65,535ths of the span.

use std::borrow::Cow;

use crc_fast::{CrcAlgorithm, Digest};

use crate::put_record::put_record;
use crate::stamp::{self, HEADER_KEY, Stamp};

pub(crate) const FIXED_BYTES: usize = stamp::VALUE_BYTES + 16;
const TIME_BYTES: usize = 2;
const HAS_TIMES: u32 = 1 << 31;
const SPAN_PARTS: f64 = u16::MAX as f64;

#[derive(Debug, Clone, PartialEq)]
pub struct BatchStamp<'a> {
    pub first: Stamp,
    pub records: u32,
    span_us: u64,
    /// What a record's number, or else its time, is multiplied by.
    step_us: f64,
    times: Cow<'a, [u8]>,
    digest: u32,
}

impl<'a> BatchStamp<'a> {
    /// For records that were all scheduled when `first` was.
    #[inline]
    pub fn at_once(first: Stamp, records: u32) -> Self {
        Self::new(first, records, 0, Cow::default())
    }

    /// `times_us` has each record's scheduled time, in ascending order from that of `first`.
    pub fn over(first: Stamp, times_us: impl ExactSizeIterator<Item = u64> + Clone) -> Self {
        let records = times_us.len() as u32;
        let span_us = times_us.clone().last().map_or(0, |last_us| last_us - first.scheduled_us);
        let even = Self::new(first, records, span_us, Cow::default());
        // An even schedule is rounded to whole microseconds, and so is off by up to one.
        let is_near =
            |(index, time_us): (u32, u64)| time_us.abs_diff(even.scheduled_us(index)) <= 1;
        if (0..).zip(times_us.clone()).all(is_near) {
            return even;
        }
        let parts_per_us = SPAN_PARTS / span_us as f64;
        let time =
            |time_us: u64| ((time_us - first.scheduled_us) as f64 * parts_per_us + 0.5) as u16;
        Self::new(first, records, span_us, times_us.map(time).flat_map(u16::to_le_bytes).collect())
    }

    #[inline]
    fn new(first: Stamp, records: u32, span_us: u64, times: Cow<'a, [u8]>) -> Self {
        let steps = if times.is_empty() { f64::from(records.max(2) - 1) } else { SPAN_PARTS };
        Self { first, records, span_us, step_us: span_us as f64 / steps, times, digest: 0 }
    }

    /// From a header's whole value.
    pub fn decode(value: &'a [u8]) -> Option<Self> {
        Self::split_last(value).filter(|(before, _)| before.is_empty()).map(|(_, stamp)| stamp)
    }

    /// The stamp that ends `records`, if these are the very bytes that it was made for.
    #[inline]
    pub(crate) fn ending(records: &'a [u8], count: u32) -> Option<Self> {
        let (before, stamp) = Self::split_last(records)?;
        (stamp.records == count && crc_fast::crc32_iscsi(before) == stamp.digest).then_some(stamp)
    }

    #[inline]
    fn split_last(bytes: &'a [u8]) -> Option<(&'a [u8], Self)> {
        let (rest, digest) = bytes.split_last_chunk()?;
        let (rest, records) = rest.split_last_chunk()?;
        let (rest, span_us) = rest.split_last_chunk()?;
        let (rest, first) = rest.split_last_chunk::<{ stamp::VALUE_BYTES }>()?;
        let records = u32::from_le_bytes(*records);
        let count = Some(records & !HAS_TIMES).filter(|count| *count > 1)?;
        let times_bytes = if records & HAS_TIMES == 0 { 0 } else { TIME_BYTES * count as usize };
        let (before, times) = rest.split_at(rest.len().checked_sub(times_bytes)?);
        let stamp =
            Self::new(Stamp::decode(first)?, count, u64::from_le_bytes(*span_us), times.into());
        Some((before, Self { digest: u32::from_le_bytes(*digest), ..stamp }))
    }

    /// A batch of one record has that record's own stamp.
    #[inline]
    pub fn encoded_bytes(&self) -> usize {
        if self.records == 1 { stamp::VALUE_BYTES } else { self.times.len() + FIXED_BYTES }
    }

    pub(crate) fn encode(&self, digest: u32, out: &mut Vec<u8>) {
        if self.records == 1 {
            return out.extend(self.first.value());
        }
        out.extend_from_slice(&self.times);
        out.extend(self.first.value());
        out.extend(self.span_us.to_le_bytes());
        out.extend(
            (self.records | if self.times.is_empty() { 0 } else { HAS_TIMES }).to_le_bytes(),
        );
        out.extend(digest.to_le_bytes());
    }

    #[inline(always)]
    pub fn scheduled_us(&self, index: u32) -> u64 {
        if self.span_us == 0 {
            return self.first.scheduled_us;
        }
        let time = self.times.as_chunks::<TIME_BYTES>().0.get(index as usize);
        let steps = time.map_or(index, |time| u16::from_le_bytes(*time).into());
        self.first
            .scheduled_us
            .saturating_add((f64::from(steps) * self.step_us + 0.5) as i64 as u64)
    }

    /// The stamp that a record would have had of its own.
    #[inline]
    pub fn of_record(&self, index: u32) -> Stamp {
        let sequence = self.first.sequence + u64::from(index);
        Stamp { sequence, scheduled_us: self.scheduled_us(index), ..self.first }
    }
}

/// Appends a record with a mark, or one whose stamp of `stamp_bytes` is still to follow.
#[inline]
pub(crate) fn put_marked(out: &mut Vec<u8>, index: u32, value: &[u8], stamp_bytes: usize) {
    put_record(out, index, None, value, &[(HEADER_KEY, &vec![0; stamp_bytes])]);
    out.truncate(out.len() - stamp_bytes);
}

/// The digest of marked records that a broker or a mirror has put into other batches. It encodes
/// each as its producer did.
#[derive(Default)]
pub struct MarkedDigest {
    records: u32,
    crc: u32,
}

impl MarkedDigest {
    pub fn add(&mut self, value: &[u8]) {
        self.add_with(value, 0);
    }

    /// Whether the records so far, and then the one with this value and stamp, are all of its batch.
    pub fn is_completed_by(mut self, value: &[u8], stamp: &BatchStamp<'_>) -> bool {
        self.add_with(value, stamp.encoded_bytes());
        (self.records, self.crc) == (stamp.records, stamp.digest)
    }

    fn add_with(&mut self, value: &[u8], stamp_bytes: usize) {
        let mut record = Vec::with_capacity(value.len() + FIXED_BYTES);
        put_marked(&mut record, self.records, value, stamp_bytes);
        let mut digest = Digest::new_with_init_state(CrcAlgorithm::Crc32Iscsi, (!self.crc).into());
        digest.update(&record);
        self.crc = digest.finalize() as u32;
        self.records = self.records.saturating_add(1);
    }
}

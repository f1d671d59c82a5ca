//! The two ways to stamp records, and the room that each takes.

use crate::batch_stamp::FIXED_BYTES;
use crate::builder::USUAL_VALUE_BYTES;
use crate::stamp::{self, MARK};
use crate::varint::signed_bytes;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stamping {
    /// Each record has a [`crate::Stamp`].
    Record,
    /// Each batch has a [`crate::BatchStamp`].
    Batch,
}

impl Stamping {
    pub fn name(self) -> &'static str {
        match self {
            Self::Record => "record",
            Self::Batch => "batch",
        }
    }

    /// The most that a record adds to a batch, without its part of the batch's stamp. `value_bytes`
    /// includes its key, which is shorter than 64 bytes. Its deltas are below 2^20.
    #[inline]
    pub fn record_bytes_max(self, value_bytes: usize) -> usize {
        // Under a batch's stamp the time delta takes one byte, which leaves two for its time there.
        let header_bytes = if self == Self::Record { stamp::HEADER_BYTES } else { MARK.len() };
        let others = 1 + 3 + 3 + 1 + header_bytes;
        if USUAL_VALUE_BYTES.contains(&value_bytes) {
            return 2 + 2 + value_bytes + others;
        }
        let body = signed_bytes(value_bytes as i64) + value_bytes + others;
        signed_bytes(body as i64) + body
    }

    /// What the record at `index` adds to its batch's stamp. The first has a stamp of its own until
    /// the second makes that the batch's.
    #[inline]
    pub fn stamp_bytes_at(self, index: u64) -> usize {
        match (self, index) {
            (Self::Batch, 0) => stamp::VALUE_BYTES,
            (Self::Batch, 1) => FIXED_BYTES - stamp::VALUE_BYTES,
            _ => 0,
        }
    }
}

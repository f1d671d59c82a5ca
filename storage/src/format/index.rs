//! A sealed segment's index: a row for each batch, grouped by partition, and a table that says
//! where each partition's rows are.

use bytes::{Buf, BufMut};

use super::entry::ENTRY_HEADER_BYTES;
use crate::ids::PartitionKey;

/// Equal to an entry header, so rows in a block-aligned entry never straddle a page.
pub(crate) const ROW_BYTES: usize = 32;
const SPAN_BYTES: usize = 40;
const TABLE_HEAD_BYTES: usize = 8;

/// What both entries of an index take.
pub(crate) fn index_bytes(rows: usize, spans: usize) -> usize {
    2 * ENTRY_HEADER_BYTES + rows * ROW_BYTES + TABLE_HEAD_BYTES + spans * SPAN_BYTES
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Row {
    pub(crate) base_offset: i64,
    pub(crate) end_offset: i64,
    pub(crate) max_timestamp: i64,
    /// Where the entry's header lies in the segment.
    pub(crate) position: u32,
    pub(crate) batch_bytes: u32,
}

impl Row {
    /// The positions of the whole entry.
    pub(crate) fn extent(&self) -> std::ops::Range<usize> {
        let start = self.position as usize;
        start..start + ENTRY_HEADER_BYTES + self.batch_bytes as usize
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_i64_le(self.base_offset);
        out.put_i64_le(self.end_offset);
        out.put_i64_le(self.max_timestamp);
        out.put_u32_le(self.position);
        out.put_u32_le(self.batch_bytes);
    }

    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        let mut fields = bytes.get(..ROW_BYTES)?;
        Some(Self {
            base_offset: fields.get_i64_le(),
            end_offset: fields.get_i64_le(),
            max_timestamp: fields.get_i64_le(),
            position: fields.get_u32_le(),
            batch_bytes: fields.get_u32_le(),
        })
    }
}

/// One partition's batches in one segment.
pub(crate) struct StoredSpan {
    pub(crate) partition: PartitionKey,
    pub(crate) offsets: std::ops::Range<i64>,
    pub(crate) max_timestamp: i64,
    pub(crate) rows_position: u32,
    pub(crate) row_count: u32,
}

pub(crate) struct SpanTable {
    pub(crate) sealed_ms: u64,
    pub(crate) spans: Vec<StoredSpan>,
}

impl SpanTable {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut out = self.sealed_ms.to_le_bytes().to_vec();
        for span in &self.spans {
            out.put_u32_le(span.partition.topic);
            out.put_u32_le(span.partition.index);
            out.put_i64_le(span.offsets.start);
            out.put_i64_le(span.offsets.end);
            out.put_i64_le(span.max_timestamp);
            out.put_u32_le(span.rows_position);
            out.put_u32_le(span.row_count);
        }
        out
    }

    pub(crate) fn decode(mut bytes: &[u8]) -> Option<Self> {
        let sealed_ms = bytes.try_get_u64_le().ok()?;
        let spans = bytes.chunks_exact(SPAN_BYTES).map(|mut fields| StoredSpan {
            partition: PartitionKey { topic: fields.get_u32_le(), index: fields.get_u32_le() },
            offsets: fields.get_i64_le()..fields.get_i64_le(),
            max_timestamp: fields.get_i64_le(),
            rows_position: fields.get_u32_le(),
            row_count: fields.get_u32_le(),
        });
        Some(Self { sealed_ms, spans: spans.collect() })
    }
}

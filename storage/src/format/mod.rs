//! The bytes of segment and checkpoint files, as `docs/storage.md` draws them.
//! Integers are little-endian and checksums are CRC-32C.

mod checkpoint;
mod entry;
mod index;
mod repairs;
mod segment_header;
mod trailer;

pub(crate) use checkpoint::{Checkpoint, RememberedBatch, SmallFiles, Snapshot};
pub(crate) use entry::{ENTRY_HEADER_BYTES, EntryHeader, FILLER_BODY, FILLER_PARTITION, Kind};
pub(crate) use index::{ROW_BYTES, Row, SpanTable, StoredSpan, index_bytes};
pub(crate) use repairs::{Repairs, Stretch};
pub(crate) use segment_header::{SEGMENT_HEADER_BYTES, SegmentHeader};
pub(crate) use trailer::{TRAILER_BYTES, Trailer};

use crc_fast::crc32_iscsi as crc;

const CRC_BYTES: usize = 4;

fn append_crc(bytes: &mut Vec<u8>) {
    bytes.extend(crc(bytes).to_le_bytes());
}

/// What comes before a trailing checksum, if it holds.
fn checked(bytes: &[u8]) -> Option<&[u8]> {
    let (contents, stored) = bytes.split_last_chunk::<CRC_BYTES>()?;
    (crc(contents) == u32::from_le_bytes(*stored)).then_some(contents)
}

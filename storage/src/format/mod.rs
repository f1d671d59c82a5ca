//! The bytes of segment and checkpoint files, as `docs/storage.md` draws them.
//! Integers are little-endian and checksums are CRC-32C.

mod checkpoint;
mod checksum;
mod entry;
mod index;
mod repairs;
mod segment_header;
mod trailer;

pub(crate) use checkpoint::{Checkpoint, RememberedBatch, SmallFiles, Snapshot};
pub(crate) use entry::{ENTRY_HEADER_BYTES, EntryHeader, FILLER_BODY, FILLER_PARTITION, Kind};
pub(crate) use index::{ROW_BYTES, Row, SpanTable, StoredSpan, index_bytes};
pub(crate) use repairs::{Repairs, SegmentRange};
pub(crate) use segment_header::{SEGMENT_HEADER_BYTES, SegmentHeader};
pub(crate) use trailer::{TRAILER_BYTES, Trailer};

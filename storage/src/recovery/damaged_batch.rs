//! Works out which offsets a damaged entry held. No checkpoint may know them yet, and they must not
//! be given out again.

use linerate_wire::Batch;

use super::window::Window;
use crate::disk::Disk;
use crate::error::StorageError;
use crate::format::{ENTRY_HEADER_BYTES, EntryHeader, Kind};

/// Where a batch's length and magic byte lie. Its CRC covers neither.
const LENGTH: std::ops::Range<usize> = 8..12;
const MAGIC_AT: usize = 16;

/// The entry's header and record count, if at most one flipped bit hides them.
pub(super) fn read(
    window: &mut Window<'_, impl Disk>,
    salt: u64,
    position: u32,
) -> Result<Option<(EntryHeader, i64)>, StorageError> {
    let bytes = window.get(position as usize, ENTRY_HEADER_BYTES)?;
    let header = EntryHeader::decode_despite_one_bit(bytes, salt, position);
    let Some(header) = header.filter(|header| header.kind == Kind::Batch) else { return Ok(None) };
    let body = window.get(position as usize + ENTRY_HEADER_BYTES, header.body_bytes as usize)?;
    Ok(record_count(body.to_vec()).map(|count| (header, count)))
}

/// A batch stores its record count twice, as a count and as its last offset delta, so one checks
/// the other.
fn record_count(mut body: Vec<u8>) -> Option<i64> {
    *body.get_mut(MAGIC_AT)? = 2;
    let length = (body.len() - LENGTH.end) as u32;
    body[..LENGTH.start].fill(0);
    body[LENGTH].copy_from_slice(&length.to_be_bytes());
    let batch = Batch::take(&mut &body[..]).ok()?;
    let (counted, spanned) = (batch.record_count(), batch.next_offset());
    if batch.for_each_record(|_| {}).is_ok() {
        Some(counted.into())
    } else {
        ((i64::from(counted) ^ spanned).count_ones() <= 1).then_some(spanned)
    }
}

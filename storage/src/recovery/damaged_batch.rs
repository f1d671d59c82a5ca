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
const RECORD_COUNT: std::ops::Range<usize> = 57..61;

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

/// A batch stores its record count twice, as a count and as its last offset delta. If the two
/// differ, the right one is that which fits its records.
fn record_count(mut body: Vec<u8>) -> Option<i64> {
    *body.get_mut(MAGIC_AT)? = 2;
    let length = (body.len() - LENGTH.end) as u32;
    body[..LENGTH.start].fill(0);
    body[LENGTH].copy_from_slice(&length.to_be_bytes());
    let batch = Batch::take(&mut &body[..]).ok()?;
    let counted = batch.record_count();
    let spanned = batch.next_offset();
    if i64::from(counted) == spanned || batch.for_each_record(|_| {}).is_ok() {
        return Some(counted.into());
    }
    body[RECORD_COUNT].copy_from_slice(&i32::try_from(spanned).ok()?.to_be_bytes());
    Batch::take(&mut &body[..]).ok()?.for_each_record(|_| {}).is_ok().then_some(spanned)
}

#[cfg(test)]
mod tests {
    use linerate_wire::{BatchBuilder, Stamp};

    use super::*;

    #[test]
    fn one_flipped_bit_leaves_the_count_and_more_damage_invents_none() {
        let mut builder = BatchBuilder::default();
        for sequence in 0..3 {
            builder.push(None, b"record", Stamp { run: 0, producer: 0, sequence, scheduled_us: 0 });
        }
        let sound = builder.finish(None).to_vec();
        for bit in 0..8 * sound.len() {
            let mut body = sound.clone();
            body[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(record_count(body.clone()), Some(3), "bit {bit}");
            body[BatchBuilder::HEADER_BYTES..].fill(0xff);
            assert!(matches!(record_count(body), None | Some(3)), "bit {bit}");
        }
    }
}

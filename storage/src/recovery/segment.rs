//! Adds one segment to a lane's log, from its index if that can be trusted, or else by a scan.

use std::ops::Range;

use linerate_wire::{Batch, CheckedBatch};

use super::damaged_batch;
use super::window::Window;
use crate::disk::{BLOCK_BYTES, Disk};
use crate::error::StorageError;
use crate::format::{
    ENTRY_HEADER_BYTES, EntryHeader, FILLER_PARTITION, Kind, RememberedBatch, Row,
    SEGMENT_HEADER_BYTES, SpanTable,
};
use crate::ids::{PartitionKey, next_block};
use crate::lane::log::{Log, Rows};

const SEARCH_BYTES: u32 = 64 << 10;

pub(super) enum Ending {
    Sealed {
        table_position: u32,
    },
    /// Nothing valid follows `position`.
    Open {
        position: u32,
        next_ordinal: u32,
    },
}

/// What a checkpoint says of a segment.
#[derive(Clone, Copy, Default)]
pub(super) struct ScanBounds {
    /// Below this, a bad entry is damage and not an unfinished write.
    pub(super) until: u32,
    /// The lowest epoch that an entry from `until` on may have.
    pub(super) epoch: u32,
    /// Set if the segment lies wholly below the frontier, and so must have been sealed by this
    /// time.
    pub(super) sealed_by_ms: Option<u64>,
}

pub(super) struct Scanned {
    pub(super) ending: Ending,
    pub(super) damage: Vec<Range<u32>>,
    /// The end offsets of damaged batches, where they can be told.
    pub(super) damaged_ends: Vec<(PartitionKey, i64)>,
    /// The epoch of the last entry.
    pub(super) epoch: u32,
}

/// The entry at `position`, if it is whole and belongs to this use of the file.
fn entry_at<'w>(
    window: &'w mut Window<'_, impl Disk>,
    salt: u64,
    position: u32,
) -> Result<Option<(EntryHeader, &'w [u8])>, StorageError> {
    let start = position as usize;
    let Some(header) = EntryHeader::decode(window.get(start, ENTRY_HEADER_BYTES)?, salt, position)
    else {
        return Ok(None);
    };
    let body_start = start + ENTRY_HEADER_BYTES;
    let body_bytes = header.body_bytes as usize;
    let bytes = window.get(body_start, body_bytes + ENTRY_HEADER_BYTES)?;
    // After a torn entry, appending resumes at its second block, and may by chance supply the
    // few bytes that it lacked.
    let boundary = body_start.next_multiple_of(BLOCK_BYTES);
    let is_overwritten = boundary - body_start < body_bytes
        && bytes.get(boundary - body_start..).is_some_and(|rest| {
            EntryHeader::may_start(rest)
                && EntryHeader::decode(rest, salt, boundary as u32).is_some()
        });
    let body = &bytes[..body_bytes.min(bytes.len())];
    Ok((!is_overwritten && header.matches_body(body)).then_some((header, body)))
}

/// The first whole entry that starts in `positions`, trying every byte.
pub(super) fn search(
    window: &mut Window<'_, impl Disk>,
    salt: u64,
    mut positions: Range<u32>,
    is_wanted: impl Fn(u32, &EntryHeader) -> bool,
) -> Result<Option<u32>, StorageError> {
    while !positions.is_empty() {
        let count = SEARCH_BYTES.min(positions.end - positions.start);
        let bytes =
            window.get(positions.start as usize, count as usize + ENTRY_HEADER_BYTES - 1)?;
        let is_last = bytes.len() < ENTRY_HEADER_BYTES;
        let candidate =
            positions.clone().zip(bytes.windows(ENTRY_HEADER_BYTES)).find(|(at, bytes)| {
                EntryHeader::may_start(bytes)
                    && EntryHeader::decode(bytes, salt, *at)
                        .is_some_and(|header| is_wanted(*at, &header))
            });
        positions.start = match candidate.map(|(at, _)| at) {
            Some(at) if entry_at(window, salt, at)?.is_some() => return Ok(Some(at)),
            Some(at) => at + 1,
            None if is_last => break,
            None => positions.start + count,
        };
    }
    Ok(None)
}

/// Adds a sealed segment's spans from its span table. Returns false, and adds nothing, if the table
/// is damaged.
pub(super) fn load_index(
    window: &mut Window<'_, impl Disk>,
    log: &mut Log,
    table_position: u32,
) -> Result<bool, StorageError> {
    let entry = entry_at(window, log.newest_mut().salt, table_position)?;
    let table = entry.filter(|(header, _)| header.kind == Kind::SpanTable);
    let Some(table) = table.and_then(|(_, body)| SpanTable::decode(body)) else {
        return Ok(false);
    };
    log.newest_mut().sealed_ms = Some(table.sealed_ms);
    for span in table.spans {
        let rows = Rows::Stored { position: span.rows_position, count: span.row_count };
        log.skip_to(span.partition, span.offsets.start);
        log.add_span(span.partition, span.offsets, span.max_timestamp, rows);
    }
    Ok(true)
}

/// Reads entries for as long as each is the one that was written next. Below `bounds.until` it also
/// steps over damage.
pub(super) fn scan(
    window: &mut Window<'_, impl Disk>,
    log: &mut Log,
    bounds: ScanBounds,
) -> Result<Scanned, StorageError> {
    window.expect_sequential_reads();
    let salt = log.newest_mut().salt;
    let file_bytes = log.newest_mut().file.bytes;
    // The end of the last entry, and where the next is looked for.
    let [mut end, mut position] = [SEGMENT_HEADER_BYTES as u32; 2];
    let mut ordinal = 0;
    let mut epoch = 0;
    let mut damage = Vec::new();
    let mut ending = Ending::Open { position, next_ordinal: 0 };
    let mut damaged_ends = Vec::new();
    loop {
        // Above the frontier, an entry of an older epoch was dropped by an earlier recovery, and
        // must not come back.
        let least_epoch = if position >= bounds.until { epoch.max(bounds.epoch) } else { epoch };
        let is_set_aside = log.repairs.covers(log.end_segment() - 1, &(position..position + 1));
        let entry = entry_at(window, salt, position)?.filter(|_| !is_set_aside);
        let Some((header, body)) =
            entry.filter(|(header, _)| header.ordinal == ordinal && header.epoch >= least_epoch)
        else {
            // Padding, or an entry that an earlier crash tore: either way the next is at a block.
            if position != next_block(position) {
                position = next_block(position);
                continue;
            } else if end >= bounds.until {
                break;
            }
            for at in [end, position] {
                let batch = damaged_batch::read(window, salt, at)?;
                // One of an earlier epoch was torn, or else is known to the checkpoint.
                let batch = batch.filter(|(header, _)| {
                    header.ordinal == ordinal && header.epoch >= bounds.epoch
                });
                damaged_ends.extend(batch.map(|(EntryHeader { partition, .. }, records)| {
                    (partition, log.next_offset(partition) + records)
                }));
            }
            let resumed = resume(window, log, end, ordinal, epoch, bounds)?;
            let last = bounds.sealed_by_ms.map_or(next_block(bounds.until), |_| file_bytes);
            let stop = resumed.map_or(last, |(at, _)| at);
            damage.push(end..stop.max(end + 1));
            // Skip an ordinal, so that a later scan still finds the damage after more has been
            // appended.
            ending = Ending::Open { position: bounds.until, next_ordinal: ordinal + 1 };
            let Some(resumed) = resumed else { break };
            (position, ordinal) = resumed;
            continue;
        };
        end = position + (ENTRY_HEADER_BYTES + body.len()) as u32;
        ordinal += 1;
        epoch = header.epoch;
        match header.kind {
            Kind::Batch => {
                add_batch(log, &header, body, position);
                ending = Ending::Open { position: end, next_ordinal: ordinal };
            }
            Kind::Rows if header.partition == FILLER_PARTITION => {
                ending = Ending::Open { position: end, next_ordinal: ordinal };
            }
            // Without their table the rows count for nothing, and appending resumes over them.
            Kind::Rows => {}
            Kind::SpanTable => {
                let Some(table) = SpanTable::decode(body) else { break };
                log.newest_mut().sealed_ms = Some(table.sealed_ms);
                table.spans.iter().for_each(|span| log.skip_to(span.partition, span.offsets.end));
                let ending = Ending::Sealed { table_position: position };
                return Ok(Scanned { ending, damage, damaged_ends, epoch });
            }
        }
        position = end;
    }
    if bounds.sealed_by_ms.is_some() {
        log.newest_mut().sealed_ms = bounds.sealed_by_ms;
        ending = Ending::Sealed { table_position: (bounds.until - 1).min(file_bytes) };
    }
    Ok(Scanned { ending, damage, damaged_ends, epoch })
}

/// The position and ordinal of the first entry after damage that begins at `from`.
fn resume(
    window: &mut Window<'_, impl Disk>,
    log: &Log,
    from: u32,
    ordinal: u32,
    epoch: u32,
    bounds: ScanBounds,
) -> Result<Option<(u32, u32)>, StorageError> {
    let number = log.end_segment() - 1;
    let salt = log.segment(number).expect("it is being scanned").salt;
    // Above the frontier lie the remains of earlier crashes. Only what follows it at once counts.
    let after = [bounds.until, next_block(bounds.until)];
    let is_later = |at: u32, header: &EntryHeader| {
        header.ordinal > ordinal
            && header.epoch >= epoch
            && (at < bounds.until || (after.contains(&at) && header.epoch >= bounds.epoch))
            && !log.repairs.covers(number, &(at..at + 1))
    };
    let Some(at) = search(window, salt, from..after[1].saturating_add(1), is_later)? else {
        return Ok(None);
    };
    Ok(entry_at(window, salt, at)?.map(|(header, _)| (at, header.ordinal)))
}

fn add_batch(log: &mut Log, header: &EntryHeader, mut body: &[u8], position: u32) {
    // A batch that fails today's checks may have been stored under other limits, and is still
    // served.
    let max_timestamp = CheckedBatch::new(body).map(|checked| checked.max_timestamp());
    let batch = Batch::take(&mut body).expect("its entry vouches for it");
    let row = Row {
        base_offset: batch.base_offset(),
        end_offset: batch.next_offset(),
        max_timestamp: max_timestamp.unwrap_or(batch.base_timestamp()),
        position,
        batch_bytes: header.body_bytes,
    };
    log.skip_to(header.partition, row.base_offset);
    log.add_row(header.partition, row);
    if let Some(batch) = RememberedBatch::of(batch, header.partition, row.base_offset) {
        log.producers.remember(batch);
    }
}

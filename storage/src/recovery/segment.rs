//! Adds one segment to a lane's log, from its index if that can be trusted, or else by a scan.

use linerate_wire::CheckedBatch;

use super::window::Window;
use crate::disk::{BLOCK_BYTES, Disk};
use crate::error::StorageError;
use crate::format::{
    ENTRY_HEADER_BYTES, EntryHeader, Kind, RememberedBatch, Row, SEGMENT_HEADER_BYTES, SpanTable,
};
use crate::lane::log::{Log, Rows};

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
    let body = window.get(start + ENTRY_HEADER_BYTES, header.body_bytes as usize)?;
    Ok(header.vouches_for(body).then_some((header, body)))
}

/// Returns `None`, having added nothing, if the table is damaged.
pub(super) fn load_index(
    window: &mut Window<'_, impl Disk>,
    log: &mut Log,
    table_position: u32,
) -> Result<Option<Ending>, StorageError> {
    let entry = entry_at(window, log.newest_mut().salt, table_position)?;
    let table = entry.filter(|(header, _)| header.kind == Kind::SpanTable);
    let Some(table) = table.and_then(|(_, body)| SpanTable::decode(body)) else {
        return Ok(None);
    };
    log.newest_mut().sealed_ms = Some(table.sealed_ms);
    for span in table.spans {
        let rows = Rows::Stored { position: span.rows_position, count: span.row_count };
        log.add_span(span.partition, span.offsets, span.max_timestamp, rows);
    }
    Ok(Some(Ending::Sealed { table_position }))
}

/// Reads entries for as long as each is the one that was written next. Of a segment that is
/// known to have been `sealed_by_ms`, the rows show that no batch is missing, even without their table.
pub(super) fn scan(
    window: &mut Window<'_, impl Disk>,
    log: &mut Log,
    sealed_by_ms: Option<u64>,
) -> Result<Ending, StorageError> {
    window.expect_sequential_reads();
    let salt = log.newest_mut().salt;
    let (mut position, mut ordinal, mut epoch) = (SEGMENT_HEADER_BYTES as u32, 0, 0);
    let mut ending = Ending::Open { position, next_ordinal: 0 };
    loop {
        let entry = entry_at(window, salt, position)?;
        let Some((header, body)) =
            entry.filter(|(header, _)| header.ordinal == ordinal && header.epoch >= epoch)
        else {
            // Padding, or an entry that an earlier crash tore: either way the next is at a block.
            match position.next_multiple_of(BLOCK_BYTES as u32) {
                next if next == position => return Ok(ending),
                next => position = next,
            }
            continue;
        };
        let end = position + (ENTRY_HEADER_BYTES + body.len()) as u32;
        (ordinal, epoch) = (ordinal + 1, header.epoch);
        match header.kind {
            Kind::Batch => {
                let Ok(checked) = CheckedBatch::new(body) else { return Ok(ending) };
                let batch = checked.batch();
                log.add_row(
                    header.partition,
                    Row {
                        base_offset: batch.base_offset(),
                        end_offset: batch.next_offset(),
                        max_timestamp: checked.max_timestamp(),
                        position,
                        batch_bytes: header.body_bytes,
                    },
                );
                if let Some(batch) =
                    RememberedBatch::of(batch, header.partition, batch.base_offset())
                {
                    log.producers.remember(batch);
                }
                ending = Ending::Open { position: end, next_ordinal: ordinal };
            }
            Kind::Rows if sealed_by_ms.is_some() => {
                log.newest_mut().sealed_ms = sealed_by_ms;
                ending = Ending::Sealed { table_position: end };
            }
            // Without their table the rows count for nothing, and appending resumes over them.
            Kind::Rows => {}
            Kind::SpanTable => {
                let Some(table) = SpanTable::decode(body) else { return Ok(ending) };
                log.newest_mut().sealed_ms = Some(table.sealed_ms);
                return Ok(Ending::Sealed { table_position: position });
            }
        }
        position = end;
    }
}

//! Segment files that have lost their header. Their entries give the salt back, and their
//! trailers or their offsets say which segment they hold.

use std::ops::Range;

use linerate_ring::PagePool;

use super::segment::{ScanBounds, scan};
use super::trailers::LastTrailer;
use super::window::Window;
use crate::disk::{BLOCK_BYTES, Disk};
use crate::error::StorageError;
use crate::format::{ENTRY_HEADER_BYTES, EntryHeader, SEGMENT_HEADER_BYTES, SegmentHeader};
use crate::ids::PartitionKey;
use crate::lane::log::Log;
use crate::spares::SegmentFile;

/// The most salts tried for one file. Beside its own entries, it may hold stale ones, damaged ones,
/// and those of a misdirected write.
const SALTS_MAX: usize = 8;
/// A file that starts with this many zeros is a spare that was never written.
const SPARE_ZEROS: usize = 64 << 10;

/// A file as it reads under one salt.
pub(super) struct Headerless {
    pub(super) file: SegmentFile,
    pub(super) salt: u64,
    pub(super) last_trailer: Option<LastTrailer>,
    /// The first offset of each partition in the file.
    pub(super) first_offsets: Vec<(PartitionKey, i64)>,
    pub(super) batches: usize,
    /// The header is neither valid nor zeros. A lost write cannot cause that, so it is damage.
    pub(super) is_header_corrupt: bool,
}

impl Headerless {
    pub(super) fn readings(
        disk: &mut impl Disk,
        pool: &PagePool,
        file: SegmentFile,
    ) -> Result<Vec<Self>, StorageError> {
        let mut window = Window::new(disk, pool, file.name());
        if is_zero(window.get(0, SPARE_ZEROS)?) {
            return Ok(Vec::new());
        }
        window.expect_sequential_reads();
        let header = window.get(0, SEGMENT_HEADER_BYTES)?;
        let valid_salt = SegmentHeader::decode(header).map(|header| header.salt);
        let is_header_corrupt = !is_zero(header) && valid_salt.is_none();
        let stored_salts = SegmentHeader::salts_within_one_bit(header);
        let mut readings = Vec::new();
        for candidate in candidates(&mut window, file.bytes as usize)? {
            let salt = candidate.salt;
            let position = candidate.positions.start;
            let last_trailer = LastTrailer::find(&mut window, salt, 0)?;
            let entry = window.get(position as usize, ENTRY_HEADER_BYTES)?;
            let decodes = |stored: &u64| EntryHeader::decode(entry, *stored, position).is_some();
            let is_credible =
                candidate.is_credible(last_trailer) || stored_salts.iter().any(decodes);
            // What fits a valid header belongs to the segment that it names, and to no other.
            if !is_credible || valid_salt.iter().any(decodes) {
                continue;
            }
            let mut log = Log::default();
            log.add_segment(file, salt);
            scan(&mut window, &mut log, ScanBounds { until: u32::MAX, ..ScanBounds::default() })?;
            let spans = || {
                let partitions = log.partitions.iter();
                partitions.filter_map(|(key, partition)| Some((*key, partition.spans.front()?)))
            };
            readings.push(Self {
                file,
                salt,
                last_trailer,
                first_offsets: spans().map(|(key, span)| (key, span.offsets.start)).collect(),
                batches: spans().map(|(_, span)| span.rows.len()).sum(),
                is_header_corrupt,
            });
        }
        Ok(readings)
    }

    /// Whether it is the next segment of `log`.
    pub(super) fn continues(&self, log: &Log, is_live: impl Fn(PartitionKey) -> bool) -> bool {
        let mut firsts = self.first_offsets.iter();
        match self.last_trailer {
            Some(last) => {
                last.trailer.segment == log.end_segment()
                    && firsts.all(|(key, first)| *first >= log.next_offset(*key))
            }
            None => firsts.all(|(key, first)| *first == log.next_offset(*key) || !is_live(*key)),
        }
    }
}

fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| *byte == 0)
}

/// A salt under which some entries are whole.
struct Candidate {
    salt: u64,
    /// From the first of them to the end of the last.
    positions: Range<u32>,
    entries: usize,
    has_first_entry: bool,
}

impl Candidate {
    /// Any one entry's header fits some salt, even if it is damaged, so a second entry or a trailer
    /// must agree. All of a block that was written to the wrong place fits one salt too, so they
    /// must also lie in more than one block, unless they begin the segment.
    fn is_credible(&self, last_trailer: Option<LastTrailer>) -> bool {
        let block = |position: u32| position / BLOCK_BYTES as u32;
        let last = last_trailer.map_or(0, |last| last.position).max(self.positions.end - 1);
        (self.entries > 1 || last_trailer.is_some())
            && (self.has_first_entry || block(last) > block(self.positions.start))
    }
}

fn candidates(
    window: &mut Window<'_, impl Disk>,
    file_bytes: usize,
) -> Result<Vec<Candidate>, StorageError> {
    let mut salts = Vec::<Candidate>::new();
    let mut position = SEGMENT_HEADER_BYTES;
    while position < file_bytes && salts.len() < SALTS_MAX {
        let body_start = position + ENTRY_HEADER_BYTES;
        let found = EntryHeader::decode_with_any_salt(
            window.get(position, ENTRY_HEADER_BYTES)?,
            position as u32,
        )
        .filter(|(header, _)| body_start + header.body_bytes as usize <= file_bytes);
        match found {
            Some((header, salt))
                if header.body_bytes > 0
                    && header.matches_body(window.get(body_start, header.body_bytes as usize)?) =>
            {
                let positions = position as u32..body_start as u32 + header.body_bytes;
                position = positions.end as usize;
                if let Some(known) = salts.iter_mut().find(|known| known.salt == salt) {
                    known.entries += 1;
                    known.positions.end = positions.end;
                } else {
                    let has_first_entry = header.ordinal == 0;
                    salts.push(Candidate { salt, positions, entries: 1, has_first_entry });
                }
            }
            _ => position += 1,
        }
    }
    Ok(salts)
}

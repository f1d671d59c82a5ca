//! What a lane holds: its segments, and where each partition's batches lie in them.
//! Appending and recovery both build it through the same calls.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::producers::Producers;
use crate::format::{ROW_BYTES, Repairs, Row, Snapshot, SpanTable, StoredSpan, index_bytes};
use crate::ids::{LanePosition, PartitionKey};
use crate::spares::SegmentFile;

pub(crate) struct Segment {
    pub(crate) file: SegmentFile,
    pub(crate) salt: u64,
    pub(crate) sealed_ms: Option<u64>,
    /// Spans of topics that still exist.
    pub(crate) live_spans: usize,
    pub(crate) health: Health,
}

/// A segment's condition, as recovery found it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Health {
    Sound,
    Repaired,
    Damaged,
}

impl Segment {
    /// A damaged segment never counts as empty, so its bytes are kept for a repair.
    pub(crate) fn is_empty(&self) -> bool {
        self.live_spans == 0 && self.health != Health::Damaged
    }
}

#[derive(Default)]
pub(crate) struct Partition {
    pub(crate) start_offset: i64,
    /// The high watermark: records below it have been committed.
    pub(crate) readable_offset: i64,
    pub(crate) next_offset: i64,
    pub(crate) spans: VecDeque<Span>,
}

/// One partition's batches in one segment.
pub(crate) struct Span {
    pub(crate) segment: u64,
    pub(crate) offsets: Range<i64>,
    pub(crate) max_timestamp: i64,
    pub(crate) rows: Rows,
}

pub(crate) enum Rows {
    Resident(Vec<Row>),
    Stored { position: u32, count: u32 },
}

impl Rows {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Resident(rows) => rows.len(),
            Self::Stored { count, .. } => *count as usize,
        }
    }
}

#[derive(Default)]
pub(crate) struct Log {
    pub(crate) first_segment: u64,
    pub(crate) segments: VecDeque<Segment>,
    /// A partition that is absent is empty.
    pub(crate) partitions: FxHashMap<PartitionKey, Partition>,
    pub(crate) producers: Producers,
    pub(crate) repairs: Repairs,
    /// Offsets that recovery found no batch for.
    pub(crate) holes: Vec<(PartitionKey, Range<i64>)>,
    /// Batches in the newest segment.
    newest_rows: usize,
}

impl Log {
    pub(crate) fn new(first_segment: u64, snapshot: &Snapshot) -> Self {
        let empty_at = |offset| Partition {
            start_offset: offset,
            readable_offset: offset,
            next_offset: offset,
            spans: VecDeque::new(),
        };
        let partitions =
            snapshot.start_offsets.iter().map(|(key, offset)| (*key, empty_at(*offset))).collect();
        let mut producers = Producers::default();
        snapshot.batches.iter().for_each(|batch| producers.remember(*batch));
        Self {
            first_segment,
            partitions,
            producers,
            repairs: snapshot.repairs.clone(),
            ..Self::default()
        }
    }

    /// The number that the next segment will have.
    pub(crate) fn end_segment(&self) -> u64 {
        self.first_segment + self.segments.len() as u64
    }

    pub(crate) fn segment(&self, number: u64) -> Option<&Segment> {
        self.segments.get(number.checked_sub(self.first_segment)? as usize)
    }

    pub(crate) fn segment_mut(&mut self, number: u64) -> Option<&mut Segment> {
        self.segments.get_mut(number.checked_sub(self.first_segment)? as usize)
    }

    pub(crate) fn open_segment(&self) -> Option<&Segment> {
        self.segments.back().filter(|segment| segment.sealed_ms.is_none())
    }

    pub(crate) fn add_segment(&mut self, file: SegmentFile, salt: u64) {
        self.segments.push_back(Segment {
            file,
            salt,
            sealed_ms: None,
            live_spans: 0,
            health: Health::Sound,
        });
        self.newest_rows = 0;
    }

    pub(crate) fn next_offset(&self, key: PartitionKey) -> i64 {
        self.partitions.get(&key).map_or(0, |partition| partition.next_offset)
    }

    /// The room that the newest segment's index needs after `more` batches.
    pub(crate) fn index_bytes(&self, more: usize) -> usize {
        let spans = self.segments.back().map_or(0, |segment| segment.live_spans);
        index_bytes(self.newest_rows + more, spans + more)
    }

    pub(crate) fn add_row(&mut self, key: PartitionKey, row: Row) {
        self.newest_rows += 1;
        let newest = self.end_segment() - 1;
        let partition = self.partitions.entry(key).or_default();
        match partition.spans.back_mut() {
            Some(Span { segment, offsets, max_timestamp, rows: Rows::Resident(rows) })
                if *segment == newest =>
            {
                offsets.end = row.end_offset;
                *max_timestamp = row.max_timestamp.max(*max_timestamp);
                rows.push(row);
                partition.next_offset = row.end_offset;
            }
            _ => self.add_span(
                key,
                row.base_offset..row.end_offset,
                row.max_timestamp,
                Rows::Resident(vec![row]),
            ),
        }
    }

    pub(crate) fn add_span(
        &mut self,
        key: PartitionKey,
        offsets: Range<i64>,
        max_timestamp: i64,
        rows: Rows,
    ) {
        let segment = self.end_segment() - 1;
        self.newest_mut().live_spans += 1;
        let partition = self.partitions.entry(key).or_default();
        partition.next_offset = offsets.end;
        partition.spans.push_back(Span { segment, offsets, max_timestamp, rows });
    }

    /// Advances a partition to `offset`, and records any skipped offsets as a hole.
    pub(crate) fn skip_to(&mut self, key: PartitionKey, offset: i64) {
        let next = self.next_offset(key);
        if offset > next {
            self.holes.push((key, next..offset));
            self.partitions.entry(key).or_default().next_offset = offset;
        }
    }

    /// For a log that is only being checked, whose rows need not fit in memory.
    pub(crate) fn forget_newest_rows(&mut self) {
        for span in self.partitions.values_mut().filter_map(|partition| partition.spans.back_mut())
        {
            span.rows = Rows::Resident(Vec::new());
        }
    }

    pub(crate) fn newest_mut(&mut self) -> &mut Segment {
        self.segments.back_mut().expect("the lane has a segment")
    }

    /// Seals the newest segment. Its rows leave memory: the caller stores them at `position`.
    pub(crate) fn seal(&mut self, position: u32, sealed_ms: u64) -> (Vec<u8>, SpanTable) {
        let newest = self.end_segment() - 1;
        self.newest_mut().sealed_ms = Some(sealed_ms);
        let mut encoded = Vec::with_capacity(self.newest_rows * ROW_BYTES);
        let mut spans = Vec::new();
        for (key, partition) in &mut self.partitions {
            let Some(span) = partition.spans.back_mut().filter(|span| span.segment == newest)
            else {
                continue;
            };
            let rows_position = position + encoded.len() as u32;
            let row_count = span.rows.len() as u32;
            let stored = Rows::Stored { position: rows_position, count: row_count };
            if let Rows::Resident(rows) = std::mem::replace(&mut span.rows, stored) {
                rows.iter().for_each(|row| row.encode(&mut encoded));
            }
            let offsets = span.offsets.clone();
            let max_timestamp = span.max_timestamp;
            spans.push(StoredSpan {
                partition: *key,
                offsets,
                max_timestamp,
                rows_position,
                row_count,
            });
        }
        (encoded, SpanTable { sealed_ms, spans })
    }

    /// Lets the oldest segment's records expire, and returns its file.
    pub(crate) fn retire_oldest(&mut self) -> SegmentFile {
        let oldest = self.segments.pop_front().expect("the lane has a segment");
        for partition in self.partitions.values_mut() {
            if let Some(span) =
                partition.spans.front().filter(|span| span.segment == self.first_segment)
            {
                partition.start_offset = span.offsets.end;
                partition.spans.pop_front();
            }
            // A damaged segment's holes expire with it.
            if oldest.health != Health::Sound {
                let first = partition.spans.front().map(|span| span.offsets.start);
                partition.start_offset = first.unwrap_or(partition.next_offset);
            }
            partition.readable_offset = partition.readable_offset.max(partition.start_offset);
        }
        self.first_segment += 1;
        self.repairs.forget_before(self.first_segment);
        self.repairs.lost.retain(|(key, lost)| {
            self.partitions.get(key).is_some_and(|partition| partition.start_offset < lost.end)
        });
        oldest.file
    }

    pub(crate) fn keep_topics(&mut self, is_kept: impl Fn(u32) -> bool) {
        for (_, partition) in self.partitions.extract_if(|key, _| !is_kept(key.topic)) {
            for span in partition.spans {
                self.segments[(span.segment - self.first_segment) as usize].live_spans -= 1;
            }
        }
        self.holes.retain(|(key, _)| is_kept(key.topic));
        self.repairs.lost.retain(|(key, _)| is_kept(key.topic));
        self.producers.retain(|batch| is_kept(batch.partition.topic));
    }

    /// A checkpoint can know of batches that a crash took. Their retries must be stored.
    pub(crate) fn forget_unstored_batches(&mut self) {
        let end_of = |key| self.partitions.get(&key).map_or(0, |partition| partition.next_offset);
        self.producers.retain(|batch| batch.base_offset < end_of(batch.partition));
    }

    pub(crate) fn publish(&mut self, key: PartitionKey, end_offset: i64) {
        if let Some(partition) = self.partitions.get_mut(&key) {
            partition.readable_offset = partition.readable_offset.max(end_offset);
        }
    }

    pub(crate) fn snapshot(&self, last_table: u32) -> Snapshot {
        let last_sealed =
            self.end_segment().saturating_sub(1 + u64::from(self.open_segment().is_some()));
        let starts = self.partitions.iter().map(|(key, partition)| (*key, partition.start_offset));
        let ends = self
            .partitions
            .iter()
            .filter(|(_, partition)| partition.readable_offset > partition.start_offset);
        Snapshot {
            start_offsets: starts.filter(|(_, offset)| *offset > 0).collect(),
            batches: self.producers.batches(),
            end_offsets: ends.map(|(key, partition)| (*key, partition.readable_offset)).collect(),
            repairs: self.repairs.clone(),
            last_table: LanePosition { segment: last_sealed, position: last_table },
        }
    }
}

use bytes::{Buf, BufMut};
use linerate_wire::{Batch, Sequenced};

use super::checksum::{CRC_BYTES, append_crc, checked};
use super::repairs::Repairs;
use crate::catalog::Catalog;
use crate::disk::BLOCK_BYTES;
use crate::ids::{LanePosition, PartitionKey};

const MAGIC: &[u8; 4] = b"LRCP";

/// One of an idempotent producer's latest batches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct RememberedBatch {
    pub(crate) partition: PartitionKey,
    pub(crate) sequenced: Sequenced,
    pub(crate) records: u32,
    pub(crate) base_offset: i64,
}

impl RememberedBatch {
    pub(crate) fn of(batch: Batch<'_>, partition: PartitionKey, base_offset: i64) -> Option<Self> {
        Some(Self {
            partition,
            sequenced: batch.sequenced()?,
            records: batch.record_count(),
            base_offset,
        })
    }

    fn encode(&self, out: &mut Vec<u8>) {
        out.put_u32_le(self.partition.topic);
        out.put_u32_le(self.partition.index);
        out.put_i64_le(self.sequenced.producer_id);
        out.put_i16_le(self.sequenced.epoch);
        out.put_i32_le(self.sequenced.first_sequence);
        out.put_u32_le(self.records);
        out.put_i64_le(self.base_offset);
    }

    fn decode(bytes: &mut &[u8]) -> Result<Self, bytes::TryGetError> {
        Ok(Self {
            partition: PartitionKey {
                topic: bytes.try_get_u32_le()?,
                index: bytes.try_get_u32_le()?,
            },
            sequenced: Sequenced {
                producer_id: bytes.try_get_i64_le()?,
                epoch: bytes.try_get_i16_le()?,
                first_sequence: bytes.try_get_i32_le()?,
            },
            records: bytes.try_get_u32_le()?,
            base_offset: bytes.try_get_i64_le()?,
        })
    }
}

/// What a checkpoint keeps of a lane's partitions.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Snapshot {
    /// The oldest offset kept, for each partition where that is not 0.
    pub(crate) start_offsets: Vec<(PartitionKey, i64)>,
    /// As of the last append, which may not have been written yet.
    pub(crate) batches: Vec<RememberedBatch>,
    /// The high watermark of each partition that holds records.
    pub(crate) end_offsets: Vec<(PartitionKey, i64)>,
    pub(crate) repairs: Repairs,
    /// The newest span table, to which no later segment's header may point yet.
    pub(crate) last_table: LanePosition,
}

impl Snapshot {
    /// The ids of the topics that ever had records in the lane and had not been deleted.
    pub(crate) fn topics(&self) -> impl Iterator<Item = u32> {
        self.start_offsets.iter().chain(&self.end_offsets).map(|(key, _)| key.topic)
    }
}

/// The versions of the catalog and the offsets journal, so that an older copy of either is
/// detected. All fields are 0 in a checkpoint of an early build.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct SmallFiles {
    pub(crate) directory_id: u32,
    pub(crate) catalog_revision: u64,
    pub(crate) catalog_checksum: u32,
    pub(crate) journal_line: u64,
}

impl SmallFiles {
    pub(crate) fn with_catalog(self, catalog: &Catalog) -> Self {
        Self {
            directory_id: catalog.directory_id(),
            catalog_revision: catalog.revision(),
            catalog_checksum: catalog.checksum(),
            ..self
        }
    }
}

/// The state of a lane that cannot be rebuilt from its segments.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Checkpoint {
    /// Of a lane's slots, the valid one with the highest generation counts.
    pub(crate) generation: u64,
    pub(crate) epoch: u32,
    /// Tells whether the machine has restarted, which can undo writes that were not synced.
    pub(crate) boot: u64,
    /// Older segments have expired, whatever their files still hold.
    pub(crate) first_segment: u64,
    pub(crate) written: LanePosition,
    pub(crate) durable: LanePosition,
    pub(crate) snapshot: Snapshot,
    pub(crate) small_files: SmallFiles,
    /// It is from an orderly stop, so nothing was written after it.
    pub(crate) is_final: bool,
}

impl Checkpoint {
    /// Below this, an entry that fails its checks is damage and not an unfinished write.
    pub(crate) fn frontier(&self, boot: u64) -> LanePosition {
        if boot == self.boot { self.written } else { self.durable }
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut body = Vec::new();
        body.put_u64_le(self.generation);
        body.put_u32_le(self.epoch);
        body.put_u64_le(self.boot);
        body.put_u64_le(self.first_segment);
        for frontier in [self.written, self.durable] {
            body.put_u64_le(frontier.segment);
            body.put_u32_le(frontier.position);
        }
        encode_offsets(&self.snapshot.start_offsets, &mut body);
        body.put_u32_le(self.snapshot.batches.len() as u32);
        self.snapshot.batches.iter().for_each(|batch| batch.encode(&mut body));
        encode_offsets(&self.snapshot.end_offsets, &mut body);
        self.snapshot.repairs.encode(&mut body);
        body.put_u64_le(self.snapshot.last_table.segment);
        body.put_u32_le(self.snapshot.last_table.position);
        body.put_u32_le(self.small_files.directory_id);
        body.put_u64_le(self.small_files.catalog_revision);
        body.put_u32_le(self.small_files.catalog_checksum);
        body.put_u64_le(self.small_files.journal_line);
        body.put_u8(self.is_final.into());
        let mut bytes = [&MAGIC[..], &(body.len() as u32).to_le_bytes(), &body].concat();
        append_crc(&mut bytes);
        bytes.resize(bytes.len().next_multiple_of(BLOCK_BYTES), 0);
        bytes
    }

    /// Bytes after the known fields are left alone: later formats add sections there.
    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        let body_bytes = bytes.strip_prefix(MAGIC)?.try_get_u32_le().ok()? as usize;
        let body = &mut &checked(bytes.get(..8 + body_bytes + CRC_BYTES)?)?[8..];
        Self::decode_body(body).ok()
    }

    fn decode_body(body: &mut &[u8]) -> Result<Self, bytes::TryGetError> {
        let frontier = |body: &mut &[u8]| {
            Ok(LanePosition { segment: body.try_get_u64_le()?, position: body.try_get_u32_le()? })
        };
        let mut checkpoint = Self {
            generation: body.try_get_u64_le()?,
            epoch: body.try_get_u32_le()?,
            boot: body.try_get_u64_le()?,
            first_segment: body.try_get_u64_le()?,
            written: frontier(body)?,
            durable: frontier(body)?,
            snapshot: Snapshot {
                start_offsets: decode_offsets(body)?,
                batches: (0..body.try_get_u32_le()?)
                    .map(|_| RememberedBatch::decode(body))
                    .collect::<Result<_, _>>()?,
                ..Snapshot::default()
            },
            small_files: SmallFiles::default(),
            is_final: false,
        };
        // These sections are optional.
        if !body.is_empty() {
            checkpoint.snapshot.end_offsets = decode_offsets(body)?;
            checkpoint.snapshot.repairs = Repairs::decode(body)?;
            checkpoint.snapshot.last_table = frontier(body)?;
        }
        if !body.is_empty() {
            checkpoint.small_files = SmallFiles {
                directory_id: body.try_get_u32_le()?,
                catalog_revision: body.try_get_u64_le()?,
                catalog_checksum: body.try_get_u32_le()?,
                journal_line: body.try_get_u64_le()?,
            };
            checkpoint.is_final = body.try_get_u8()? != 0;
        }
        Ok(checkpoint)
    }
}

fn encode_offsets(offsets: &[(PartitionKey, i64)], out: &mut Vec<u8>) {
    out.put_u32_le(offsets.len() as u32);
    for (partition, offset) in offsets {
        out.put_u32_le(partition.topic);
        out.put_u32_le(partition.index);
        out.put_i64_le(*offset);
    }
}

fn decode_offsets(body: &mut &[u8]) -> Result<Vec<(PartitionKey, i64)>, bytes::TryGetError> {
    let count = body.try_get_u32_le()?;
    let one = |_| {
        let partition =
            PartitionKey { topic: body.try_get_u32_le()?, index: body.try_get_u32_le()? };
        Ok((partition, body.try_get_i64_le()?))
    };
    (0..count).map(one).collect()
}

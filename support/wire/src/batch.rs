//! Kafka's v2 record batch, read in place. Integers are big-endian.
//!
//! ```text
//!  0 base offset        i64
//!  8 length             i32   of all that follows
//! 12 leader epoch       i32
//! 16 magic              i8    2
//! 17 CRC-32C            u32   of all that follows
//! 21 attributes         i16   bits 0-2 codec, 4 transactional, 5 control
//! 23 last offset delta  i32
//! 27 base timestamp     i64
//! 35 max timestamp      i64
//! 43 producer id        i64
//! 51 producer epoch     i16
//! 53 base sequence      i32
//! 57 record count       i32
//! 61 records
//! ```

use crate::batch_error::BatchError;
use crate::compression::Compression;
use crate::expanded::Expanded;
use crate::record::{Record, Records};

pub(crate) const LENGTH_AT: usize = 8;
pub(crate) const LEADER_EPOCH_AT: usize = 12;
pub(crate) const MAGIC_AT: usize = 16;
pub(crate) const CRC_AT: usize = 17;
pub(crate) const ATTRIBUTES_AT: usize = 21;
pub(crate) const LAST_OFFSET_DELTA_AT: usize = 23;
pub(crate) const BASE_TIMESTAMP_AT: usize = 27;
pub(crate) const MAX_TIMESTAMP_AT: usize = 35;
pub(crate) const PRODUCER_ID_AT: usize = 43;
pub(crate) const PRODUCER_EPOCH_AT: usize = 51;
pub(crate) const BASE_SEQUENCE_AT: usize = 53;
pub(crate) const RECORD_COUNT_AT: usize = 57;
pub(crate) const HEADER_BYTES: usize = 61;
pub(crate) const MAGIC: u8 = 2;

/// The bytes at the start of a batch that its own CRC does not cover.
pub const BATCH_PREFIX_BYTES: usize = ATTRIBUTES_AT;

const CODEC_BITS: i16 = 0b111;
const LOG_APPEND_TIME_BIT: i16 = 1 << 3;
pub(crate) const TRANSACTIONAL_BIT: i16 = 1 << 4;
const CONTROL_BIT: i16 = 1 << 5;

/// Where an idempotent producer's batch lies in its sequence.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sequenced {
    pub producer_id: i64,
    pub epoch: i16,
    pub first_sequence: i32,
}

/// A whole batch of the right format. Nothing inside it has been checked.
#[derive(Debug, Clone, Copy)]
pub struct Batch<'a> {
    bytes: &'a [u8],
}

impl<'a> Batch<'a> {
    /// Takes the first batch off `bytes`, which stay as they are on an error.
    pub fn take(bytes: &mut &'a [u8]) -> Result<Self, BatchError> {
        let head = Self { bytes: bytes.get(..=MAGIC_AT).ok_or(BatchError::Truncated)? };
        match head.bytes[MAGIC_AT] {
            MAGIC => {}
            magic @ (0 | 1) => return Err(BatchError::OldFormat(magic)),
            _ => return Err(BatchError::Malformed),
        }
        let length = usize::try_from(i32::from_be_bytes(head.at(LENGTH_AT))).unwrap_or(0);
        let total = LEADER_EPOCH_AT + length;
        if total < HEADER_BYTES {
            return Err(BatchError::Malformed);
        }
        bytes.split_off(..total).map(|bytes| Self { bytes }).ok_or(BatchError::Truncated)
    }

    fn at<const N: usize>(&self, position: usize) -> [u8; N] {
        *self.bytes[position..].first_chunk().expect("the header is whole")
    }

    fn attributes(&self) -> i16 {
        i16::from_be_bytes(self.at(ATTRIBUTES_AT))
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    pub fn base_offset(&self) -> i64 {
        i64::from_be_bytes(self.at(0))
    }

    /// The offset after this batch. Compaction can leave a gap between the last record and this.
    pub fn next_offset(&self) -> i64 {
        let last_delta = i32::from_be_bytes(self.at(LAST_OFFSET_DELTA_AT));
        self.base_offset().saturating_add(i64::from(last_delta) + 1)
    }

    pub fn record_count(&self) -> u32 {
        u32::from_be_bytes(self.at(RECORD_COUNT_AT))
    }

    pub fn base_timestamp(&self) -> i64 {
        i64::from_be_bytes(self.at(BASE_TIMESTAMP_AT))
    }

    /// A record's timestamp. A broker that sets its own writes only the batch's highest.
    #[inline]
    pub(crate) fn timestamp_at(&self, delta: i64) -> i64 {
        match self.attributes() & LOG_APPEND_TIME_BIT {
            0 => self.base_timestamp().saturating_add(delta),
            _ => i64::from_be_bytes(self.at(MAX_TIMESTAMP_AT)),
        }
    }

    /// `None` unless its producer is idempotent.
    pub fn sequenced(&self) -> Option<Sequenced> {
        let producer_id = i64::from_be_bytes(self.at(PRODUCER_ID_AT));
        let epoch = i16::from_be_bytes(self.at(PRODUCER_EPOCH_AT));
        let first_sequence = i32::from_be_bytes(self.at(BASE_SEQUENCE_AT));
        (producer_id >= 0 && first_sequence >= 0).then_some(Sequenced {
            producer_id,
            epoch,
            first_sequence,
        })
    }

    /// The producer id, if the batch is part of a transaction or ends one.
    pub fn transaction(&self) -> Option<i64> {
        (self.attributes() & TRANSACTIONAL_BIT != 0)
            .then(|| i64::from_be_bytes(self.at(PRODUCER_ID_AT)))
    }

    /// A control batch marks the end of a transaction and holds no user's record.
    pub fn is_control(&self) -> bool {
        self.attributes() & CONTROL_BIT != 0
    }

    pub fn is_compressed(&self) -> bool {
        self.attributes() & CODEC_BITS != 0
    }

    /// `None` for a codec that Kafka does not have.
    pub fn compression(&self) -> Option<Compression> {
        Compression::ALL.get((self.attributes() & CODEC_BITS) as usize).copied()
    }

    pub fn crc_matches(&self) -> bool {
        crc_fast::crc32_iscsi(&self.bytes[ATTRIBUTES_AT..]) == u32::from_be_bytes(self.at(CRC_AT))
    }

    /// Visits the records, up to the first that is malformed.
    #[inline(always)]
    pub fn for_each_record(&self, mut visit: impl FnMut(Record<'_>)) -> Result<(), BatchError> {
        self.read_records(|records| {
            for record in records {
                visit(record);
            }
        })
    }

    /// Fails unless `read` takes as many records as the header gives, and they fill the batch.
    #[inline(always)]
    pub fn read_records(&self, read: impl FnOnce(&mut Records<'_>)) -> Result<(), BatchError> {
        let (mut rest, expanded);
        rest = &self.bytes[HEADER_BYTES..];
        let codec = Compression::ALL.get((self.attributes() & CODEC_BITS) as usize);
        if codec != Some(&Compression::None) {
            expanded = Expanded::of(*codec.ok_or(BatchError::UnknownCodec)?, rest)?;
            rest = expanded.bytes();
        }
        let mut records = Records { rest, left: self.record_count() };
        read(&mut records);
        if records.left == 0 && records.rest.is_empty() {
            Ok(())
        } else {
            Err(BatchError::Malformed)
        }
    }
}

/// A batch that is fit to store: its CRC holds and its records agree with its header.
#[derive(Debug, Clone, Copy)]
pub struct CheckedBatch<'a> {
    batch: Batch<'a>,
    max_timestamp: i64,
}

impl<'a> CheckedBatch<'a> {
    /// Checks `bytes`, which must be exactly one batch.
    pub fn new(mut bytes: &'a [u8]) -> Result<Self, BatchError> {
        let batch = Batch::take(&mut bytes)?;
        if !batch.crc_matches() {
            return Err(BatchError::Checksum);
        }
        if batch.attributes() & (TRANSACTIONAL_BIT | CONTROL_BIT) != 0 {
            return Err(BatchError::Transactional);
        }
        let mut count = 0;
        let mut consecutive = true;
        let mut max_delta = i64::MIN;
        batch.for_each_record(|record| {
            consecutive &= record.offset_delta == count;
            max_delta = max_delta.max(record.timestamp_delta);
            count += 1;
        })?;
        let last_delta = i64::from(i32::from_be_bytes(batch.at(LAST_OFFSET_DELTA_AT)));
        if !bytes.is_empty() || count == 0 || !consecutive || last_delta != count - 1 {
            return Err(BatchError::Malformed);
        }
        // Taken from the records, because some clients leave the header's field unset.
        let max_timestamp = batch.base_timestamp().saturating_add(max_delta);
        Ok(Self { batch, max_timestamp })
    }

    pub fn batch(&self) -> Batch<'a> {
        self.batch
    }

    pub fn max_timestamp(&self) -> i64 {
        self.max_timestamp
    }

    /// The batch as it is stored: a prefix with its offset and a leader epoch of 0, and the rest.
    pub fn placed_at(&self, base_offset: i64) -> ([u8; BATCH_PREFIX_BYTES], &'a [u8]) {
        let mut prefix: [u8; BATCH_PREFIX_BYTES] = self.batch.at(0);
        prefix[..LENGTH_AT].copy_from_slice(&base_offset.to_be_bytes());
        prefix[LEADER_EPOCH_AT..MAGIC_AT].fill(0);
        (prefix, &self.batch.bytes[BATCH_PREFIX_BYTES..])
    }
}

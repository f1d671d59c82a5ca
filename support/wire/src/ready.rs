//! Records that are encoded and compressed once, and then sent in many batches. Only a batch's
//! header and its stamp are made each time.

use crc_fast::crc32_iscsi as crc;

use crate::batch_stamp::{BatchStamp, put_marked};
use crate::compression::Compression;
use crate::compressor::{Compressor, OpenFrame};
use crate::crc_shift::CrcShift;

/// All of a batch's records but the value of their stamp.
pub struct ReadyRecords {
    /// As they are sent.
    pub(crate) bytes: Box<[u8]>,
    frame: OpenFrame,
    pub(crate) count: u32,
    stamp_bytes: u32,
    payload_bytes: u32,
    uncompressed_bytes: u32,
    digest: u32,
    /// What `bytes` contribute to the batch's CRC.
    crc_part: u32,
    /// Over `bytes` and the tail.
    header_shift: CrcShift,
}

impl ReadyRecords {
    pub(crate) fn new<'v>(
        values: impl Iterator<Item = &'v [u8]>,
        stamp: &BatchStamp<'_>,
        codec: Compression,
        compressor: &mut Compressor,
        [records, scratch]: [&mut Vec<u8>; 2],
    ) -> Self {
        let stamp_bytes = stamp.encoded_bytes();
        let mut payload_bytes = 0;
        records.clear();
        for (index, value) in (0..stamp.records).zip(values) {
            let is_last = index + 1 == stamp.records;
            put_marked(records, index, value, if is_last { stamp_bytes } else { 0 });
            payload_bytes += value.len();
        }
        scratch.clear();
        let frame = compressor.begin(codec, records, stamp_bytes, scratch);
        let frame = frame.expect("a Vec takes any write");
        let bytes = Box::<[u8]>::from(&scratch[..]);
        // Every tail has the same length.
        frame.close(&vec![0; stamp_bytes], scratch);
        Self {
            frame,
            count: stamp.records,
            stamp_bytes: stamp_bytes as u32,
            payload_bytes: payload_bytes as u32,
            uncompressed_bytes: (records.len() + stamp_bytes) as u32,
            digest: crc(records),
            crc_part: CrcShift::by(scratch.len() - bytes.len()).of(crc(&bytes)),
            header_shift: CrcShift::by(scratch.len()),
            bytes,
        }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline]
    pub fn payload_bytes(&self) -> usize {
        self.payload_bytes as usize
    }

    /// With the stamp.
    #[inline]
    pub fn uncompressed_bytes(&self) -> usize {
        self.uncompressed_bytes as usize
    }

    pub fn memory_bytes(&self) -> usize {
        size_of::<Self>() + self.bytes.len()
    }

    /// Makes `tail` what follows `bytes` in a batch with this stamp.
    pub(crate) fn close(&self, stamp: &BatchStamp<'_>, scratch: &mut Vec<u8>, tail: &mut Vec<u8>) {
        scratch.clear();
        stamp.encode(self.digest, scratch);
        let made_for = (self.count, self.stamp_bytes as usize);
        assert_eq!((stamp.records, scratch.len()), made_for, "the records were made for its kind");
        tail.clear();
        self.frame.close(scratch, tail);
    }

    /// The CRC of a batch, from the part of its header that this covers.
    pub(crate) fn crc_between(&self, header: &[u8], tail: &[u8]) -> u32 {
        self.header_shift.of(crc(header)) ^ self.crc_part ^ crc(tail)
    }
}

//! The size of a batch as an ordinary producer writes it, with no stamp.

use crate::batch::HEADER_BYTES;
use crate::compression::{Compression, Compressor};
use crate::varint::{put_signed, signed_bytes};

/// Keeps its buffers and the codecs' tables from one batch to the next.
#[derive(Default)]
pub struct UnstampedSizer {
    compressor: Compressor,
    records: Vec<u8>,
    compressed: Vec<u8>,
}

impl UnstampedSizer {
    /// See [`BatchBuilder::at_level`](crate::BatchBuilder::at_level).
    pub fn at_level(level: Option<i32>) -> Self {
        Self { compressor: Compressor::at_level(level), ..Self::default() }
    }

    /// The bytes of one batch of these keys and values. They have one timestamp, and no headers.
    pub fn batch_bytes<'a>(
        &mut self,
        codec: Compression,
        records: impl Iterator<Item = (Option<&'a [u8]>, &'a [u8])>,
    ) -> usize {
        let out = &mut self.records;
        out.clear();
        for (offset_delta, (key, value)) in (0..).zip(records) {
            let (key_length, key) = key.map_or((-1, &[][..]), |key| (key.len() as i64, key));
            let varints = [offset_delta, key_length, value.len() as i64].map(signed_bytes);
            // The attributes, the time delta and the number of headers are one zero byte each.
            let body_bytes = 3 + varints.iter().sum::<usize>() + key.len() + value.len();
            for number in [body_bytes as i64, 0, 0, offset_delta, key_length] {
                put_signed(number, &mut |byte| out.push(byte));
            }
            out.extend_from_slice(key);
            put_signed(value.len() as i64, &mut |byte| out.push(byte));
            out.extend_from_slice(value);
            out.push(0);
        }
        self.compressed.clear();
        self.compressor.compress(codec, out, &mut self.compressed).expect("a Vec takes any write");
        HEADER_BYTES + self.compressed.len()
    }
}

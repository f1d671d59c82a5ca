//! Numbers packed into one string. In indented JSON, each would take a line of its own.

use base64::prelude::{BASE64_STANDARD, Engine};
use prost::encoding::{decode_varint, encode_varint};

#[derive(Default)]
pub(super) struct Packer(Vec<u8>);

impl Packer {
    /// A small one takes few bytes.
    pub(super) fn number(&mut self, number: u64) {
        encode_varint(number, &mut self.0);
    }

    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    pub(super) fn finish(self) -> String {
        BASE64_STANDARD.encode(self.0)
    }
}

/// Each method returns `None` if the text is not what a [`Packer`] has made.
pub(super) struct Unpacker {
    bytes: Vec<u8>,
    taken: usize,
}

impl Unpacker {
    pub(super) fn new(text: &str) -> Option<Self> {
        Some(Self { bytes: BASE64_STANDARD.decode(text).ok()?, taken: 0 })
    }

    pub(super) fn number(&mut self) -> Option<u64> {
        let mut rest = &self.bytes[self.taken..];
        let number = decode_varint(&mut rest).ok()?;
        self.taken = self.bytes.len() - rest.len();
        Some(number)
    }

    pub(super) fn bytes<const N: usize>(&mut self) -> Option<[u8; N]> {
        let bytes = *self.bytes[self.taken..].first_chunk()?;
        self.taken += N;
        Some(bytes)
    }
}

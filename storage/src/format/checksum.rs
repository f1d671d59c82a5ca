//! CRC-32C, as every stored structure uses it.

pub(super) use crc_fast::crc32_iscsi as crc;

pub(super) const CRC_BYTES: usize = 4;

pub(super) fn append_crc(bytes: &mut Vec<u8>) {
    bytes.extend(crc(bytes).to_le_bytes());
}

/// The bytes before a trailing checksum, if it matches.
pub(super) fn checked(bytes: &[u8]) -> Option<&[u8]> {
    let (contents, stored) = bytes.split_last_chunk::<CRC_BYTES>()?;
    (crc(contents) == u32::from_le_bytes(*stored)).then_some(contents)
}

//! Writes one record of any shape.

use crate::varint::{put_signed, signed_bytes};

/// Appends a record whose timestamp is that of its batch.
#[inline]
pub(crate) fn put_record(
    out: &mut Vec<u8>,
    offset_delta: u32,
    key: Option<&[u8]>,
    value: &[u8],
    headers: &[(&[u8], &[u8])],
) {
    let with_length = |bytes: &[u8]| signed_bytes(bytes.len() as i64) + bytes.len();
    let header_bytes: usize =
        headers.iter().map(|(name, text)| with_length(name) + with_length(text)).sum();
    // The attributes and the time delta are one byte each.
    let body_bytes = 2
        + signed_bytes(offset_delta.into())
        + key.map_or(1, with_length)
        + with_length(value)
        + signed_bytes(headers.len() as i64)
        + header_bytes;
    let mut put = |number: i64, bytes: &[u8]| {
        put_signed(number, &mut |byte| out.push(byte));
        out.extend_from_slice(bytes);
    };
    put(body_bytes as i64, &[0, 0]);
    put(offset_delta.into(), &[]);
    put(key.map_or(-1, |key| key.len() as i64), key.unwrap_or_default());
    put(value.len() as i64, value);
    put(headers.len() as i64, &[]);
    for (name, text) in headers {
        put(name.len() as i64, name);
        put(text.len() as i64, text);
    }
}

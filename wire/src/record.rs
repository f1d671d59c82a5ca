//! One record of a batch. Every length and delta is a signed varint, and a length of -1 is null.
//!
//! ```text
//! length, attributes (one byte), timestamp delta, offset delta,
//! key length, key, value length, value,
//! header count, and for each header: key length, key, value length, value
//! ```

use crate::stamp;
use crate::varint::{INT, LONG, take_signed};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Record<'a> {
    pub offset_delta: i64,
    pub timestamp_delta: i64,
    /// Empty for a null value.
    pub value: &'a [u8],
    /// The value of the stamp's header, for [`crate::Stamp::decode`].
    pub stamp: Option<&'a [u8]>,
}

impl<'a> Record<'a> {
    #[inline(always)]
    pub(crate) fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let mut body = take_bytes(bytes)?;
        let _attributes = body.split_off_first()?;
        let timestamp_delta = take_signed::<LONG>(&mut body)?;
        let offset_delta = take_signed::<INT>(&mut body)?;
        let _key = take_bytes(&mut body)?;
        let value = take_bytes(&mut body)?;
        // The stamp is the measurement's own overhead, so it should cost as little as it can.
        if let Some(stamp) =
            body.strip_prefix(&stamp::LEAD).filter(|rest| rest.len() == stamp::VALUE_BYTES)
        {
            return Some(Self { offset_delta, timestamp_delta, value, stamp: Some(stamp) });
        }
        let mut stamp = None;
        for _ in 0..u32::try_from(take_signed::<INT>(&mut body)?).ok()? {
            let key_bytes = usize::try_from(take_signed::<INT>(&mut body)?).ok()?;
            let (key, value) = (body.split_off(..key_bytes)?, take_bytes(&mut body)?);
            if key == stamp::HEADER_KEY {
                stamp = Some(value);
            }
        }
        body.is_empty().then_some(Self { offset_delta, timestamp_delta, value, stamp })
    }
}

#[inline(always)]
fn take_bytes<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    match take_signed::<INT>(bytes)? {
        -1 => Some(&[]),
        length => bytes.split_off(..usize::try_from(length).ok()?),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_s_key_may_be_empty_but_not_null() {
        let with_key_length = |zigzag| [16, 0, 0, 0, 1, 1, 2, zigzag, 1];
        assert!(Record::take(&mut &with_key_length(0)[..]).is_some());
        assert!(Record::take(&mut &with_key_length(1)[..]).is_none());
    }
}

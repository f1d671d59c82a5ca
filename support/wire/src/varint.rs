//! Base-128 integers, low group first. Signed ones are zigzag-mapped.

// The most bytes that each width may take. Java's reader refuses more.
pub(crate) const INT: usize = 5;
pub(crate) const LONG: usize = 10;

#[inline(always)]
pub(crate) fn take_unsigned<const BYTES_MAX: usize>(bytes: &mut &[u8]) -> Option<u64> {
    // One and two bytes cover nearly every length and delta in a record.
    match **bytes {
        [low, ref rest @ ..] if low < 0x80 => {
            *bytes = rest;
            Some(u64::from(low))
        }
        [low, high, ref rest @ ..] if high < 0x80 => {
            *bytes = rest;
            Some(u64::from(low & 0x7f) | u64::from(high) << 7)
        }
        _ => {
            let (value, length) = read_long(bytes).filter(|(_, length)| *length <= BYTES_MAX)?;
            *bytes = &bytes[length..];
            Some(value)
        }
    }
}

fn read_long(bytes: &[u8]) -> Option<(u64, usize)> {
    let mut value = 0;
    for (index, byte) in bytes.iter().take(LONG).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if *byte < 0x80 {
            return Some((value, index + 1));
        }
    }
    None
}

#[inline(always)]
pub(crate) fn take_signed<const BYTES_MAX: usize>(bytes: &mut &[u8]) -> Option<i64> {
    take_unsigned::<BYTES_MAX>(bytes).map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
}

/// A number of one or two bytes at `at`, which moves past it. It is not yet zigzag-decoded.
#[inline(always)]
pub(crate) fn take_short<const N: usize>(bytes: &[u8; N], at: &mut usize) -> Option<usize> {
    let low = usize::from(bytes[*at]);
    let high = usize::from(bytes[*at + 1]);
    if low < 0x80 {
        *at += 1;
        return Some(low);
    }
    *at += 2;
    (high < 0x80).then_some(low & 0x7f | high << 7)
}

// As signed varints, numbers from 0 up to these take that many bytes.
pub(crate) const ONE_BYTE_END: usize = 1 << 6;
pub(crate) const TWO_BYTES_END: usize = 1 << 13;

/// A number that takes two bytes as a signed varint, with the first of them lowest.
#[inline(always)]
pub(crate) fn two_bytes(value: usize) -> u64 {
    ((value << 1) & 0x7f | 0x80 | (value >> 6) << 8) as u64
}

/// Gives `put` each byte in turn.
#[inline(always)]
pub(crate) fn put_unsigned(mut value: u64, mut put: impl FnMut(u8)) {
    while value >= 0x80 {
        put(value as u8 | 0x80);
        value >>= 7;
    }
    put(value as u8);
}

#[inline(always)]
pub(crate) fn put_signed(value: i64, put: impl FnMut(u8)) {
    put_unsigned(zigzag(value), put);
}

#[inline(always)]
pub(crate) fn signed_bytes(value: i64) -> usize {
    match zigzag(value) {
        ..0x80 => 1,
        0x80..0x4000 => 2,
        large => large.ilog2() as usize / 7 + 1,
    }
}

#[inline(always)]
fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_round_trips() {
        let edges = (0..63).flat_map(|bit| [1i64 << bit, (1 << bit) - 1, -(1 << bit)]);
        for value in edges.chain([i64::MIN, i64::MAX]) {
            let mut encoded = Vec::new();
            put_signed(value, |byte| encoded.push(byte));
            assert_eq!(encoded.len(), signed_bytes(value), "{value}");
            let mut rest = &encoded[..];
            assert_eq!(take_signed::<LONG>(&mut rest), Some(value));
            assert!(rest.is_empty());
        }
    }

    #[test]
    fn an_unfinished_or_overlong_number_is_refused() {
        assert_eq!(take_unsigned::<LONG>(&mut &[0x80, 0x80][..]), None);
        assert_eq!(take_unsigned::<LONG>(&mut &[0x80; 11][..]), None);
        assert_eq!(take_unsigned::<INT>(&mut &[0x80, 0x80, 0x80, 0x80, 0x80, 0][..]), None);
    }
}

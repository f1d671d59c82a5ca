//! The escapes that Apache and nginx write in their logs.

use std::borrow::Cow;

/// Apache writes `\"`, `\\`, `\n` and the like, and both write bytes like `\xC3`. Bytes that make no
/// printable UTF-8 stay as they were written, since their encoding is not known.
#[inline]
pub(super) fn unescape(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.into();
    }
    let is_text = |text: &String| !text.contains(|c: char| c.is_control() && !c.is_whitespace());
    let decoded = String::from_utf8(decode(text, true)).ok().filter(is_text);
    decoded.unwrap_or_else(|| String::from_utf8_lossy(&decode(text, false)).into_owned()).into()
}

fn decode(text: &str, takes_any_byte: bool) -> Vec<u8> {
    let mut rest = text.as_bytes();
    let mut bytes = Vec::new();
    while let Some(first) = rest.first() {
        let hex = |digits: &[u8]| {
            char::from(digits[0])
                .to_digit(16)
                .zip(char::from(digits[1]).to_digit(16))
                .map(|(high, low)| (16 * high + low) as u8)
        };
        let escape = match rest {
            [b'\\', quoted @ (b'"' | b'\\'), ..] => Some((*quoted, 2)),
            [b'\\', b'x', digits @ ..] if digits.len() >= 2 => hex(digits).map(|byte| (byte, 4)),
            [b'\\', letter, ..] => b"btnvr"
                .iter()
                .position(|known| known == letter)
                .map(|at| (b"\x08\t\n\x0b\r"[at], 2)),
            _ => None,
        };
        let (byte, length) = escape
            .filter(|(byte, _)| takes_any_byte || matches!(byte, b'"' | b'\\'))
            .unwrap_or((*first, 1));
        bytes.push(byte);
        rest = &rest[length..];
    }
    bytes
}

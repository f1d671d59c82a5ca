//! Records with bytes that are not UTF-8.

use std::borrow::Cow;
use std::io::Write;

/// Whether all such bytes are the starts of characters that were cut off. A single byte from E0 up
/// is also a small letter in Latin-1, so it counts only beside characters that are whole.
pub(super) fn are_cut_characters(record: &[u8]) -> bool {
    let has_whole = record.utf8_chunks().any(|chunk| !chunk.valid().is_ascii());
    let mut at = 0;
    record.utf8_chunks().all(|chunk| {
        at += chunk.valid().len() + chunk.invalid().len();
        let is_at_end =
            record.get(at).is_none_or(|next| next.is_ascii() && !next.is_ascii_alphanumeric());
        match chunk.invalid() {
            [] => true,
            [0xe0..=0xf4] => has_whole && is_at_end,
            [0xc2..=0xdf] | [_, _, ..] => is_at_end,
            [_] => false,
        }
    })
}

/// The record with each such byte written like `\xE9`, so that it is text and loses nothing.
pub(super) fn escape(record: &[u8], is_json: bool, into: &mut Vec<u8>) {
    for chunk in record.utf8_chunks() {
        into.extend_from_slice(chunk.valid().as_bytes());
        let backslash = if is_json { r"\\" } else { r"\" };
        chunk.invalid().iter().for_each(|byte| {
            write!(into, "{backslash}x{byte:02X}").expect("a Vec takes any write")
        });
    }
}

/// A key or a header as text, with the same escapes.
#[inline]
pub(crate) fn as_text(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map(Cow::from).unwrap_or_else(|_| {
        let mut escaped = Vec::new();
        escape(bytes, false, &mut escaped);
        String::from_utf8(escaped).expect("all else is escaped").into()
    })
}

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

/// A key or a header as text, with the same escapes. The backslash of its own `\x` is escaped too,
/// so that two keys never have the same text. So is NUL, which binary keys have and PostgreSQL refuses.
#[inline]
pub(crate) fn as_text(bytes: &[u8]) -> Cow<'_, str> {
    if let Some(text) =
        str::from_utf8(bytes).ok().filter(|text| !text.contains(r"\x") && !text.contains('\0'))
    {
        return text.into();
    }
    let chunks = bytes.utf8_chunks().flat_map(|chunk| {
        let odd = chunk.invalid().iter().map(|byte| format!(r"\x{byte:02X}"));
        [chunk.valid().replace(r"\x", r"\x5Cx").replace('\0', r"\x00")].into_iter().chain(odd)
    });
    String::from_iter(chunks).into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_byte_and_its_escape_are_different_keys() {
        assert_eq!(
            [&b"a\xe9"[..], br"a\xE9", br"a\b", b"\0"].map(super::as_text),
            [r"a\xE9", r"a\x5CxE9", r"a\b", r"\x00"]
        );
    }
}

//! Recognises a file that is one JSON document, to refuse it before every line is rejected.

use serde::de::IgnoredAny;
use serde_json::Deserializer;

/// If a file that starts with `head` is not one object a line, returns a description of its layout
/// and the `jq` filter that converts it. A file whose first line is merely malformed gives `None`.
pub(crate) fn detect_single_document(
    head: &[u8],
    is_whole: bool,
) -> Option<(&'static str, &'static str)> {
    let head = head.trim_ascii_start();
    let mut documents = Deserializer::from_slice(head).into_iter::<IgnoredAny>();
    let (first, rest) = match documents.next()? {
        Ok(_) => head.split_at(documents.byte_offset()),
        Err(error) if error.is_eof() && !is_whole => (head, &[][..]),
        // A bracket alone on the first line starts an array, even if the rest is invalid.
        Err(_) if head.starts_with(b"[\n") || head.starts_with(b"[\r") => (head, &[][..]),
        Err(_) => return None,
    };
    let has_lines = first.iter().any(|byte| matches!(byte, b'\n' | b'\r'));
    match first[0] {
        b'[' if has_lines => Some(("a pretty-printed JSON array", ".[]")),
        b'[' if rest.trim_ascii().is_empty() => Some(("one JSON array", ".[]")),
        b'{' if has_lines => Some(("pretty-printed JSON", ".")),
        _ => None,
    }
}

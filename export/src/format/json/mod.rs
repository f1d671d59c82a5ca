//! One JSON object. Of two equal keys the first counts.

mod scan;

use scan::Scan;
use serde::de::IgnoredAny;
use serde_json::Deserializer;

use super::Values;
use crate::counters::{Reason, Rejection};
use crate::path::{FieldPath, Step};

const DEPTH_MAX: usize = 512;

/// The paths that lead through one value or end at it.
#[derive(Default)]
pub(super) struct Branch {
    ending: Vec<usize>,
    below: Vec<(Step, Branch)>,
}

impl Branch {
    pub(super) fn of(paths: &[&FieldPath]) -> Self {
        assert!(paths.len() < u128::BITS as usize, "each key of an object has a bit");
        let mut root = Self::default();
        for (field, FieldPath(steps)) in paths.iter().enumerate() {
            let end = steps.iter().fold(&mut root, |branch, step| {
                let at = branch.below.iter().position(|(known, _)| known == step);
                let at = at.unwrap_or_else(|| {
                    branch.below.push((step.clone(), Self::default()));
                    branch.below.len() - 1
                });
                &mut branch.below[at].1
            });
            end.ending.push(field);
        }
        root
    }

    #[inline]
    pub(super) fn read(&self, text: &str, values: &mut Values) -> Result<(), Rejection> {
        let mut scan = Scan::new(text, values);
        if !text.starts_with('{') {
            Err(Reason::Malformed.because("it is not a JSON object"))
        } else if scan.document(self) {
            Ok(())
        } else if scan.is_too_deep() {
            Err(Reason::TooDeep.because(format!("it has more than {DEPTH_MAX} levels")))
        } else {
            Err(Reason::Malformed.because(fault_in(text)))
        }
    }
}

#[cold]
fn fault_in(text: &str) -> String {
    match serde_json::from_str::<IgnoredAny>(text) {
        Err(error) => error.to_string().replace(" at line 1 column ", " at column "),
        Ok(_) => "a wanted value has half of a surrogate pair".to_owned(),
    }
}

/// If a file that starts with `head` is one document and not one object a line: what it is, and
/// the `jq` filter that converts it. A first line that is merely bad is neither.
pub(crate) fn misshapen(head: &[u8], is_whole: bool) -> Option<(&'static str, &'static str)> {
    let head = head.trim_ascii_start();
    let mut documents = Deserializer::from_slice(head).into_iter::<IgnoredAny>();
    let (first, rest) = match documents.next()? {
        Ok(_) => head.split_at(documents.byte_offset()),
        Err(error) if error.is_eof() && !is_whole => (head, &[][..]),
        // It may be cut off or have a fault, and is still no list of lines.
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

#[cfg(test)]
mod tests;

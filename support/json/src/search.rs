//! Takes a few fields out of a JSON document, and reads no further than the last of them.
//!
//! On a valid document it finds what a full parser finds. If a key repeats, the first one counts.
//! It does not validate the parts that it skips or never reaches.

use std::borrow::Cow;

use wide::u8x32;

use crate::path::JsonPath;
use crate::tree::{PathSet, PathTree};

/// A JSON value as it is written in its document.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Raw<'a> {
    pub bytes: &'a [u8],
    has_escapes: bool,
}

impl<'a> Raw<'a> {
    /// A string's contents, or any other value as it is written. `None` if an escape is not valid.
    #[inline(always)]
    pub fn text(self) -> Option<Cow<'a, [u8]>> {
        match self.bytes {
            _ if self.has_escapes => unescape(self.bytes).map(Cow::Owned),
            [b'"', plain @ .., b'"'] | plain => Some(Cow::Borrowed(plain)),
        }
    }
}

#[cold]
fn unescape(string: &[u8]) -> Option<Vec<u8>> {
    serde_json::from_slice(string).ok().map(String::into_bytes)
}

/// The paths that reach one value. Bit `n` stands for path `n`.
#[derive(Default)]
struct PathBits {
    passing: u64,
    ending: u64,
}

impl PathBits {
    #[inline(always)]
    fn all(&self) -> u64 {
        self.passing | self.ending
    }
}

impl PathSet for PathBits {
    fn add_ending(&mut self, number: usize) {
        self.ending |= 1 << number;
    }

    fn add_passing(&mut self, number: usize) {
        self.passing |= 1 << number;
    }
}

type Node = PathTree<PathBits>;

/// Finds a fixed set of paths in one document after another.
pub struct FieldSearch {
    root: Node,
}

impl FieldSearch {
    pub const COUNT_MAX: usize = u64::BITS as usize;

    pub fn new(paths: &[JsonPath]) -> Self {
        assert!(paths.len() <= Self::COUNT_MAX, "each path has a bit");
        Self { root: Node::new(paths) }
    }

    /// Calls `found` with the index and the value of each path that the document has. Returns
    /// `None` if the part that had to be read is not JSON.
    #[inline]
    pub fn extract<'a>(
        &self,
        document: &'a [u8],
        mut found: impl FnMut(usize, Raw<'a>),
    ) -> Option<()> {
        let root = &self.root;
        let mut wanted = self.root.paths.passing;
        match token(document, 0)? {
            (at, b'{') => search_object(document, at, root, &mut wanted, &mut found).map(drop),
            (at, b'[') if !root.elements.is_empty() => {
                search_array(document, at, root, &mut wanted, &mut found).map(drop)
            }
            // No path can match. This is rare, so serde_json may decide whether it is JSON.
            _ => serde_json::from_slice::<serde::de::IgnoredAny>(document).ok().map(drop),
        }
    }
}

/// The node for the member with this key, if any path leads there.
#[inline(always)]
fn member<'a>(node: &'a Node, key: Raw<'_>) -> Option<&'a Node> {
    let text = key.text()?;
    node.members.iter().find(|(name, _)| is_same(name.as_bytes(), &text)).map(|(_, child)| child)
}

/// Most keys have 4 to 16 bytes, so two overlapping words compare them without calling `memcmp`.
#[inline(always)]
pub(crate) fn is_same(one: &[u8], other: &[u8]) -> bool {
    fn ends<const N: usize>(bytes: &[u8]) -> (Option<&[u8; N]>, Option<&[u8; N]>) {
        (bytes.first_chunk(), bytes.last_chunk())
    }
    match one.len() {
        length if length != other.len() => false,
        4..8 => ends::<4>(one) == ends(other),
        8..=16 => ends::<8>(one) == ends(other),
        _ => one == other,
    }
}

/// Searches the object that opens at `at`, and returns the position after it. It returns early once
/// `wanted`, the set of paths still to be found, is empty.
fn search_object<'a>(
    document: &'a [u8],
    mut at: usize,
    node: &Node,
    wanted: &mut u64,
    found: &mut impl FnMut(usize, Raw<'a>),
) -> Option<usize> {
    loop {
        let key_at = match token(document, at + 1)? {
            (key_at, b'"') => key_at,
            (end, last) => return (last == b'}').then_some(end + 1),
        };
        let key = string(document, key_at)?;
        let (colon_at, _) =
            token(document, key_at + key.bytes.len()).filter(|(_, byte)| *byte == b':')?;
        let (value_at, first) = token(document, colon_at + 1)?;
        let child = member(node, key).filter(|child| child.paths.all() & *wanted != 0);
        at = visit::<b'}'>(document, value_at, first, child, wanted, found)?;
        if *wanted == 0 {
            return Some(at);
        }
        at = match token(document, at)? {
            (comma_at, b',') => comma_at,
            (end, last) => return (last == b'}').then_some(end + 1),
        };
    }
}

/// Like [`search_object`], for an array. It is not inlined, to keep the loop over keys small.
#[inline(never)]
fn search_array<'a>(
    document: &'a [u8],
    mut at: usize,
    node: &Node,
    wanted: &mut u64,
    found: &mut impl FnMut(usize, Raw<'a>),
) -> Option<usize> {
    let mut index = 0;
    loop {
        let (value_at, first) = token(document, at + 1)?;
        if first == b']' {
            return Some(value_at + 1);
        }
        at = visit::<b']'>(document, value_at, first, node.element(index), wanted, found)?;
        if *wanted == 0 {
            return Some(at);
        }
        at = match token(document, at)? {
            (comma_at, b',') => comma_at,
            (end, last) => return (last == b']').then_some(end + 1),
        };
        index += 1;
    }
}

/// Reports the paths that end at the value at `at` or inside it, and takes them out of `wanted`.
/// Returns the position after the value, which is meaningful only while something is still wanted.
/// `first` is the value's first byte, and `CLOSING` the bracket that ends its container.
#[inline(always)]
fn visit<'a, const CLOSING: u8>(
    document: &'a [u8],
    at: usize,
    first: u8,
    node: Option<&Node>,
    wanted: &mut u64,
    found: &mut impl FnMut(usize, Raw<'a>),
) -> Option<usize> {
    let end = match node {
        Some(node) if first == b'{' && node.paths.ending == 0 => {
            search_object(document, at, node, wanted, found)?
        }
        Some(node) if node.paths.ending == 0 && first == b'[' && !node.elements.is_empty() => {
            search_array(document, at, node, wanted, found)?
        }
        _ => {
            let raw = value::<CLOSING>(document, at, first)?;
            let mut ending = node.map_or(0, |node| node.paths.ending);
            while ending != 0 {
                found(ending.trailing_zeros() as usize, raw);
                ending &= ending - 1;
            }
            if let Some(node) = node.filter(|node| node.paths.passing != 0) {
                if first == b'{' {
                    search_object(document, at, node, wanted, found)?;
                } else if first == b'[' && !node.elements.is_empty() {
                    search_array(document, at, node, wanted, found)?;
                }
            }
            at + raw.bytes.len()
        }
    };
    *wanted &= !node.map_or(0, |node| node.paths.all());
    Some(end)
}

/// The first byte from `at` on that is not white space, and where it is.
#[inline(always)]
fn token(document: &[u8], mut at: usize) -> Option<(usize, u8)> {
    while *document.get(at)? <= b' ' {
        at += 1;
    }
    Some((at, document[at]))
}

#[inline(always)]
fn value<const CLOSING: u8>(document: &[u8], at: usize, first: u8) -> Option<Raw<'_>> {
    let length = match first {
        b'"' => return string(document, at),
        b'{' | b'[' => nested_end(document, at)? - at,
        _ => document[at..]
            .iter()
            .position(|byte| matches!(byte, b',' | ..=b' ') || *byte == CLOSING)
            .filter(|length| *length > 0)?,
    };
    Some(Raw { bytes: &document[at..at + length], has_escapes: false })
}

/// The position after the object or array at `at`. It counts brackets instead of recursing, so deep
/// nesting cannot overflow the stack.
#[inline(never)]
fn nested_end(document: &[u8], mut at: usize) -> Option<usize> {
    let mut depth = 0usize;
    loop {
        match document.get(at)? {
            b'"' => at += string(document, at)?.bytes.len() - 1,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
        if depth == 0 {
            return Some(at);
        }
    }
}

/// The string whose opening quote is at `at`. Nearly all are short and plain, and one look at 32
/// bytes finds their end. A call to `memchr` would cost more than its search.
#[inline(always)]
fn string(document: &[u8], at: usize) -> Option<Raw<'_>> {
    if let Some(window) = document[at..].first_chunk::<33>() {
        let bytes = u8x32::from(*window.last_chunk::<32>()?);
        let stops =
            (bytes.simd_eq(u8x32::splat(b'"')) | bytes.simd_eq(u8x32::splat(b'\\'))).to_bitmask();
        if let Some(bytes @ [.., b'"']) = window.get(..stops.trailing_zeros() as usize + 2) {
            return Some(Raw { bytes, has_escapes: false });
        }
    }
    any_string(&document[at..])
}

#[inline(never)]
fn any_string(rest: &[u8]) -> Option<Raw<'_>> {
    let mut at = 1;
    let mut has_escapes = false;
    loop {
        at += memchr::memchr2(b'"', b'\\', rest.get(at..)?)?;
        if rest[at] == b'"' {
            return Some(Raw { bytes: &rest[..=at], has_escapes });
        }
        at += 2;
        has_escapes = true;
    }
}

#[cfg(test)]
mod tests;

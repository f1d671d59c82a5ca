//! Takes a few fields out of a JSON document, and reads no further than the last of them.
//!
//! On a valid document it finds what a full parser finds, and of two equal keys the first. It does
//! not validate: what it skips, or never reaches, may be anything.

use std::borrow::Cow;
use std::str::FromStr;

use wide::u8x32;

/// Like `$.Properties.StackId`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FieldPath(pub(crate) Vec<String>);

impl FromStr for FieldPath {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let keys =
            Vec::from_iter(text.trim().trim_start_matches("$.").split('.').map(str::to_owned));
        let is_plain = |key: &String| !key.is_empty() && !key.contains(['[', '*', '"', '\\']);
        (keys.len() <= 64 && keys.iter().all(is_plain)).then_some(Self(keys)).ok_or(
            "a field is up to 64 keys with dots between them; write it like $.Properties.StackId",
        )
    }
}

/// A JSON value as it stands in its document.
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

/// A key, and the paths that lead through it or end at it, each as a bit.
#[derive(Default)]
struct Branch {
    key: String,
    through: u64,
    ending: u64,
    below: Vec<Branch>,
}

pub struct Fields {
    root: Branch,
}

impl Fields {
    pub const COUNT_MAX: usize = u64::BITS as usize;

    pub fn new(paths: &[FieldPath]) -> Self {
        assert!(paths.len() <= Self::COUNT_MAX, "each path has a bit");
        let mut root = Branch::default();
        for (number, FieldPath(keys)) in paths.iter().enumerate() {
            let mut branch = &mut root;
            for key in keys {
                branch.through |= 1 << number;
                let at =
                    branch.below.iter().position(|below| below.key == *key).unwrap_or_else(|| {
                        branch.below.push(Branch { key: key.clone(), ..Branch::default() });
                        branch.below.len() - 1
                    });
                branch = &mut branch.below[at];
            }
            branch.ending |= 1 << number;
        }
        Self { root }
    }

    /// Gives `found` the number and the value of each path that is there. `None` if the part that
    /// it had to read is not JSON.
    #[inline]
    pub fn extract<'a>(
        &self,
        document: &'a [u8],
        mut found: impl FnMut(usize, Raw<'a>),
    ) -> Option<()> {
        match token(document, 0)? {
            (at, b'{') => {
                search(document, at, &self.root, &mut { self.root.through }, &mut found).map(drop)
            }
            // It has no fields. Whether it is JSON at all is rarely asked, so a library may say.
            _ => serde_json::from_slice::<serde::de::IgnoredAny>(document).ok().map(drop),
        }
    }
}

impl Branch {
    /// The branch below that a key in quotes names.
    #[inline(always)]
    fn named(&self, key: Raw<'_>) -> Option<&Self> {
        let text = key.text()?;
        self.below.iter().find(|below| is_same(below.key.as_bytes(), &text))
    }
}

/// Most keys have 4 to 16 bytes, and two overlapping words compare them without a call.
#[inline(always)]
fn is_same(one: &[u8], other: &[u8]) -> bool {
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

/// Looks through the object that opens at `at`. Returns where it ends, unless nothing is wanted
/// any more.
fn search<'a>(
    document: &'a [u8],
    mut at: usize,
    branch: &Branch,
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
        let below = branch.named(key).filter(|below| (below.through | below.ending) & *wanted != 0);
        at = match below {
            Some(below) if first == b'{' && below.ending == 0 => {
                search(document, value_at, below, wanted, found)?
            }
            _ => {
                let raw = value(document, value_at, first)?;
                let mut ending = below.map_or(0, |below| below.ending);
                while ending != 0 {
                    found(ending.trailing_zeros() as usize, raw);
                    ending &= ending - 1;
                }
                if let Some(below) = below.filter(|below| first == b'{' && below.through != 0) {
                    search(document, value_at, below, wanted, found)?;
                }
                value_at + raw.bytes.len()
            }
        };
        *wanted &= !below.map_or(0, |below| below.through | below.ending);
        if *wanted == 0 {
            return Some(at);
        }
        at = match token(document, at)? {
            (comma_at, b',') => comma_at,
            (end, last) => return (last == b'}').then_some(end + 1),
        };
    }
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
fn value(document: &[u8], at: usize, first: u8) -> Option<Raw<'_>> {
    let length = match first {
        b'"' => return string(document, at),
        b'{' | b'[' => nested_end(document, at)? - at,
        _ => document[at..]
            .iter()
            .position(|byte| matches!(byte, b',' | b'}' | ..=b' '))
            .filter(|length| *length > 0)?,
    };
    Some(Raw { bytes: &document[at..at + length], has_escapes: false })
}

/// It counts brackets and does not recurse, so no nesting is too deep for it.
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
    let (mut at, mut has_escapes) = (1, false);
    loop {
        at += memchr::memchr2(b'"', b'\\', rest.get(at..)?)?;
        if rest[at] == b'"' {
            return Some(Raw { bytes: &rest[..=at], has_escapes });
        }
        (at, has_escapes) = (at + 2, true);
    }
}

#[cfg(test)]
mod tests;

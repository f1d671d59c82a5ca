//! Takes a few fields out of a JSON document, and reads no further than the last of them.
//!
//! On a valid document it finds what a full parser finds, and of two equal keys the first. It does
//! not validate: what it skips, or never reaches, may be anything.

use std::borrow::Cow;
use std::str::FromStr;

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
    /// A string's contents, or any other value as it is written. `None` if that is not valid.
    #[inline]
    pub fn text(self) -> Option<Cow<'a, str>> {
        match self.bytes {
            [b'"', ..] if self.has_escapes => {
                serde_json::from_slice(self.bytes).ok().map(Cow::Owned)
            }
            [b'"', plain @ .., b'"'] | plain => str::from_utf8(plain).ok().map(Cow::Borrowed),
        }
    }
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
        mut document: &'a [u8],
        mut found: impl FnMut(usize, Raw<'a>),
    ) -> Option<()> {
        let mut wanted = self.root.through;
        match peek(&mut document)? {
            b'{' => search(&mut document, &self.root, &mut wanted, &mut found),
            // It has no fields. Whether it is JSON at all is rarely asked, so a library may say.
            _ => serde_json::from_slice::<serde::de::IgnoredAny>(document).ok().map(drop),
        }
    }
}

/// `rest` starts with an object, and is moved past it unless nothing is wanted any more.
fn search<'a>(
    rest: &mut &'a [u8],
    branch: &Branch,
    wanted: &mut u64,
    found: &mut impl FnMut(usize, Raw<'a>),
) -> Option<()> {
    *rest = &rest[1..];
    if peek(rest)? == b'}' {
        return take(rest).map(drop);
    }
    loop {
        let key = (peek(rest)? == b'"').then(|| string(rest))??;
        (take(rest)? == b':').then_some(())?;
        let is_named = |below: &&Branch| match key.has_escapes {
            false => {
                key.bytes.len() == below.key.len() + 2
                    && key.bytes[1..].starts_with(below.key.as_bytes())
            }
            true => key.text().is_some_and(|text| text == below.key),
        };
        match branch
            .below
            .iter()
            .find(is_named)
            .filter(|below| (below.through | below.ending) & *wanted != 0)
        {
            Some(below) => {
                let is_object = peek(rest)? == b'{';
                if is_object && below.ending == 0 {
                    search(rest, below, wanted, found)?;
                } else {
                    let (raw, mut ending) = (value(rest)?, below.ending);
                    while ending != 0 {
                        found(ending.trailing_zeros() as usize, raw);
                        ending &= ending - 1;
                    }
                    if is_object && below.through != 0 {
                        search(&mut { raw.bytes }, below, wanted, found)?;
                    }
                }
                *wanted &= !(below.through | below.ending);
                if *wanted == 0 {
                    return Some(());
                }
            }
            None => _ = value(rest)?,
        }
        match take(rest)? {
            b',' => {}
            last => return (last == b'}').then_some(()),
        }
    }
}

/// Skips white space, and returns the byte after it.
#[inline(always)]
fn peek(rest: &mut &[u8]) -> Option<u8> {
    if *rest.first()? <= b' ' {
        *rest = rest.trim_ascii_start();
    }
    rest.first().copied()
}

#[inline(always)]
fn take(rest: &mut &[u8]) -> Option<u8> {
    peek(rest).inspect(|_| *rest = &rest[1..])
}

#[inline(always)]
fn value<'a>(rest: &mut &'a [u8]) -> Option<Raw<'a>> {
    let length = match peek(rest)? {
        b'"' => return string(rest),
        b'{' | b'[' => nested_length(rest)?,
        _ => rest
            .iter()
            .position(|byte| matches!(byte, b',' | b'}' | ..=b' '))
            .filter(|length| *length > 0)?,
    };
    Some(Raw { bytes: rest.split_off(..length)?, has_escapes: false })
}

/// It counts brackets and does not recurse, so no nesting is too deep for it.
fn nested_length(whole: &[u8]) -> Option<usize> {
    let (mut rest, mut depth) = (whole, 0usize);
    loop {
        match rest.first()? {
            b'"' => {
                string(&mut rest)?;
                continue;
            }
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        rest = &rest[1..];
        if depth == 0 {
            return Some(whole.len() - rest.len());
        }
    }
}

/// `rest` starts with a quote.
#[inline(always)]
fn string<'a>(rest: &mut &'a [u8]) -> Option<Raw<'a>> {
    let (mut at, mut has_escapes) = (1, false);
    loop {
        at += quote_or_backslash(rest.get(at..)?)?;
        if rest[at] == b'"' {
            return Some(Raw { bytes: rest.split_off(..=at)?, has_escapes });
        }
        (at, has_escapes) = (at + 2, true);
    }
}

/// Looks at 16 bytes at a time. For strings this short, a call to `memchr` costs more than its search.
#[inline(always)]
fn quote_or_backslash(bytes: &[u8]) -> Option<usize> {
    let (chunks, tail) = bytes.as_chunks::<16>();
    for (number, chunk) in chunks.iter().enumerate() {
        let chunk = wide::u8x16::from(*chunk);
        let hits = (chunk.simd_eq(wide::u8x16::splat(b'"'))
            | chunk.simd_eq(wide::u8x16::splat(b'\\')))
        .to_bitmask();
        if hits != 0 {
            return Some(16 * number + hits.trailing_zeros() as usize);
        }
    }
    Some(16 * chunks.len() + tail.iter().position(|byte| matches!(byte, b'"' | b'\\'))?)
}

#[cfg(test)]
mod tests;

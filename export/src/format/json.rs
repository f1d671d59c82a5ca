//! One JSON object. It is validated in a single pass that builds nothing, and stops only at the
//! wanted keys. Of two equal keys the first counts.

use std::fmt;

use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Deserializer;
use serde_json::value::RawValue;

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
        assert!(paths.len() <= u128::BITS as usize, "each key of an object has a bit");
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
        if !text.starts_with('{') {
            return Err(Reason::Malformed.because("it is not a JSON object"));
        } else if text.len() > DEPTH_MAX && is_too_deep(text.as_bytes()) {
            return Err(Reason::TooDeep.because(format!("it has more than {DEPTH_MAX} levels")));
        }
        self.search(text, values).map_err(|error| {
            Reason::Malformed
                .because(error.to_string().replace(" at line 1 column ", " at column "))
        })
    }

    fn search(&self, text: &str, values: &mut Values) -> serde_json::Result<()> {
        let mut document = Deserializer::from_str(text);
        serde::Deserializer::deserialize_any(&mut document, Search { branch: self, values })?;
        document.end()
    }

    /// A string gives its contents, and any other value but null its JSON.
    fn take(&self, json: &str, values: &mut Values) -> serde_json::Result<()> {
        let unescaped: String;
        let text = match json.as_bytes() {
            b"null" => return Ok(()),
            [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => &json[1..json.len() - 1],
            [b'"', ..] => {
                unescaped = serde_json::from_str(json)?;
                &unescaped
            }
            _ => json,
        };
        self.ending.iter().for_each(|field| values.set(*field, text));
        if self.below.is_empty() { Ok(()) } else { self.search(json, values) }
    }
}

fn is_too_deep(text: &[u8]) -> bool {
    if memchr::memchr2_iter(b'{', b'[', text).nth(DEPTH_MAX).is_none() {
        return false;
    }
    let (mut depth, mut is_in_string, mut bytes) = (0usize, false, text.iter());
    while let Some(byte) = bytes.next().filter(|_| depth <= DEPTH_MAX) {
        match (byte, is_in_string) {
            (b'\\', true) => _ = bytes.next(),
            (b'"', _) => is_in_string = !is_in_string,
            (b'{' | b'[', false) => depth += 1,
            (b'}' | b']', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    depth > DEPTH_MAX
}

struct Search<'a> {
    branch: &'a Branch,
    values: &'a mut Values,
}

impl<'de> DeserializeSeed<'de> for Search<'_> {
    type Value = ();

    fn deserialize<D: serde::Deserializer<'de>>(self, value: D) -> Result<(), D::Error> {
        if self.branch.ending.is_empty() {
            return value.deserialize_any(self);
        }
        let raw: &RawValue = serde::Deserialize::deserialize(value)?;
        self.branch.take(raw.get(), self.values).map_err(D::Error::custom)
    }
}

/// Where a path leads on through one of these, its field is missing.
macro_rules! pass_over {
    ($($visit:ident($($type:ty)?)),*) => {$(
        fn $visit<E>(self $(, _: $type)?) -> Result<(), E> {
            Ok(())
        }
    )*};
}

impl<'de> Visitor<'de> for Search<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        let (Self { branch, values }, mut seen) = (self, 0u128);
        while let Some(wanted) = object.next_key_seed(Key(branch))? {
            match wanted.filter(|at| seen >> at & 1 == 0) {
                Some(at) => {
                    seen |= 1 << at;
                    object.next_value_seed(Search { branch: &branch.below[at].1, values })?;
                }
                None => _ = object.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<(), A::Error> {
        let Self { branch, values } = self;
        for index in 0.. {
            let element = match branch.below.iter().find(|(step, _)| *step == Step::Index(index)) {
                Some((_, branch)) => array.next_element_seed(Search { branch, values })?,
                None => array.next_element::<IgnoredAny>()?.map(drop),
            };
            if element.is_none() {
                break;
            }
        }
        Ok(())
    }

    pass_over!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );
}

/// Gives a key's place below its branch.
struct Key<'a>(&'a Branch);

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = Option<usize>;

    fn deserialize<D: serde::Deserializer<'de>>(self, key: D) -> Result<Self::Value, D::Error> {
        key.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = Option<usize>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<Self::Value, E> {
        Ok(self.0.below.iter().position(|(step, _)| matches!(step, Step::Key(name) if name == key)))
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

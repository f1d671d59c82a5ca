//! A column or a partition key as it is typed: `NAME=PATH[:TYPE]` or `NAME=date(PATH)`.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use linerate_json::{JsonPath, split_at_commas};
use regex::Regex;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::attribute::Attribute;

/// A name starts with a letter because Hive and Spark ignore a folder whose name starts with `_`.
const NAME_RULE: &str = "a letter and then up to 63 letters, digits and underscores";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    String,
    Int,
    Double,
    Boolean,
    Timestamp,
    Date,
}

impl Kind {
    const NAMES: [(Self, &[&str]); 6] = [
        (Self::String, &["string", "text", "varchar", "str"]),
        (Self::Int, &["int", "bigint", "long", "integer", "int64"]),
        (Self::Double, &["double", "float", "float64"]),
        (Self::Boolean, &["boolean", "bool"]),
        (Self::Timestamp, &["timestamp"]),
        (Self::Date, &["date"]),
    ];

    pub(crate) fn name(self) -> &'static str {
        Self::NAMES[self as usize].1[0]
    }

    fn named(name: &str) -> Result<Self, String> {
        let wanted = name.to_lowercase();
        let found = Self::NAMES.iter().find(|(_, names)| names.contains(&wanted.as_str()));
        found.map(|(kind, _)| *kind).ok_or_else(|| {
            let all = Self::NAMES.map(|(kind, _)| kind.name()).join(", ");
            format!("there is no type `{name}`; give one of {all}, or quote a key like $[\"a:b\"]")
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Field {
    pub(crate) name: String,
    pub(crate) path: JsonPath,
    /// What the path names, if that is outside the record's value.
    pub(crate) attribute: Option<Attribute>,
    pub(crate) kind: Kind,
}

impl Field {
    /// Its path in the canonical spelling, in which only an attribute lacks `$`.
    pub(crate) fn spelt_path(&self) -> String {
        let path = self.path.to_string();
        path.strip_prefix("$.").filter(|_| self.attribute.is_some()).unwrap_or(&path).to_owned()
    }
}

impl FromStr for Field {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        static PARTS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
            [r"^[A-Za-z][A-Za-z0-9_]{0,63}$", r"(?is)^date\s*\((.*)\)$", r"(?s)^(.*):\s*(\w+)$"]
                .map(|pattern| Regex::new(pattern).expect("it is valid"))
        });
        let [is_name, dated, typed] = &*PARTS;
        let (name, rest) = text.split_once('=').ok_or_else(|| {
            format!("`{text}` has no name; write it like 'ts=date($.TimeStamp)' or 'status=$.Status:int'")
        })?;
        let name = name.trim();
        let rest = rest.trim();
        if !is_name.is_match(name) {
            return Err(format!("`{name}` cannot name a column; use {NAME_RULE}"));
        }
        let (path, kind) = match (dated.captures(rest), typed.captures(rest)) {
            (Some(found), _) => (found.extract::<1>().1[0], Kind::Date),
            (_, Some(found)) => {
                let (_, [path, kind]) = found.extract();
                (path, Kind::named(kind)?)
            }
            (None, None) => (rest, Kind::String),
        };
        let is_bare = path.trim_start().starts_with('@');
        let path = path.parse()?;
        let attribute = Attribute::named(&path).filter(|_| is_bare);
        Ok(Self { name: name.to_owned(), path, attribute, kind })
    }
}

impl fmt::Display for Field {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, kind, .. } = self;
        let path = self.spelt_path();
        match kind {
            Kind::String => write!(formatter, "{name}={path}"),
            Kind::Date => write!(formatter, "{name}=date({path})"),
            _ => write!(formatter, "{name}={path}:{}", kind.name()),
        }
    }
}

/// A list of columns or partition keys. Flags and checkpoints separate them with commas.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Fields(pub(crate) Vec<Field>);

impl FromStr for Fields {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        split_at_commas(text).map(str::parse).collect::<Result<_, _>>().map(Self)
    }
}

impl FromIterator<Self> for Fields {
    fn from_iter<I: IntoIterator<Item = Self>>(lists: I) -> Self {
        Self(lists.into_iter().flat_map(|list| list.0).collect())
    }
}

impl fmt::Display for Fields {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&Vec::from_iter(self.0.iter().map(Field::to_string)).join(","))
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_have_one_spelling_however_they_were_typed() {
        for (typed, spelt) in [
            (" ts = DATE( $.TimeStamp ) ", "ts=date($.TimeStamp)"),
            ("ts=TimeStamp:Date, n=$.a[1] : BIGINT,", "ts=date($.TimeStamp),n=$.a[1]:int"),
            (r#"a=$["x,y:int"],b=$.date:string"#, r#"a=$["x,y:int"],b=$.date"#),
            ("a= @key :INT,b=$.@key,c=@keys", "a=@key:int,b=$.@key,c=$.@keys"),
            ("a=@header.x.y,b=@header['x:y']", r#"a=@header.x.y,b=@header["x:y"]"#),
            ("agent=$.cs(User-Agent)", r#"agent=$["cs(User-Agent)"]"#),
        ] {
            let fields: Fields = typed.parse().unwrap();
            assert_eq!((fields.to_string().as_str(), spelt.parse()), (spelt, Ok(fields)));
        }
    }

    #[test]
    fn a_mistake_is_named() {
        for (typed, cause) in [
            ("$.a", "has no name"),
            ("_a=$.a", "cannot name a column"),
            ("../a=$.a", "cannot name a column"),
            ("a=$.a:decimal", "no type `decimal`"),
            ("a=hour($.a)", "is not a path"),
        ] {
            assert!(typed.parse::<Fields>().unwrap_err().contains(cause), "{typed}");
        }
    }
}

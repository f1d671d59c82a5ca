//! The location of a value in a record, like `$.peers[0]["hg.nginx.org"].state`.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;

const STEPS_MAX: usize = 64;
/// A key without quotes. It may hold paired parentheses, for W3C's `cs(User-Agent)`.
const PLAIN_KEY: &str = r#"(?:[^.\[\]()*,:"'\\]|\([\w-]*\))+"#;
const QUOTED_KEY: &str = r#""(?:[^"\\]|\\.)*"|'[^']*'"#;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    /// A member of an object.
    Key(String),
    /// An element of an array, counted from 0.
    Index(usize),
}

/// From 1 to 64 steps, starting at the root of a record.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct JsonPath(Vec<Step>);

impl JsonPath {
    /// `None` if there are no steps, or too many.
    pub fn new(steps: Vec<Step>) -> Option<Self> {
        (1..=STEPS_MAX).contains(&steps.len()).then_some(Self(steps))
    }

    #[inline]
    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    /// The key, if the path is one key and nothing more. Formats with flat records need that.
    pub fn only_key(&self) -> Option<&str> {
        match &self.0[..] {
            [Step::Key(key)] => Some(key),
            _ => None,
        }
    }
}

impl FromStr for JsonPath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        static STEP: LazyLock<Regex> = LazyLock::new(|| {
            let pattern =
                format!(r"^(?:\.({QUOTED_KEY}|{PLAIN_KEY})|\.?\[\s*({QUOTED_KEY}|[0-9]+)\s*\])");
            Regex::new(&pattern).expect("it is valid")
        });
        let text = text.trim();
        let dotted = match text.strip_prefix('$').unwrap_or(text) {
            rest if rest.starts_with(['.', '[']) || rest.is_empty() => rest.to_owned(),
            _ => format!(".{text}"),
        };
        let mut rest = dotted.as_str();
        let mut steps = Vec::new();
        while let Some(found) = STEP.captures(rest) {
            let (whole, [word]) = found.extract();
            let step = match word.as_bytes()[0] {
                b'"' => serde_json::from_str(word).ok().map(Step::Key),
                b'\'' => Some(Step::Key(word[1..word.len() - 1].to_owned())),
                _ if whole.ends_with(']') => word.parse().ok().map(Step::Index),
                _ => Some(Step::Key(word.to_owned())),
            };
            let Some(step) = step else { break };
            steps.push(step);
            rest = &rest[whole.len()..];
        }
        Self::new(steps).filter(|_| rest.is_empty()).ok_or_else(|| {
            format!(
                "`{text}` is not a path of up to {STEPS_MAX} steps; \
                 write it like $.Properties.StackId, $.peers[0] or $[\"a.b\"]"
            )
        })
    }
}

/// The canonical spelling. Checkpoints store it, so it must parse back to the same path.
impl fmt::Display for JsonPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = |c: char| c.is_alphanumeric() || "_-@".contains(c);
        formatter.write_str("$")?;
        self.0.iter().try_for_each(|step| match step {
            Step::Key(key) if !key.is_empty() && key.chars().all(is_plain) => {
                write!(formatter, ".{key}")
            }
            Step::Key(key) => write!(formatter, "[{}]", serde_json::Value::from(key.as_str())),
            Step::Index(index) => write!(formatter, "[{index}]"),
        })
    }
}

/// Splits a list whose items contain paths. A comma inside a quoted key does not split it.
/// Items are trimmed, and empty ones are dropped.
pub fn split_at_commas(text: &str) -> impl Iterator<Item = &str> {
    static ITEM: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("(?:{QUOTED_KEY}|[^,])+")).expect("it is valid"));
    ITEM.find_iter(text).map(|item| item.as_str().trim()).filter(|item| !item.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_an_index_only_in_brackets() {
        let path: JsonPath = r#"$.a[10].0["1"]"#.parse().unwrap();
        let key = |key: &str| Step::Key(key.to_owned());
        assert_eq!(path.steps(), [key("a"), Step::Index(10), key("0"), key("1")]);
    }

    #[test]
    fn a_quoted_comma_does_not_split_a_list() {
        let items = Vec::from_iter(split_at_commas(r#"$["a,b"], $['c,d'] ,,e"#));
        assert_eq!(items, [r#"$["a,b"]"#, "$['c,d']", "e"]);
    }

    #[test]
    fn a_path_has_one_spelling_however_it_was_typed() {
        for (typed, spelt) in [
            (" Properties.StackId ", "$.Properties.StackId"),
            (".a['b'].\"c\"", "$.a.b.c"),
            ("$.peers[ 0 ].0", "$.peers[0].0"),
            ("$.zones['hg.nginx.org']", r#"$.zones["hg.nginx.org"]"#),
            ("$.cs(User-Agent)", r#"$["cs(User-Agent)"]"#),
            (r#"$["a\"\u00e9"][""]"#, r#"$["a\"é"][""]"#),
            ("$oid", r#"$["$oid"]"#),
        ] {
            let path: JsonPath = typed.parse().unwrap();
            assert_eq!((path.to_string().as_str(), spelt.parse()), (spelt, Ok(path)));
        }
        for typed in ["", "$", "$.", "$.a..b", "$.a[*]", "$.a[-1]", "$.a[", "day($.a)", "$.a)"] {
            assert!(typed.parse::<JsonPath>().is_err(), "{typed}");
        }
    }
}

//! Where a value lies in a record, like `$.peers[0]["hg.nginx.org"].state`.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;

const STEPS_MAX: usize = 64;
/// Brackets that pair up may stand in a key, for W3C's `cs(User-Agent)`.
const PLAIN_KEY: &str = r#"(?:[^.\[\]()*,:"'\\]|\([\w-]*\))+"#;
const QUOTED_KEY: &str = r#""(?:[^"\\]|\\.)*"|'[^']*'"#;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Step {
    Key(String),
    Index(usize),
}

/// Never empty.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct FieldPath(pub(crate) Vec<Step>);

impl FieldPath {
    /// For formats whose records are flat.
    pub(crate) fn only_key(&self) -> Option<&str> {
        match &self.0[..] {
            [Step::Key(key)] => Some(key),
            _ => None,
        }
    }
}

impl FromStr for FieldPath {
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
        let (mut rest, mut steps) = (dotted.as_str(), Vec::new());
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
        let is_path = rest.is_empty() && (1..=STEPS_MAX).contains(&steps.len());
        is_path.then_some(Self(steps)).ok_or_else(|| {
            format!(
                "`{text}` is not a path of up to {STEPS_MAX} steps; \
                 write it like $.Properties.StackId, $.peers[0] or $[\"a.b\"]"
            )
        })
    }
}

/// One spelling for each path, which reads back as the same.
impl fmt::Display for FieldPath {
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

#[cfg(test)]
mod tests {
    use super::*;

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
            let path: FieldPath = typed.parse().unwrap();
            assert_eq!((path.to_string().as_str(), spelt.parse()), (spelt, Ok(path)));
        }
        for typed in ["", "$", "$.", "$.a..b", "$.a[*]", "$.a[-1]", "$.a[", "day($.a)", "$.a)"] {
            assert!(typed.parse::<FieldPath>().is_err(), "{typed}");
        }
    }
}

//! The W3C extended log format, as IIS and CloudFront write it. A `#Fields:` line names the
//! values of the lines after it.

use std::borrow::Cow;

use linerate_json::JsonPath;
use serde::{Deserialize, Serialize};

use super::values::Values;
use crate::rejection::{Reason, Rejection};

/// Stands for `date` and `time` together, unless the log has a field of this name.
const TIMESTAMP: &str = "timestamp";
const FIELDS: &[u8] = b"Fields:";
/// No field has this name, since it has a space.
const IIS: &str = "by iis";
const HEADING_BYTES_MAX: usize = 16 << 10;

/// The names in the last `#Fields` line, in lower case. For IIS, they end with [`IIS`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct W3cHeader(Vec<String>);

impl W3cHeader {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The names, and whether the server never quotes.
    fn names(&self) -> (&[String], bool) {
        let is_iis = self.0.last().is_some_and(|last| last == IIS);
        (&self.0[..self.0.len() - usize::from(is_iis)], is_iis)
    }

    pub(crate) fn take_directive(&mut self, line: &[u8]) -> bool {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let Some(directive) = line.trim_ascii_start().strip_prefix(b"#") else { return false };
        let after = |key: &[u8]| {
            directive
                .trim_ascii_start()
                .split_at_checked(key.len())
                .filter(|(found, _)| found.eq_ignore_ascii_case(key))
                .map(|(_, rest)| rest)
        };
        let (names, mut is_iis) = self.names();
        let mut names = names.to_vec();
        if let Some(software) = after(b"Software:") {
            is_iis = String::from_utf8_lossy(software).contains("Internet Information S");
        } else if let Some(fields) = after(FIELDS) {
            let fields = if fields.len() > HEADING_BYTES_MAX { &[] } else { fields };
            names =
                String::from_utf8_lossy(fields).split_whitespace().map(str::to_lowercase).collect();
        }
        self.0 = names.into_iter().chain(is_iis.then(|| IIS.to_owned())).collect();
        true
    }
}

#[derive(Clone)]
pub(super) struct Reader {
    /// Each field's name, in lower case.
    wanted: Vec<String>,
}

impl Reader {
    pub(super) fn new(paths: &[&JsonPath]) -> Result<Self, String> {
        let name = |path: &&JsonPath| {
            path.only_key().map(str::to_lowercase).ok_or_else(|| {
                format!("a W3C log has nothing nested like {path}; give a name from its #Fields line, like $.sc-status")
            })
        };
        Ok(Self { wanted: paths.iter().map(name).collect::<Result<_, _>>()? })
    }

    pub(super) fn read(
        &self,
        line: &str,
        heading: &W3cHeader,
        values: &mut Values,
    ) -> Result<(), Rejection> {
        let (names, is_iis) = heading.names();
        if names.is_empty() {
            return Err(
                Reason::Malformed.because("no #Fields line of up to 16 KiB comes before it")
            );
        }
        let count = names.len();
        // In a log that has lost its #Software line, a quote that is not closed may be IIS's too.
        let plain =
            || Some(Vec::from_iter(line.split_ascii_whitespace().take(count + 1).map(Cow::from)));
        let is_whole = |words: &Vec<Cow<'_, str>>| words.len() == count;
        let words = match is_iis {
            true => plain(),
            false => split_at_tabs(line, count).or_else(|| {
                split(line.trim_ascii(), count + 1).or_else(|| {
                    plain().filter(|words| is_whole(words) && !words[count - 1].starts_with('"'))
                })
            }),
        };
        let words = words.ok_or_else(|| Reason::Malformed.because("a quote in it has no end"))?;
        if words.len() != count {
            return Err(Reason::Malformed
                .because(format!("it does not have the {count} values that #Fields names")));
        }
        let named = |wanted: &str| {
            let word = &words[names.iter().position(|name| name == wanted)?];
            (word != "-").then_some(word)
        };
        for (field, name) in self.wanted.iter().enumerate() {
            if let Some(word) = named(name) {
                values.set(field, word);
            } else if name == TIMESTAMP
                && let Some((date, time)) = named("date").zip(named("time"))
            {
                let zone = if values.times.is_all_local() { "" } else { "Z" };
                values.set(field, &format!("{date}T{time}{zone}"));
            }
        }
        Ok(())
    }
}

/// Splits at tabs alone, if that gives `count` values. Such values may be empty or have spaces.
fn split_at_tabs(line: &str, count: usize) -> Option<Vec<Cow<'_, str>>> {
    let words = line.split('\t').map(|word| unquote(word.trim_ascii()));
    (count > 1 && line.split('\t').count() == count).then(|| words.collect())
}

/// Splits at spaces and tabs. A value with spaces is quoted, and quotes inside it are doubled.
/// `None` if a quote is not closed.
fn split(mut line: &str, count_max: usize) -> Option<Vec<Cow<'_, str>>> {
    let mut words = Vec::with_capacity(count_max);
    let is_gap = |c: char| c == ' ' || c == '\t';
    while !line.is_empty() && words.len() < count_max {
        let end = if line.starts_with('"') {
            let mut is_inside = false;
            let end = line.find(|c| {
                is_inside ^= c == '"';
                is_gap(c) && !is_inside
            });
            end.or((!is_inside).then_some(line.len()))?
        } else {
            line.find(is_gap).unwrap_or(line.len())
        };
        words.push(unquote(&line[..end]));
        line = line[end..].trim_start_matches(is_gap);
    }
    Some(words)
}

fn unquote(word: &str) -> Cow<'_, str> {
    match word.strip_prefix('"').and_then(|word| word.strip_suffix('"')) {
        Some(inner) => inner.replace("\"\"", "\"").into(),
        None => word.into(),
    }
}

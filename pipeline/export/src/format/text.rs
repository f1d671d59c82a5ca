//! Any line, with a regular expression's named groups as its fields.

use linerate_json::JsonPath;
use regex::{CaptureLocations, Regex, RegexBuilder};

use super::values::Values;
use crate::rejection::{Reason, Rejection};

#[derive(Clone)]
pub(super) struct Reader {
    pattern: Option<(Regex, CaptureLocations)>,
    /// Each field's group.
    wanted: Vec<usize>,
}

impl Reader {
    pub(super) fn new(pattern: Option<&str>, paths: &[&JsonPath]) -> Result<Self, String> {
        // A shipped stack trace is one record, and `.*` should take all of it.
        let compile = |pattern| RegexBuilder::new(pattern).dot_matches_new_line(true).build();
        let pattern = pattern.map(compile).transpose().map_err(|error| {
            let cause = error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned();
            format!("--pattern is not a regular expression: {cause}; write it like '^(?<time>\\S+) (?<level>\\w+)'")
        })?;
        let names = Vec::from_iter(pattern.iter().flat_map(Regex::capture_names));
        let group = |path: &&JsonPath| {
            names.iter().position(|name| name.is_some() && *name == path.only_key()).ok_or_else(
                || {
                    format!(
                        "--pattern has no group for {path}; name one like (?<{}>\\S+)",
                        path.only_key().unwrap_or("name")
                    )
                },
            )
        };
        let wanted = paths.iter().map(group).collect::<Result<_, _>>()?;
        Ok(Self {
            wanted,
            pattern: pattern.map(|pattern| (pattern.clone(), pattern.capture_locations())),
        })
    }

    pub(super) fn read(&mut self, line: &str, values: &mut Values) -> Result<(), Rejection> {
        let Some((pattern, groups)) = &mut self.pattern else { return Ok(()) };
        pattern
            .captures_read(groups, line)
            .ok_or_else(|| Reason::Malformed.because("it does not match --pattern"))?;
        for (field, group) in self.wanted.iter().enumerate() {
            groups.get(*group).inspect(|(start, end)| values.set(field, &line[*start..*end]));
        }
        Ok(())
    }
}

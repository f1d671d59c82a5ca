//! The names that a run gives its topics when the user gives none. Only these are ever deleted.

const PREFIX: &str = "linerate-";
const ID_DIGITS: usize = 8;
const LEASE_ENDING: &str = "lease";

/// With several topics, each adds a dash and its number.
pub(crate) fn topic_of(run: u32) -> String {
    format!("{PREFIX}{run:0ID_DIGITS$x}")
}

pub(crate) fn lease_of(run: u32) -> String {
    format!("{}-{LEASE_ENDING}", topic_of(run))
}

/// The id of the run that would give a topic this name.
pub(crate) fn run_of(topic: &str) -> Option<u32> {
    let digits = topic.strip_prefix(PREFIX)?.get(..ID_DIGITS)?;
    let run = u32::from_str_radix(digits, 16).ok()?;
    let is_own = match topic.strip_prefix(&topic_of(run))? {
        "" => true,
        rest => rest.strip_prefix('-').is_some_and(|ending| {
            ending == LEASE_ENDING || ending.parse().is_ok_and(|n: u32| n.to_string() == ending)
        }),
    };
    is_own.then_some(run)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_that_a_run_would_choose_are_its_own() {
        for name in ["linerate-00c0ffee", "linerate-00c0ffee-17", "linerate-00c0ffee-lease"] {
            assert_eq!(run_of(name), Some(0xc0ffee), "{name}");
        }
        let others = ["linerate-", "linerate-results", "linerate-00C0FFEE", "linerate-+0c0ffee"];
        let endings =
            ["0", "-", "-old", "-007", "-1-2"].map(|end| format!("linerate-00c0ffee{end}"));
        for name in others.into_iter().chain(endings.iter().map(String::as_str)) {
            assert_eq!(run_of(name), None, "{name}");
        }
    }
}

//! Whether two runs had the same workload.

use crate::schema::RunResult;

/// How a scenario key counts when two runs are compared.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compared {
    ByValue,
    /// Its value may differ, as a file's path may, but both runs must have one or neither.
    ByPresence,
    Never,
}

/// Says how each key counts. Keys are declared above this crate, so the caller gives the rule.
pub type KeyRule = fn(&str) -> Compared;

/// For the first release's functions, which take no rule. It knows only that release's keys and
/// `io`, and is not extended.
pub(crate) fn first_release_rule(key: &str) -> Compared {
    match key {
        "payload-file" | "record-file" | "descriptor-set" => Compared::ByPresence,
        "name" | "to" | "brokers" | "topic" | "client-config" | "driver" | "data-dir"
        | "expect" | "repeat" | "slo" | "timeout" | "start-at" | "server-cores"
        | "client-cores" | "io" => Compared::Never,
        _ => Compared::ByValue,
    }
}

/// [`unlike_keys_by`], for the keys of the first release.
pub fn unlike_keys(one: &RunResult, other: &RunResult) -> Vec<String> {
    unlike_keys_by(first_release_rule, one, other)
}

/// The scenario keys in which two runs' workloads differ. A key that only one run has is ignored,
/// since it comes from a newer release or belongs to the run's own server.
pub fn unlike_keys_by(rule: KeyRule, one: &RunResult, other: &RunResult) -> Vec<String> {
    let differs = |(key, value): &(&String, &serde_json::Value)| {
        other.scenario.get(*key).is_some_and(|theirs| match rule(key) {
            Compared::ByValue => theirs != *value,
            Compared::ByPresence => theirs.is_null() != value.is_null(),
            Compared::Never => false,
        })
    };
    let mut keys = Vec::from_iter(one.scenario.iter().filter(differs).map(|(key, _)| key.clone()));
    // Only a run with injected faults has the chaos keys, so the comparison above misses them.
    let has_faults = |run: &RunResult| run.key("chaos-every").is_some();
    keys.extend((has_faults(one) != has_faults(other)).then(|| "chaos".to_owned()));
    keys.extend((one.export.is_some() != other.export.is_some()).then(|| "the export".to_owned()));
    let sides = |result: &RunResult| (result.generator.is_some(), result.verify.passes > 0);
    keys.extend((keys.is_empty() && sides(one) != sides(other)).then(|| "the command".to_owned()));
    keys
}

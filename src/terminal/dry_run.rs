//! `--dry-run`: a scenario as a TOML file, with what it needs in comments.

use std::io::{self, Write};

use linerate_harness::Needs;
use linerate_harness::scenario::Scenario;
use linerate_metrics::units::{count, memory, printable, wire_rate};
use serde_json::{Map, Value};

pub fn print(needs: &Needs) {
    let scenario = &needs.scenario;
    let mut lines = assignments(scenario.keys_to_type());
    lines.extend(scenario.finds_max().then(|| "find-max = true".to_owned()));
    lines.retain(|line| !(scenario.finds_max() && line.starts_with("rate = ")));
    write(lines.into_iter().chain(comments(needs)));
}

/// What the streams share, and then a section for each.
pub fn print_streams(scenario: &Scenario, streams: &[Needs]) {
    write(assignments(scenario.keys_to_type()));
    for stream in streams {
        write(["", "[[stream]]"].map(str::to_owned));
        write(
            assignments(stream.scenario.stream_keys_to_type()).into_iter().chain(comments(stream)),
        );
    }
}

fn write(lines: impl IntoIterator<Item = String>) {
    let _ = lines.into_iter().try_for_each(|line| writeln!(io::stdout(), "{}", printable(&line)));
}

fn assignments(keys: Map<String, Value>) -> Vec<String> {
    // JSON's strings, numbers and booleans are TOML's too.
    keys.into_iter().map(|(key, value)| format!("{key} = {value}")).collect()
}

fn comments(needs: &Needs) -> Vec<String> {
    let scenario = &needs.scenario;
    let variables =
        scenario.variables.keys.iter().map(|(key, written)| format!("{key} is {written}"));
    let variables = Vec::from_iter(variables).join(", ");
    let rows = [
        ("security", scenario.cluster.brokers.as_ref().map(|_| scenario.access.describe())),
        ("connections", Some(connections(needs))),
        ("memory", Some(memory_of(needs))),
        ("disk", scenario.load.as_ref().map(|_| disk(needs))),
        ("bandwidth", Some(bandwidth(needs))),
        ("variables", (!variables.is_empty()).then_some(variables)),
        ("ignored", (!scenario.ignored.is_empty()).then(|| scenario.ignored.join(", "))),
    ];
    let rows = rows.into_iter().filter_map(|(label, text)| Some(format!("# {label:<13}{}", text?)));
    [String::new()].into_iter().chain(rows).collect()
}

fn connections(Needs { scenario, connections, connections_per_broker, .. }: &Needs) -> String {
    let of_producers = count(connections.producers_max);
    let of_consumers = count(connections.consumers_max);
    let mut text = format!("{of_producers} for producers and {of_consumers} for consumers");
    if scenario.server.is_none() && *connections_per_broker > 0 {
        text += &format!(
            " with one broker, and up to {} more for each further one",
            count(*connections_per_broker)
        );
    }
    let is_shared = scenario
        .load
        .as_ref()
        .is_some_and(|load| load.producers > scenario.producers())
        || scenario.read.as_ref().is_some_and(|read| read.consumers > scenario.consumers_each());
    if is_shared {
        text += "; because of max-clients, each client does the work of several";
    }
    text
}

fn memory_of(needs: &Needs) -> String {
    let server =
        needs.server_memory_bytes.map(|bytes| format!(", and {} for the server", memory(bytes)));
    format!(
        "about {} for the clients{}",
        memory(needs.client_memory_bytes),
        server.unwrap_or_default()
    )
}

fn disk(needs: &Needs) -> String {
    let written = match needs.written_bytes {
        Some(bytes) => format!("{} is written", memory(bytes)),
        None => "as much is written as the brokers take".to_owned(),
    };
    match (needs.retention, needs.replicas.zip(needs.written_bytes)) {
        (Some(retention), _) => format!("{written}; the server keeps up to {retention}"),
        (None, Some((replicas, bytes))) => {
            format!(
                "{written}; with {replicas} of each record, the brokers keep up to {}",
                memory(bytes.saturating_mul(replicas))
            )
        }
        (None, None) => format!("{written}, to each replica"),
    }
}

fn bandwidth(Needs { scenario, sent_bytes_per_second, replicas, .. }: &Needs) -> String {
    let Some(sent) = sent_bytes_per_second else { return "as much as the brokers give".to_owned() };
    let readers = scenario
        .read
        .as_ref()
        .filter(|read| read.consumers > 0)
        .map_or(0, |read| read.subscriptions);
    let followers =
        replicas.filter(|_| scenario.server.is_none()).map_or(0, |replicas| replicas - 1);
    let flows = [(1, "to the brokers"), (readers, "from them"), (followers, "between them")];
    let flows = flows.into_iter().filter(|(copies, _)| *copies > 0);
    Vec::from_iter(flows.map(|(copies, way)| format!("{} {way}", wire_rate(sent * copies as f64))))
        .join(", ")
}

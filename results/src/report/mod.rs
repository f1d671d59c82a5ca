//! `report.html`: one file that needs nothing else. The template escapes all text.

mod charts;
mod plot;

use askama::Template;

use crate::LINE_RATE;
use crate::latency::Latency;
use crate::model::{CpuUse, Flow, RunResult};
use crate::units::{byte_rate, count, duration, memory, percent, record_rate};

type Facts = Vec<(String, String)>;

struct Headline {
    label: String,
    value: String,
    detail: String,
}

#[derive(Template)]
#[template(path = "report.html")]
struct Report<'a> {
    result: &'a RunResult,
    headlines: Vec<Headline>,
    charts: Vec<charts::Chart>,
    latencies: Vec<(String, [String; 6])>,
    tables: [(&'static str, Facts); 5],
}

pub(crate) fn render(result: &RunResult) -> String {
    let lateness = result
        .generator
        .as_ref()
        .map(|generator| ("Generator's own lateness", &generator.lateness_us));
    let latencies = [
        ("Acknowledgement", &result.produce.latency_us),
        ("End to end", &result.consume.latency_us),
    ];
    let report = Report {
        result,
        headlines: [
            throughput("Produced", &result.produce),
            throughput("Consumed", &result.consume),
        ]
        .into_iter()
        .chain(latencies.map(|(name, latency)| tail(name, latency)))
        .flatten()
        .collect(),
        charts: charts::all(result),
        latencies: latencies
            .into_iter()
            .chain(lateness)
            .filter_map(|(name, latency)| percentiles(name, latency))
            .collect(),
        tables: [
            ("Verification", verification(result)),
            ("Measurement", measurement(result)),
            ("Hardware", hardware(result)),
            ("Cluster", cluster(result)),
            ("Scenario", scenario(result)),
        ],
    };
    report.render().expect("writing to a string cannot fail")
}

fn throughput(label: &str, flow: &Flow) -> Option<Headline> {
    (flow.records > 0).then(|| Headline {
        label: label.to_owned(),
        value: byte_rate(flow.wire_bytes_per_second),
        detail: format!(
            "{}, {} of line rate",
            record_rate(flow.records_per_second),
            percent(flow.wire_bytes_per_second / LINE_RATE)
        ),
    })
}

fn tail(name: &str, latency: &Latency) -> Option<Headline> {
    Some(Headline {
        label: latency.kind.qualify(&format!("{name} p99")),
        value: duration(latency.p99?),
        detail: format!("p50 {}, max {}", duration(latency.p50?), duration(latency.max?)),
    })
}

fn percentiles(name: &str, latency: &Latency) -> Option<(String, [String; 6])> {
    let values =
        [latency.p50?, latency.p90?, latency.p99?, latency.p999?, latency.p9999?, latency.max?];
    Some((latency.kind.qualify(name), values.map(duration)))
}

/// Rows without a value are left out.
fn facts<const N: usize>(rows: [(&str, Option<String>); N]) -> Facts {
    rows.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}

fn verification(result: &RunResult) -> Facts {
    let verify = &result.verify;
    let checked =
        |records| Some(if verify.passes > 0 { count(records) } else { "not checked".to_owned() });
    let if_any = |records| (records > 0).then(|| count(records));
    let has_ledger = result.knows_acknowledged();
    facts([
        ("Acknowledged", has_ledger.then(|| count(verify.acknowledged))),
        ("Received", checked(verify.received)),
        (
            "Lost",
            if has_ledger {
                checked(verify.lost)
            } else {
                Some("unknown without --expect".to_owned())
            },
        ),
        ("Duplicated", checked(verify.duplicated)),
        ("Reordered", checked(verify.reordered)),
        ("Corrupt", checked(verify.corrupt)),
        ("Expired", checked(verify.expired)),
        ("Compacted", if_any(verify.compacted)),
        ("Aborted", if_any(verify.aborted)),
        ("Gaps", if_any(verify.gaps)),
        ("Unstamped", if_any(verify.unstamped)),
        ("From other runs", if_any(verify.other_runs)),
        ("Unread", if_any(verify.unread)),
        ("Subscriptions", (result.subscriptions() > 1).then(|| result.subscriptions().to_string())),
        ("Passes", (verify.passes > 1).then(|| count(verify.passes))),
    ])
}

fn measurement(result: &RunResult) -> Facts {
    let resources = &result.resources;
    let window = |flow: &Flow| {
        (flow.seconds > 0.0)
            .then(|| format!("{:.2} s, from {:.2} s on", flow.seconds, flow.start_seconds))
    };
    let payload = |flow: &Flow| {
        flow.wire_per_payload.map(|ratio| {
            format!("{}; {ratio:.2} wire bytes for each", byte_rate(flow.payload_bytes_per_second))
        })
    };
    let cpu = |side: &Option<CpuUse>| {
        side.as_ref().map(|side| {
            format!("{} of a core, pinned to {:?}", percent(side.busy_cores), side.cores)
        })
    };
    facts([
        (
            "Trials",
            (!result.trials.is_empty())
                .then(|| format!("{}, of which this page shows one", result.trials.len())),
        ),
        ("Connecting", Some(format!("{:.2} s", result.connect_seconds))),
        ("Produce window", window(&result.produce)),
        ("Consume window", window(&result.consume)),
        (
            "Backlog",
            result
                .consumers
                .as_ref()
                .and_then(|consumers| consumers.backlog)
                .map(|backlog| backlog.to_string()),
        ),
        ("Payload produced", payload(&result.produce)),
        ("Payload consumed", payload(&result.consume)),
        ("Server CPU", cpu(&resources.server).or(Some("not measured".to_owned()))),
        ("Generator CPU", cpu(&resources.generator)),
        ("Consumer CPU", cpu(&resources.consumer)),
        (
            "All but the harness",
            resources.machine.map(|machine| format!("{} of a core", percent(machine.other_cores))),
        ),
        (
            "Taken by the host",
            resources.machine.map(|machine| format!("{} of a core", percent(machine.stolen_cores))),
        ),
        ("Server peak memory", resources.server_peak_bytes.map(memory)),
        ("Client peak memory", Some(memory(resources.harness_peak_bytes))),
        ("Durability", result.durability.clone()),
    ])
}

fn hardware(result: &RunResult) -> Facts {
    let (hardware, server) = (&result.hardware, result.server.as_ref());
    let io = |direct_io| if direct_io { "direct I/O" } else { "buffered I/O" };
    facts([
        ("CPU", Some(hardware.cpu.clone())),
        (
            "Cores",
            Some(format!(
                "{}{}",
                hardware.cores,
                if hardware.is_virtual { ", virtual" } else { "" }
            )),
        ),
        ("Memory", Some(memory(hardware.memory_bytes))),
        ("Huge pages", Some(hardware.huge_pages.clone())),
        ("Kernel", Some(result.versions.kernel.clone())),
        (
            "Storage",
            server.map(|server| format!("{}, {}", server.file_system, io(server.direct_io))),
        ),
        ("Server cache", server.map(|server| memory(server.cache_bytes))),
        ("Network", server.map(|_| "loopback, which is not a network card".to_owned())),
    ])
}

fn cluster(result: &RunResult) -> Facts {
    let cluster = &result.cluster;
    let others = match cluster.topics.len() {
        ..=1 => String::new(),
        topics => format!(" and {} more", topics - 1),
    };
    let mut rows = facts([
        ("Cluster id", cluster.id.clone()),
        ("Brokers", Some(cluster.brokers.to_string())),
        ("Replicas", Some(cluster.replicas.to_string())),
        ("Security", Some(cluster.security.clone())),
        ("Topic", Some(format!("{}{others}", cluster.topic))),
        ("Partitions", Some(count(cluster.partitions as u64))),
    ]);
    rows.extend(cluster.topic_settings.clone().into_iter().flatten());
    rows
}

fn scenario(result: &RunResult) -> Facts {
    let text =
        |value: &serde_json::Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    result
        .scenario
        .iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(key, value)| (key.clone(), text(value)))
        .collect()
}

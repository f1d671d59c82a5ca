//! `report.html`: the page of one run.

use linerate_metrics::units::{byte_rate, count, duration, memory, percent, record_rate};
use linerate_metrics::{Flow, LINE_RATE, Latency};

use super::page::{Block, Facts, Headline, Page, Table, facts, or_dash, typed};
use super::{decisions, run_charts, series};
use crate::analysis::faults::describe_faults;
use crate::schema::{CpuUse, Diagnosis, ResultFile, RunResult};

pub fn of_run(result: &RunResult) -> String {
    of_result(&result.clone().into())
}

pub fn of_result(result: &ResultFile) -> String {
    let diagnosis = result.diagnosis.clone().unwrap_or_else(|| Diagnosis::of(result));
    let examples = |are_faults| {
        let examples = result.verify.examples.iter();
        examples.filter(move |example| example.is_fault() == are_faults).map(ToString::to_string)
    };
    let warnings = result.warnings.iter().map(|warning| warning.message.clone());
    let advice = result.probe.iter().flat_map(|probe| probe.advice());
    let latencies = [
        ("Acknowledgement", &result.produce.latency_us),
        (
            if result.export.is_some() { "Queryable" } else { "End to end" },
            &result.consume.latency_us,
        ),
    ];
    let client_parts = result.instrument.client_parts(result).into_iter();
    let rows = (latencies.into_iter().map(|(name, latency)| percentiles(name, latency)))
        .chain(
            client_parts.map(|(name, part)| percentiles(&format!("Clients' part: {name}"), part)),
        )
        .flatten();
    let lists = [
        ("Verification", verification(result)),
        ("Measurement", measurement(result)),
        ("Hardware", hardware(result)),
        ("Cluster", cluster(result)),
        ("Scenario", scenario(result)),
    ];
    let strikes = (1..).zip(&result.strikes).map(|(number, strike): (u64, _)| {
        let [at, down] = [strike.seconds, strike.down_seconds].map(|time| format!("{time:.2} s"));
        [number.to_string(), at, down, or_dash(strike.recovery_us.map(duration))]
    });
    let note = "The time to recover is the longest that any record then waited.";
    let details = [
        Table::new("Strikes", note, &["", "at", "lasted", "time to recover"], strikes).block(),
        Table::new("Percentiles", "", &["", "p50", "p90", "p99", "p99.9", "p99.99", "max"], rows)
            .block(),
        Some(Block::Facts(lists.into())),
        result.probe.as_ref().and_then(decisions::machine_notes),
        Some(Block::Command("To repeat this run", result.command.clone())),
    ];
    let rates = [throughput("Produced", &result.produce), throughput("Consumed", &result.consume)];
    let page = Page {
        title: result.name.clone(),
        badge: Some((result.verdict.as_str(), result.verdict)),
        conclusions: [result.conclusion.clone()]
            .into_iter()
            .chain(describe_faults(result).map(|strikes| format!("Strikes: {strikes}.")))
            .chain([diagnosis.summary.clone()])
            .collect(),
        byline: format!("{} · linerate {}", result.started_at, result.versions.linerate),
        faults: examples(true).collect(),
        warnings: examples(false).chain(warnings).chain(advice).collect(),
        headlines: rates
            .into_iter()
            .chain(latencies.map(|(name, latency)| tail(name, latency)))
            .flatten()
            .collect(),
        blocks: series::all(result)
            .chain(limits(diagnosis))
            .chain(run_charts::all(result))
            .chain(details.into_iter().flatten())
            .collect(),
    };
    page.html()
}

fn limits(Diagnosis { suspects, unmeasured, .. }: Diagnosis) -> Option<Block> {
    let measured = suspects
        .into_iter()
        .map(|suspect| [suspect.cause.name().to_owned(), percent(suspect.load), suspect.evidence]);
    let rows = measured
        .chain(unmeasured.into_iter().map(|name| [name, "unmeasured".to_owned(), String::new()]));
    Table::new("How near each limit was", "", &["", "in use", "evidence"], rows)
        .with_prose()
        .block()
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

fn percentiles(name: &str, latency: &Latency) -> Option<Vec<String>> {
    let values =
        [latency.p50?, latency.p90?, latency.p99?, latency.p999?, latency.p9999?, latency.max?];
    Some([latency.kind.qualify(name)].into_iter().chain(values.map(duration)).collect())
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
        ("Backlog", result.backlog().map(|backlog| backlog.to_string())),
        ("Table", result.export.as_ref().map(ToString::to_string)),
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

fn hardware(result: &ResultFile) -> Facts {
    let (hardware, server) = (&result.hardware, result.server.as_ref());
    let io = |direct_io| if direct_io { "direct I/O" } else { "buffered I/O" };
    let mut rows = facts([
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
        ("I/O", Some(result.instrument.describe_io(result))),
        (
            "Storage",
            server.map(|server| format!("{}, {}", server.file_system, io(server.direct_io))),
        ),
        ("Server cache", server.map(|server| memory(server.cache_bytes))),
        ("Network", server.map(|_| "loopback, which is not a network card".to_owned())),
    ]);
    let ceilings = result.probe.iter().flat_map(|probe| probe.figures());
    let ceilings = ceilings.chain(result.ingest_ceiling.map(|ingest| ingest.figure()));
    rows.extend(ceilings.map(|(name, value, _)| (format!("Probe: {name}"), value)));
    rows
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
        ("Round trip", cluster.round_trip_us.map(duration)),
        ("Security", Some(cluster.security.clone())),
        ("Topic", Some(format!("{}{others}", cluster.topic))),
        ("Partitions", Some(count(cluster.partitions as u64))),
    ]);
    rows.extend(cluster.topic_settings.clone().into_iter().flatten());
    rows
}

fn scenario(result: &RunResult) -> Facts {
    let given = result.scenario.iter().filter(|(_, value)| !value.is_null());
    given.map(|(key, value)| (key.clone(), typed(value))).collect()
}

//! What a run's page says, and in which order.

use linerate_metrics::units::{byte_rate, duration, payload_rate, percent, record_rate};
use linerate_metrics::{Flow, Latency};

use super::limits::limits;
use super::links::Links;
use super::{brokers, charts, facts, groups, scraped, series};
use crate::analysis::faults::describe_recovery;
use crate::report::page::{Block, Headline, Page, Table, or_dash};
use crate::report::probe::machine_notes;
use crate::schema::{Diagnosis, LINE_RATE, RunResult, Sweep};

/// `folder` is the path from the page to the result's folder, for links to its trials and steps.
pub fn of_result(result: &RunResult, folder: Option<&str>) -> String {
    let diagnosis = result.diagnosis.clone().unwrap_or_else(|| Diagnosis::of(result));
    let examples = |are_faults| {
        let examples = result.verify.examples.iter();
        examples.filter(move |example| example.is_fault() == are_faults).map(ToString::to_string)
    };
    let warnings = result.further_warnings().map(|warning| warning.message.clone());
    let advice = result.probe.iter().flat_map(|probe| probe.advice());
    let latencies = [
        ("Acknowledgement", &result.produce.latency_us),
        (
            if result.export.is_some() { "Queryable" } else { "End to end" },
            &result.consume.latency_us,
        ),
    ];
    let client_parts = result.client_parts().into_iter();
    let rows = (latencies.into_iter().map(|(name, latency)| percentiles(name, latency)))
        .chain(
            client_parts.map(|(name, part)| percentiles(&format!("Clients' part: {name}"), part)),
        )
        .flatten();
    let repeat = match (&result.sweep, &result.search) {
        (Some(_), _) => "To repeat this sweep",
        (None, Some(_)) if result.search_details.is_some() => "To repeat this search",
        (None, _) => "To repeat this run",
    };
    let details = [
        Table::new("Percentiles", "", &["", "p50", "p90", "p99", "p99.9", "p99.99", "max"], rows)
            .block(),
        (!result.is_only_watched()).then(|| facts::all(result)),
        result.probe.as_ref().and_then(machine_notes),
        Some(Block::Command(repeat, result.command.clone())),
    ];
    let outages = result.describe_outages().map(|outages| outages + &describe_recovery(result));
    let rates = [throughput("Produced", &result.produce), throughput("Consumed", &result.consume)];
    let tails = latencies.map(|(name, latency)| tail(name, latency));
    let headlines = (result.watched.iter().chain(&result.own_group).flat_map(groups::headlines))
        .chain(rates.into_iter().chain(tails).flatten());
    let page = Page {
        title: result.name.clone(),
        badge: Some((result.verdict.as_str(), result.verdict)),
        conclusions: [result.conclusion.clone()]
            .into_iter()
            .chain(outages)
            .chain(result.describe_trials())
            .chain([diagnosis.summary.clone()])
            .collect(),
        byline: format!("{} · linerate {}", result.started_at, result.versions.linerate),
        faults: examples(true).collect(),
        warnings: examples(false).chain(warnings).chain(advice).collect(),
        headlines: match &result.sweep {
            Some(Sweep { key, shown, .. }) => {
                headlines.map(|headline| headline.of_run(&format!("{key} {shown}"))).collect()
            }
            None => headlines.collect(),
        },
        blocks: series::all(result, &Links(folder.map(str::to_owned)))
            .into_iter()
            .chain(groups::all(result))
            .chain(faults(result))
            .chain(own_limits(result, &diagnosis))
            .chain(brokers::all(result))
            .chain(charts::all(result))
            .chain(scraped::all(result))
            .chain((!result.scraped.is_empty()).then(|| Block::Heading("Details".to_owned())))
            .chain(details.into_iter().flatten())
            .collect(),
    };
    page.html()
}

fn faults(result: &RunResult) -> Option<Block> {
    let rows = (1..).zip(&result.strikes).map(|(number, fault): (u64, _)| {
        let [at, down] = [fault.seconds, fault.down_seconds].map(|time| format!("{time:.2} s"));
        [number.to_string(), at, down, or_dash(fault.recovery_us.map(duration))]
    });
    let note = "The time to recover is the longest that any record then waited.";
    Table::new("Injected faults", note, &["", "at", "lasted", "time to recover"], rows).block()
}

/// The limits of the run whose figures the page shows. In a search that is the last step, and
/// `diagnosis` may be of another.
fn own_limits(result: &RunResult, diagnosis: &Diagnosis) -> Option<Block> {
    let own = match (&result.search, &result.search_details) {
        (None, _) => diagnosis,
        (Some(_), details) => details.as_ref()?.last_diagnosis.as_ref()?,
    };
    limits("How near each limit was", own)
}

fn throughput(label: &str, flow: &Flow) -> Option<Headline> {
    let detail = format!(
        "{}; {}; {} of line rate",
        payload_rate(flow.payload_bytes_per_second),
        record_rate(flow.records_per_second),
        percent(flow.wire_bytes_per_second / LINE_RATE)
    );
    let label = format!("{label}, on the wire");
    (flow.records > 0).then(|| Headline::new(label, byte_rate(flow.wire_bytes_per_second), detail))
}

fn tail(name: &str, latency: &Latency) -> Option<Headline> {
    let detail = format!("p50 {}, max {}", duration(latency.p50?), duration(latency.max?));
    Some(Headline::new(
        latency.kind.qualify(&format!("{name} p99")),
        duration(latency.p99?),
        detail,
    ))
}

fn percentiles(name: &str, latency: &Latency) -> Option<Vec<String>> {
    let values =
        [latency.p50?, latency.p90?, latency.p99?, latency.p999?, latency.p9999?, latency.max?];
    Some([latency.kind.qualify(name)].into_iter().chain(values.map(duration)).collect())
}

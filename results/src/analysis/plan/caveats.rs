//! The ways in which a run may understate or overstate what the planned cluster needs.

use linerate_metrics::units::{figure, percent, plural};

use super::basis::{BrokerSpeed, measures_application};
use super::footprint::{Footprint, records_per_batch_in};
use super::needs::{Plan, terabytes};
use crate::schema::RunResult;

/// How far the brokers' log sizes may be from what was expected.
const LOG_SIZE_TOLERANCE: f64 = 0.1;
/// Batches that differ by this factor in their records cost a broker noticeably more or less.
const UNLIKE_FILL: f64 = 2.0;

/// How each caveat begins that says that the run may have overstated a broker.
const MAY_NEED_MORE: &str = "You may need more nodes";

impl Plan {
    pub(crate) fn may_need_more_nodes(&self) -> bool {
        self.caveats.iter().any(|caveat| caveat.starts_with(MAY_NEED_MORE))
    }

    /// Adds the ways in which `run` may understate or overstate what a broker can do.
    pub fn qualified_by(mut self, run: &RunResult, is_own_server: bool) -> Self {
        self.caveats = about_brokers(&self, run, is_own_server, BrokerSpeed::of(run, None));
        self
    }
}

pub(super) fn about_brokers(
    plan: &Plan,
    run: &RunResult,
    is_own_server: bool,
    speed: BrokerSpeed,
) -> Vec<String> {
    let Plan { measured, assumed, .. } = plan;
    let written_by_each =
        run.produce.wire_bytes as f64 * measured.replication as f64 / measured.nodes as f64;
    let read_times = if run.consume.records > 0 { run.subscriptions() as u64 } else { 0 };
    let waited_for_replicas = run.scenario.get("acks").is_some_and(|acks| acks == "all");
    let is_watched = run.key("watch-group").is_some();
    let caveats = [
        (
            measures_application(run),
            "The run measured an application, so it does not show how much a broker carries. For that, use --find-max without --watch-group and --process-time.",
        ),
        (
            speed == BrokerSpeed::Unmeasured && !measures_application(run),
            "The run had a set rate, so it does not show how much a broker carries. Use --find-max.",
        ),
        (
            speed == BrokerSpeed::LowerBound,
            "The run is a lower bound on the brokers' speed: the generator, the consumers, a quota or injected faults were its limit.",
        ),
        (
            measured.replication > 1 && !waited_for_replicas,
            "You may need more nodes: at acks=1, followers may have been falling behind. Use --acks all.",
        ),
        (
            is_own_server,
            "You may need more nodes: the run used linerate's server, which does not replicate. Measure the brokers that you will run.",
        ),
        (
            speed != BrokerSpeed::Unmeasured && written_by_each < run.hardware.memory_bytes as f64,
            "You may need more nodes: each broker took less than the load host's memory, which a cache may have absorbed. Run for longer.",
        ),
        (
            assumed.replication != measured.replication,
            "The run had a different number of replicas. A replica's write is assumed to cost the same.",
        ),
        (
            assumed.consumer_groups > read_times,
            "The run had fewer consumer groups. What the others cost a broker, beyond its network, is unmeasured.",
        ),
        (
            plan.consumers_per_group.is_some() && is_watched,
            "A consumer is taken to be as fast as one member of the watched group was, and the load to spread evenly over them.",
        ),
        (
            plan.consumers_per_group.is_some() && !is_watched,
            "A consumer is taken to read only as fast as it did in the run, where it kept pace with the producers.",
        ),
        (
            run.export.is_some(),
            "The run's consumer was an export, which takes a whole topic. Each consumer here needs a topic of its own.",
        ),
    ];
    caveats.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text.to_owned()).collect()
}

/// `at_peak` has the fullest batches that the plan uses.
pub(super) fn about_bytes(
    plan: &Plan,
    run: &RunResult,
    at_peak: Footprint,
    log_size_ratio: Option<f64>,
) -> Vec<String> {
    if !run.streams.is_empty() {
        return vec!["The run mixed streams, so disks and links are sized from its own batches and stamps, and may be far too large. \
                     Plan each stream from its own folder, such as stream-1."
            .to_owned()];
    }
    let Some((facts, records)) = run.payloads.as_ref().zip(at_peak.records_per_batch) else {
        return vec![
            "This result does not have the sizes of its payloads, which an earlier release did not measure. Disks and links \
             are sized from the test's own batches and stamps, whatever --producers, --linger, \
             --batch-size or the topic's compression.type say, and may be far too large. Run it again."
                .to_owned(),
        ];
    };
    let is_compressed = facts.sent_codec != "none" || facts.stored_codec != "none";
    let is_generated = facts.fingerprint.is_none();
    let mut caveats = Vec::new();
    if is_compressed && (facts.distinct as f64) < records {
        caveats.push(format!(
            "The run had only {}, and a planned batch holds {}. Batches are taken to compress no \
             better than one of those, so disks and links may be too large. Give --payload-file a \
             longer sample.",
            plural(facts.distinct, "different payload"),
            plural(records as u64, "record"),
        ));
    } else if is_compressed && is_generated {
        caveats.push(
            "The run's payloads were generated, and yours will compress differently, unless this is \
             a replay of their profile at its own batch size. Give --payload-file a sample."
                .to_owned(),
        );
    }
    if let Some(ratio) = log_size_ratio.filter(|ratio| (ratio - 1.0).abs() > LOG_SIZE_TOLERANCE) {
        caveats.push(format!(
            "The brokers' logs took {} of the size that was expected for the run's records. At that \
             ratio the cluster would store {}. Check the topic's compression settings.",
            percent(ratio),
            terabytes(plan.stored_bytes * ratio),
        ));
    }
    if let Some(in_run) = records_per_batch_in(run).filter(|in_run| in_run / records > UNLIKE_FILL)
    {
        caveats.push(format!(
            "You may need more nodes: the run's batches held {} records and the planned ones hold {}, \
             which costs a broker more for each byte. Run with the planned --producers and --linger.",
            figure(in_run),
            figure(records),
        ));
    }
    caveats
}

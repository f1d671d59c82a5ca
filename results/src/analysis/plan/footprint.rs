//! What each byte of the planned traffic takes on links and disks, given how full its batches are.

use serde::Serialize;

use crate::schema::{PayloadFacts, RunResult};

/// How the planned producers fill their batches. With neither `producers` nor `linger_us`, every
/// batch is full. Whatever else is not given is as in the run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Batching {
    /// Before compression.
    pub batch_bytes: Option<u64>,
    pub producers: Option<u64>,
    pub linger_us: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Footprint {
    /// `None` for a result that has no payload facts.
    pub records_per_batch: Option<f64>,
    /// Bytes from a producer to the leader, for each byte of payload.
    pub sent_per_payload: f64,
    /// The same on disk, and to followers and consumers.
    pub stored_per_payload: f64,
}

/// Batches are fuller at the peak than at the mean load.
#[derive(Clone, Copy)]
pub(super) struct Footprints {
    pub(super) at_mean: Footprint,
    pub(super) at_peak: Footprint,
}

impl Footprint {
    /// As the run's own batches were, with their stamps.
    pub(super) fn as_measured(wire_per_payload: f64) -> Self {
        Self {
            records_per_batch: None,
            sent_per_payload: wire_per_payload,
            stored_per_payload: wire_per_payload,
        }
    }

    pub(super) fn at(facts: &PayloadFacts, records_per_batch: f64) -> Option<Self> {
        Some(Self {
            records_per_batch: Some(records_per_batch),
            sent_per_payload: facts.sent.at(records_per_batch)?,
            stored_per_payload: facts.stored.at(records_per_batch)?,
        })
    }
}

impl Batching {
    pub(crate) fn assumes_full_batches(self) -> bool {
        self.producers.is_none() && self.linger_us.is_none()
    }

    /// The records in a full batch.
    pub(super) fn full_records(self, facts: &PayloadFacts) -> f64 {
        let record_bytes = facts.mean_bytes * facts.uncompressed.at(f64::MAX).unwrap_or(1.0);
        (self.batch_bytes.unwrap_or(facts.batch_bytes) as f64 / record_bytes).floor().max(1.0)
    }

    /// A batch opens with one record, and takes what its producer adds until the linger ends.
    pub(super) fn records_at(
        self,
        run: &RunResult,
        facts: &PayloadFacts,
        payload_rate: f64,
    ) -> f64 {
        if self.assumes_full_batches() {
            return self.full_records(facts);
        }
        let in_run = run.generator.as_ref().map_or(1, |generator| generator.producers.into());
        let open_batches = self.producers.unwrap_or(in_run) as f64 * partitions_of_a_producer(run);
        let linger_seconds = self.linger_us.unwrap_or(facts.linger_us) as f64 / 1e6;
        let added = payload_rate / facts.mean_bytes / open_batches * linger_seconds;
        (1.0 + added).min(self.full_records(facts))
    }
}

/// With keys, a producer fills a batch for each partition of its topic at once.
fn partitions_of_a_producer(run: &RunResult) -> f64 {
    if !run.settings().has_record_keys {
        return 1.0;
    }
    (run.cluster.partitions / run.cluster.topics.len().max(1)).max(1) as f64
}

/// The mean records in the run's own batches. With keys it is an estimate, for an even spread.
pub(super) fn records_per_batch_in(run: &RunResult) -> Option<f64> {
    let in_request = run.produce.records as f64 / run.produce.requests as f64;
    let partitions = partitions_of_a_producer(run);
    let batches = partitions * (1.0 - (1.0 - 1.0 / partitions).powf(in_request));
    Some(in_request / batches).filter(|records| records.is_normal())
}

/// The size that the brokers reported for the run's own records, over the size that was expected.
pub(super) fn log_size_ratio(run: &RunResult) -> Option<f64> {
    let size = run.log_size?;
    let facts = run.payloads.as_ref()?;
    let expected_per_payload = match &facts.stored_with_stamps {
        Some(curve) => curve.at(records_per_batch_in(run)?)?,
        None => run.produce.wire_per_payload?,
    };
    let record_bytes = run.produce.payload_bytes as f64 / run.produce.records as f64;
    Some(size.bytes as f64 / (size.records as f64 * record_bytes * expected_per_payload))
        .filter(|ratio| ratio.is_normal())
}

//! Where consumers send their records once they have verified them.

use std::sync::{Arc, Mutex};

use linerate_metrics::Meter;
use linerate_wire::Envelope;

/// What lay at some offsets, apart from the records that were handed on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Passed {
    Nothing,
    Expired,
    Corrupt,
}

/// Takes verified records. Each partition's offsets come in order, unless its log is truncated.
/// End-to-end latency ends in the sink, so the sink records it in the meter.
pub trait Sink: Send {
    /// `scheduled_us` is there if its stamp was checked.
    fn record(
        &mut self,
        slot: usize,
        offset: i64,
        payload: &[u8],
        scheduled_us: Option<u64>,
        envelope: &Envelope<'_>,
    );

    /// The partition at `slot` has been read up to `end`.
    fn passed(&mut self, slot: usize, end: i64, what: Passed);

    /// An earlier offset to reread after an outage, so that the sink can check that the log is
    /// unchanged.
    fn overlap(&self, slot: usize) -> Option<i64>;

    /// Called after each fetch, and periodically. Returns whether the sink can take more records.
    fn commit_if_due(&mut self, meter: &mut Meter, is_last: bool) -> bool;
}

pub type SharedSink = Arc<Mutex<dyn Sink>>;

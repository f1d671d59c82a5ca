//! Where consumers hand their records on to, once they have verified them.

use std::sync::{Arc, Mutex};

use linerate_results::Meter;

/// What lay at some offsets, apart from the records that were handed on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Passed {
    Nothing,
    Expired,
    Corrupt,
}

/// A slot's offsets come in order, unless its log is cut back. A record's way ends in the sink,
/// so it is the sink that gives the meter its latency.
pub trait Sink: Send {
    /// `scheduled_us` is there if its stamp was checked.
    fn record(&mut self, slot: usize, offset: i64, payload: &[u8], scheduled_us: Option<u64>);

    /// The slot has been read up to `end`.
    fn passed(&mut self, slot: usize, end: i64, what: Passed);

    /// After an outage: an earlier offset to go back to, to see that the log is still the same.
    fn overlap(&self, slot: usize) -> Option<i64>;

    /// Follows each fetch, and comes now and then without one. Returns whether it can take more.
    fn attend(&mut self, meter: &mut Meter, is_last: bool) -> bool;
}

pub type SharedSink = Arc<Mutex<dyn Sink>>;

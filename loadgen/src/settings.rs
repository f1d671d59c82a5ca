//! The producers' settings that a [`Plan`](crate::Plan) does not hold.

use std::time::Duration;

use crate::plan::Extent;
use crate::rate_curve::RateSteps;

#[derive(Debug, Clone, Default)]
pub struct ProducerSettings {
    /// Whether the limit on a batch counts its compressed bytes, as Kafka's `batch.size` does.
    pub limits_compressed_bytes: bool,
    /// The most that the batches of one request may take. `None` leaves each request 1 MiB, or one
    /// batch if that is more.
    pub request_bytes_max: Option<usize>,
    /// What each batch adds to a request beside its own bytes.
    pub framing_bytes: usize,
    pub compression_level: Option<i32>,
    /// Scales the plan's pace through the run.
    pub rate_steps: Option<RateSteps>,
    pub transactions: Option<Transactions>,
}

#[derive(Debug, Clone)]
pub struct Transactions {
    /// Each producer adds its number to it.
    pub id_prefix: String,
    /// Of each producer's transactions.
    pub length: Extent,
    /// After this long the coordinator aborts a transaction.
    pub timeout: Duration,
    pub abort_share: f64,
}

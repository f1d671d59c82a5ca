//! Ships log files into topics, each line at least once and with its origin.
//!
//! It works in rounds: read what is new, send it, and wait until all of it is acknowledged. Its
//! position is saved only after that. A log's lines go to one partition, in order, so that an
//! export can tell what was sent twice.

mod error;
mod job;
mod outbox;
mod sender;
mod shipper;
mod state;

pub use error::ShipError;
pub use job::{Category, Counts, Job, Observer, REQUEST_BYTES_MAX};
pub use shipper::ship;

//! The load generator: thousands of producers, each with its own connection, schedule and batches.

mod batcher;
mod events;
mod generator;
mod hold_back;
mod payloads;
mod plan;
mod producer;
mod schedule;
mod worker;

pub use generator::{Generator, Produced, THREAD_NAME};
pub use hold_back::HoldBack;
pub use payloads::{PayloadError, Payloads, RECORD_BYTES_MAX};
pub use plan::{Arrivals, Extent, Pace, Plan};

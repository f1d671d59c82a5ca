//! Consumers that fetch topics, check every batch and verify every record's stamp.

mod consumer;
mod consumers;
mod fetcher;
mod partition;
mod plan;
mod sequence;
mod split;
mod verifier;

pub use consumers::{Consumed, Consumers, THREAD_NAME};
pub use plan::{Before, Goal, Plan};

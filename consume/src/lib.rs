//! Consumers that fetch a topic, check every batch and verify every record's stamp.

mod consumers;
mod reader;
mod sequence;
mod split;
mod verifier;

pub use consumers::{Consumed, Consumers, Goal, Plan, THREAD_NAME};

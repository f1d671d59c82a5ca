//! Consumers that fetch topics, check every batch and verify every record's stamp.

mod common;
mod consumer;
mod consumers;
mod fetcher;
mod fields;
mod parser;
mod partition;
mod plan;
mod proof;
mod sequence;
mod sighting;
mod sink;
mod split;
mod stopwatch;
mod verifier;

pub use consumers::{Consumed, Consumers, THREAD_NAME};
pub use fields::{FieldPath, Fields, Raw};
pub use parser::{Parse, Parser};
pub use plan::{Before, Goal, Plan};
pub use sighting::Lookout;
pub use sink::{Passed, SharedSink, Sink};
#[doc(hidden)]
pub use {split::split, verifier::Verifier};

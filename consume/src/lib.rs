//! Consumers that fetch topics, check every batch and verify every record's stamp.

mod clock_skew;
mod common;
mod consumer;
mod consumers;
mod fetcher;
mod fields;
mod offset_check;
mod parser;
mod partition;
mod plan;
mod sequence;
mod sink;
mod split;
mod stopwatch;
mod verifier;

pub use clock_skew::ClockSkewProbe;
/// The earlier name of [`ClockSkewProbe`].
pub use clock_skew::ClockSkewProbe as Lookout;
pub use consumers::{Consumed, Consumers, THREAD_NAME};
pub use fields::{FieldPath, Fields, Raw};
pub use parser::{Parse, Parser};
pub use plan::{Before, FetchSettings, Goal, Plan};
pub use sink::{Passed, SharedSink, Sink};
#[doc(hidden)]
pub use {split::split, verifier::Verifier};

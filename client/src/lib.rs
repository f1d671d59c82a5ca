//! Connections to any Kafka cluster, and the threads that they run on.
//!
//! This side runs on glommio and the server does not, so the instrument shares no I/O layer with
//! what it measures.

mod clock;
mod cluster;
mod connection;
mod error;
mod runtime;
mod timers;
mod workers;

pub use clock::Clock;
pub use cluster::{Broker, Cluster, Route, list_offsets};
pub use connection::{Connection, REQUEST_TIMEOUT, Reply};
pub use error::ClientError;
pub use runtime::{block_on, spawn};
pub use timers::{sleep, sleep_until, timeout};
pub use workers::{Gate, Workers};

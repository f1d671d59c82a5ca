//! Connections to any Kafka cluster, and the threads that they run on.

mod back_off;
mod broker;
mod clock;
mod cluster;
mod connection;
mod error;
mod handshake;
mod log_sizes;
mod login;
mod offsets;
mod refresh;
mod round_trip;
mod route;
mod runtime;
mod security;
mod share;
mod stream;
mod timers;
mod topic_ids;
mod workers;

pub use back_off::BackOff;
pub use broker::{Access, Broker, REQUEST_TIMEOUT};
pub use clock::Clock;
pub use cluster::{Cluster, TopicPlan};
pub use connection::{Connection, Reply};
pub use error::ClientError;
pub use offsets::{Isolation, OffsetQuery};
pub use route::{Leaders, Route, Topic};
pub use runtime::{block_on, spawn, use_io};
pub use security::{Identity, Sasl, SecurityError, Store, Tls};
pub use share::Share;
pub use timers::{sleep, sleep_until, timeout};
pub use workers::{ANY_CORE, Gate, Workers};

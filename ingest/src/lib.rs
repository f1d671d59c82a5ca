//! The thread-per-core server. Each shard is a Kafka broker on its own port, with its sockets
//! and its files on one ring, so no record crosses cores. A control thread answers the rare
//! requests that concern all shards.

mod api;
mod cluster;
mod config;
mod connection;
mod control;
mod error;
mod metrics;
mod server;
mod shard;

pub use cluster::CLUSTER_ID;
pub use config::{Advertised, Config};
pub use error::ServerError;
pub use server::{Handle, Server, boot_id};

//! The thread-per-core server. Each shard is a Kafka broker on its own port, with its sockets
//! and its files on one ring, so no record crosses cores. A control thread answers the rare
//! requests that concern all shards.

mod api;
mod cluster;
mod control;
mod metrics;
mod server;
mod shard;

pub use server::{Advertised, Config, Handle, Server, ServerError, boot_id};

/// What Metadata gives as the cluster's id.
pub const CLUSTER_ID: &str = "linerate";

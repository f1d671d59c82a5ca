//! Ships log files into topics, each line at least once and with its origin.
//!
//! Each topic works in rounds of its own: read what is new, send it, and wait until all of it is
//! acknowledged. Its position is saved only after that. A log's lines go to one partition, in order,
//! so that an export can tell what was sent twice.
//!
//! | module | its job |
//! |---|---|
//! | `keys` | the flags and the job file |
//! | `command` | runs a job until it ends or is interrupted, and judges it |
//! | `shipper` | runs the topics side by side |
//! | `lane` | one topic's rounds, and its waiting through outages |
//! | `sender` | finds a topic's leaders, and sends a round's batches |
//! | `packer` | makes Kafka records of a log's records |
//! | `container` | a pod's messages and names |
//! | `outbox` | a round's batches |
//! | `state` | the saved position |

mod command;
mod container;
mod error;
mod job;
mod keys;
mod lane;
mod outbox;
mod packer;
mod sender;
mod shared;
mod shipper;
mod state;

pub use command::{ShipOutcome, ShipView, ship};
pub use job::{Counts, Job};
pub use keys::ShipFlags;

//! A lane: one chain of segments that any number of partitions share, so that write size, syncs,
//! descriptors and buffers do not depend on how many there are.

mod advance;
mod append;
mod appender;
mod checkpointer;
mod committer;
pub(crate) mod log;
mod producers;
mod recovered;
mod state;

pub use append::AppendError;
pub(crate) use checkpointer::SLOTS;
pub use committer::Durability;
pub(crate) use recovered::{RecoveredLane, Tail};
pub(crate) use state::{Lane, Shared};

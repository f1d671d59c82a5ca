//! What the bare disk, the bare link and a bare ingest can do, and what about the machine can
//! spoil a run.
//!
//! It uses plain system calls on plain threads, so it shares no I/O layer with the server or the
//! clients, and works where io_uring is blocked.

mod devices;
mod disk;
mod ingest;
mod link;
mod notes;
mod slices;
mod sysfs;
mod timing;

pub use disk::{DISK_BYTES, measure_disk};
pub use ingest::{INGEST_CONNECTIONS, measure_ingest};
pub use link::{answer, measure_link, measure_loopback};
pub use notes::{Observer, system_info};

//! A thin, safe layer on io_uring. Every `unsafe` block of the project is in this crate.
//!
//! One rule keeps it sound: an operation owns its buffers and its descriptor from submission
//! until its completion is reaped. Nothing here is `Send`; each core has its own ring and memory.

#![allow(unsafe_code)]

mod mapping;
mod op;
mod outgoing;
mod page;
mod provided;
mod ring;

pub use op::{Completion, Fd, Op, Returned};
pub use outgoing::Outgoing;
pub use page::{PAGE_BYTES, Page, PagePool, Slice};
pub use provided::Lease;
pub use ring::{Ring, Unavailable, check_available};

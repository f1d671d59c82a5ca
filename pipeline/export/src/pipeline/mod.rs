//! Turns records into rows or rejections, buffers the rows, and commits them to a destination.
//!
//! With several threads, the caller's gathers records into batches, the others parse and compress
//! them, and the caller's takes the results in their order and commits them.

mod attributes;
mod batch;
mod batches;
mod buffer;
mod cells;
mod export;
mod row_maker;
mod summary;

pub use export::{Export, Settings};
pub(crate) use row_maker::Record;
pub use summary::Summary;

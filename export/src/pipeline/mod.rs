//! Turns records into rows or rejections, buffers the rows, and commits them to a destination.

mod attributes;
mod buffer;
mod cells;
mod export;

pub use export::{Export, Settings, Summary};

//! Takes the input files in turn, and hands on the records that are new.

mod interface;
mod opening;
mod reading;
mod removals;
mod state;

pub use interface::{Grown, Notice, Options, Record};
pub use state::LogReader;

#[cfg(test)]
mod tests;

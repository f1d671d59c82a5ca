//! Takes the input files in turn, and hands on the records that are new.

mod interface;
mod last_line;
mod look_ahead;
mod marks;
mod opening;
mod reading;
mod removals;
mod state;

pub use interface::{Changes, Grown, Notice, Options, Record};
pub use state::LogReader;

#[cfg(test)]
mod tests;

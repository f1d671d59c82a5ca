//! The binary, as a user runs it.

mod bad_input;
mod endings;
mod halves;
mod runs;
mod support;

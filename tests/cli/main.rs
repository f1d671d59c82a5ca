//! The binary, as a user runs it.

mod bad_input;
mod clusters;
mod endings;
mod gateway;
mod halves;
mod runs;
mod security;
mod support;

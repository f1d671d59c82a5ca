//! The binary, as a user runs it.

mod any_linux;
mod bad_input;
mod clusters;
mod endings;
mod export;
mod faults;
mod formats;
mod gate;
mod gateway;
mod halves;
mod planning;
mod reports;
mod runs;
mod security;
mod support;
mod workers;

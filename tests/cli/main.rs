//! The binary, as a user runs it.

mod any_linux;
mod aws;
mod bad_input;
mod clusters;
mod endings;
mod export;
mod faults;
mod formats;
mod gate;
mod gateway;
mod halves;
mod interceptor;
mod login;
mod manual;
#[allow(dead_code)]
#[path = "../../ingest/tests/server/peer.rs"]
mod peer;
mod planning;
mod policies;
mod reports;
mod runs;
mod security;
mod small_files;
mod spoil;
mod support;
mod tokens;
mod transactions;
mod verdicts;
mod web;
mod workers;

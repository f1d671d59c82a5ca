//! Conducts runs: their topics, windows, trials, searches, sweeps and faults, their own server,
//! and the host that they run on. It prints nothing, and tells a [`Listener`] what happens.

mod ab;
mod chaos;
mod command_line;
mod conduct;
mod consume;
mod context;
mod cores;
mod export;
mod interrupts;
pub mod limits;
mod listener;
mod machine;
mod merge;
mod offset_ranges;
mod out_folder;
mod own_server;
mod payload_facts;
mod probe;
mod run;
pub mod run_folders;
mod scratch;
mod search;
mod series;
mod session;
mod setup;
mod start;
mod sweep;
mod table_sink;
mod topics;
mod usage;
mod warehouse;
mod workload;

pub use ab::{AbOutcome, AbSide, AbTest};
pub use conduct::conduct;
pub use cores::Placement;
pub use export::{ExportOutcome, ExportView, export};
pub use interrupts::EXIT_BAD_VERDICT;
pub use listener::{Listener, ProgressView};
pub use machine::{file_system_of, host_name};
pub use merge::merge;
pub use out_folder::{default_folder, withdraw_result};
pub use own_server::{READY, Started};
pub use probe::{PROBE_LENGTH, ProbePart, probe};
pub use topics::is_linerate;

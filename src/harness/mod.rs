//! `run`, `produce` and `consume`: the load generator and the consumers, wired to a result.

mod chaos;
mod consume;
mod machine;
mod out_folder;
mod own_server;
mod progress;
mod run;
mod scratch;
mod search;
mod session;
mod setup;
mod start;
mod summary;
mod sweep;
mod topics;
mod trials;
mod usage;
mod workload;

pub use consume::consume;
pub use machine::{file_system_of, host_name};
pub use out_folder::default_folder;
pub use run::run;
pub use scratch::Scratch;
pub use summary::print as print_summary;
pub use topics::is_linerate;
pub use trials::conduct;

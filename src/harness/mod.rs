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
mod stretch;
mod summary;
mod sweep;
mod topics;
mod trials;
mod usage;
mod warehouse;
mod workload;

pub use consume::consume;
pub use machine::{file_system_of, host_name};
pub use out_folder::{default_folder, forget_withdrawn, withdraw_result};
pub use progress::Display;
pub use run::run;
pub use scratch::Scratch;
pub use setup::catch_interrupts;
pub use stretch::Stretch;
pub use summary::{print as print_summary, print_with_rows};
pub use topics::{Topics, is_linerate};
pub use trials::conduct;
pub use workload::one_pass_window;

//! What the commands print.

pub mod dry_run;
mod export;
mod messages;
mod profile;
mod progress;
mod ship;
mod summary;

use std::fmt::Display;
use std::path::Path;

pub use export::ExportDisplay;
use linerate_harness::{Listener, ProgressView};
use linerate_results::RunResult;
pub use messages::tell;
pub use profile::print_profile;
pub use ship::ShipDisplay;

/// Prints what the harness reports.
pub struct Terminal;

impl Listener for Terminal {
    fn tell(&self, label: &str, message: &dyn Display) {
        tell(label, message);
    }

    fn begin_progress(&self) -> Box<dyn ProgressView> {
        Box::new(progress::ProgressLine::new())
    }

    fn conclude(&self, result: &RunResult, folder: Option<&Path>) {
        summary::print(result, folder);
    }
}

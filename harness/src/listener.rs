//! How the harness tells its caller what is going on.

use std::fmt::Display;
use std::path::Path;

use linerate_metrics::Progress;
use linerate_results::RunResult;

pub trait Listener: Sync {
    /// One line of news, under a label such as `warning`.
    fn tell(&self, label: &str, message: &dyn Display);

    /// A run begins. The view is dropped when it ends.
    fn begin_progress(&self) -> Box<dyn ProgressView>;

    /// A run or a series of runs has ended. `folder` has its files, unless they could not be saved.
    fn conclude(&self, result: &RunResult, folder: Option<&Path>);
}

pub trait ProgressView {
    /// Called once in each interval, with the producers' progress and then the consumers'.
    fn show(&mut self, seconds: f64, phase: &str, interval_seconds: f64, sides: [Progress<'_>; 2]);
}

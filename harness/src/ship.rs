//! Runs a shipper until it ends or is interrupted.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use linerate_config::ShipJob;
use linerate_metrics::{LiveFigure, LiveMetrics};
use linerate_results::Verdict;
use linerate_ship::{Counts, Job, Observer};

use crate::interrupts::catch_interrupts;
use crate::limits;
use crate::live::with_metrics;

pub trait ShipView {
    fn warn(&mut self, message: &str);

    /// `counts` has each category's. With `is_waiting`, the brokers are away.
    fn show(&mut self, counts: &[Counts], is_waiting: bool);

    fn conclude(&mut self, job: &Job, counts: &[Counts], verdict: Verdict);
}

struct Relay<'a> {
    job: &'a Job,
    view: &'a mut dyn ShipView,
    live: Option<Arc<LiveMetrics>>,
    is_interrupted: Arc<AtomicBool>,
}

impl Observer for Relay<'_> {
    fn warn(&mut self, message: &str) {
        self.view.warn(message);
    }

    fn progress(&mut self, counts: &[Counts], is_waiting: bool) -> bool {
        use LiveFigure::*;
        for (live, (category, counts)) in
            self.live.iter().cycle().zip(self.job.categories.iter().zip(counts))
        {
            let &Counts { records, bytes, oversized, failed_files, files, unsent_bytes } = counts;
            let figures = [
                (Shipped, records),
                (ShippedBytes, bytes),
                (Oversized, oversized),
                (FailedFiles, failed_files),
                (Files, files),
                (UnsentBytes, unsent_bytes),
            ];
            figures
                .into_iter()
                .for_each(|(figure, value)| live.set(figure, &category.topic, value as f64));
        }
        self.view.show(counts, is_waiting);
        !self.is_interrupted.load(Ordering::Relaxed)
    }
}

/// It fails if a line or a file could not be sent.
pub fn ship(ShipJob { job, io, metrics }: &ShipJob, view: &mut dyn ShipView) -> Result<Verdict> {
    linerate_client::use_io(*io)?;
    limits::raise_open_files(limits::FOLLOWED_FILES);
    with_metrics(metrics.as_deref(), |live| {
        let (counts, is_complete) = linerate_ship::ship(
            job,
            &mut Relay { job, view, live, is_interrupted: catch_interrupts()? },
        )?;
        let verdict = match counts.iter().any(|counts| counts.oversized + counts.failed_files > 0) {
            true => Verdict::Fail,
            false if is_complete || job.follows => Verdict::Pass,
            false => Verdict::Interrupted,
        };
        view.conclude(job, &counts, verdict);
        Ok(verdict)
    })
}

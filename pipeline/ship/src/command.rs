//! Runs a shipper until it ends or is interrupted.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use linerate_client::{catch_interrupts, raise_open_files, use_io};
use linerate_logfiles::FOLLOWED_FILES;
use linerate_metrics::{LiveEndpoint, LiveFigure, LiveMetrics};

use crate::job::{Counts, Job, Observer};
use crate::shipper;

pub trait ShipView {
    fn warn(&mut self, message: &str);

    /// `counts` has each category's. With `is_waiting`, the brokers are away.
    fn show(&mut self, counts: &[Counts], is_waiting: bool);

    fn conclude(&mut self, job: &Job, outcome: &ShipOutcome);
}

pub struct ShipOutcome {
    /// Of each category.
    pub counts: Vec<Counts>,
    /// A line or a file could not be sent.
    pub has_failed: bool,
    /// It was stopped with lines left to send.
    pub is_cut_short: bool,
}

struct Relay<'a> {
    job: &'a Job,
    view: &'a mut dyn ShipView,
    live: Option<Arc<LiveMetrics>>,
    is_interrupted: &'a AtomicBool,
}

impl Observer for Relay<'_> {
    fn warn(&mut self, message: &str) {
        self.view.warn(message);
    }

    fn progress(&mut self, counts: &[Counts], is_waiting: bool) -> bool {
        if let Some(live) = &self.live {
            for (category, counts) in self.job.categories.iter().zip(counts) {
                publish(live, &category.topic, counts);
            }
        }
        self.view.show(counts, is_waiting);
        !self.is_interrupted.load(Ordering::Relaxed)
    }
}

fn publish(live: &LiveMetrics, topic: &str, counts: &Counts) {
    let &Counts { records, bytes, oversized, failed_files, files, unsent_bytes } = counts;
    for (figure, value) in [
        (LiveFigure::Shipped, records),
        (LiveFigure::ShippedBytes, bytes),
        (LiveFigure::Oversized, oversized),
        (LiveFigure::FailedFiles, failed_files),
        (LiveFigure::Files, files),
        (LiveFigure::UnsentBytes, unsent_bytes),
    ] {
        live.set(figure, topic, value as f64);
    }
}

/// Returns whether everything was sent.
pub fn ship(job: &Job, view: &mut dyn ShipView) -> Result<bool> {
    use_io(job.cluster.io)?;
    raise_open_files(FOLLOWED_FILES);
    let endpoint = LiveEndpoint::start(job.metrics.as_deref())?;
    let is_interrupted = catch_interrupts()?;
    let mut relay = Relay { job, view, live: endpoint.metrics(), is_interrupted: &is_interrupted };
    let (counts, is_complete) = shipper::ship(job, &mut relay)?;
    let outcome = ShipOutcome {
        has_failed: counts.iter().any(|counts| counts.oversized + counts.failed_files > 0),
        is_cut_short: !is_complete && !job.follows,
        counts,
    };
    view.conclude(job, &outcome);
    endpoint.await_last_scrape(&is_interrupted);
    Ok(!outcome.has_failed && !outcome.is_cut_short)
}

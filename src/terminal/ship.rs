//! What a shipper shows while it runs, and when it ends.

use std::time::Instant;

use linerate_metrics::units::{count, megabytes, plural};
use linerate_results::Verdict;
use linerate_ship::{Counts, Job, ShipOutcome, ShipView};

use super::progress::ProgressLine;
use super::summary::{print_with_rows, verdict_of};

pub struct ShipDisplay {
    began: Instant,
    line: ProgressLine,
}

impl ShipDisplay {
    pub fn start() -> Self {
        Self { began: Instant::now(), line: ProgressLine::new() }
    }
}

fn sum(counts: &[Counts], of: fn(&Counts) -> u64) -> u64 {
    counts.iter().map(of).sum()
}

impl ShipView for ShipDisplay {
    fn warn(&mut self, message: &str) {
        self.line.warn(message);
    }

    fn show(&mut self, counts: &[Counts], is_waiting: bool) {
        let seconds = self.began.elapsed().as_secs_f64();
        let phase = if is_waiting { "waiting for the brokers" } else { "shipping" };
        let [files, sent, unsent] = [
            plural(sum(counts, |own| own.files), "file"),
            count(sum(counts, |own| own.records)),
            megabytes(sum(counts, |own| own.unsent_bytes)),
        ];
        self.line.show_line(
            seconds,
            format!("{seconds:3.0} s {phase} | {files} | sent {sent} | {unsent} to read"),
        );
    }

    fn conclude(&mut self, job: &Job, outcome: &ShipOutcome) {
        let counts = &outcome.counts;
        let verdict = verdict_of(outcome.has_failed, outcome.is_cut_short);
        self.line.clear();
        let losses = [
            (sum(counts, |own| own.oversized), "oversized record"),
            (sum(counts, |own| own.failed_files), "file"),
        ];
        let losses = Vec::from_iter(
            losses
                .into_iter()
                .filter(|(number, _)| *number > 0)
                .map(|(number, noun)| plural(number, noun)),
        );
        let mut first = format!(
            "{} ship: {} sent.",
            verdict.as_str().to_uppercase(),
            plural(sum(counts, |own| own.records), "record")
        );
        first.extend((!losses.is_empty()).then(|| {
            format!(" {} could not be sent whole; see the warnings.", losses.join(" and "))
        }));
        first.extend(
            (verdict == Verdict::Interrupted).then_some(" Run it again to go on from here."),
        );
        let width = job.categories.iter().map(|category| category.topic.len()).max().unwrap_or(0);
        let rows = job.categories.iter().zip(counts).map(|(category, own)| {
            format!(
                "  {:<width$}  {}, {}, from {}",
                category.topic,
                plural(own.records, "record"),
                megabytes(own.bytes),
                plural(own.files, "file")
            )
        });
        print_with_rows([first, String::new()].into_iter().chain(rows).collect(), []);
    }
}

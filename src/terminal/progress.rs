//! Live progress on standard error: one line that is redrawn, or in a log a line now and then.

use std::io::Write;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use linerate_harness::ProgressView;
use linerate_metrics::Progress;
use linerate_metrics::units::{byte_rate, count, duration};

use super::messages::tell;

pub struct ProgressLine {
    bar: ProgressBar,
    next_line_seconds: f64,
}

impl ProgressLine {
    pub fn new() -> Self {
        let style =
            ProgressStyle::with_template("{spinner} {wide_msg}").expect("the template is valid");
        let bar =
            ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
        Self { bar, next_line_seconds: 1.0 }
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }

    pub fn warn(&self, message: &str) {
        self.bar.suspend(|| tell("warning", &message));
    }

    pub fn show_line(&mut self, seconds: f64, line: String) {
        if !self.bar.is_hidden() {
            self.bar.set_message(line);
            self.bar.tick();
        } else if seconds >= self.next_line_seconds {
            self.next_line_seconds += (self.next_line_seconds / 10.0).floor().max(2.0);
            let _ = writeln!(std::io::stderr(), "{line}");
        }
    }
}

impl ProgressView for ProgressLine {
    fn show(
        &mut self,
        seconds: f64,
        phase: &str,
        interval_seconds: f64,
        [produce, consume]: [Progress<'_>; 2],
    ) {
        let side = |name: &str, progress: Progress<'_>| {
            let point =
                progress.latest.filter(|point| seconds - point.seconds < 4.0 * interval_seconds)?;
            let p99 = point
                .p99_us
                .map(|p99_us| format!(", p99 {}", duration(p99_us)))
                .unwrap_or_default();
            Some(format!(
                " | {name} {}, {} wire{p99}",
                count(progress.records),
                byte_rate(point.wire_bytes as f64 / interval_seconds)
            ))
        };
        let sides: String =
            [side("sent", produce), side("read", consume)].into_iter().flatten().collect();
        self.show_line(seconds, format!("{seconds:3.0} s {phase}{sides}"));
    }
}

//! Notices a log's file that was emptied, and has got the same lines again before the next look.
//!
//! The only trace is a later time on a file that has not grown. One that has the old lines and more
//! looks in every way like one that has only grown.

use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use crate::input::{Input, changed_ns, modified_ns, now_ns, stamp_of};
use crate::kinship::is_beyond_chance;
use crate::logs::Logs;
use crate::writers::{Writers, is_local};

/// A write changes a file's time a moment before its size.
const WRITE_TIME: Duration = Duration::from_millis(50);

impl Logs {
    /// The log that the file had, if its lines have been written again as those of a new one.
    pub(crate) fn refilled_log(&self, input: &Input, writers: &mut Writers) -> Option<usize> {
        let log = self.own_to(input).into_iter().find(|log| {
            self.marks[*log].stamp.is_some_and(|stamp| {
                stamp.0 == input.metadata.len() && modified_ns(stamp) < input.modified_ns()
            })
        })?;
        let records = self.marks[log].read.records;
        // A network file system may give a file its time long after its bytes. And a writer that keeps
        // its file open changes only the time when the disk is full.
        let is_refilled = !was_touched(input)
            && is_local(input)
            && !is_beyond_chance(self, log, input, records)
            && self.has_all_of(log, input)
            && !writers.has(input)
            && stays_as_it_is(input);
        is_refilled.then_some(log)
    }
}

/// `touch` sets the time of the last access too, which no write does. Another program's read may
/// have moved that on, and then there is no telling.
fn was_touched(Input { metadata, .. }: &Input) -> bool {
    let (_, seconds, nanoseconds) = stamp_of(metadata);
    (metadata.atime(), metadata.atime_nsec()) == (seconds, nanoseconds)
}

fn stays_as_it_is(input: &Input) -> bool {
    let age_ns = now_ns().saturating_sub(changed_ns(&input.metadata)).max(0);
    std::thread::sleep(WRITE_TIME.saturating_sub(Duration::from_nanos(age_ns as u64)));
    !input.has_changed()
}

//! What a source of files or of a topic does about its table's zone and units.

use std::sync::Arc;

use crate::checkpoint::Marks;
use crate::error::Result;
use crate::format::{Reader, Times};
use crate::pipeline::{Export, Record, Settings};
use crate::target::Target;

/// So many records are parsed in their order, so that the first count gives a field its unit with
/// any number of threads.
const ORDERED_RECORDS: u32 = 256;

pub(super) struct TimedExport {
    pub(super) export: Export,
    times: Arc<Times>,
    ordered_left: u32,
}

impl TimedExport {
    pub(super) fn open(target: &Target, reader: Reader, settings: Settings) -> Result<Self> {
        let times = Arc::clone(reader.times());
        let export = Export::open(target, reader, settings, None)?;
        times.start(export.marks().times.as_ref(), export.has_commits(), export.root())?;
        let ordered_left = if times.has_open_units() { ORDERED_RECORDS } else { 0 };
        Ok(Self { export, times, ordered_left })
    }

    /// As [`Export::add`].
    #[inline]
    pub(super) fn add(&mut self, record: &Record<'_>) -> Result<bool> {
        if self.ordered_left == 0 {
            return self.export.add(record);
        }
        self.ordered_left -= 1;
        self.export.add_now(record)
    }

    pub(super) fn commit(&mut self, marks: Marks) -> Result<()> {
        self.export.commit(Marks { times: self.times.mark()?, ..marks })
    }
}

//! Takes each record to the buffer or rejects it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use linerate_wire::Envelope;

use super::batches::Batches;
use super::row_maker::{Record, RowMaker};
use super::summary::{FirstRejection, Summary};
use crate::checkpoint::{Checkpoint, Marks};
use crate::counters::{Counters, Oddities, Standing};
use crate::definition::{Definition, Source};
use crate::destination::{self, Claim, Codec, Destination, Origin, Progress, RejectedRecord};
use crate::error::{ExportError, Result};
use crate::format::{Hint, Reader};
use crate::limits::PARTITIONS_MAX;
use crate::rejection::{Reason, Rejection};
use crate::target::Target;

mod commit;
mod retry;

/// A log may have a few lines of something else.
const DEFAULT_MAX_REJECTED: f64 = 0.01;

#[derive(Debug, Clone, Copy)]
pub struct Settings {
    pub codec: Codec,
    /// The longest that a record waits for its commit to begin.
    pub commit_every: Duration,
    /// The run has no end. It keeps reaching new days, so the limit on partitions applies to each
    /// commit and not to the run.
    pub is_endless: bool,
}

/// Opens a destination, as [`destination::open`] does.
type Opener =
    dyn Fn(&Target, &Checkpoint, Codec, Claim) -> Result<Box<dyn Destination>> + Send + Sync;

/// One run of an export. After any error, drop it or have its source reconnect: what was not
/// committed is then read again.
pub struct Export {
    target: Target,
    root: PathBuf,
    /// The checkpoint that a new table would have.
    wanted: Checkpoint,
    destination: Box<dyn Destination>,
    opener: Box<Opener>,
    claim: Claim,
    settings: Settings,
    file_names: Vec<String>,
    /// The rows that wait to be written, and the counters since the last commit.
    pending: RowMaker,
    batches: Batches,
    /// The memory for the rows of all tables together.
    buffer_bytes: usize,
    pending_since: Option<Instant>,
    pending_sent_twice: u64,
    /// The checkpoint of a commit that failed, and so may or may not have happened.
    doubtful: Option<Checkpoint>,
    oddities: Oddities,
    hint: Option<Hint>,
    summary: Summary,
    /// With what this run has committed, and with what failed runs just before it have.
    standing: Standing,
    /// The user has accepted that the table lacks its rows.
    lacks_rows: bool,
    retry: Option<Retry>,
}

/// The batch of rejected records that the next commit replaces.
struct Retry {
    batch: u64,
    by_reason: BTreeMap<String, u64>,
    /// What became of those at its start that earlier runs had accepted.
    accepted: Counters,
}

impl Export {
    /// `input_table` is a database's table and its column of changes, if that is the source.
    pub(crate) fn open(
        target: &Target,
        reader: Reader,
        settings: Settings,
        input_table: Option<(String, String)>,
    ) -> Result<Self> {
        Self::open_with(Box::new(destination::open), target, reader, settings, input_table)
    }

    pub(crate) fn open_with(
        opener: Box<Opener>,
        target: &Target,
        mut reader: Reader,
        settings: Settings,
        input_table: Option<(String, String)>,
    ) -> Result<Self> {
        // In the oldest tables, a path like `@key` names a key in the record.
        let plain = reader.definition.clone().without_attributes();
        if plain != reader.definition
            && destination::completed_definition(Some(&target.to), reader.definition.clone())
                == plain
        {
            reader.definition = plain;
        }
        reader.rejects_bad_times = input_table.is_none();
        let wanted = Checkpoint {
            latest_by: target.latest_by.as_deref().map(str::to_lowercase),
            workers: target.worker.map(|worker| worker.count),
            input_table,
            ..Checkpoint::new(reader.definition.clone())
        };
        let claim = Claim::first();
        let destination = opener(target, &wanted, settings.codec, claim)?;
        // A retry reads its records before the source begins.
        if wanted.input_table.is_none() {
            let stored = destination.checkpoint();
            reader.times().start(
                stored.marks.times.as_ref(),
                stored.commit > 0,
                &target.shown(),
            )?;
        }
        let form = destination.row_form();
        let mut export = Self {
            target: target.clone(),
            root: target.shown(),
            wanted,
            destination,
            opener,
            claim: Claim { is_renewal: true, ..claim },
            settings,
            file_names: Vec::new(),
            buffer_bytes: form.buffer_bytes,
            pending: RowMaker::new(reader, form),
            batches: Batches::new(&target.resources),
            pending_since: None,
            pending_sent_twice: 0,
            doubtful: None,
            oddities: Oddities::default(),
            hint: None,
            summary: Summary::default(),
            standing: Standing::default(),
            lacks_rows: false,
            retry: None,
        };
        export.check_has_rows()?;
        export.standing = export.accepting(export.destination.checkpoint().standing());
        target.resources.add_table();
        if target.retries_rejected {
            export.retry_rejected()?;
        }
        Ok(export)
    }

    fn check_has_rows(&mut self) -> Result<()> {
        let checkpoint = self.destination.checkpoint();
        if checkpoint.counters.written == 0 || checkpoint.standing().may_be_empty {
            return Ok(());
        }
        match self.destination.check_has_rows() {
            Err(ExportError::MissingRows { .. }) if self.target.allows_missing_rows => {
                self.lacks_rows = true;
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// The share of its records that may be rejected or mistyped. A copy of a table, or a table of
    /// each key's latest row, is wrong without any one of them.
    pub fn max_rejected(&self) -> f64 {
        let is_exact = self.wanted.input_table.is_some() || self.wanted.latest_by.is_some();
        self.target.max_rejected.unwrap_or(if is_exact { 0.0 } else { DEFAULT_MAX_REJECTED })
    }

    /// What the table lacks beyond what this run accepts.
    pub fn standing(&self) -> Standing {
        self.accepting(self.standing)
    }

    fn accepting(&self, standing: Standing) -> Standing {
        standing.accepting(self.max_rejected(), self.target.allows_expired)
    }

    /// Opens the destination again, and forgets what was not committed.
    pub(crate) fn reconnect(&mut self) -> Result<()> {
        self.destination.unlock();
        self.destination =
            (self.opener)(&self.target, &self.wanted, self.settings.codec, self.claim)?;
        self.file_names.iter().for_each(|name| self.destination.add_file_name(name));
        if self.doubtful.take().as_ref() == Some(self.destination.checkpoint()) {
            self.count_commit();
        }
        self.batches = Batches::new(&self.target.resources);
        self.pending.buffer.forget_partitions();
        (self.pending.counters, self.pending.odd_values) = Default::default();
        self.pending_since = None;
        self.pending_sent_twice = 0;
        self.check_has_rows()
    }

    /// Returns its number, for `Origin::part`.
    pub(crate) fn add_file_name(&mut self, name: String) -> u32 {
        self.destination.add_file_name(&name);
        self.file_names.push(name);
        self.file_names.len() as u32 - 1
    }

    /// Those that this run has committed.
    pub fn oddities(&self) -> Oddities {
        self.oddities
    }

    /// About the first record that this run rejected.
    pub fn hint(&self) -> Option<&Hint> {
        self.hint.as_ref()
    }

    pub(crate) fn count_sent_twice(&mut self) {
        self.pending_since.get_or_insert_with(Instant::now);
        self.pending_sent_twice += 1;
    }

    /// The table's folder, or for any other destination a name that holds no password.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Where its rejected records and its checkpoint are, for messages.
    pub fn bookkeeping(&self) -> [String; 2] {
        destination::places_of(&self.target)
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The counters of all runs together.
    pub fn totals(&self) -> &Counters {
        &self.destination.checkpoint().counters
    }

    /// The counters of the last run that committed a record, which may be this one.
    pub fn last_run(&self) -> &Counters {
        &self.destination.checkpoint().last_run
    }

    /// The counters of this run, including what is not yet committed.
    pub fn counters_so_far(&self) -> Counters {
        let mut counters = self.summary.counters.clone();
        counters.add(&self.pending.counters);
        counters
    }

    /// The paths that no row of this run had, which often means a typing mistake.
    pub fn never_found(&self) -> Vec<String> {
        let fields = self.definition().fields().zip(&self.pending.was_found);
        let missed =
            fields.filter(|(_, was_found)| !**was_found && self.summary.counters.written > 0);
        missed.map(|(field, _)| field.spelt_path()).collect()
    }

    pub fn definition(&self) -> &Definition {
        &self.wanted.definition
    }

    pub(crate) fn stores_records(&self) -> bool {
        self.destination.stores_records()
    }

    pub(crate) fn has_commits(&self) -> bool {
        self.destination.checkpoint().commit > 0
    }

    pub(crate) fn marks(&self) -> &Marks {
        &self.destination.checkpoint().marks
    }

    /// Another thread may parse it. Returns false only if it is already known to make no row.
    #[inline]
    pub(crate) fn add(&mut self, record: &Record<'_>) -> Result<bool> {
        if !self.batches.can_take(record) {
            return self.add_now(record);
        }
        self.note_read(record.value);
        if self.batches.push(record, || {
            RowMaker::new(self.pending.reader.clone(), self.destination.row_form())
        }) {
            self.take_batch()?;
        }
        Ok(true)
    }

    /// Returns whether the record became a row.
    #[inline]
    pub(crate) fn add_now(&mut self, record: &Record<'_>) -> Result<bool> {
        self.take_all_batches()?;
        self.note_read(record.value);
        self.parse(record)
    }

    #[cold]
    pub(crate) fn reject(
        &mut self,
        origin: Origin,
        value: Option<&[u8]>,
        rejection: &Rejection,
    ) -> Result<()> {
        self.take_all_batches()?;
        self.note_read(value.unwrap_or_default());
        self.store_rejection(origin, value, &Envelope::default(), Progress::Partial, rejection)
    }

    pub(crate) fn count_expired(&mut self, offsets: u64) {
        self.pending.counters.expired += offsets;
    }

    #[inline]
    fn note_read(&mut self, value: &[u8]) {
        self.pending_since.get_or_insert_with(Instant::now);
        self.summary.record_bytes += value.len() as u64;
    }

    #[inline]
    fn parse(&mut self, record: &Record<'_>) -> Result<bool> {
        match self.pending.add(record) {
            Ok(()) => self.keep_bounds().map(|()| !record.envelope.is_tombstone),
            Err(rejection) => self.store_rejected(record, &rejection).map(|()| false),
        }
    }

    #[inline]
    fn take_all_batches(&mut self) -> Result<()> {
        if !self.batches.is_empty() {
            self.batches.send();
            while self.take_batch()? {}
        }
        Ok(())
    }

    /// Returns whether there was one.
    fn take_batch(&mut self) -> Result<bool> {
        let Some(mut batch) = self.batches.take_oldest() else { return Ok(false) };
        self.pending.append(&mut batch.rows);
        self.keep_bounds()?;
        for (number, rejection) in &batch.rejections {
            batch.records.with(*number, |record| self.store_rejected(record, rejection))?;
        }
        for number in batch.parsed..batch.records.len() {
            batch.records.with(number, |record| self.parse(record))?;
        }
        self.batches.recycle(batch);
        Ok(true)
    }

    #[inline]
    fn keep_bounds(&mut self) -> Result<()> {
        let buffer = &mut self.pending.buffer;
        if let Some(example) = buffer.partition_beyond(PARTITIONS_MAX) {
            return Err(ExportError::TooManyPartitions { example: example.to_owned() });
        }
        let budget = self.target.resources.share_of(self.buffer_bytes);
        if buffer.is_full(budget) && !buffer.compact(budget) {
            self.destination.write(buffer.drain(), false)?;
        }
        Ok(())
    }

    #[cold]
    fn store_rejected(&mut self, record: &Record<'_>, rejection: &Rejection) -> Result<()> {
        let value = (!record.envelope.is_tombstone).then_some(record.value);
        let progress = Progress::Read { heading: record.heading, written_by: record.written_by };
        self.store_rejection(record.origin, value, record.envelope, progress, rejection)
    }

    fn store_rejection(
        &mut self,
        origin: Origin,
        record: Option<&[u8]>,
        envelope: &Envelope<'_>,
        progress: Progress<'_>,
        rejection: &Rejection,
    ) -> Result<()> {
        self.note_rejection(origin, rejection);
        self.hint = self
            .hint
            .take()
            .or_else(|| Some(Hint::about(record?, rejection.reason, &self.pending.reader)));
        let file_name = self.file_names.get(origin.part as usize).map(String::as_str);
        self.destination.reject(RejectedRecord {
            rejection,
            origin,
            file_name,
            record,
            envelope,
            progress,
        })?;
        self.pending.counters.read += 1;
        self.pending.counters.count_rejected(rejection.reason, 1);
        Ok(())
    }

    fn note_rejection(
        &mut self,
        Origin { part, position }: Origin,
        Rejection { reason, detail }: &Rejection,
    ) {
        if *reason != Reason::Tombstone {
            self.summary.first_rejection.get_or_insert_with(|| {
                let place = match self.wanted.definition.source {
                    Source::Files => format!("{}:{position}", self.file_names[part as usize]),
                    Source::Topic(_) => format!("partition {part}, offset {position}"),
                };
                FirstRejection { place, detail: detail.to_string() }
            });
        }
    }
}

#[cfg(test)]
mod tests;

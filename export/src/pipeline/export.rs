//! Takes each record to the buffer or rejects it, and decides when a commit is due.

use std::mem::take;
use std::path::Path;
use std::time::{Duration, Instant};

use linerate_wire::Envelope;

use super::attributes::read_attributes;
use super::buffer::Buffer;
use super::cells::read_cells;
use crate::cell::Cell;
use crate::checkpoint::Marks;
use crate::counters::{Counters, Oddities};
use crate::definition::{Format, LineLayout, Source};
use crate::destination::{self, Codec, Destination, Origin, RejectedRecord};
use crate::error::{ExportError, Result};
use crate::format::{Hint, Reader, W3cHeader};
use crate::limits::PARTITIONS_MAX;
use crate::rejection::{Reason, Rejection};

/// A commit is due after this many full buffers, since a destination may keep metadata in memory
/// for each write until then.
const SPILLS_PER_COMMIT: u32 = 8;

#[derive(Debug, Clone, Copy)]
pub struct Settings {
    pub codec: Codec,
    /// The longest that a record waits for its commit to begin.
    pub commit_every: Duration,
    /// The run has no end. It keeps reaching new days, so the limit on partitions applies to each
    /// commit and not to the run.
    pub is_endless: bool,
}

/// What one run has committed.
#[derive(Debug, Clone, Default)]
pub struct Summary {
    pub counters: Counters,
    pub commits: u64,
    pub files: u64,
    pub stored_bytes: u64,
    /// The size of the records that were read, whether committed or not.
    pub record_bytes: u64,
    /// The origin of the first rejected record, and the reason.
    pub first_rejection: Option<String>,
}

/// One run of an export. Drop it after any error: the next run reads again what was not committed.
pub struct Export {
    destination: Box<dyn Destination>,
    reader: Reader,
    settings: Settings,
    file_names: Vec<String>,
    buffer: Buffer,
    /// The counters since the last commit.
    pending: Counters,
    pending_oddities: Oddities,
    oddities: Oddities,
    hint: Option<Hint>,
    pending_since: Option<Instant>,
    spills: u32,
    /// For each field but the default columns, whether any row had it.
    was_found: Vec<bool>,
    /// The current record's values, by field. Strings stay in the reader, to avoid a copy.
    cells: Vec<Cell<()>>,
    summary: Summary,
}

impl Export {
    /// Opens the table at `root`.
    pub(crate) fn open(root: &Path, mut reader: Reader, settings: Settings) -> Result<Self> {
        // In a table of the first release, a path like `@key` names a key in the record.
        let plain = reader.definition.clone().without_attributes();
        if plain != reader.definition
            && destination::completed_definition(Some(root), reader.definition.clone()) == plain
        {
            reader.definition = plain;
        }
        let destination = destination::open(root, &reader.definition, settings.codec)?;
        let stored = destination.checkpoint();
        if stored.commit > 0 && stored.layout != reader.layout {
            let [made, given] =
                [&stored.layout, &reader.layout].map(|layout| LineLayout::flags(layout.as_ref()));
            return Err(ExportError::Unlike { path: root.to_owned(), made, given });
        }
        Ok(Self {
            was_found: vec![false; reader.definition.chosen_fields().count()],
            buffer: Buffer::new(destination.page_encoder()),
            destination,
            reader,
            settings,
            file_names: Vec::new(),
            pending_oddities: Oddities::default(),
            oddities: Oddities::default(),
            hint: None,
            pending: Counters::default(),
            pending_since: None,
            spills: 0,
            cells: Vec::new(),
            summary: Summary::default(),
        })
    }

    /// Returns its number, for `Origin::part`.
    pub(crate) fn add_file_name(&mut self, name: String) -> u32 {
        self.destination.add_file_name(&name);
        self.file_names.push(name);
        self.file_names.len() as u32 - 1
    }

    /// When the records that follow were written at the latest, in seconds since 1970.
    pub(crate) fn set_written_by(&mut self, seconds: i64) {
        self.reader.written_by = Some(seconds);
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
        self.pending_oddities.sent_twice += 1;
    }

    /// The checkpoint's commit, if the table seems to lack it and so to be older than its checkpoint.
    pub fn missing_commit(&self) -> Option<u64> {
        self.destination.missing_commit()
    }

    pub fn root(&self) -> &Path {
        self.destination.location()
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
        counters.add(&self.pending);
        counters
    }

    /// The paths that no row of this run had, which often means a typing mistake.
    pub fn never_found(&self) -> Vec<String> {
        let fields = self.reader.definition.fields().zip(&self.was_found);
        let missed =
            fields.filter(|(_, was_found)| !**was_found && self.summary.counters.written > 0);
        missed.map(|(field, _)| field.spelt_path()).collect()
    }

    pub(crate) fn format(&self) -> Format {
        self.reader.definition.format
    }

    pub(crate) fn has_commits(&self) -> bool {
        self.destination.checkpoint().commit > 0
    }

    pub(crate) fn marks(&self) -> &Marks {
        &self.destination.checkpoint().marks
    }

    /// Returns whether the record became a row.
    #[inline]
    pub(crate) fn add(
        &mut self,
        origin: Origin,
        record: &[u8],
        envelope: &Envelope<'_>,
        heading: &W3cHeader,
    ) -> Result<bool> {
        let partition = match self.buffer_row(origin, record, envelope, heading) {
            Ok(partition) => partition,
            Err(rejection) => {
                return self.reject(origin, Some(record), envelope, &rejection).map(|()| false);
            }
        };
        if partition >= PARTITIONS_MAX {
            return Err(ExportError::TooManyPartitions {
                example: self.buffer.name(partition).to_owned(),
            });
        }
        self.count(record);
        self.pending.written += 1;
        if self.buffer.is_full() && !self.buffer.compact() {
            self.spill()?;
        }
        Ok(true)
    }

    /// Parses the record, buffers its row, and returns the row's partition.
    #[inline]
    fn buffer_row(
        &mut self,
        origin: Origin,
        record: &[u8],
        envelope: &Envelope<'_>,
        heading: &W3cHeader,
    ) -> std::result::Result<usize, Rejection> {
        let is_odd = self.reader.read(record, heading)?;
        read_attributes(&self.reader.definition, origin, envelope, &mut self.reader.values);
        if self.reader.values.is_too_large() {
            return Err(Reason::TooLarge.because("its key and headers make its columns too long"));
        }
        let (Reader { definition, values, .. }, record) =
            (&self.reader, self.reader.stored(record));
        let mistyped = read_cells(definition, values, envelope, &mut self.cells)?;
        let cell = |field: usize| self.cells[field].map(|()| values.get(field).unwrap_or_default());
        let keys = &definition.partition_by.0;
        let partition = self.buffer.partition(&*self.destination, (0..keys.len()).map(cell))?;
        self.buffer.push(partition, origin, record, (keys.len()..self.cells.len()).map(cell));
        self.pending_oddities.odd_values += u64::from(is_odd);
        for (number, was_found) in self.was_found.iter_mut().enumerate() {
            *was_found =
                *was_found || values.get(number).is_some() || self.cells[number] != Cell::Null;
        }
        mistyped
            .into_iter()
            .for_each(|name| *self.pending.mistyped.entry(name.to_owned()).or_default() += 1);
        Ok(partition)
    }

    #[cold]
    pub(crate) fn reject(
        &mut self,
        origin: Origin,
        record: Option<&[u8]>,
        envelope: &Envelope<'_>,
        rejection: &Rejection,
    ) -> Result<()> {
        let (definition, Origin { part, position }) = (&self.reader.definition, origin);
        let file_name =
            (definition.source == Source::Files).then(|| self.file_names[part as usize].as_str());
        if rejection.reason != Reason::Tombstone {
            self.summary.first_rejection.get_or_insert_with(|| match file_name {
                Some(name) => format!("{name}:{position}: {}", rejection.detail),
                None => format!("partition {part}, offset {position}: {}", rejection.detail),
            });
        }
        self.hint =
            self.hint.take().or_else(|| Some(Hint::about(record?, rejection.reason, &self.reader)));
        self.destination.reject(RejectedRecord {
            rejection,
            origin,
            file_name,
            record,
            envelope,
        })?;
        *self.pending.rejected.entry(rejection.reason.name().to_owned()).or_default() += 1;
        self.count(record.unwrap_or_default());
        Ok(())
    }

    pub(crate) fn count_expired(&mut self, offsets: u64) {
        self.pending.expired += offsets;
    }

    #[inline]
    fn count(&mut self, record: &[u8]) {
        self.pending_since.get_or_insert_with(Instant::now);
        self.pending.read += 1;
        self.summary.record_bytes += record.len() as u64;
    }

    fn spill(&mut self) -> Result<()> {
        self.spills += 1;
        self.buffer.drain(|partition, name, rows| self.destination.write(partition, name, rows))
    }

    /// The time until the next commit. `None` if no record is waiting for a commit.
    pub fn due_in(&self) -> Option<Duration> {
        self.pending_since.map(|since| self.settings.commit_every.saturating_sub(since.elapsed()))
    }

    pub fn is_due(&self) -> bool {
        self.due_in() == Some(Duration::ZERO)
            || self.spills >= SPILLS_PER_COMMIT
            || self.destination.is_full()
    }

    /// `marks` must be the source's position just after the last record that was added.
    pub(crate) fn commit(&mut self, marks: Marks) -> Result<()> {
        let mut next = self.destination.checkpoint().with_marks(marks);
        next.counters.add(&self.pending);
        (next.layout, next.oddities) =
            (self.reader.layout.clone(), next.oddities.plus(self.pending_oddities));
        if self.pending.read > 0 {
            self.spill()?;
            next.commit += 1;
            next.last_run = self.counters_so_far();
        }
        if next != *self.destination.checkpoint() {
            let stored = self.destination.commit(next, &self.pending)?;
            self.summary.commits += u64::from(self.pending.read > 0);
            self.summary.files += stored.files;
            self.summary.stored_bytes += stored.bytes;
        }
        self.summary.counters.add(&take(&mut self.pending));
        self.oddities = self.oddities.plus(take(&mut self.pending_oddities));
        (self.pending_since, self.spills) = (None, 0);
        if self.settings.is_endless {
            self.buffer.forget_partitions();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;

    use parquet::file::reader::{FileReader, SerializedFileReader};
    use parquet::record::RowAccessor;

    use super::*;
    use crate::definition::Definition;

    #[test]
    fn rows_keep_their_order_through_squeezes_and_row_groups() {
        let (partition_by, columns) = ("k=k".parse().unwrap(), Default::default());
        let definition = Definition {
            source: Source::Files,
            format: Format::Json,
            message: None,
            partition_by,
            columns,
        };
        let settings =
            Settings { codec: Codec::Snappy, commit_every: Duration::MAX, is_endless: false };
        let (root, reader) = (tempfile::tempdir().unwrap(), Reader::new(definition, None).unwrap());
        let mut export = Export::open(root.path(), reader, settings).unwrap();
        export.add_file_name("in".to_owned());
        // More partitions than files stay open.
        let record = |position: i64| format!("{{\"k\":{},\"n\":{position}}}", position % 130);
        for position in 0..1560 {
            export
                .add(
                    Origin { part: 0, position },
                    record(position).as_bytes(),
                    &Envelope::default(),
                    &W3cHeader::default(),
                )
                .unwrap();
            match position % 520 {
                200 => assert!(export.buffer.compact()),
                519 => export.spill().unwrap(),
                _ => {}
            }
        }
        export.commit(Marks::default()).unwrap();
        for (key, shape) in [(0, vec![3]), (129, vec![1; 3])] {
            let folder = root.path().join(format!("k={key}")).read_dir().unwrap();
            let mut paths = Vec::from_iter(folder.map(|entry| entry.unwrap().path()));
            paths.sort();
            let files = Vec::from_iter(
                paths
                    .iter()
                    .map(|path| SerializedFileReader::new(File::open(path).unwrap()).unwrap()),
            );
            assert_eq!(Vec::from_iter(files.iter().map(FileReader::num_row_groups)), shape);
            let rows = files
                .iter()
                .flat_map(|file| file.get_row_iter(None).unwrap().map(|row| row.unwrap()));
            let rows =
                rows.map(|row| (row.get_string(0).unwrap().clone(), row.get_long(2).unwrap()));
            assert!(rows.eq((key..1560).step_by(130).map(|position| (record(position), position))));
        }
    }
}

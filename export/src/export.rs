//! A record's way from its source to a row or a rejection, and when commits are due.

use std::mem::{replace, take};
use std::path::Path;
use std::time::{Duration, Instant};

use crate::PARTITIONS_MAX;
use crate::buffer::{Buffer, Origin};
use crate::cell::Cell;
use crate::counters::{Counters, Reason, Rejection};
use crate::definition::{Definition, Source};
use crate::error::{ExportError, Result};
use crate::field::{Field, Kind};
use crate::format::{Format, Heading, Reader, Values};
use crate::table::{Codec, Marks, Schema, Stage, Table};

/// A commit is due after this many full buffers, since an open file remembers each row group.
const SPILLS_PER_COMMIT: u32 = 8;
const QUOTED_CHARS_MAX: usize = 60;

#[derive(Debug, Clone, Copy)]
pub struct Settings {
    pub codec: Codec,
    /// The longest that a record waits for its commit to begin.
    pub commit_every: Duration,
    /// A run without an end meets ever more days, so its limit on partitions is for each commit.
    pub is_endless: bool,
}

/// What one run has committed.
#[derive(Debug, Clone, Default)]
pub struct Summary {
    pub counters: Counters,
    pub commits: u64,
    pub files: u64,
    pub stored_bytes: u64,
    /// Of the records that were read, whether committed or not.
    pub record_bytes: u64,
    /// Where it was, and why.
    pub first_rejection: Option<String>,
}

/// After any error it must be dropped. What it had not committed is then read again.
pub struct Export {
    table: Table,
    reader: Reader,
    schema: Schema,
    settings: Settings,
    file_names: Vec<String>,
    buffer: Buffer,
    stage: Stage,
    /// Since the last commit.
    pending: Counters,
    pending_since: Option<Instant>,
    spills: u32,
    /// By field: whether any row had it.
    was_found: Vec<bool>,
    /// The record in hand's, by field. Its strings stay with the reader.
    cells: Vec<Cell<()>>,
    summary: Summary,
}

impl Export {
    /// An origin's part is its place in `file_names`, unless the source is a topic.
    pub(crate) fn open(
        root: &Path,
        reader: Reader,
        settings: Settings,
        file_names: Vec<String>,
    ) -> Result<Self> {
        let table = Table::open(root, &reader.definition)?;
        Ok(Self {
            schema: Schema::new(&reader.definition, settings.codec, &file_names),
            was_found: vec![false; reader.definition.fields().count()],
            stage: table.stage(),
            table,
            reader,
            settings,
            file_names,
            buffer: Buffer::new(settings.codec),
            pending: Counters::default(),
            pending_since: None,
            spills: 0,
            cells: Vec::new(),
            summary: Summary::default(),
        })
    }

    /// The commit that the checkpoint ended with, if only earlier ones had their manifests.
    pub fn missing_commit(&self) -> Option<u64> {
        self.table.missing_commit
    }

    pub fn root(&self) -> &Path {
        self.table.root()
    }

    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// Of all runs.
    pub fn totals(&self) -> &Counters {
        &self.table.checkpoint.counters
    }

    /// Of the last run that committed a record, which may be this one.
    pub fn last_run(&self) -> &Counters {
        &self.table.checkpoint.last_run
    }

    /// Of this run, with what has yet to be committed.
    pub fn counters_so_far(&self) -> Counters {
        let mut counters = self.summary.counters.clone();
        counters.add(&self.pending);
        counters
    }

    /// The paths that no row of this run had, which are often mistyped.
    pub fn never_found(&self) -> Vec<String> {
        let fields = self.reader.definition.fields().zip(&self.was_found);
        let missed =
            fields.filter(|(_, was_found)| !**was_found && self.summary.counters.written > 0);
        missed.map(|(field, _)| field.path.to_string()).collect()
    }

    pub(crate) fn format(&self) -> Format {
        self.reader.definition.format
    }

    pub(crate) fn has_commits(&self) -> bool {
        self.table.checkpoint.commit > 0
    }

    pub(crate) fn marks(&self) -> &Marks {
        &self.table.checkpoint.marks
    }

    /// Returns whether it became a row.
    #[inline]
    pub(crate) fn add(&mut self, origin: Origin, record: &[u8], heading: &Heading) -> Result<bool> {
        let partition = match self.place(origin, record, heading) {
            Ok(partition) => partition,
            Err(rejection) => return self.reject(origin, Some(record), &rejection).map(|()| false),
        };
        if partition >= PARTITIONS_MAX {
            return Err(ExportError::TooManyPartitions {
                example: self.buffer.folder(partition).to_owned(),
            });
        }
        self.count(record);
        self.pending.written += 1;
        if self.buffer.is_full() && !self.buffer.squeeze() {
            self.spill()?;
        }
        Ok(true)
    }

    /// Puts it into the buffer, and returns its partition.
    #[inline]
    fn place(
        &mut self,
        origin: Origin,
        record: &[u8],
        heading: &Heading,
    ) -> std::result::Result<usize, Rejection> {
        self.reader.read(record, heading)?;
        let Reader { definition, values, .. } = &self.reader;
        let mistyped = read_cells(definition, values, &mut self.cells)?;
        let cell = |field: usize| self.cells[field].map(|()| values.get(field).unwrap_or_default());
        let keys = &definition.partition_by.0;
        let partition = self.buffer.partition(keys, (0..keys.len()).map(cell))?;
        self.buffer.push(partition, origin, record, (keys.len()..self.cells.len()).map(cell));
        for (number, was_found) in self.was_found.iter_mut().enumerate() {
            *was_found = *was_found || values.get(number).is_some();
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
        rejection: &Rejection,
    ) -> Result<()> {
        let (definition, Origin { part, position }) = (&self.reader.definition, origin);
        let file_name =
            (definition.source == Source::Files).then(|| self.file_names[part as usize].as_str());
        self.summary.first_rejection.get_or_insert_with(|| match file_name {
            Some(name) => format!("{name}:{position}: {}", rejection.detail),
            None => format!("partition {part}, offset {position}: {}", rejection.detail),
        });
        let origin = [file_name.map_or(part.into(), Into::into), position.into()];
        self.stage.rejected()?.append(rejection, origin, record, definition)?;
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
        self.buffer.drain(|partition, folder, rows| {
            self.stage.write(&self.schema, (partition, folder), rows)
        })
    }

    /// `None` if no record is waiting for a commit.
    pub fn due_in(&self) -> Option<Duration> {
        self.pending_since.map(|since| self.settings.commit_every.saturating_sub(since.elapsed()))
    }

    pub fn is_due(&self) -> bool {
        self.due_in() == Some(Duration::ZERO)
            || self.spills >= SPILLS_PER_COMMIT
            || self.stage.is_full()
    }

    /// `marks` lie just behind the last record that was added.
    pub(crate) fn commit(&mut self, marks: Marks) -> Result<()> {
        let mut next = self.table.checkpoint.with_marks(marks);
        next.counters.add(&self.pending);
        let mut manifest = None;
        if self.pending.read > 0 {
            self.spill()?;
            manifest = Some(replace(&mut self.stage, self.table.stage()).finish(&self.pending)?);
            next.commit += 1;
            next.last_run = self.counters_so_far();
        }
        if next != self.table.checkpoint {
            self.table.commit(manifest.as_ref(), next)?;
        }
        self.summary.counters.add(&take(&mut self.pending));
        if let Some(manifest) = manifest {
            self.summary.commits += 1;
            self.summary.files += manifest.files.len() as u64;
            self.summary.stored_bytes += manifest.files.iter().map(|file| file.bytes).sum::<u64>();
        }
        (self.stage, self.pending_since, self.spills) = (self.table.stage(), None, 0);
        if self.settings.is_endless {
            self.buffer.forget_partitions();
        }
        Ok(())
    }
}

/// A time that cannot be read rejects the record. Any other value that is not of its type becomes
/// null, and its field's name is returned.
#[inline]
fn read_cells<'a>(
    definition: &'a Definition,
    values: &Values,
    cells: &mut Vec<Cell<()>>,
) -> std::result::Result<Vec<&'a str>, Rejection> {
    let mut mistyped = Vec::new();
    cells.clear();
    for (number, Field { name, path, kind }) in definition.fields().enumerate() {
        cells.push(match values.get(number).map(|text| (Cell::read(text, *kind), text)) {
            None => Cell::Null,
            Some((Some(cell), _)) => cell.map(drop),
            Some((None, text)) if matches!(kind, Kind::Date | Kind::Timestamp) => {
                return Err(Reason::BadDate.because(format!(
                    "{path} is `{text:.QUOTED_CHARS_MAX$}`, and not RFC 3339, Apache's time, \
                     or seconds or milliseconds since 1970"
                )));
            }
            Some((None, _)) => {
                mistyped.push(name.as_str());
                Cell::Null
            }
        });
    }
    Ok(mistyped)
}

#[cfg(test)]
mod tests {
    use std::fs::File;

    use parquet::file::reader::{FileReader, SerializedFileReader};
    use parquet::record::RowAccessor;

    use super::*;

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
        let mut export = Export::open(root.path(), reader, settings, vec!["in".into()]).unwrap();
        // More partitions than files stay open.
        let record = |position: i64| format!("{{\"k\":{},\"n\":{position}}}", position % 130);
        for position in 0..1560 {
            export
                .add(Origin { part: 0, position }, record(position).as_bytes(), &Heading::default())
                .unwrap();
            match position % 520 {
                200 => assert!(export.buffer.squeeze()),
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

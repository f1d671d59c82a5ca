//! Writes the files of the next commit into the staging folder.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::mem::take;
use std::path::PathBuf;

use rustix::fs::{Advice, fadvise};

use crate::counters::Counters;
use crate::destination::interface::PartitionRows;
use crate::destination::parquet::{ParquetFile, Schema};
use crate::destination::rows::Rows;
use crate::destination::table_files::{Layout, Manifest, NewFile, staged_name};
use crate::error::{IoContext, Result};
use crate::resources::{Resources, map_concurrently};

/// This many files stay open for more row groups. Further partitions get a file per row group.
const OPEN_FILES_MAX: usize = 128;
/// A commit is due at this many files or writes, since each takes memory until then.
const FILES_PER_COMMIT: usize = 10_000;
const WRITES_PER_COMMIT: usize = 8;
const EARLY_WRITE_BYTES_MIN: u64 = 1 << 20;
const WRITE_BYTES: usize = 64 << 10;

type Output = ParquetFile<BufWriter<File>>;

/// A file by its path in the table. It is created with its first row group.
struct Unfinished {
    path: String,
    output: Option<Output>,
}

pub(super) struct Stage {
    folder: PathBuf,
    layout: Layout,
    commit: u64,
    /// By partition.
    open: BTreeMap<usize, Unfinished>,
    closed: Vec<NewFile>,
    writes: usize,
    rejected: Option<(NewFile, BufWriter<File>)>,
}

impl Stage {
    pub(super) fn new(folder: PathBuf, layout: Layout, commit: u64) -> Self {
        Self {
            folder,
            layout,
            commit,
            open: BTreeMap::new(),
            closed: Vec::new(),
            writes: 0,
            rejected: None,
        }
    }

    /// Writes one row group for each partition.
    pub(super) fn write(
        &mut self,
        schema: &Schema,
        partitions: Vec<PartitionRows>,
        are_last: bool,
        resources: &Resources,
    ) -> Result<()> {
        let mut files = self.open.len() + self.closed.len();
        let mut room = resources.share_of(OPEN_FILES_MAX).saturating_sub(self.open.len());
        let groups =
            Vec::from_iter(partitions.into_iter().map(|PartitionRows { number, name, rows }| {
                let (file, has_room) = match self.open.remove(&number) {
                    Some(file) => (file, true),
                    None => {
                        let path = self.layout.rows(&name, self.commit, files);
                        let has_room = room > 0;
                        files += 1;
                        room = room.saturating_sub(1);
                        (Unfinished { path, output: None }, has_room)
                    }
                };
                (number, file, rows, has_room && !are_last)
            }));
        let written = map_concurrently(
            groups,
            resources.threads(),
            |(number, mut file, rows, stays_open)| {
                self.append(&mut file, schema, rows).writing(&self.staged(&file.path))?;
                Result::Ok(if stays_open {
                    (Some((number, file)), None)
                } else {
                    (None, Some(self.close(file)?))
                })
            },
        )?;
        for (open, closed) in written {
            self.open.extend(open);
            self.closed.extend(closed);
        }
        self.writes += 1;
        Ok(())
    }

    fn append(&self, file: &mut Unfinished, schema: &Schema, rows: Rows) -> io::Result<()> {
        let output = match file.output.take() {
            Some(output) => output,
            None => ParquetFile::new(
                BufWriter::with_capacity(WRITE_BYTES, File::create(self.staged(&file.path))?),
                schema,
            )?,
        };
        let output = file.output.insert(output);
        output.append(schema, rows)?;
        if output.bytes_written() >= EARLY_WRITE_BYTES_MIN {
            // Only a hint: the disk starts on these rows while the next are encoded.
            let _ = fadvise(output.output().get_ref(), 0, None, Advice::DontNeed);
        }
        Ok(())
    }

    fn close(&self, Unfinished { path, output }: Unfinished) -> Result<NewFile> {
        let mut output = output.expect("it has a row group");
        let records = output.finish().writing(&self.staged(&path))?;
        Ok(NewFile { path, records, bytes: output.bytes_written() })
    }

    pub(super) fn reject(&mut self, line: &str) -> Result<()> {
        let (mut listed, mut file) = match self.rejected.take() {
            Some(rejected) => rejected,
            None => {
                let path = self.layout.rejected(self.commit);
                let file = File::create(self.staged(&path)).writing(&self.staged(&path))?;
                (NewFile { path, records: 0, bytes: 0 }, BufWriter::new(file))
            }
        };
        if let Err(cause) = writeln!(file, "{line}") {
            return Err(cause).writing(&self.staged(&listed.path));
        }
        listed.records += 1;
        listed.bytes = listed.bytes + line.len() as u64 + 1;
        self.rejected = Some((listed, file));
        Ok(())
    }

    fn staged(&self, path: &str) -> PathBuf {
        self.folder.join(staged_name(path))
    }

    pub(super) fn is_full(&self) -> bool {
        self.closed.len() >= FILES_PER_COMMIT || self.writes >= WRITES_PER_COMMIT
    }

    /// Closes the files.
    pub(super) fn finish(mut self, counters: &Counters, threads: usize) -> Result<Manifest> {
        let open = take(&mut self.open).into_values().collect();
        let mut files = map_concurrently(open, threads, |file| self.close(file))?;
        files.append(&mut self.closed);
        let rejected = self.rejected.take().map(|(listed, mut file)| {
            file.flush().writing(&self.staged(&listed.path)).map(|()| listed)
        });
        Ok(Manifest::new(self.commit, counters.clone(), files, rejected.transpose()?))
    }
}
